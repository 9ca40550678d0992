"""The capability's kinds of record."""

from typing import TypeVar

from loopx_core import RecordKind, Scope, State
from loopx_team.settings import NAME

T = TypeVar("T")


class Shelf(RecordKind[T]):
    """A kind that can also be read through a view that is not the team's, as a report's is."""

    def get(self, state: State, name: str = "", *, scope: Scope = Scope.PROJECT) -> T | None:
        record = state.record(self.prefix + name, scope=scope, of=NAME)
        return self.value(record) if record else None

    def values(self, state: State, *, goal: str | None = None) -> list[T]:
        return [self.value(record) for record in state.records(self.prefix, of=NAME, goal=goal)]

    def last(self, state: State, limit: int | None, *, before: str | None = None) -> list[T]:
        """The values with the highest ids, highest first."""
        after = before and self.prefix + before
        records = state.records(self.prefix, of=NAME, reverse=True, after=after, limit=limit)
        return [self.value(record) for record in records]


def ordinal(number: int) -> str:
    """An id that sorts as its number does."""
    return f"{number:09}"
