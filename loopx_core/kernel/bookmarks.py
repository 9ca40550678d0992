"""Cursors, heartbeats and leases: durable and shared, but not evidence."""

import json

from loopx_core.state.convert import JSON, encode, unstructure
from loopx_core.state.rules.ledger import require_label
from loopx_core.store.protocol import Row, RowQuery, Store
from loopx_core.store.rows import BOOKMARK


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

    def update(self, values: dict[str, JSON]) -> None:
        """Store several values in one transaction. None removes one."""
        with self._store.write(self._chain) as writer:
            writer.put(self._chain, [self._row(n, v) for n, v in values.items() if v is not None])
            for name in (name for name, value in values.items() if value is None):
                writer.delete(self._chain, BOOKMARK, self._id(name))

    def acquire(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew a lease by the store's clock. False while somebody else has it."""
        with self._store.write(self._chain) as writer:
            row, now = writer.row(self._chain, BOOKMARK, self._id(name)), writer.now()
            lease = json.loads(row.body) if row else None
            if lease and lease["holder"] != holder and lease["until"] > now:
                return False
            writer.put(self._chain, [self._row(name, {"holder": holder, "until": now + seconds})])
            return True

    def release(self, name: str, holder: str) -> None:
        """End a lease, if `holder` still has it."""
        with self._store.write(self._chain) as writer:
            row = writer.row(self._chain, BOOKMARK, self._id(name))
            if row and json.loads(row.body)["holder"] == holder:
                writer.delete(self._chain, BOOKMARK, row.id)

    def _id(self, name: str) -> str:
        return self._prefix + require_label(name, "A bookmark's name")

    def _row(self, name: str, value: JSON) -> Row:
        return Row(BOOKMARK, self._id(name), "", "", 0, 0, encode(unstructure(value)))
