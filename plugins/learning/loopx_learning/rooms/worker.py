"""The worker: it serves each place's queue, many places at a time."""

import logging
import threading
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import NamedTuple, Self

from loopx_agent_os import AgentSession, Endpoint

from loopx_core import Kernel

from ..feed import Feed
from ..people import learners
from ..settings import settings_of
from ..spaces import REGISTER, register, space
from . import claims, leftovers, places
from .leftovers import ERASED
from .presence import Heartbeat
from .queue import QUEUES, queue_of
from .replying import Replying
from .sessions import Sessions

_TICK = 0.1
_LOOK_AGAIN = 1.0
_AFTER_FAULT = 2.0

log = logging.getLogger(__name__)


class Address(NamedTuple):
    space: str
    place: str


class Worker:
    """Within `with`, it works in the background, on every place or `only` one.

    Leaving gives unfinished replies back to the queue. Raises `LoopXError` if no model is set.
    """

    def __init__(
        self, kernel: Kernel, endpoint: Endpoint | None = None, only: Address | None = None
    ) -> None:
        self._kernel, self._only, self._settings = kernel, only, settings_of(kernel.state())
        self._sessions = Sessions(kernel, endpoint or Endpoint.from_environment())
        self.obstacles = self._sessions.obstacles
        self._heartbeat = Heartbeat(kernel, self.obstacles, serves_all=only is None)
        self._leaving, self._stack = threading.Event(), ExitStack()
        self._due: dict[Address, float] = {}
        self._serving: dict[Address, Future[bool]] = {}
        self._pool = ThreadPoolExecutor(self._settings.worker_jobs, "learning-reply")
        self._closer = ThreadPoolExecutor(1, "learning-closer")

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._feed = Feed(self._kernel)
            leftovers.sweep(self._kernel)
            self._due = dict.fromkeys([self._only] if self._only else self._waiting(), 0.0)
            stack.enter_context(self._heartbeat)
            stack.enter_context(self._closer)
            stack.callback(lambda: self._close(self._sessions.give_up_all()))
            stack.enter_context(self._pool)
            thread = threading.Thread(target=self._work, name="learning-worker")
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._leaving.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def _waiting(self) -> list[Address]:
        kernel = self._kernel
        ids = [each.id for each in learners.everyone(kernel)]
        ids += [room.id for room in places.shared(kernel)]
        queues = ((id, each) for id in ids for each in QUEUES.all(space(kernel, id).state()))
        return [Address(id, each.place) for id, each in queues if each.replies]

    def _work(self) -> None:
        version, heard = None, None
        while not self._leaving.is_set():
            try:
                self._heartbeat.keep_up()
                version = self._kernel.wait_for_change(version, _TICK)
                if version != heard:
                    self._hear()
                    heard = version
                self._dispatch()
                self._close(self._sessions.trim(self._settings.kernels))
            except Exception as fault:
                self._survive(fault)

    def _hear(self) -> None:
        for changed in self._feed.news():
            address = Address(changed.space, changed.key)
            if changed.shelf == QUEUES.name and self._only in (None, address):
                self._due[address] = 0.0
            elif (changed.space, changed.shelf) == (REGISTER, ERASED.name):
                if erased := ERASED.find(register(self._kernel).state(), changed.key):
                    self._close(self._sessions.give_up(erased.space, erased.sessions))
                leftovers.sweep(self._kernel)

    def _close(self, sessions: list[AgentSession]) -> None:
        """A kernel can take seconds to end, which no reply should wait for."""
        for session in sessions:
            self._closer.submit(session.close)

    def _dispatch(self) -> None:
        """One space gets only `jobs` of the threads, so its slow replies hold up nobody else's."""
        now, settings = time.monotonic(), self._settings
        for address in [address for address, job in self._serving.items() if job.done()]:
            if self._serving.pop(address).result():
                self._due.setdefault(address, now + _LOOK_AGAIN)
        busy = Counter(address.space for address in self._serving)
        for address, due in list(self._due.items()):
            room = busy[address.space] < settings.jobs and busy.total() < settings.worker_jobs
            if room and due <= now and address not in self._serving:
                del self._due[address]
                busy[address.space] += 1
                self._serving[address] = self._pool.submit(self._serve, address)

    def _serve(self, address: Address) -> bool:
        """True if replies are left, which wait for a budget or are another worker's for now."""
        try:
            while not self._leaving.is_set():
                project = self._kernel.for_project(self._kernel.project_id)  # Settings read afresh.
                kernel, id = space(project, address.space), self._heartbeat.id
                if not claims.next_reply(kernel, address.place, id):
                    return bool(queue_of(kernel.state(), address.place).replies)
                with suppress(claims.ClaimLost):
                    Replying(kernel, address.place, id, self._sessions, self._leaving).go()
        except Exception as fault:
            self._survive(fault)
        return True

    def _survive(self, fault: Exception) -> None:
        """The reply stays queued, and its next claim counts this as a crash."""
        log.warning("Replies are held up: %s: %s", type(fault).__name__, fault)
        self._leaving.wait(_AFTER_FAULT)
