"""The tables of `pyproject.toml` and `setup.cfg` that configure the tests."""

import re
import tomllib
from collections.abc import Collection

_TOOLS = ("pytest", "coverage", "tox")


def pyproject(old: str, new: str, tools: Collection[str]) -> str | None:
    """The new text with the old settings of the tests, and of the `tools` that a check runs."""
    names = {*_TOOLS, *tools} - {"poetry", "uv", "pdm", "hatch", "setuptools"}

    def parts(text: str) -> object:
        tables = tomllib.loads(text).get("tool", {})
        return {name: tables[name] for name in names if isinstance(tables, dict) and name in tables}

    try:
        if parts(old) == parts(new):
            return new
        restored = _swap_tables(old, new, rf"\[+tool\.({'|'.join(map(re.escape, names))})[.\]]")
        # Settings that are not in tables of their own cannot be swapped.
        return restored if parts(restored) == parts(old) else None
    except tomllib.TOMLDecodeError:
        return None


def setup_cfg(old: str, new: str, tools: Collection[str]) -> str:
    names = "|".join(map(re.escape, (*_TOOLS, *tools)))
    return _swap_tables(old, new, rf"\[(tool:)?({names})[:\]-]")


def _swap_tables(old: str, new: str, header: str) -> str:
    def tables(text: str, *, ours: bool) -> list[str]:
        parts = re.split(r"(?<![^\r\n])(?=[ \t]*\[)", text)  # Python ends a line at a lone CR.
        return [part for part in parts if bool(re.match(header, part.lstrip())) == ours]

    if [t.strip() for t in tables(old, ours=True)] == [t.strip() for t in tables(new, ours=True)]:
        return new
    return "".join([*tables(new, ours=False), "\n", *tables(old, ours=True)])
