"""What the readers of each front matter format hand back."""

from collections.abc import Mapping
from datetime import date, time
from typing import TypeAlias

import attrs

Value: TypeAlias = (
    str | int | float | bool | date | time | list["Value"] | dict[str, "Value"] | None
)

MAX_DEPTH = 100
TOO_DEEP = f"nested more than {MAX_DEPTH} deep"


@attrs.frozen
class Field:
    """A top-level key. Lines count from 0, the first line of the front matter's text."""

    value: Value
    line: int
    # `title: 1.10` is the number 1.1 to YAML, and "1.10" to whoever typed it.
    typed: str | None = None
    # In `title: Fix #42`, YAML takes `#42` for a comment.
    cut_off: str | None = None


Fields: TypeAlias = Mapping[str, Field]


class FormatError(Exception):
    """A fault at a line of the front matter's text, counted from 0."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause
