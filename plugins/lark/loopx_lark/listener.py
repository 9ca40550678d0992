"""Listening to Lark. Every project's task tries, and the one that gets the app serves them all.

Lark hands each event to just one of an app's connections, and a webhook has just one port.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

from loopx_core import JSON, Kernel, LoopXError, Scope, file_lock
from loopx_lark.clicks import click, toast
from loopx_lark.client import client_for
from loopx_lark.connection import Connection
from loopx_lark.inbox import Inbox
from loopx_lark.settings import CONNECTION, OFF, LarkSettings, lark_settings

# Longer than the minute that a failing task waits between tries.
_LEASE = 90.0
# Lark waits three seconds for an answer.
_IN_TIME = 2.5
_LONGEST_PAUSE = 60.0


class Listener:
    """One project's bid to listen. A file lock picks one here, and a lease one machine."""

    def __init__(self) -> None:
        self._held = ExitStack()
        self._settings: LarkSettings | None = None
        self._checks: list[Callable[[], None]] = []
        self._leased_at = 0.0

    def tend(self, kernel: Kernel) -> None:
        """Listen if nobody does, and raise what stands in the way."""
        settings = lark_settings(kernel.state())
        if self._settings and not (settings == self._settings and self._lease(kernel, settings)):
            self.close()
        if not self._settings and settings.listen.mode != OFF:
            self._open(kernel, settings)
        for check in self._checks:
            check()

    def close(self) -> None:
        self._settings, self._checks, self._leased_at = None, [], 0.0
        self._held.close()

    def _open(self, kernel: Kernel, settings: LarkSettings) -> None:
        client_for(settings)  # Names what is missing from the set-up.
        with ExitStack() as stack:
            lock = file_lock(kernel.state().data_dir / f"{settings.app_id}.lock", wait=False)
            self._leased_at = 0.0
            if not (stack.enter_context(lock) and self._lease(kernel, settings)):
                return
            marks = kernel.bookmarks(Scope.USER)
            stack.callback(marks.release, f"listener/{settings.app_id}", kernel.machine)
            desk = stack.enter_context(_staffed(kernel))
            checks = [desk.check]
            if settings.listen.mode == CONNECTION:
                connection = Connection(kernel, settings, desk.handle)
                checks.insert(0, stack.enter_context(closing(connection)).check)
            else:
                from loopx_lark.webhook import serving

                stack.enter_context(serving(settings.listen, desk.handle))
            self._held, self._settings, self._checks = stack.pop_all(), settings, checks

    def _lease(self, kernel: Kernel, settings: LarkSettings) -> bool:
        if abs(time.time() - self._leased_at) > _LEASE / 4:
            name = f"listener/{settings.app_id}"
            if not kernel.bookmarks(Scope.USER).acquire(name, kernel.machine, _LEASE):
                return False
            self._leased_at = time.time()
        return True


class _Desk:
    """Takes events in time, however they came, and answers messages in a thread of its own."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._inbox = kernel, Inbox(kernel)
        self.pool = ThreadPoolExecutor(4, "lark")
        self.arrived, self.stop = threading.Event(), threading.Event()
        self._fault: Exception | None = None

    def handle(self, envelope: JSON) -> JSON:
        """The reply to a verified event. If this raises, Lark is to send the event again."""
        kind = envelope["header"]["event_type"]
        if kind == "card.action.trigger":
            try:
                return self.pool.submit(click, self._kernel, envelope).result(_IN_TIME)
            except TimeoutError:  # Lark never repeats a click, so the write goes on.
                return toast("info", "LoopX is busy. The card will show the outcome.")
        if kind == "im.message.receive_v1":
            stored = self.pool.submit(self._inbox.receive, envelope["event"])
            stored.add_done_callback(lambda _: self.arrived.set())
            stored.result(_IN_TIME)
        return {}

    def answer_messages(self) -> None:
        pause = 1.0
        while True:
            self.arrived.clear()
            if self.stop.is_set():
                return
            try:
                self._inbox.answer_all(self.stop)
                self._fault, pause = None, 1.0
            except Exception as fault:
                self._fault, pause = fault, min(pause * 2, _LONGEST_PAUSE)
            self.arrived.wait(pause if self._fault else None)

    def check(self) -> None:
        if fault := self._fault:
            raise LoopXError(str(fault) if isinstance(fault, LoopXError) else repr(fault))


@contextmanager
def _staffed(kernel: Kernel) -> Iterator[_Desk]:
    desk = _Desk(kernel)
    thread = threading.Thread(target=desk.answer_messages, name="lark.inbox", daemon=True)
    thread.start()
    try:
        with desk.pool:
            yield desk
    finally:
        desk.stop.set()
        desk.arrived.set()
        thread.join()
