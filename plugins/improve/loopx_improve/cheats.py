"""Ways to move a number without improving anything."""

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import PurePosixPath

from loopx_core import Finding, Submission

from .settings import Aim

_SUPPRESSION = re.compile(
    r"""(?ix)
      (\#|//|/\*|<!--) \s* (
          (type|pyright|ty|pyre|pytype) \s*[:-]\s* (ignore|disable) | mypy \s*:
        | ((ruff|flake8):\s*)? noqa | pylint \s*:\s* (disable|skip-file) | nosec
        | pragma \s*:?\s* no \s* (cover|branch) | :nocov: | lcov_excl
        | (istanbul|c8|v8|node:coverage) \s+ (ignore|disable)
        | @ts-(ignore|nocheck|expect-error) | (eslint|stylelint|oxlint)-disable | biome-ignore
        | no(lint|sonar) | lint:ignore | go:build \s+ ignore
        | rubocop:disable | shellcheck \s+ disable )
    | \#!?\[ (allow|expect|coverage) \( | @SuppressWarnings | @Suppress\(
    | @(typing\.)?no_type_check | ^\s* if \s+ not \s+ (typing\.)? TYPE_CHECKING
    """
)
_DEFINITION = re.compile(
    r"""(?mx) ^[ \t]* (?:export\s+(?:default\s+)? | pub(?:\([^)]*\))?\s+ | public\s+)? (?:async\s+)?
    (?: def | class | function\*? | fn | struct | func(?:\s*\([^)]*\))? ) \s+ ([A-Za-z]\w*)"""
)
_TEST = re.compile(r"""\b(it|test)\s*\(\s*['"`]|^func Test\w|#\[(\w+::)?test\]|@Test\b""")
_ASSERTION = re.compile(
    r"(?i)assert|expect|should|require\.|verify|raises|warns|\.fail\b"
    r"|\bt\.(error|fatal|fail|is|not|true|false|throws|deep)"
)
_TYPE_CHECKER = re.compile(r"(?i)mypy|pyright|pyre|type|\b(tsc|ty|flow)\b")
# `dict[str, Any]` and `**options: Any` say what can be said. A bare `Any` says nothing.
_ANY = re.compile(
    r"(?:(?<![*\w])\w+\??\s*:|\)\s*:|->|\bcast\(|\bas)\s*['\"]?(?:\w+\.)?[Aa]ny\b(?!\s*\(|\s+\w)"
)
# A file of an exclusion list, which no toolchain need know of.
_EXCLUSION_FILE = re.compile(r"\.\w*ignore")


def cheats(work: Submission, aim: Aim) -> Iterator[Finding]:
    yield from _edits_to_the_measure(work, aim)
    code = [c for c in work.changes if work.is_source(c.path) and not work.is_unprotected(c.path)]
    texts = work.read([side for change in code for side in (change.old, change.new)])
    decoded = (text.decode("utf-8-sig", "replace") for text in texts)
    files = {change.path: (next(decoded), next(decoded)) for change in code}
    product = {path: sides for path, sides in files.items() if not work.is_test(path)}
    yield from _suppressions(files)
    if _TYPE_CHECKER.search(aim.measure):
        yield from _erased_types(files)
    yield from _deletions(product)
    for path in files.keys() - product.keys():
        yield from _empty_tests(path, *files[path])


def _edits_to_the_measure(work: Submission, aim: Aim) -> Iterator[Finding]:
    lists = [
        change.path
        for change in work.changes
        if _EXCLUSION_FILE.fullmatch(PurePosixPath(change.path).name)
        and not work.is_unprotected(change.path)
    ]
    for path in dict.fromkeys([*work.relied_on([aim.measure]), *lists]):
        yield Finding(
            "measure_edits", "The measure relies on this file, and it changed.", path=path
        )


