"""The default store: one SQLite file for every project of a user."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from loopx_core.state.chain import Entry
from loopx_core.state.errors import LoopXError
from loopx_core.store.migrations import APPLICATION_ID, MIGRATIONS
from loopx_core.store.protocol import Row, StoreFault
from loopx_core.store.sql import SQLReader
from loopx_core.store.turnstile import PATIENCE, YieldingTransaction, project_lock
from loopx_core.system.files import file_lock

_APPEND = f"INSERT INTO journal VALUES (?{', ?' * len(Entry._fields)})"
_PUT = """INSERT INTO subjects VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (chain, type, id)
    DO UPDATE SET (goal, state, rank, seq, body) =
        (excluded.goal, excluded.state, excluded.rank, excluded.seq, excluded.body)"""


class _Connection(SQLReader):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.erased = False
        self._writing: YieldingTransaction | None = None
        try:
            self.db = sqlite3.connect(
                path, timeout=PATIENCE, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._fault(error) from None
        self.fetch("PRAGMA synchronous = FULL")
        self.fetch("PRAGMA secure_delete = ON")
        # A ceiling, in KiB. With the default, a large transaction keeps spilling its indexes.
        self.fetch("PRAGMA cache_size = -65536")

    def fetch(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        if self._writing is None:
            return self._execute(sql, values)
        with self._writing.reading():
            return self._execute(sql, values)

    def _execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            return self.db.execute(sql, values).fetchall()
        except UnicodeEncodeError:
            return []  # Nothing stored has a lone surrogate, so nothing matches one.
        except sqlite3.Error as error:
            raise self._fault(error) from None

    def _each(self, sql: str, values: Sequence[Sequence[object]]) -> None:
        assert self._writing is not None
        if values:
            self._writing.write(partial(self._execute_each, sql, values), len(values))

    def _execute_each(self, sql: str, values: Sequence[Sequence[object]]) -> None:
        try:
            self.db.executemany(sql, values)
        except sqlite3.Error as error:
            raise self._fault(error) from None

    def _fault(self, error: sqlite3.Error) -> LoopXError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            advice = "Move it aside, then run `loopx restore` in each project."
        elif code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            advice = "Nothing was changed. Free some disk space and try again."
        else:
            advice = "Nothing was changed."
        return StoreFault(f"The store {self.path} failed: {error}. {advice}")

    def now(self) -> float:
        return round(time.time(), 6)

    def put(self, chain: str, rows: Sequence[Row]) -> None:
        self._each(_PUT, [(chain, *row[:-1]) for row in rows])
        if linked := [row for row in rows if row.links is not None]:
            owners = [(chain, row.type, row.id) for row in linked]
            self._each("DELETE FROM links WHERE chain = ? AND type = ? AND id = ?", owners)
            links = [(chain, r.type, link, r.id) for r in linked for link in r.links or ()]
            self._each("INSERT INTO links VALUES (?, ?, ?, ?)", links)

    def delete(self, chain: str, type: str, id: str) -> None:
        self._each(
            "DELETE FROM subjects WHERE chain = ? AND type = ? AND id = ?", [(chain, type, id)]
        )

    def append(self, chain: str, entries: Sequence[Entry]) -> None:
        self._each(_APPEND, [(chain, *entry) for entry in entries])

    def erase(self, chain: str, seqs: Sequence[int]) -> None:
        sql = "UPDATE journal SET payload = NULL, redacted = NULL WHERE chain = ? AND seq = ?"
        self._each(sql, [(chain, seq) for seq in seqs])
        self.erased = True

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        writing = self._writing
        assert writing is not None
        writing.write(partial(self._execute, "SAVEPOINT step"), 0)
        try:
            yield
        except StoreFault:
            raise  # SQLite may have rolled everything back, and the rest is about to be.
        except BaseException:
            writing.write(partial(self._execute, "ROLLBACK TO step"), 0)
            writing.write(partial(self._execute, "RELEASE step"), 0)
            raise
        writing.write(partial(self._execute, "RELEASE step"), 0)

    def _require_idle(self) -> None:
        if self._writing or self.db.in_transaction:
            raise LoopXError("A hook cannot write through the kernel. Return operations instead.")

    @contextmanager
    def transaction(self, mode: str) -> Iterator["_Connection"]:
        self._require_idle()
        self.fetch(f"BEGIN {mode}")
        try:
            yield self
            self.fetch("COMMIT")
        finally:
            self.db.rollback()

    @contextmanager
    def writing(self, lock: Path) -> Iterator["_Connection"]:
        self._require_idle()
        writing = YieldingTransaction(partial(self._execute, "BEGIN IMMEDIATE"), self.db.rollback)
        try:
            with project_lock(lock):
                self._writing = writing
                try:
                    yield self
                    writing.finish(partial(self._execute, "COMMIT"))
                finally:
                    self._writing = None
                    writing.abandon()
        except OSError as error:
            if error.filename not in (str(lock), str(lock.parent)):
                raise
            raise StoreFault(f"The store {self.path} cannot be locked: {error.strerror}.") from None
        if self.erased:  # Old pages would linger in the write-ahead log.
            self.erased = False
            self.fetch("PRAGMA wal_checkpoint(TRUNCATE)")

    def __del__(self) -> None:
        if hasattr(self, "db"):
            self.db.close()


class SQLiteStore:
    """`sqlite:///absolute/path`: WAL, `synchronous=FULL`, readable by its owner alone."""

    def __init__(self, url: str) -> None:
        self.path = Path(url.removeprefix("sqlite://")).expanduser().absolute()
        self.location = str(self.path)
        self._local = threading.local()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing any descriptor of the file would drop this process's SQLite locks on it,
        # so it is opened here only while it does not exist.
        if not self.path.exists():
            with file_lock(self.path.with_suffix(".lock")):
                if not self.path.exists():
                    os.close(os.open(self.path, os.O_CREAT, 0o600))
        if self._version() < len(MIGRATIONS):
            with file_lock(self.path.with_suffix(".lock")):
                self._migrate()

    def _version(self) -> int:
        sql = """SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)
            FROM pragma_user_version, pragma_application_id"""
        version, application, tables = self.reader().fetch(sql)[0]
        if tables and application != APPLICATION_ID:
            raise LoopXError(f"{self.path} is another program's database. Set another LOOPX_HOME.")
        if version > len(MIGRATIONS):
            raise LoopXError(
                f"The store {self.path} has format {version}, and this LoopX reads up to "
                f"{len(MIGRATIONS)}. Upgrade LoopX; the store was not touched."
            )
        return int(version)

    def _migrate(self) -> None:
        self.reader().fetch("PRAGMA journal_mode = WAL")
        with self.reader().transaction("IMMEDIATE") as connection:
            for migration in MIGRATIONS[self._version() :]:
                for statement in migration:
                    connection.fetch(statement)
            connection.fetch(f"PRAGMA application_id = {APPLICATION_ID}")
            connection.fetch(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def reader(self) -> _Connection:
        try:
            connection: _Connection = self._local.connection
        except AttributeError:
            connection = self._local.connection = _Connection(self.path)
        return connection

    def snapshot(self) -> AbstractContextManager[_Connection]:
        return self.reader().transaction("DEFERRED")

    def write(self, chain: str) -> AbstractContextManager[_Connection]:
        return self.reader().writing(self.path.with_name(f"{self.path.stem}-locks") / chain)

    def wait(self, version: int | None, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while True:
            latest: int = self.reader().fetch("SELECT max(rowid) FROM journal")[0][0] or 0
            left = deadline - time.monotonic()
            if latest != version or left <= 0:
                return latest
            time.sleep(min(left, 0.1))

    def close(self) -> None:
        self._local = threading.local()
