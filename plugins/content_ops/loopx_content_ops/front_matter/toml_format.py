"""TOML front matter."""

import re
import tomllib
from datetime import date, time

from .values import MAX_DEPTH, TOO_DEEP, Field, Fields, FormatError, Value

_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_KEY = re.compile(r"""\s*\[*["']?([^\s"'=.\[\]]+)["']?\s*(?:=\s*([^\s#]*))?""")


def read(text: str) -> Fields:
    lines = text.split("\n")
    # tomllib takes quadratic time over the parts of one dotted key.
    for number, line in enumerate(lines):
        if re.match(rf"""\s*\[*(?:[\w"' -]*+\.){{{MAX_DEPTH}}}""", line) and "=" in line:
            raise FormatError(number, TOO_DEEP)
    table = _load(text)
    places: dict[str, tuple[int, str | None]] = {}
    for number, line in enumerate(lines):
        if found := _KEY.match(line):
            places.setdefault(found[1], (number, found[2]))
    return {name: _field(value, *places.get(name, (0, None))) for name, value in table.items()}


def write(text: str, name: str, value: Value) -> str:
    import tomlkit

    if value is None:
        raise FormatError(0, f"TOML has no null to give {name!r}")
    document = tomlkit.parse(text)
    document[name] = value
    return document.as_string()


def _load(text: str) -> dict[str, Value]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise FormatError(0, TOO_DEEP) from None
    except ValueError as error:
        place = _PLACE.search(str(error))
        line = int(place[1]) - 1 if place and place[1] else text.count("\n") - 1
        raise FormatError(line, _PLACE.sub("", str(error))) from None


def _field(value: Value, line: int, typed: str | None) -> Field:
    if _deeper_than(value, MAX_DEPTH - 1):
        raise FormatError(line, TOO_DEEP)
    if isinstance(value, list | dict):
        return Field(value, line)
    if isinstance(value, str | date | time) or typed is None:
        return Field(value, line, str(value))
    return Field(value, line, typed)


def _deeper_than(value: Value, depth: int) -> bool:
    if not isinstance(value, list | dict):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(child, depth - 1) for child in children)
