"""Files that are only in part the tests' own, such as a `pyproject.toml`."""

import json
import re
import tomllib
from collections.abc import Callable, Collection
from pathlib import PurePosixPath

_TOOLS = ("pytest", "coverage", "tox")
_PACKAGE_KEYS = ("scripts", "jest", "mocha", "ava", "vitest", "nyc", "c8")

_Restorer = Callable[[str, str, Collection[str]], str]


def restorer(path: str) -> _Restorer | None:
    """A function `(old, new, tools)` that gives the new text with the old test parts.

    `tools` are the words of the check, whose sections count too. It raises ValueError where the
    parts cannot be told apart.
    """
    name = PurePosixPath(path).name
    by_name = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg, "package.json": _package}
    return _rust if name.endswith(".rs") else by_name.get(name)


def _swap_tables(old: str, new: str, header: str) -> str:
    def tables(text: str, *, ours: bool) -> list[str]:
        parts = re.split(r"(?m)^(?=[ \t]*\[)", text)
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


def _rust(old: str, new: str, _tools: Collection[str]) -> str:
    """By convention a Rust file ends with its unit tests."""
    before, after = (
        re.split(r"(?m)^(?=#\[cfg\(test\)\]\s*mod \w+ *\{)", t, maxsplit=1) for t in (old, new)
    )
    return new if len(before) == 1 else after[0] + before[1]
