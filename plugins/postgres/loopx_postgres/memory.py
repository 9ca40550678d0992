"""What a connection's writes have read and written, to spare the next ones round trips.

Every round trip of a write is made under the project's lock, so each holds up all its workers.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from loopx_core import Row

Counts = list[tuple[str, str, int]]

_LIMIT = 2_000_000
_OVERHEAD = 200


class Version(NamedTuple):
    """The journal names what changed between two seqs. `revision` counts all other changes."""

    chain: str
    revision: int
    seq: int


class Memory:
    """Single rows of one chain, and the counts of each type by goal, as they are at `version`."""

    def __init__(self) -> None:
        self.version: Version | None = None
        self.rows: dict[tuple[str, str], Row | None] = {}
        self.counts: defaultdict[str, dict[str | None, Counts]] = defaultdict(dict)
        self._size = 0

    def move_to(self, new: Version, subjects: Sequence[str] = ()) -> None:
        """Drop what has changed. `subjects` are those of the entries that followed `version`."""
        old, self.version = self.version, new
        if not old or old._replace(seq=old.seq + len(subjects)) != new:
            self.forget()
        for subject in subjects:
            type, _, id = subject.partition("/")
            self.rows.pop((type, id), None)
            self.counts.pop(type, None)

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
