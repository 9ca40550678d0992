"""One connection: its settings, its faults in LoopX's terms, and staying alive in a long write."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import psycopg
from psycopg.sql import Literal

from loopx_core import StoreFault, StoreUnavailable
from loopx_postgres.address import Address, cause_of

# Every query is written for one index, so the planner needs no second look and no other way.
# The server ends a write that has been silent for 10 s, which frees a frozen worker's chain.
_SETTINGS = {
    "search_path": "loopx",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
    "extra_float_digits": "1",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_sort": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "max_parallel_workers_per_gather": "0",
    "lock_timeout": "120s",
    "tcp_user_timeout": "30s",
    "idle_in_transaction_session_timeout": "10s",
    "synchronous_commit": "on",
}
# The last two yield to a server that is stricter already.
_LOOK = """SELECT pg_backend_pid(),
    current_setting('idle_in_transaction_session_timeout')::interval BETWEEN '1s' AND '10s',
    current_setting('synchronous_commit') <> 'off'"""
_PING_EVERY = 0.5
_READ_ONLY = "25006"


class Connection:
    """For one thread at a time. It is in a transaction only after `begin`.

    It is `pooled` if a pooler stands before the server. Then each transaction may get another
    session, which other clients use too. So it leaves nothing there: no setting, no prepared
    statement and no LISTEN.
    """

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
        self._local = b""
        process, ends_idlers, is_durable = self.run(_LOOK)
        # A pooler greets each client with a process id of its own making.
        self.pooled: bool = process != self._db.info.backend_pid
        settings = dict(_SETTINGS)
        if ends_idlers:
            del settings["idle_in_transaction_session_timeout"]
        if is_durable:
            del settings["synchronous_commit"]
        verb = "SET LOCAL" if self.pooled else "SET"
        script = "".join(f"{verb} {name} = '{value}';" for name, value in settings.items())
        if self.pooled:
            self._local = script.encode()
        else:
            self.run(script)

    def begin(self, script: bytes, isolation: bytes = b"READ COMMITTED") -> Any:
        """Start a transaction with `script`, and return what `run` does."""
        return self._send(b"BEGIN ISOLATION LEVEL %s; %s%s" % (isolation, self._local, script))

    def fetch(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """All rows of a query whose placeholders are `?`. A session of ours keeps its plan."""
        if not all(_is_storable(value) for value in values if isinstance(value, str)):
            return []  # Nothing stored is like it, so nothing matches.
        with self._busy:
            try:
                if self.pooled:
                    return self._execute(self._with_settings(self._filled(sql, values))).fetchall()
                return self._cursor.execute(_numbered(sql), values).fetchall()
            except psycopg.Error as error:
                raise self._fault(error) from None

    def run(self, script: str | bytes) -> Any:
        """Send statements in one round trip. Returns the last one's first row, if it has any."""
        return self._send(
            self._with_settings(script.encode() if isinstance(script, str) else script)
        )

    def _send(self, script: bytes) -> Any:
        with self._busy:
            try:
                cursor = self._execute(script)
                return cursor.fetchone() if cursor.rownumber is not None else None
            except psycopg.Error as error:
                raise self._fault(error) from None

    def _execute(self, script: bytes) -> psycopg.Cursor[Any]:
        cursor = self._cursor.execute(script, prepare=False)
        while cursor.nextset():
            pass
        return cursor

    def _with_settings(self, script: bytes) -> bytes:
        """Statements that are sent together are one transaction, and SET LOCAL lasts as long."""
        return self._local + script if self._local and self._is_idle() else script

    def _is_idle(self) -> bool:
        return self._db.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE

    def _filled(self, sql: str, values: Sequence[object]) -> bytes:
        """Statements that are sent together can have no parameters."""
        first, *others = sql.encode().split(b"?")
        literals = (Literal(value).as_bytes(self._db) for value in values)
        return first + b"".join(map(bytes.__add__, literals, others))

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
            if not self._is_idle():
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
