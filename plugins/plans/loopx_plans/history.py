"""What an import remembers, so that the next one can tell what changed in the plan."""

from collections.abc import Iterable
from typing import NamedTuple

import attrs

from loopx_core import GoalState, PutRecord, RecordKind, State, digest_of

from .plan import Item, Standing


class Link(NamedTuple):
    """A todo, and the item that it came from as that stood at the last import."""

    todo: str
    item: str
    """The plan's own id for it; empty if it has none."""
    standing: Standing
    digest: str


@attrs.frozen(kw_only=True)
class Import:
    """One plan in one goal. It is stored as a record."""

    goal: str
    number: int
    source: str
    """The plan's path, from the project's root if it lies there."""
    tag: str
    objective: str
    prefix: str = ""
    """What its todos' ids start with, because other todos had the plan's own."""
    table: str = ""
    """A line for each link. As one text, a large plan's links cost little to store and redact."""

    def links(self) -> list[Link]:
        rows = (line.split("\t") for line in self.table.splitlines())
        return [Link(todo, item, Standing(said), digest) for todo, item, said, digest in rows]

    def with_links(self, links: Iterable[Link]) -> "Import":
        return attrs.evolve(self, table="\n".join(map("\t".join, links)))

    @property
    def _name(self) -> str:
        return f"{self.goal}/{self.number}"

    def is_stored(self, state: State) -> bool:
        return IMPORTS.get(state, self._name) == self

    def put(self) -> PutRecord:
        return IMPORTS.put(self._name, self, goal=self.goal, summary=f"Imported {self.source}")


IMPORTS = RecordKind("import/", Import)


def imports(state: State, goal: str | None) -> list[Import]:
    """The imports into `goal`, or into any goal that is not archived. The latest comes first."""
    records = sorted(state.records(IMPORTS.prefix, goal=goal), key=lambda record: -record.seq)
    found = [IMPORTS.value(record) for record in records]
    return [one for one in found if goal or state.goal(one.goal).state is not GoalState.ARCHIVED]


def digest(item: Item) -> str:
    """Covers what the plan says of an item, apart from its standing."""
    texts = (item.title, item.detail, *item.criteria, f"{item.priority} {item.parent}", *item.after)
    return digest_of("\0".join(texts))[:12]
