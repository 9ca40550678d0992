"""What has changed in any space, so that nobody has to look through them all."""

from collections.abc import Iterator
from typing import NamedTuple

from loopx_core import EntryQuery, Kernel

from .settings import NAME
from .spaces import LEARNER, REGISTER

_PAGE = 200


class Changed(NamedTuple):
    """A record: its space's id (or `REGISTER`), its shelf, and the rest of its key."""

    seq: int
    space: str
    shelf: str
    key: str


class Feed:
    """It starts at the present."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.seq = kernel.state().head()[0]

    def news(self) -> Iterator[Changed]:
        """A change counts as read once the next is asked for, so an outage loses none."""
        while True:
            query = EntryQuery(since=self.seq, limit=_PAGE)
            entries = self._kernel.store.reader().entries(self._kernel.project_id, query)
            for entry in entries:
                name, _, id = entry.capability.partition("@")
                if name in (NAME, REGISTER) and entry.subject.startswith("record:"):
                    shelf, _, key = entry.subject.partition("/")[2].partition("/")
                    yield Changed(entry.seq, id or (LEARNER if name == NAME else name), shelf, key)
                self.seq = entry.seq
            if len(entries) < _PAGE:
                return
