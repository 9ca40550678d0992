"""A write: one round trip to begin, one to commit, and reads only of what is not remembered.

The chain's lock is held until the commit. So entries become visible in the order of their
numbers, and no reader that follows them can skip one.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from loopx_core import Entry, EntryQuery, Row, RowQuery, StoreFault
from loopx_postgres import schema
from loopx_postgres.memory import Counts, Known
from loopx_postgres.pool import Line
from loopx_postgres.reader import Queries

T = TypeVar("T")

_BATCH_BYTES = 2_000_000
_OVERHEAD = 300
_SAVEPOINT = b"SAVEPOINT step"
_JOURNAL = ""
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class Transaction(Queries):
    """Changes are held back until something reads their type of row, or they grow large."""

    def __init__(self, line: Line, chain: str) -> None:
        self._connection, self._chain = line.connection, chain
        self._name = self._connection.quoted(chain)
        version, self._now, self._revision, seq, signature, user_revision = self._connection.run(
            b"BEGIN; SELECT * FROM take_chain(%s)" % self._name
        )
        schema.Schema(schema.condition_of(version), version).require_ready()
        self._connection.keep_alive()
        self._first_head = self._head = (seq, signature)
        self._known = line.memory.at({"user": user_revision, chain: self._revision})
        self._own = self._known[chain]
        self._own.revision = None  # Unless this commits, what it remembers is void.
        self._rows: dict[tuple[str, str], Row] = {}
        self._links: dict[tuple[str, str], Sequence[str]] = {}
        self._entries: list[Entry] = []
        self._script: list[bytes] = []
        self._unsent: set[str] = set()
        self._size, self._changed = 0, False
        self._fault: StoreFault | None = None

    def now(self) -> float:
        now: float = self._now
        return now

    def head(self, chain: str) -> tuple[int, str]:
        return self._head if chain == self._chain else super().head(chain)

    def row(self, chain: str, type: str, id: str) -> Row | None:
        known = self._known.get(chain) or Known(None)
        if (type, id) in known.rows:
            return known.rows[type, id]
        self._catch_up(type)
        known.learn(type, id, row := super().row(chain, type, id))
        return row

    def rows(self, chain: str, query: RowQuery) -> list[Row]:
        self._catch_up(query.type)
        found = super().rows(chain, query)
        if known := self._known.get(chain):
            for row in found:
                known.learn(row.type, row.id, row)
        return found

    def counts(self, chain: str, type: str, goal: str | None = None) -> Counts:
        known = self._known.get(chain) or Known(None)
        if goal in known.counts[type]:
            return list(known.counts[type][goal])
        self._catch_up(type)
        known.learn_counts(type, goal, counts := super().counts(chain, type, goal))
        return counts

    def chains(self) -> list[str]:
        self.send()
        return super().chains()

    def types(self, chain: str) -> list[str]:
        self.send()
        return super().types(chain)

    def entries(self, chain: str, query: EntryQuery) -> list[Entry]:
        self._catch_up(_JOURNAL)
        return super().entries(chain, query)

    def fetch(self, sql: str, values: Sequence[object]) -> list[Any]:
        return self._guarded(self._connection.fetch, sql, values)

    def put(self, chain: str, rows: Sequence[Row]) -> None:
        for row in rows:
            self._rows[row.type, row.id] = plain = Row(*row[:-1])
            if row.links is not None:
                self._links[row.type, row.id] = row.links
            self._own.change(row.type, row.id, plain)
            self._hold(row.type, len(row.body))

    def append(self, chain: str, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._entries.append(entry)
            self._head = entry.seq, entry.signature
            self._hold(_JOURNAL, len(entry.payload or "") + len(entry.redacted or ""))

    def delete(self, chain: str, type: str, id: str) -> None:
        self._write_out()
        self._call(b"delete_row", type, id)
        self._own.change(type, id, None)
        self._hold(type, 0)

    def erase(self, chain: str, seqs: Sequence[int]) -> None:
        self._write_out()
        self._call(b"erase_entries", _encode(list(seqs)))
        self._hold(_JOURNAL, 0)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self._write_out()
        self._script.append(_SAVEPOINT)
        head = self._head
        try:
            yield
        except BaseException:
            self._rows, self._links, self._entries, self._head = {}, {}, [], head
            self._own.forget()
            self.send(b"ROLLBACK TO step; RELEASE step")
            raise
        if self._script[-1:] == [_SAVEPOINT]:  # The server never needs to hear of it.
            self._script.pop()
        else:
            self._script.append(b"RELEASE step")

    def commit(self) -> None:
        if self._changed:
            self._write_out()
            seq, signature = self._head
            self._call(b"move_head", str(seq), signature, str(self._head != self._first_head))
        self.send(b"COMMIT")
        self._own.revision = self._revision + self._changed

    def _hold(self, type: str, size: int) -> None:
        self._unsent.add(type)
        self._size, self._changed = self._size + size + _OVERHEAD, True
        if self._size > _BATCH_BYTES:
            self.send()

    def _catch_up(self, type: str) -> None:
        if type in self._unsent:
            self.send()

    def _write_out(self) -> None:
        """Turn what is held into statements."""
        if self._rows:
            self._call(b"put_rows", _encode(list(self._rows.values())))
        if self._links:
            self._call(b"put_links", _encode([(*key, links) for key, links in self._links.items()]))
        if self._entries:
            self._call(b"append_entries", _encode(self._entries))
        self._rows, self._links, self._entries = {}, {}, []

    def _call(self, function: bytes, *arguments: str) -> None:
        literals = b", ".join(map(self._connection.quoted, arguments))
        self._script.append(b"SELECT %s(%s, %s)" % (function, self._name, literals))

    def send(self, *last: bytes) -> None:
        self._write_out()
        script, self._script, self._size = [*self._script, *last], [], 0
        self._unsent.clear()
        if script:
            self._guarded(self._connection.run, b";".join(script))

    def _guarded(self, action: Callable[..., T], *arguments: object) -> T:
        """After a fault the server takes COMMIT for ROLLBACK, so one that was caught stays."""
        if self._fault:
            raise self._fault
        try:
            return action(*arguments)
        except StoreFault as fault:
            self._fault = fault
            raise
