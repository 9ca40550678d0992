"""Wake-ups: LISTEN on a connection of its own, with a slow poll behind it."""

import threading
import time

from loopx_core import StoreUnavailable
from loopx_postgres.address import Address
from loopx_postgres.connection import Connection

POLL = 5.0
_POOLED_POLL = 0.25
"""Behind a pooler nothing can listen, so the poll is all there is."""
_GLANCE = 0.05
_RECONNECT = 0.5


class Listener:
    """One waiting thread listens for them all. While nothing happens, it asks only at each poll."""

    def __init__(self, address: Address) -> None:
        self._address, self._ear = address, threading.Lock()
        self._connection: Connection | None = None
        self._version: int | None = None
        self._due = 0.0

    def wait(self, version: int | None, timeout: float) -> int:
        deadline = time.monotonic() + timeout
        while True:
            left = max(0.0, deadline - time.monotonic())
            if self._ear.acquire(blocking=False):
                try:
                    self._listen(left if version == self._version else 0, ask=version is None)
                finally:
                    self._ear.release()
            elif self._version in (version, None):
                time.sleep(_GLANCE if self._version is None else min(left, _GLANCE))
            latest = self._version
            if latest is not None and (latest != version or time.monotonic() >= deadline):
                return latest

    def _listen(self, timeout: float, *, ask: bool) -> None:
        timeout = 0 if ask else max(0.0, min(timeout, self._due - time.monotonic()))
        try:
            if connection := self._connection:
                ask |= connection.hears(timeout)
            elif self._version is not None and time.monotonic() < self._due:
                time.sleep(timeout)
                return
            else:  # Listen first and look second, or a commit between the two is missed.
                connection, ask = Connection(self._address), True
                if not connection.pooled:
                    connection.run("LISTEN loopx")
                self._connection = connection
            if ask or time.monotonic() >= self._due:
                self._version = int(connection.fetch("SELECT sum(seq) FROM chains")[0][0] or 0)
                self._due = time.monotonic() + (_POOLED_POLL if connection.pooled else POLL)
        except StoreUnavailable:
            self._connection, self._due = None, time.monotonic() + _RECONNECT
            if self._version is None:
                raise

    def close(self) -> None:
        self._connection = None