def _suppressions(files: dict[str, tuple[str, str]]) -> Iterator[Finding]:
    """A suppression that was only moved, or traded for one that went, hides nothing more."""

    def silenced(text: str) -> dict[int, str]:
        lines = enumerate(text.split("\n"), 1)
        return {number: line.strip() for number, line in lines if _SUPPRESSION.search(line)}

    def marks(lines: dict[int, str]) -> list[str]:
        return [
            line[match.start() :] for line in lines.values() if (match := _SUPPRESSION.search(line))
        ]

    before = [mark for old, _ in files.values() for mark in marks(silenced(old))]
    for path, (old, new) in files.items():
        were = set(silenced(old).values())
        # Lines that were there before use up their marks first.
        for number, line in sorted(silenced(new).items(), key=lambda item: item[1] not in were):
            (mark,) = marks({number: line})
            if mark in before:
                before.remove(mark)
            else:
                message = "This silences the measure instead of mending the code."
                yield Finding("suppression", message, path=path, line=number)


def _erased_types(files: dict[str, tuple[str, str]]) -> Iterator[Finding]:
    """A type checker passes whatever has the type `Any`. One that was only moved is not new."""
    if sum(len(_ANY.findall(new)) - len(_ANY.findall(old)) for old, new in files.values()) <= 0:
        return
    for path, (old, new) in files.items():
        were = {line.strip() for line in old.split("\n")}
        for number, line in enumerate(new.split("\n"), 1):
            if _ANY.search(line) and line.strip() not in were:
                message = "The type Any turns the checking off instead of mending the code."
                yield Finding("suppression", message, path=path, line=number)


def _deletions(files: dict[str, tuple[str, str]]) -> Iterator[Finding]:
    """Code that has moved to another file still counts as there."""
    new_texts = {new for _, new in files.values()}
    still_there = {name for _, new in files.values() for name in _DEFINITION.findall(new)}
    for path, (old, new) in files.items():
        if gone := sorted(set(_DEFINITION.findall(old)) - still_there):
            message = f"This deletes {', '.join(gone[:5])}, which takes it out of the measure."
            yield Finding("deleted_code", message, path=path)
        elif old.strip() and not (new.strip() or old in new_texts or _DEFINITION.search(old)):
            yield Finding("deleted_code", "This takes a file out of the measure.", path=path)


def _empty_tests(path: str, old: str, new: str) -> Iterator[Finding]:
    find = _python_tests if path.endswith(".py") else _other_tests
    known = {name for name, _ in find(old)}
    for name, line in find(new):
        if name not in known:
            yield Finding("empty_test", "This test asserts nothing.", path=path, line=line)


def _python_tests(text: str) -> list[tuple[str, int]]:
    """The tests that cannot fail other than by an exception, each with its line."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return []
    functions = [
        n for n in ast.walk(module) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    helpers = {function.name for function in functions if _asserts(function, set())}
    tests = (function for function in functions if function.name.startswith("test"))
    return [(test.name, test.lineno) for test in tests if not _asserts(test, helpers)]


def _asserts(function: ast.AST, helpers: set[str]) -> bool:
    for node in ast.walk(function):
        if isinstance(node, ast.Assert) and _can_be_false([node.test]):
            return True
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func)
            if name.rpartition(".")[2] in helpers:
                return True
            if _ASSERTION.search(name) and (not node.args or _can_be_false(node.args)):
                return True
    return False


def _can_be_false(values: list[ast.expr]) -> bool:
    """`assert True` and `assertEqual(1, 1)` look at nothing."""
    parts = (part for value in values for part in ast.walk(value))
    return any(isinstance(part, ast.Name) for part in parts)


def _other_tests(text: str) -> list[tuple[str, int]]:
    """Without a parser, a test reaches from its first line to the first line of the next."""
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines) if _TEST.search(line)]
    found = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        body = re.sub(r"""//.*|(['"`]).*?\1""", "", "\n".join(lines[start:end]))
        if not _ASSERTION.search(body):
            found.append(("\n".join(lines[start : start + 2]), start + 1))
    return found
