"""Typed access to the capability's records."""

from typing import Generic, TypeVar

from attrs import frozen

from loopx_core import (
    DeleteRecord,
    PutRecord,
    State,
    Visibility,
    structure,
)
from loopx_team.settings import NAME

T = TypeVar("T")


@frozen
class Shelf(Generic[T]):
    """The records whose keys start with `prefix`, each a value of `cls`."""

    prefix: str
    cls: type[T]
    visibility: Visibility = Visibility.PUBLIC

    def get(self, state: State, id: str) -> T | None:
        record = state.record(self.prefix + id, of=NAME)
        return structure(record.value, self.cls) if record else None

    def all(self, state: State, *, goal: str | None = None) -> list[T]:
        records = state.records(self.prefix, of=NAME, goal=goal)
        return [structure(record.value, self.cls) for record in records]

    def last(self, state: State, limit: int | None, *, before: str | None = None) -> list[T]:
        """The values with the highest ids, highest first."""
        after = before and self.prefix + before
        records = state.records(self.prefix, of=NAME, reverse=True, after=after, limit=limit)
        return [structure(record.value, self.cls) for record in records]

    def put(self, id: str, value: T, summary: str = "", *, goal: str | None = None) -> PutRecord:
        key = self.prefix + id
        return PutRecord(key, value, goal=goal, visibility=self.visibility, summary=summary)

    def delete(self, id: str) -> DeleteRecord:
        return DeleteRecord(self.prefix + id)


def ordinal(number: int) -> str:
    """An id that sorts as its number does."""
    return f"{number:09}"
