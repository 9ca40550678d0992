"""Python's doctests, which share their files with the code that they test."""

import ast
import re
import warnings
from collections.abc import Iterator
from itertools import accumulate
from textwrap import dedent
from typing import NamedTuple

_EXAMPLE = re.compile(r"(?m)^[ \t]*>>>.*(?:\n(?![ \t\r]*$).*)*")
_CLOSING_QUOTES = re.compile(r"(?m)^[ \t]*(\"{3}|'{3})[ \t\r]*$")
_Documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


class _Docstring(NamedTuple):
    """Where it is, in bytes. If there is none, the empty span where it would go."""

    start: int
    end: int
    examples: list[list[str]]


def carried(path: str, source: str, *, into: str) -> str:
    """The text `into`, with the examples that `source` has for whatever is in both."""
    if ">>>" not in source:
        return into
    if not path.endswith(".py"):
        return into if _examples(source) in ([], _examples(into)) else source
    given, text = source.encode(), into.encode()
    try:
        wanted, present = _docstrings(given), _docstrings(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # The project's Python may be newer than ours. Then the file counts as a whole.
        kept, needed = (_examples(_CLOSING_QUOTES.sub("", code)) for code in (into, source))
        return into if all(example in kept for example in needed) else source
    for name, (start, end, examples) in reversed(present.items()):
        if name in wanted and wanted[name].examples not in ([], examples):
            docstring = given[wanted[name].start : wanted[name].end]
            if start == end:
                indent = text[text.rfind(b"\n", 0, start) + 1 : start]
                docstring += b"; " if indent.strip() else b"\n" + indent
            text = text[:start] + docstring + text[end:]
    return text.decode()


def _examples(text: str) -> list[list[str]]:
    return [dedent(found).splitlines() for found in _EXAMPLE.findall(text)]


def _docstrings(code: bytes) -> dict[str, _Docstring]:
    """Those of a module and all that it defines, by dotted name, in the order of the file."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(code.decode())
    lines, found = [0, 0, *accumulate(map(len, code.splitlines(keepends=True)))], {}
    for name, node in _definitions(module, ""):
        first = node.body[0]
        line = min(part.lineno for part in [first, *getattr(first, "decorator_list", ())])
        start = end = lines[line] + first.col_offset
        if (text := ast.get_docstring(node)) is not None:
            end = lines[first.end_lineno or line] + (first.end_col_offset or 0)
        found[name] = _Docstring(start, end, _examples(text or ""))
    return dict(sorted(found.items(), key=lambda item: item[1].start))


def _definitions(node: ast.AST, name: str) -> Iterator[tuple[str, _Documented]]:
    if isinstance(node, _Documented) and node.body:
        name += f".{getattr(node, 'name', '')}"
        # A property and its setter have one name, and so have overloads.
        marks = (ast.unparse(mark) for mark in getattr(node, "decorator_list", ()))
        yield name + "".join(m for m in marks if m.endswith(("etter", "deleter", "overload"))), node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _definitions(child, name)
