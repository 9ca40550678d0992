"""The connections that a process's threads share, and waiting out an outage."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from attrs import define, field

from loopx_core import StoreUnavailable
from loopx_postgres import schema
from loopx_postgres.address import Address
from loopx_postgres.connection import Connection
from loopx_postgres.memory import Memory

T = TypeVar("T")

SIZE = 8
PATIENCE = 60.0


@define
class Line:
    """A connection, with what its writes remember. A new server may hold another history."""

    connection: Connection
    memory: Memory = field(factory=Memory)
    user_memory: Memory = field(factory=Memory)


class Pool:
    """The first connection is made at once and not waited for, so a wrong URL fails quickly."""

    def __init__(self, address: Address) -> None:
        self._address, self._room = address, threading.BoundedSemaphore(SIZE)
        first, self.schema = self._connect()
        self._idle = [first]

    def _connect(self) -> tuple[Line, schema.Schema]:
        connection = Connection(self._address)
        found = schema.inspect(connection)
        found.require_ready()
        return Line(connection), found

    @contextmanager
    def started(self, start: Callable[[Line], T]) -> Iterator[T]:
        """Lend a line for a block. `start` is tried on new lines until the server answers."""
        with self._room:
            line, result = self._start(start)
            try:
                yield result
            finally:
                self._take_back(line)

    def _start(self, start: Callable[[Line], T]) -> tuple[Line, T]:
        deadline, pause = time.monotonic() + PATIENCE, 0.01
        while True:
            try:
                line = self._line()
                try:
                    return line, start(line)
                except BaseException:
                    self._take_back(line)
                    raise
            except StoreUnavailable:
                if time.monotonic() > deadline:
                    raise
                self.clear()  # What cut one line has most likely cut them all.
                time.sleep(pause := min(pause * 2, 1))

    def _line(self) -> Line:
        try:
            return self._idle.pop()
        except IndexError:
            return self._connect()[0]

    def _take_back(self, line: Line) -> None:
        if line.connection.settle():
            self._idle.append(line)

    def clear(self) -> None:
        self._idle.clear()
