"""One writer for each project, without one slow writer holding up all the other projects.

SQLite has one write lock for the whole file. A writer therefore holds a lock on its own project
throughout, and gives SQLite's back while it waits for something else, such as a slow hook. It
then makes its writes again, on rows that nobody else can have changed.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from loopx_core.store.protocol import StoreFault
from loopx_core.system.files import file_lock

PATIENCE = 120
"""How long a writer waits for a lock, in seconds."""
_PAUSE = 0.1
_MOST_KEPT = 20_000


@contextmanager
def project_lock(path: Path) -> Iterator[None]:
    deadline, pause = time.monotonic() + PATIENCE, 0.0005
    while time.monotonic() < deadline:
        with file_lock(path, wait=False) as held:
            if held:
                yield
                return
        time.sleep(pause := min(pause * 1.5, 0.02))
    raise StoreFault(f"Another command has been writing for {PATIENCE} s. Nothing was changed.")


class YieldingTransaction:
    """A transaction that is rolled back while it idles, and made again when it goes on."""

    def __init__(self, begin: Callable[[], object], roll_back: Callable[[], object]) -> None:
        self._begin, self._roll_back = begin, roll_back
        self._steps: list[Callable[[], object]] = []
        self._rows = 0
        self._mutex = threading.Lock()
        self._is_open = False
        self._used_at = time.monotonic()

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A read needs the transaction only to see what it has written."""
        with self._mutex:
            if self._rows:
                self._resume()
            yield
            self._used_at = time.monotonic()

    def write(self, step: Callable[[], object], rows: int) -> None:
        """Run a statement that changes `rows` rows. A savepoint changes none."""
        with self._mutex:
            if rows or self._rows:
                self._resume()
                step()
            self._rows += rows
            # A restore may be larger than memory. It runs no hook, so it need never yield.
            if self._rows <= _MOST_KEPT:
                self._steps.append(step)
            self._used_at = time.monotonic()

    def finish(self, commit: Callable[[], object]) -> None:
        with self._mutex:
            if self._rows:
                self._resume()
                commit()
            self._is_open = False
            _watched.discard(self)

    def abandon(self) -> None:
        with self._mutex:
            self._is_open = False
            self._roll_back()

    def _resume(self) -> None:
        if not self._is_open:
            self._begin()
            self._is_open = True
            for step in self._steps:
                step()
            _watch(self)

    def yield_if_idle(self) -> None:
        if not self._mutex.acquire(blocking=False):
            return
        try:
            is_idle = time.monotonic() - self._used_at > 2 * _PAUSE
            if self._is_open and is_idle and self._rows <= _MOST_KEPT:
                self._is_open = False
                self._roll_back()
            if not self._is_open:
                _watched.discard(self)
        finally:
            self._mutex.release()


_watched: set[YieldingTransaction] = set()
_wanted = threading.Event()
_watcher: threading.Thread | None = None


def _watch(transaction: YieldingTransaction) -> None:
    global _watcher
    _watched.add(transaction)
    _wanted.set()
    if not (_watcher and _watcher.is_alive()):
        _watcher = threading.Thread(target=_keep_watch, name="store-watch", daemon=True)
        _watcher.start()


def _keep_watch() -> None:
    while _wanted.wait():
        _wanted.clear()
        while _watched:
            time.sleep(_PAUSE)
            for transaction in list(_watched):
                transaction.yield_if_idle()
