"""What a connection's writes have read and written, to spare the next ones a round trip."""

from collections import defaultdict
from collections.abc import Mapping

from loopx_core import Row

Counts = list[tuple[str, str, int]]

_LIMIT = 2_000_000
_OVERHEAD = 200


class Known:
    """Part of one chain at one revision: single rows, and the counts of each type by goal."""

    def __init__(self, revision: int | None) -> None:
        self.revision, self._size = revision, 0
        self.rows: dict[tuple[str, str], Row | None] = {}
        self.counts: defaultdict[str, dict[str | None, Counts]] = defaultdict(dict)

    def learn(self, type: str, id: str, row: Row | None) -> None:
        self.rows[type, id] = row
        self._grow(len(row.body) if row else 0)

    def learn_counts(self, type: str, goal: str | None, counts: Counts) -> None:
        self.counts[type][goal] = list(counts)
        self._grow(_OVERHEAD * len(counts))

    def change(self, type: str, id: str, row: Row | None) -> None:
        self.counts.pop(type, None)
        self.learn(type, id, row)

    def forget(self) -> None:
        self.rows.clear()
        self.counts.clear()
        self._size = 0

    def _grow(self, size: int) -> None:
        self._size += size + _OVERHEAD
        if self._size > _LIMIT:
            self.forget()


class Memory:
    """It is used only under a chain's lock, and only while nobody else has written since."""

    def __init__(self) -> None:
        self._chains: dict[str, Known] = {}

    def at(self, revisions: Mapping[str, int]) -> dict[str, Known]:
        """What still holds for these chains. All else is dropped."""
        held = {c: k for c, k in self._chains.items() if k.revision == revisions.get(c, -1)}
        self._chains = {c: held.get(c) or Known(revision) for c, revision in revisions.items()}
        return self._chains
