"""The reads of the Store protocol, in SQL that SQLite and PostgreSQL both take."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from loopx_core.state.chain import Entry
from loopx_core.store.protocol import EntryQuery, Row, RowQuery

_ROW = "SELECT s.type, s.id, s.goal, s.state, s.rank, s.seq, s.body FROM"
_ENTRY = f"SELECT {', '.join(Entry._fields)} FROM journal"


class SQLReader(ABC):
    """A `Reader` over the tables `subjects`, `links`, `counts` and `journal`.

    A store for another SQL database subclasses this, and gives its tables the columns of
    SQLite's schema.
    """

    LINKED = "links l CROSS JOIN subjects s WHERE (s.chain, s.type, s.id) = (l.chain, l.type, l.id)"
    """The join of links to rows, in a form that makes this database start from the links."""

    @abstractmethod
    def fetch(self, sql: str, values: Sequence[object]) -> list[Any]:
        """All rows of a query whose placeholders are `?`."""

    def chains(self) -> list[str]:
        return [c for (c,) in self.fetch("SELECT chain FROM counts WHERE type = 'project'", ())]

    def head(self, chain: str) -> tuple[int, str]:
        sql = "SELECT seq, signature FROM journal WHERE chain = ? ORDER BY seq DESC LIMIT 1"
        found = self.fetch(sql, (chain,))
        return (found[0][0], found[0][1]) if found else (0, "")

    def row(self, chain: str, type: str, id: str) -> Row | None:
        sql = f"{_ROW} subjects s WHERE chain = ? AND type = ? AND id = ?"
        found = self.fetch(sql, (chain, type, id))
        return Row(*found[0]) if found else None

    def rows(self, chain: str, query: RowQuery) -> list[Row]:
        linked = query.link is not None
        source, table = (f"{self.LINKED} AND", "l") if linked else ("subjects s WHERE", "s")
        where, values = _conditions(
            (f"{table}.chain = ?", chain),
            (f"{table}.type = ?", query.type),
            ("l.link = ?", query.link),
            ("s.goal = ?", query.goal),
            ("s.state = ?", query.state),
            ("s.state <> ?", query.not_state),
            ("s.id >= ?", query.prefix or None),
            ("s.id < ?", query.prefix + "\U0010ffff" if query.prefix else None),
            ("s.id > ?", query.after_id),
            ("s.id < ?", query.before_id),
            # An order by seq always has a condition on it, so that its index can be partial.
            ("s.seq > ?", query.since or (-1 if query.order == "seq" else None)),
            ("s.rank > ?", query.above_rank),
        )
        direction = " DESC" if query.reverse else ""
        columns = [f"{table}.id"] if query.order == "id" else [f"s.{query.order}", f"{table}.id"]
        order = ", ".join(column + direction for column in columns)
        sql = f"{_ROW} {source} {where} ORDER BY {order}"
        return [Row(*found) for found in self._limited(sql, values, query.limit)]

    def counts(self, chain: str, type: str, goal: str | None = None) -> list[tuple[str, str, int]]:
        where, values = _conditions(("chain = ?", chain), ("type = ?", type), ("goal = ?", goal))
        return self.fetch(f"SELECT goal, state, n FROM counts WHERE {where} AND n > 0", values)

    def types(self, chain: str) -> list[str]:
        sql = "SELECT DISTINCT type FROM counts WHERE chain = ? AND n > 0"
        return [type for (type,) in self.fetch(sql, (chain,))]

    def entries(self, chain: str, query: EntryQuery) -> list[Entry]:
        where, values = _conditions(
            ("chain = ?", chain),
            ("seq > ?", query.since or None),
            ("seq < ?", query.before),
            ("kind = ?", query.kind),
            # The second test of each lets the planner use a partial index.
            ("goal = ? AND goal <> ''", query.goal),
            ("subject = ? AND subject <> ''", query.subject),
            ("key = ? AND key <> ''", query.key),
            ("todo = ?", query.todo),
            ("(public_digest <> '' OR (capability = ? AND capability <> ''))", query.public_or),
        )
        order = "" if query.key else f" ORDER BY seq{' DESC' if query.reverse else ''}"
        sql = f"{_ENTRY} WHERE {where}{order}"
        return list(map(Entry._make, self._limited(sql, values, query.limit)))

    def _limited(self, sql: str, values: list[object], limit: int | None) -> list[Any]:
        if limit is None:
            return self.fetch(sql, values)
        return self.fetch(f"{sql} LIMIT ?", [*values, limit])


def _conditions(*conditions: tuple[str, object]) -> tuple[str, list[object]]:
    given = [(sql, value) for sql, value in conditions if value is not None]
    return " AND ".join(sql for sql, _ in given), [value for _, value in given]
