"""Files that are only in part the tests' own, such as a `pyproject.toml`."""

import json
import re
import tomllib
from collections.abc import Callable, Collection
from difflib import SequenceMatcher
from pathlib import PurePosixPath

_TOOLS = ("pytest", "coverage", "tox")
_PACKAGE_KEYS = ("scripts", "jest", "mocha", "ava", "vitest", "tap", "nyc", "c8", "eslintConfig")
_ABOUT_TESTS = re.compile(r"(?i)(?<![a-z])((c|auto|doc)?test(s|ing)?|harness)(?![a-z])")
# All the attributes of a top-level item, and one that makes it an item that only tests compile.
_RUST_ATTRIBUTES = re.compile(r"(?m)^((#\[|///).*\n?)+")
_RUST_TEST = re.compile(r"(?m)^#\[(cfg\((all\()?test\b|(\w+::)*test\b)")
_RUST_TOKEN = re.compile(
    r"""(?sx) //[^\n]* | /\*.*?\*/ | \bb?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '\\?.' | [][{};]"""
)

_Restorer = Callable[[str, str, Collection[str]], str]


def restorer(path: str) -> _Restorer | None:
    """A function `(old, new, tools)` that gives the new text with the old test parts.

    `tools` are the words of the check, whose sections count too. It raises ValueError where the
    parts cannot be told apart.
    """
    name = PurePosixPath(path).name
    by_name = {
        "pyproject.toml": _pyproject,
        "setup.cfg": _setup_cfg,
        "package.json": _package,
        "Cargo.toml": _cargo,
        "CMakeLists.txt": _cmake,
    }
    return _rust if name.endswith(".rs") else by_name.get(name)


def _swap_tables(old: str, new: str, header: str) -> str:
    def tables(text: str, *, ours: bool) -> list[str]:
        parts = re.split(r"(?<![^\r\n])(?=[ \t]*\[)", text)  # Python ends a line at a lone CR.
        return [part for part in parts if bool(re.match(header, part.lstrip())) == ours]

    if [t.strip() for t in tables(old, ours=True)] == [t.strip() for t in tables(new, ours=True)]:
        return new
    return "".join([*tables(new, ours=False), "\n", *tables(old, ours=True)])


def _pyproject(old: str, new: str, tools: Collection[str]) -> str:
    names = {*_TOOLS, *tools} - {"poetry", "uv", "pdm", "hatch", "setuptools"}

    def parts(text: str) -> object:
        tables = tomllib.loads(text).get("tool", {})
        return {name: tables[name] for name in names if isinstance(tables, dict) and name in tables}

    if parts(old) == parts(new):
        return new
    restored = _swap_tables(old, new, rf"\[+tool\.({'|'.join(map(re.escape, names))})[.\]]")
    if parts(restored) != parts(old):
        raise ValueError("The settings are not in tables of their own.")
    return restored


def _setup_cfg(old: str, new: str, tools: Collection[str]) -> str:
    names = "|".join(map(re.escape, (*_TOOLS, *tools)))
    return _swap_tables(old, new, rf"\[(tool:)?({names})[:\]-]")


def _package(old: str, new: str, _tools: Collection[str]) -> str:
    before, after = json.loads(old or "{}"), json.loads(new)
    if not (isinstance(before, dict) and isinstance(after, dict)):
        raise ValueError("It is not an object.")
    restored = {key: value for key, value in after.items() if key not in _PACKAGE_KEYS}
    restored |= {key: before[key] for key in _PACKAGE_KEYS if key in before}
    return new if restored == after else json.dumps(restored, indent=2)


def _cargo(old: str, new: str, _tools: Collection[str]) -> str:
    return _undo_test_edits(old, new, r"(?m)^(?=\[|autotests\b)")


def _cmake(old: str, new: str, _tools: Collection[str]) -> str:
    return _undo_test_edits(old, new, r"(?m)^(?=[ \t#]*\w+[ \t]*\()")


def _undo_test_edits(old: str, new: str, boundary: str) -> str:
    """Undo each run of changed statements that speaks of tests. Their order matters."""
    if not old:
        return new
    before, after = re.split(boundary, old), re.split(boundary, new)
    restored = ""
    for _, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        was, now = "".join(before[a:b]), "".join(after[c:d])
        restored += was if _ABOUT_TESTS.search(re.sub(r"#.*", "", f"{was}\n{now}")) else now
    return restored


def _rust(old: str, new: str, _tools: Collection[str]) -> str:
    (_, old_tests), (code, new_tests) = _split_rust(old), _split_rust(new)
    return new if old_tests in ([], new_tests) else "\n".join([code, *old_tests])


def with_new_tests(path: str, old: str, new: str) -> str:
    """The old code with the new tests, where one file holds both."""
    if not path.endswith(".rs"):
        return old
    (code, old_tests), (_, new_tests) = _split_rust(old), _split_rust(new)
    return old if new_tests in ([], old_tests) else "\n".join([code, *new_tests])


def _split_rust(text: str) -> tuple[str, list[str]]:
    """A file's code, and its test items."""
    code, tests, position = "", [], 0
    while item := _next_rust_test(text, position):
        code += text[position : item.start()]
        position, depth = len(text), 0
        for token in _RUST_TOKEN.finditer(text, item.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if not depth and token[0] in ("}", ";"):
                position = token.end() + text.startswith("};", token.start())
                break
        tests.append(text[item.start() : position])
    return code + text[position:], tests


def _next_rust_test(text: str, position: int) -> re.Match[str] | None:
    items = _RUST_ATTRIBUTES.finditer(text, position)
    return next((item for item in items if _RUST_TEST.search(item[0])), None)
