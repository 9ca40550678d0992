"""Typed access to the capability's records, and the one way in which callers write them."""

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from attrs import frozen

from loopx_core import (
    Applied,
    DeleteRecord,
    Forbidden,
    Kernel,
    Operation,
    PutRecord,
    Role,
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


def write(
    kernel: Kernel, what: str, change: Callable[[State], Iterable[Operation]], *, key: str = ""
) -> Applied:
    """Apply `change` for anyone but an agent, whose only way to the team is its result file."""

    def guarded(state: State) -> Iterable[Operation]:
        if state.actor.role is Role.AGENT:
            raise Forbidden(f"An agent cannot {what}. Say what you need in $LOOPX_RESULT.")
        return change(state)

    return kernel.for_capability(NAME).apply_transition(guarded, key=key)
