"""Reads. The core writes the queries; these classes say which connection answers."""

from collections.abc import Sequence
from typing import Any

from loopx_core import SQLReader
from loopx_postgres.connection import Connection


class Queries(SQLReader):
    # The LIMIT keeps the planner from starting at the rows, of which there may be millions.
    LINKED = """links l, LATERAL (
        SELECT * FROM subjects WHERE (chain, type, id) = (l.chain, l.type, l.id) LIMIT 1
    ) s WHERE true"""

    def now(self) -> float:
        return float(self.fetch("SELECT date_part('epoch', clock_timestamp())", ())[0][0])

    def head(self, chain: str) -> tuple[int, str]:
        found = self.fetch("SELECT seq, signature FROM chains WHERE chain = ?", (chain,))
        return found[0] if found else (0, "")


class Snapshot(Queries):
    """It holds no lock, so it may idle for as long as its reader likes."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        script = b"SET LOCAL idle_in_transaction_session_timeout = 0; SELECT 1"
        connection.begin(script, b"REPEATABLE READ READ ONLY")

    def fetch(self, sql: str, values: Sequence[object]) -> list[Any]:
        return self._connection.fetch(sql, values)
