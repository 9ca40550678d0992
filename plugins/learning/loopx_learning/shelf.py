"""Typed values in the kernel's records. All are private to their space."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

import attrs
import cattrs

from loopx_core import (
    JSON,
    Applied,
    DeleteRecord,
    Kernel,
    NotFound,
    Operation,
    PutRecord,
    Refused,
    State,
    Visibility,
)

BATCH = 200
"""Records in one transaction. All other writers wait for it, so a large job is cut up."""

T = TypeVar("T")
Part = str | int
Change = Callable[[State], Iterable[Operation]]
"""A function that runs inside the transaction. It does not see its own writes."""

# Defaults are left out of what is stored, so they are part of the format: never change one.
stored = cattrs.Converter(omit_if_default=True, detailed_validation=False)


@attrs.frozen
class Shelf(Generic[T]):
    """The records `name/PART/...`. Numbers are padded, so that keys sort as they do."""

    name: str
    cls: type[T]

    def key(self, *parts: Part) -> str:
        return "/".join([self.name, *(p if isinstance(p, str) else f"{p:016}" for p in parts)])

    def find(self, state: State, *parts: Part) -> T | None:
        record = state.record(self.key(*parts))
        return self.read(record.value) if record else None

    def get(self, state: State, *parts: Part) -> T:
        if (found := self.find(state, *parts)) is None:
            raise NotFound(f"There is no {self.name} {parts[-1]!r:.60}.")
        return found

    def all(self, state: State, *under: Part) -> list[T]:
        return [self.read(record.value) for record in state.records(self.key(*under, ""))]

    def items(self, state: State, *under: Part) -> dict[str, T]:
        """By the rest of their keys."""
        prefix = self.key(*under, "")
        return {r.key.removeprefix(prefix): self.read(r.value) for r in state.records(prefix)}

    def latest(self, state: State, *under: Part, limit: int, before: Part | None = None) -> list[T]:
        """From the last key backwards. The cost does not grow with the shelf."""
        after = None if before is None else self.key(*under, before)
        records = state.records(self.key(*under, ""), after=after, reverse=True, limit=limit)
        return [self.read(record.value) for record in records]

    def last_number(self, state: State, *under: Part) -> int:
        last = state.records(self.key(*under, ""), reverse=True, limit=1)
        return int(last[0].key.rpartition("/")[2]) if last else 0

    def next_number(self, state: State, *under: Part) -> int:
        """Never that of an erased record, to which others may still refer."""
        number = self.last_number(state, *under) + 1
        while self.was_used(state, *under, number):
            number += 1
        return number

    def was_used(self, state: State, *parts: Part) -> bool:
        return bool(state.evidence(subject=self.subject(state, *parts), limit=1))

    def subject(self, within: Kernel | State, *parts: Part) -> str:
        """Of the evidence of a record's versions."""
        return f"record:{within.capability}/{self.key(*parts)}"

    def put(self, value: T, *parts: Part) -> PutRecord:
        return PutRecord(self.key(*parts), stored.unstructure(value), visibility=Visibility.PRIVATE)

    def change(self, kernel: Kernel, change: Change, key: str = "") -> T:
        """Apply `change`. Returns what it put on this shelf, now or when `key` was first used."""
        return self._written(kernel, kernel.apply_transition(change, key=key))[0]

    def read(self, value: JSON) -> T:
        return stored.structure(value, self.cls)

    def _written(self, kernel: Kernel, applied: Applied) -> list[T]:
        prefix = self.subject(kernel, "")
        return [
            self.read(e.data["value"]) for e in applied.evidence if e.subject.startswith(prefix)
        ]


def keys(state: State) -> list[str]:
    """Of all that a space holds. Those of deleted records too, whose earlier versions remain."""
    found, since = [], 0
    while records := state.changed_records(since, limit=BATCH):
        found += [record.key for record in records]
        since = records[-1].seq
    return found


def erase(kernel: Kernel, keys: Sequence[str]) -> None:
    """Destroy these records, with all their versions."""
    for start in range(0, len(keys), BATCH):
        batch = keys[start : start + BATCH]
        kernel.apply_transition([DeleteRecord(key, erase=True) for key in batch])


def written_text(text: str, what: str, most: int, *, optional: bool = False) -> str:
    """What somebody wrote, trimmed. Refuses text that is empty or too long."""
    text = text.encode(errors="replace").decode().replace("\r\n", "\n").strip()
    if not (text or optional):
        raise Refused(f"{what} cannot be empty.")
    if len(text) > most:
        raise Refused(f"{what} has {len(text):,} characters, over the limit of {most:,}.")
    return text
