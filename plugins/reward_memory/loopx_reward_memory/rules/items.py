"""The statements in a file such as AGENTS.md, and which of them are rules. Pure."""

import re
from collections.abc import Iterator

import attrs
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from ..front_matter import split_front_matter
from .reach import states_a_norm

_ABOUT_RULES = re.compile(
    r"(?i)\b(rules?|conventions?|style|guidelines?|standards?|polic\w+|practices|constraints)\b"
    r"|^\W*(do'?s?|always|important)\W*$"
)
_AGAINST = re.compile(
    r"(?i)\b(don'?ts?|do not|not to|not do|must not|not allowed|never|avoid|forbidden|prohibited"
    r"|banned|anti-?patterns?|bad (habits|practices))\b"
)
# "Do's and don'ts" heads both sides, and "Avoid flaky tests" heads advice on how to.
_NOT_ONLY_AGAINST = re.compile(r"(?i)\b(do'?s?|always)\W*(and|&|/|vs\.?)\s|\bhow to\b")
_FOR = re.compile(r"(?i)\b(do|good|better|instead|prefer\w*|correct|right)\b")
_A_RULE_ITSELF = re.compile(r"(?i)^\W*(don'?t|do not|never|avoid)\s+(?!(do|these|this|list)\b)\w")
_FORBIDS = re.compile(r"(?i)^\W*(never|no|don'?t|do not|avoid|prefer)\b")
_DO_NOT = "Do not:"
# Bold on a line of its own stands for a heading below all others.
_BOLD_LINE, _BELOW_ALL = re.compile(r"(\*\*|__)[^*_:.!]{1,60}\1"), 7
# People wrap Markdown in tags such as <rules> or <details>, which would make all of it HTML.
_TAG_LINE = re.compile(r"(?m)^</?[A-Za-z][\w-]*(?: [^<>\n]*)?>[ \t]*$|^<summary>.*</summary>$")
_TYPED_BULLET = re.compile(r"(?m)^([ \t]*)[•◦▪‣][ \t]+")
_PATH_FIELDS = ("paths", "globs", "applyTo")


@attrs.frozen
class Item:
    """A paragraph, a table's row, or an item of a list with what is nested in it, on one line."""

    text: str
    is_rule: bool


def items_of(text: str) -> Iterator[Item]:
    """Code blocks and comments hold none.

    An item of a list keeps what gives it its sense: a lead-in such as "Never:", or "Do not:" under
    a heading such as "What to avoid".
    """
    headings: dict[int, str] = {}
    lead_in = ""
    for block in _blocks(text):
        words, following = _words(block), block.next_sibling.type if block.next_sibling else ""
        if level := _heading_level(block, words):
            headings = {n: title for n, title in headings.items() if n < level} | {level: words}
            lead_in = ""
        elif block.type.endswith("_list"):
            for item in filter(None, map(_words, block.children)):
                yield _listed(item, lead_in, headings)
        elif block.type == "table":
            yield from (Item(_words(row), False) for row in block.walk() if row.type == "tr")
        elif block.type in ("paragraph", "blockquote") and words:
            lead_in = ""
            if words.rstrip("*_").endswith(":") and following.endswith("_list"):
                lead_in = words
                continue
            if block.next_sibling and words.endswith(":") and following == "fence":
                words = f"{words} {_words(block.next_sibling)}"
            yield Item(words, states_a_norm(words))


def paths_of(text: str) -> tuple[str, ...]:
    """The files that front matter keeps the rules to, as in Claude's, Cursor's and Copilot's."""
    fields = split_front_matter(_plain(text))[0]
    if fields.get("alwaysApply", "").lower() == "true":
        return ()
    typed = " ".join(fields.get(name, "") for name in _PATH_FIELDS)
    globs = re.findall(r"""(?:\{[^{}]*\}|[^\s,"'{}])+""", typed.strip().strip("[]"))
    return tuple(path for glob in globs if glob not in ("-", "**") for path in _expanded(glob))


def _expanded(glob: str) -> list[str]:
    """A pattern as in .gitignore has no braces, so `*.{ts,tsx}` becomes two."""
    before, brace, rest = glob.partition("{")
    choices, _, after = rest.partition("}")
    return [before + choice.strip() + after for choice in choices.split(",")] if brace else [glob]


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).replace("\xa0", " ")


def _blocks(text: str) -> list[SyntaxTreeNode]:
    body = split_front_matter(_plain(text))[1]
    body = _TYPED_BULLET.sub(r"\1- ", _TAG_LINE.sub("", body))
    parser = MarkdownIt("commonmark").enable("table").disable("inline")
    return SyntaxTreeNode(parser.parse(body)).children


def _heading_level(block: SyntaxTreeNode, words: str) -> int:
    """0 for a block that is no heading."""
    if block.type == "heading":
        return int(block.tag[1])
    is_bold = block.type == "paragraph" and _BOLD_LINE.fullmatch(words)
    return _BELOW_ALL if is_bold and not _A_RULE_ITSELF.match(words) else 0


def _listed(item: str, lead_in: str, headings: dict[int, str]) -> Item:
    against = _is_against([*headings.values()])
    if against and not lead_in and not _FORBIDS.search(item.replace("’", "'")):
        lead_in = _DO_NOT
    text = f"{lead_in} {item}".strip()
    # The title of a file, such as "Repository Guidelines", says nothing of its sections.
    sections = [title for level, title in headings.items() if level > 1] or [*headings.values()]
    about_rules = any(map(_ABOUT_RULES.search, sections))
    return Item(text, against or about_rules or states_a_norm(text))


def _is_against(headings: list[str]) -> bool:
    """Whether the nearest heading that takes a side lists what is not wanted."""
    for heading in reversed(headings):
        title = heading.replace("’", "'").strip("*_")
        if _NOT_ONLY_AGAINST.search(title) or _A_RULE_ITSELF.match(title):
            return False
        if _AGAINST.search(title):
            return True
        if _FOR.search(title):
            return False
    return False


def _words(block: SyntaxTreeNode) -> str:
    nodes = (node for node in block.walk() if node.type in ("inline", "fence"))
    return " ".join(word for node in nodes for word in node.content.split())
