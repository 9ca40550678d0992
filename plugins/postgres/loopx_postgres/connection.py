"""One connection: its settings, its faults in LoopX's terms, and staying alive in a long write."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import psycopg

from loopx_core import StoreFault, StoreUnavailable
from loopx_postgres.address import Address, cause_of

# Every query is written for one index, so the planner needs no second look and no other way.
# The server ends a write that has been silent for 10 s, which frees a frozen worker's chain.
_SESSION = """
    SET search_path = loopx; SET default_transaction_isolation = 'read committed';
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET extra_float_digits = 1;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET max_parallel_workers_per_gather = 0;
    SET lock_timeout = '120s'; SET tcp_user_timeout = '30s';
    SELECT set_config('idle_in_transaction_session_timeout', '10s', false)
    WHERE current_setting('idle_in_transaction_session_timeout')::interval
        NOT BETWEEN '1s' AND '10s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_PING_EVERY = 0.5
_READ_ONLY = "25006"


class Connection:
    """For one thread at a time. It is in a transaction only after an explicit BEGIN."""

    def __init__(self, address: Address) -> None:
        try:
            self._db = psycopg.connect(
                autocommit=True,
                prepare_threshold=0,
                cursor_factory=psycopg.RawCursor,
                **address.parameters,  # type: ignore[arg-type]
            )
        except psycopg.Error as error:
            raise StoreUnavailable(
                f"Cannot connect to PostgreSQL: {cause_of(error)}.\n"
                "Check LOOPX_STORE, and that the server is running."
            ) from None
        self._cursor, self._busy = self._db.cursor(), threading.Lock()
        self._escaping = psycopg.pq.Escaping(self._db.pgconn)
        self.run(_SESSION)

    def fetch(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """All rows of a query whose placeholders are `?`. The server keeps its plan."""
        if not all(_is_storable(value) for value in values if isinstance(value, str)):
            return []  # Nothing stored is like it, so nothing matches.
        with self._busy:
            try:
                return self._cursor.execute(_numbered(sql), values).fetchall()
            except psycopg.Error as error:
                raise self._fault(error) from None

    def run(self, script: str | bytes) -> Any:
        """Send statements in one round trip. Returns the last one's first row, if it has any."""
        with self._busy:
            try:
                cursor = self._cursor.execute(script, prepare=False)
                while cursor.nextset():
                    pass
                return cursor.fetchone() if cursor.rownumber is not None else None
            except psycopg.Error as error:
                raise self._fault(error) from None

    def quoted(self, text: str) -> bytes:
        """`text` as a literal for `run`."""
        try:
            return self._escaping.escape_literal(text.encode())
        except psycopg.Error as error:
            raise self._fault(error) from None

    def hears(self, timeout: float) -> bool:
        """Whether a notification comes within `timeout`. Those that have piled up count as one."""
        try:
            return bool(list(self._db.notifies(timeout=timeout, stop_after=1)))
        except psycopg.Error as error:
            raise self._fault(error) from None

    def keep_alive(self) -> None:
        """Until `settle`, tell the server that this process is busy and not frozen."""
        _start_pinging()
        _writing.add(self)

    def ping(self) -> None:
        if self._busy.acquire(blocking=False):
            with suppress(psycopg.Error):  # The writer meets the same fault.
                self._db.execute("", prepare=False)
            self._busy.release()

    def settle(self) -> bool:
        """Roll back what is not committed. Returns whether the connection can be used again."""
        _writing.discard(self)
        with self._busy, suppress(psycopg.Error):
            if self._db.pgconn.transaction_status != psycopg.pq.TransactionStatus.IDLE:
                self._db.rollback()
            return True
        return False

    def _fault(self, error: psycopg.Error) -> StoreFault:
        if error.sqlstate == _READ_ONLY:  # After a failover, a new connection finds the primary.
            self._db.close()
        if self._db.closed:
            return StoreUnavailable(f"PostgreSQL is not available: {cause_of(error)}.")
        return StoreFault(f"PostgreSQL refused: {cause_of(error)}.\nNothing was changed.")

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()


_writing: set[Connection] = set()


@cache
def _start_pinging() -> None:
    def ping_forever() -> None:
        while True:
            time.sleep(_PING_EVERY)
            for connection in _writing.copy():
                connection.ping()

    threading.Thread(target=ping_forever, name="postgres", daemon=True).start()


@lru_cache(maxsize=256)
def _numbered(sql: str) -> str:
    first, *others = sql.split("?")
    return first + "".join(f"${number}{part}" for number, part in enumerate(others, 1))


def _is_storable(text: str) -> bool:
    return "\0" not in text and (text.isascii() or text.encode(errors="replace").decode() == text)
