"""YAML front matter, and JSON as its flow style.

Edits replace the characters that the parser marked. Dumping the tree again would also
re-indent and re-wrap lines that nobody changed.
"""

import json
import re
from datetime import date

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from .values import MAX_DEPTH, TOO_DEEP, Field, Fields, FormatError, Value

# Aliases can multiply a few lines into millions of values.
MAX_VALUES = 100_000

_STANDARD = "tag:yaml.org,2002:"
_TYPED = {_STANDARD + name for name in ("null", "bool", "int", "float", "timestamp")}
# MkDocs and Jekyll read YAML 1.1. Take its booleans, but not its base 60: `12:30` stays text.
_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
_CUT_OFF = re.compile(r"[ \t]+(#[^\s#].*)")
_PLAIN_KEY = re.compile(r"[A-Za-z_][\w-]*")


def read(text: str) -> Fields:
    yaml = _parser()
    root = _compose(yaml, text)
    if root is None:
        return {}
    builder = _Builder(yaml)
    fields = {}
    for name, (key, node) in builder.entries(root, 1).items():
        typed = node.value if isinstance(node, ScalarNode) else None
        rest = _CUT_OFF.match(text, node.end_mark.index) if _is_plain(node) else None
        value = builder.value(node, 2)
        typed = value if isinstance(value, str) else typed
        fields[name] = Field(value, key.start_mark.line, typed, rest[1] if rest else None)
    return fields


def write(text: str, name: str, value: Value) -> str:
    root = _compose(_parser(), text)
    if root is None:
        return f"{text}{_key(name)}: {_render(value, flow=False)}\n"
    rendered = _render(value, flow=bool(root.flow_style))
    for key, node in root.value:
        if key.value == name:
            return _replace(text, key, node, rendered)
    indent = " " * root.value[-1][0].start_mark.column if root.value else ""
    if not root.flow_style:
        return f"{text}{indent}{_key(name)}: {rendered}\n"
    end = root.value[-1][1].end_mark.index if root.value else root.start_mark.index + 1
    comma = "," if root.value else ""
    return f"{text[:end]}{comma}\n{indent}{json.dumps(name)}: {rendered}{text[end:]}"


def _parser() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    yaml.composer.warn_double_anchors = False
    return yaml


def _compose(yaml: YAML, text: str) -> MappingNode | None:
    try:
        root = yaml.compose(text)
    except MaxDepthExceededError as error:
        raise FormatError(error.problem_mark.line, TOO_DEEP) from None
    except MarkedYAMLError as error:
        raise _explain(error, text) from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position)
        raise FormatError(line, f"control character U+{error.character:04X}") from None
    except (ValueError, OverflowError, AssertionError) as error:
        # The scanner's own words for an escape or a %YAML directive that is out of range.
        raise FormatError(0, str(error)) from None
    if root is not None and not isinstance(root, MappingNode):
        raise FormatError(root.start_mark.line, "expected lines of `key: value`")
    return root


def _explain(error: MarkedYAMLError, text: str) -> FormatError:
    # An open quote or bracket is noticed later than it is typed.
    unclosed = re.search("quoted scalar|flow|simple key", error.context or "")
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    line = text.split("\n")[mark.line]
    advice = "indent with spaces" if line.startswith("\t") else "if it is text, put it in quotes"
    return FormatError(mark.line, f"{error.problem}; {advice}")


class _Builder:
    """Turns nodes into values. Keys stay as typed, and none is dropped."""

    def __init__(self, yaml: YAML) -> None:
        self._yaml = yaml
        self._values = 0

    def value(self, node: Node, depth: int) -> Value:
        self._count(node, depth)
        if isinstance(node, SequenceNode):
            return [self.value(child, depth + 1) for child in node.value]
        if isinstance(node, MappingNode):
            entries = self.entries(node, depth).items()
            return {name: self.value(child, depth + 1) for name, (_, child) in entries}
        return self._scalar(node)

    def entries(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        if not isinstance(node, MappingNode):
            raise FormatError(node.start_mark.line, "`<<` takes a mapping")
        for key, child in node.value:
            self._count(key, depth)
            if not isinstance(key, ScalarNode):
                raise FormatError(key.start_mark.line, "put text with brackets in quotes")
            if key.tag == _STANDARD + "merge":
                for source in child.value if isinstance(child, SequenceNode) else [child]:
                    merged = self.entries(source, depth + 1) | merged
            elif key.value in own:
                raise FormatError(key.start_mark.line, f"{key.value!r} is given twice")
            else:
                own[_text(key)] = (key, child)
        return merged | own

    def _count(self, node: Node, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise FormatError(node.start_mark.line, TOO_DEEP)
        if self._values > MAX_VALUES:
            raise FormatError(node.start_mark.line, f"more than {MAX_VALUES:,} values")

    def _scalar(self, node: Node) -> Value:
        if not str(node.tag).startswith(_STANDARD):
            cause = f"{node.tag} is read as a YAML tag; if it is text, put it in quotes"
            raise FormatError(node.start_mark.line, cause)
        if node.tag not in _TYPED:
            text = _text(node)
            return _BOOLEANS.get(text.lower(), text) if _is_plain(node) else text
        try:
            value: Value = self._yaml.constructor.construct_object(node)
        except (ValueError, LookupError, OverflowError, MarkedYAMLError):
            kind = "date" if node.tag == _STANDARD + "timestamp" else "value"
            cause = f"{node.value[:40]} is not a valid {kind}; if it is text, put it in quotes"
            raise FormatError(node.start_mark.line, cause) from None
        return value


def _is_plain(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style


def _text(node: Node) -> str:
    # JSON spells an emoji as two escapes, which the YAML scanner leaves apart.
    try:
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise FormatError(node.start_mark.line, "a \\u escape is half of a character") from None


def _replace(text: str, key: Node, node: Node, rendered: str) -> str:
    colon = text.index(":", key.end_mark.index) + 1
    if _is_plain(node) and not node.value:
        return f"{text[:colon]} {rendered}{text[colon:]}"
    end = len(text[: _end(node)].rstrip())
    if node.start_mark.line == key.start_mark.line:
        return text[: node.start_mark.index] + rendered + text[end:]
    return f"{text[:colon]} {rendered}{text[end:]}"


def _end(node: Node) -> int:
    """Where a value's last character is. A block's own mark lies past the comments below it."""
    while not isinstance(node, ScalarNode) and not node.flow_style:  # type: ignore[attr-defined]
        node = node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _key(name: str) -> str:
    return name if _PLAIN_KEY.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def _render(value: Value, *, flow: bool) -> str:
    if isinstance(value, date) and not flow:
        return value.isoformat()
    return json.dumps(value, ensure_ascii=False, default=lambda moment: moment.isoformat())
