"""The store that a `postgresql://` URL names."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from loopx_core import LoopXError, Reader, Writer
from loopx_postgres.address import Address
from loopx_postgres.listener import Listener
from loopx_postgres.pool import Pool
from loopx_postgres.reader import Queries, Snapshot
from loopx_postgres.transaction import Transaction


class _Writing(threading.local):
    transaction: Transaction | None = None


class _Reader(Queries):
    """Each read borrows a connection, unless its thread is in a write and so has one."""

    def __init__(self, pool: Pool, writing: _Writing) -> None:
        self._pool, self._writing = pool, writing

    def fetch(self, sql: str, values: Sequence[object]) -> list[Any]:
        if transaction := self._writing.transaction:
            transaction.send()
            return transaction.fetch(sql, values)
        with self._pool.started(lambda line: line.connection.fetch(sql, values)) as rows:
            return rows


class PostgresStore:
    """It runs no DDL, and refuses any schema but today's."""

    def __init__(self, url: str) -> None:
        address = Address(url)
        self._pool, self._listener, self._writing = Pool(address), Listener(address), _Writing()
        self._reader = _Reader(self._pool, self._writing)
        # This goes into the project's files, so it tells stores apart without saying where.
        self.location = f"PostgreSQL {self._pool.schema.id}"
        self.secrets, self.secret_files = address.secrets(), address.secret_files()

    def reader(self) -> Reader:
        return self._reader

    def snapshot(self) -> AbstractContextManager[Reader]:
        return self._pool.started(lambda line: Snapshot(line.connection))

    @contextmanager
    def write(self, chain: str) -> Iterator[Writer]:
        if self._writing.transaction:
            raise LoopXError("A hook cannot write through the kernel. Return operations instead.")
        with self._pool.started(lambda line: Transaction(line, chain)) as transaction:
            self._writing.transaction = transaction
            try:
                yield transaction
            finally:
                self._writing.transaction = None
            transaction.commit()

    def wait(self, version: int | None, timeout: float) -> int:
        return self._listener.wait(version, timeout)

    def close(self) -> None:
        self._pool.clear()
        self._listener.close()
