"""Reading what an agent's program prints, whose next version may print anything."""

from collections.abc import Iterator
from typing import Self

from loopx_core import LoopXError, parse_json

_LARGEST = 2**53


class Fields:
    """A JSON value. A part that is missing, or of another type than asked for, reads as empty."""

    __slots__ = ("value",)

    def __init__(self, value: object = None) -> None:
        self.value = value

    @classmethod
    def parse(cls, line: bytes) -> Self:
        try:
            return cls(parse_json(line.decode(errors="replace")))
        except LoopXError:
            return cls()

    def __getitem__(self, name: str) -> "Fields":
        return Fields(self.value.get(name) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator["Fields"]:
        """The items of a list, or the values of an object."""
        items = list(self.value.values()) if isinstance(self.value, dict) else self.value
        return map(Fields, items if isinstance(items, list) else ())

    def __bool__(self) -> bool:
        """An empty object is true: it is how the Agent Client Protocol offers a feature."""
        return self.value is not None and self.value is not False

    @property
    def text(self) -> str:
        # JSON can spell half of a surrogate pair, which no file or database takes.
        return self.value.encode(errors="replace").decode() if isinstance(self.value, str) else ""

    @property
    def amount(self) -> float | None:
        """A number that can be a count, a price or a time."""
        if isinstance(self.value, bool) or not isinstance(self.value, int | float):
            return None
        return self.value if 0 <= self.value < _LARGEST else None

    def total(self, *names: str) -> float | None:
        """The sum of those fields that are there."""
        amounts = [amount for name in names if (amount := self[name].amount) is not None]
        return sum(amounts) if amounts else None
