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
from loopx_postgres.memory import Counts, Memory, Version
from loopx_postgres.pool import Line
from loopx_postgres.reader import Queries

T = TypeVar("T")

_BATCH_BYTES = 2_000_000
_OVERHEAD = 300
_SAVEPOINT = b"SAVEPOINT step"
_JOURNAL = ""
_USER = "user"
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class Transaction(Queries):
    """Changes are held back until something reads their type of row, or they grow large."""

    def __init__(self, line: Line, chain: str) -> None:
        self._connection, self._chain = line.connection, chain
        self._name = self._connection.quoted(chain)
        self._own, since = line.memory, line.memory.version.seq if line.memory.version else 0
        format, self._now, revision, seq, signature, subjects, *user = self._connection.begin(
            b"CALL take_chain(%s, %d)" % (self._name, since)
        )
        schema.Schema(schema.condition_of(format), format).require_ready()
        self._connection.keep_alive()
        self._start = Version(chain, revision or 0, seq or 0)
        self._head = self._start.seq, signature or ""
        # Nearly every write reads the user's settings too.
        self._memories = {_USER: line.user_memory, chain: self._own}
        line.user_memory.move_to(Version(_USER, user[0] or 0, user[1] or 0))
        self._own.move_to(self._start, subjects or ())
        self._own.version = None  # Unless this commits, what it remembers is void.
        self._unnamed: set[str] = set()
        self._rows: dict[tuple[str, str], Row] = {}
        self._links: dict[tuple[str, str], Sequence[str]] = {}
        self._entries: list[Entry] = []
        self._script: list[bytes] = []
        self._unsent: set[str] = set()
        self._size = 0
        self._fault: StoreFault | None = None

    def now(self) -> float:
        now: float = self._now
        return now

    def head(self, chain: str) -> tuple[int, str]:
        return self._head if chain == self._chain else super().head(chain)

    def row(self, chain: str, type: str, id: str) -> Row | None:
        known = self._memories.get(chain) or Memory()
        if (type, id) in known.rows:
            return known.rows[type, id]
        if self._script or (type, id) in self._rows:  # Other held rows cannot change the answer.
            self._catch_up(type)
        known.learn(type, id, row := super().row(chain, type, id))
        return row

    def rows(self, chain: str, query: RowQuery) -> list[Row]:
        by_link_alone = query.link and query == RowQuery(query.type, "id", link=query.link)
        if by_link_alone and chain == self._chain and not (self._links or self._script):
            # The same rows match either way, so held changes need not be sent first.
            found = [self._rows.get(row[:2], row) for row in super().rows(chain, query)]
        else:
            self._catch_up(query.type)
            found = super().rows(chain, query)
        if known := self._memories.get(chain):
            for row in found:
                known.learn(row.type, row.id, row)
        return found

    def counts(self, chain: str, type: str, goal: str | None = None) -> Counts:
        known = self._memories.get(chain) or Memory()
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
            self._change(row.type, row.id, plain)

    def append(self, chain: str, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self._entries.append(entry)
            self._head = entry.seq, entry.signature
            self._unnamed.discard(entry.subject)
            self._hold(_JOURNAL, len(entry.payload or "") + len(entry.redacted or ""))

    def delete(self, chain: str, type: str, id: str) -> None:
        self._write_out()
        self._call(b"delete_row", type, id)
        self._change(type, id, None)

    def erase(self, chain: str, seqs: Sequence[int]) -> None:
        self._write_out()
        self._call(b"erase_entries", _encode(list(seqs)))
        self._hold(_JOURNAL, 0)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self._write_out()
        self._script.append(_SAVEPOINT)
        head, unnamed = self._head, set(self._unnamed)
        try:
            yield
        except BaseException:
            self._rows, self._links, self._entries, self._head = {}, {}, [], head
            self._unnamed = unnamed
            self._own.forget()
            self.send(b"ROLLBACK TO step; RELEASE step")
            raise
        if self._script[-1:] == [_SAVEPOINT]:  # The server never needs to hear of it.
            self._script.pop()
        else:
            self._script.append(b"RELEASE step")

    def commit(self) -> None:
        (seq, signature), start = self._head, self._start
        end = Version(self._chain, start.revision + bool(self._unnamed), seq)
        self._write_out()
        if end != start:
            self._call(b"move_head", str(end.revision), str(seq), signature, str(seq > start.seq))
        self.send(b"COMMIT")
        self._own.version = end

    def _change(self, type: str, id: str, row: Row | None) -> None:
        self._own.change(type, id, row)
        self._unnamed.add(f"{type}/{id}")
        self._hold(type, len(row.body) if row else 0)

    def _hold(self, type: str, size: int) -> None:
        self._unsent.add(type)
        self._size += size + _OVERHEAD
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

    def _call(self, procedure: bytes, *arguments: str) -> None:
        literals = b", ".join(map(self._connection.quoted, arguments))
        self._script.append(b"CALL %s(%s, %s)" % (procedure, self._name, literals))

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
