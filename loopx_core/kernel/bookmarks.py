"""Cursors, heartbeats and leases: durable and shared, but not evidence."""

import json
from collections.abc import Callable, Mapping
from typing import TypeVar

from loopx_core.state.convert import JSON, encode, unstructure
from loopx_core.state.errors import require_label
from loopx_core.store.protocol import Row, RowQuery, Store, Writer
from loopx_core.store.retry import patiently
from loopx_core.store.rows import BOOKMARK

T = TypeVar("T")


class Bookmarks:
    """Small JSON values, by name, of one capability in one scope.

    Writing one adds nothing to the chain and wakes no sink. They are not exported.
    """

    def __init__(self, store: Store, chain: str, capability: str) -> None:
        self._store, self._chain, self._prefix = store, chain, f"{capability}/"

    def get(self, name: str) -> JSON:
        row = self._store.reader().row(self._chain, BOOKMARK, self._id(name))
        return json.loads(row.body) if row else None

    def items(self, prefix: str = "") -> dict[str, JSON]:
        query = RowQuery(BOOKMARK, "id", prefix=self._prefix + prefix)
        rows = self._store.reader().rows(self._chain, query)
        return {row.id.removeprefix(self._prefix): json.loads(row.body) for row in rows}

    def set(self, name: str, value: JSON) -> None:
        """Store a value. None removes it."""
        self.update({name: value})

    def update(self, values: Mapping[str, JSON]) -> None:
        """Store several values in one transaction. None removes one."""
        self._write(lambda writer: self._put(writer, values))

    def replace(self, name: str, old: JSON, new: JSON) -> bool:
        """Store `new` only if the value is still `old`. None stands for no value."""
        return self._change(name, lambda value, _now: value in (old, new), lambda _now: new)

    def acquire(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew a lease by the store's clock. False while somebody else has it."""
        return self._change(
            name,
            lambda lease, now: not lease or lease["holder"] == holder or lease["until"] <= now,
            lambda now: {"holder": holder, "until": now + seconds},
        )

    def release(self, name: str, holder: str) -> None:
        """End a lease, if `holder` still has it."""
        self._change(name, lambda lease, _: lease and lease["holder"] == holder, lambda _: None)

    def _change(
        self, name: str, allowed: Callable[[JSON, float], bool], new: Callable[[float], JSON]
    ) -> bool:
        def change(writer: Writer) -> bool:
            row, now = writer.row(self._chain, BOOKMARK, self._id(name)), writer.now()
            if not allowed(json.loads(row.body) if row else None, now):
                return False
            self._put(writer, {name: new(now)})
            return True

        return self._write(change)

    def _write(self, change: Callable[[Writer], T]) -> T:
        def attempt() -> T:
            with self._store.write(self._chain) as writer:
                return change(writer)

        return patiently(attempt)

    def _put(self, writer: Writer, values: Mapping[str, JSON]) -> None:
        writer.put(self._chain, [self._row(n, v) for n, v in values.items() if v is not None])
        for name in (name for name, value in values.items() if value is None):
            writer.delete(self._chain, BOOKMARK, self._id(name))

    def _id(self, name: str) -> str:
        return self._prefix + require_label(name, "A bookmark's name")

    def _row(self, name: str, value: JSON) -> Row:
        return Row(BOOKMARK, self._id(name), "", "", 0, 0, encode(unstructure(value)))
