"""The worker: it serves each place's queue, several places at a time."""

import logging
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Self

from loopx_agent_os import Endpoint

from loopx_core import Kernel, file_lock

from ..settings import NAME, settings_of
from . import claims, presence
from .queue import QUEUES, queue_of
from .replying import Replying
from .sessions import Sessions

_LEASE = 150.0  # Longer than an IPython kernel may take to start, when nothing renews it.
_TICK = 0.2
_AFTER_FAULT = 2.0

log = logging.getLogger(__name__)


class Worker:
    """Within `with`, it works in the background, on every place or `only` one.

    Leaving gives unfinished replies back to the queue. Raises `LoopXError` if no model is set.
    """

    def __init__(self, kernel: Kernel, endpoint: Endpoint | None = None, only: str = "") -> None:
        self._kernel, self._only = kernel.for_capability(NAME), only
        self._jobs = settings_of(kernel.state()).jobs
        self._sessions = Sessions(kernel, endpoint or Endpoint.from_environment())
        self.unconfined = self._sessions.unconfined
        self._leaving = threading.Event()
        self._thread = threading.Thread(target=self._work, name="learning-worker")

    def __enter__(self) -> Self:
        self._announce()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._leaving.set()
        self._thread.join()
        if not self._only:
            presence.withdraw(self._kernel)

    def _announce(self) -> None:
        self._announced_at = time.monotonic()
        if not self._only:
            presence.announce(self._kernel, self.unconfined)

    def _work(self) -> None:
        serving: dict[str, Future[None]] = {}
        version = None
        with ThreadPoolExecutor(self._jobs, "learning-reply") as pool:
            while not self._leaving.is_set():
                try:
                    if time.monotonic() > self._announced_at + presence.BEAT:
                        self._announce()
                    self._sessions.close(keep_recent=True)
                    for place in self._waiting():
                        if place not in serving or serving[place].done():
                            serving[place] = pool.submit(self._serve, place)
                    version = self._kernel.wait_for_change(version, _TICK)
                except Exception as fault:
                    self._survive(fault)
        self._sessions.close()

    def _waiting(self) -> list[str]:
        queues = QUEUES.all(self._kernel.state())
        return [q.place for q in queues if q.replies and self._only in ("", q.place)]

    def _serve(self, place: str) -> None:
        """A file lock, which a crash frees at once, picks one process. A lease picks a machine."""
        try:
            kernel = self._kernel.for_project(self._kernel.project_id)  # Its settings read afresh.
            lock = kernel.state().data_dir / kernel.project_id / f"{place}.lock"
            with file_lock(lock, wait=False) as ours:
                if ours and claims.next_reply(kernel.state(), place) and self._reply(kernel, place):
                    return
            if queue_of(kernel.state(), place).replies:  # For quota, or for another worker.
                self._leaving.wait(1)
        except Exception as fault:
            self._survive(fault)

    def _reply(self, kernel: Kernel, place: str) -> bool:
        """False if another machine has the place."""
        marks, lease, renew_at = kernel.bookmarks(), f"lease/{place}", 0.0

        def carry_on() -> bool:
            nonlocal renew_at
            if time.monotonic() >= renew_at:
                if not marks.acquire(lease, kernel.machine, _LEASE):
                    return False
                renew_at = time.monotonic() + _LEASE / 10
            return not self._leaving.is_set()

        try:
            if not carry_on():
                return False
            with suppress(claims.ClaimLost):
                Replying(kernel, place, self._sessions, carry_on).go()
            return True
        finally:
            marks.release(lease, kernel.machine)

    def _survive(self, fault: Exception) -> None:
        """The reply stays queued, and its next claim counts this as a crash."""
        log.warning("Replies are held up: %s: %s", type(fault).__name__, fault)
        self._leaving.wait(_AFTER_FAULT)
