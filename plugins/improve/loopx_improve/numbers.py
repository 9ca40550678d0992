"""Reading the number from what a measure prints."""

import json
import math
import re
from contextlib import suppress

from attrs import frozen

from loopx_core import JSON, LoopXError, Output

from .settings import Aim

_COLOURS = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
# All that hangs together with a number, so that no part of `1.2.3` or `0m1.5s` is taken for one.
_TOKEN = re.compile(
    r"""(?ix) (?<![\w.])
    (?P<number> [-+−]? (?: (?:nan|inf(?:inity)?) (?!\w)
        | \.?\d (?: [.,:/_'’\u00a0\u202f]?\d | e[-+]?\d | (?-i:[hmx-])(?=\d) )* ) )
    [ \u00a0]? (?P<unit> % | [a-zµμ]+(?:/s)? )?"""
)
# Not every bracket: a log may have a million lines that start with `[INFO]` or `[12:00]`.
_JSON_START = re.compile(r'(?m)^\ufeff?(?=\{\s*"|\[\s*(?:[\[{"]|[-+.\deE]+\s*[,\]]))')
_END_OF_LINE = re.compile(r"(?m)[ \t\r]*$")
_PLAIN = re.compile(r"(?i)[-+]?(\d+|\d*\.\d+)(e[-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,_'’\u00a0\u202f]\d{3})+(\.\d+)?")
# Tools change their unit as a number shrinks, so 900 ms must not pass for more than 1.2 s.
_UNITS = (
    {"ns": 1e-9, "nsec": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "usec": 1e-6, "ms": 1e-3}
    | {"msec": 1e-3, "s": 1, "sec": 1, "secs": 1, "second": 1, "seconds": 1, "min": 60},
    {"b": 1, "bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30},
    {"k": 2**10, "m": 2**20, "g": 2**30},
)
_ADVICE = "Have it print the number alone, or pick it with --pattern or --json-key."


class Unreadable(LoopXError):
    """The measure gave no number that can be trusted."""


@frozen
class Reading:
    number: float
    unit: str = ""


def read(aim: Aim, ran: Output) -> Reading:
    """The number in a measure's output, in the unit that it had at the start."""
    if ran.code not in (0, 1) or (ran.code == 1 and not aim.may_exit_1):
        raise Unreadable(f"The measure failed with exit code {ran.code}.")
    stdout, stderr = (_COLOURS.sub("", text) for text in (ran.stdout, ran.stderr))
    if aim.key:
        return _converted(aim, _at_key(stdout, aim.key))
    for text in (stdout, stderr):
        if found := _by_pattern(text, aim.pattern) if aim.pattern else _last(text):
            return _converted(aim, found)
    what = f"nothing that matches {aim.pattern}" if aim.pattern else "no number"
    raise Unreadable(f"The measure printed {what}.")


def parse(text: str) -> Reading:
    """One number as a person or a tool writes it, such as `87%`, `1,204` or `1.2e-3`."""
    if not (token := _TOKEN.fullmatch(text.strip())):
        raise Unreadable(f"{text!r:.60} is not a number.")
    return _reading(token)


def _last(text: str) -> Reading | None:
    for line in reversed(text.splitlines()):
        if tokens := list(_TOKEN.finditer(line)):
            return _reading(tokens[-1])
    return None


def _by_pattern(text: str, pattern: str) -> Reading | None:
    """The last match's first group. A match in which that group takes no part counts as zero."""
    matches = list(re.finditer(pattern, text.replace("\r\n", "\n"), re.MULTILINE))
    if not matches:
        return None
    last = matches[-1]
    picked = last[1] if last.re.groups else last[0]
    return Reading(0) if picked is None else _last(picked)


def _at_key(text: str, key: str) -> Reading:
    data = _last_json(text)
    for part in key.split("."):
        if isinstance(data, list) and part.isdecimal() and int(part) < len(data):
            data = data[int(part)]
        elif isinstance(data, dict) and part in data:
            data = data[part]
        else:
            raise Unreadable(f"The measure printed no valid JSON with the key {key}.")
    if isinstance(data, bool) or not isinstance(data, int | float | str):
        raise Unreadable(f"The measure's {key} is {data!r:.60}, not a number.")
    return parse(str(data))


def _last_json(text: str) -> JSON:
    """The last object or list that starts a line. A tool may print other lines around it."""
    data, end, decoder = None, 0, json.JSONDecoder()
    for start in _JSON_START.finditer(text):
        if start.end() >= end:
            with suppress(ValueError, RecursionError):
                value, stop = decoder.raw_decode(text, start.end())
                if _END_OF_LINE.match(text, stop):  # Unlike `[3] passed`.
                    data, end = value, stop
    return data


def _reading(token: re.Match[str]) -> Reading:
    written = token["number"].replace("−", "-")
    if _GROUPED.fullmatch(written):
        written = re.sub(r"[^-+.\d]", "", written)
    if written.lstrip("+-")[0].isalpha():
        raise Unreadable(f"The measure printed {written}, which is not a number.")
    if not (_PLAIN.fullmatch(written) and math.isfinite(float(written))):
        raise Unreadable(f"The measure's {written[:60]} could mean several numbers. {_ADVICE}")
    unit = token["unit"] or ""
    is_unit = unit == "%" or any(unit.lower() in family for family in _UNITS)
    return Reading(float(written), unit if is_unit else "")


def _converted(aim: Aim, found: Reading) -> Reading:
    old, new = aim.unit.lower(), found.unit.lower()
    if not (old and new) or old == new:
        return found
    for family in _UNITS:
        if old in family and new in family:
            return Reading(found.number * family[new] / family[old], aim.unit)
    raise Unreadable(f"The measure's unit was {aim.unit}, and is now {found.unit}. {_ADVICE}")


def in_units_of(aim: Aim, text: str) -> float:
    return _converted(aim, parse(text)).number
