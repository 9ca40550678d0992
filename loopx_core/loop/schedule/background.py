"""Hosting sinks and tasks, each in a thread of its own so that none can hold up a turn."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from loopx_core.kernel import sinks
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.switches import in_use
from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import redact
from loopx_core.system.files import file_lock

LEASE = 90.0
_FLUSH = 5.0
_RETRY = (1.0, 60.0)
# A task that runs more often than this is not worth a durable write for each run.
_SCHEDULED_FROM = 30.0


class _Service:
    """One sink or task of one project. A file lock picks one process here, a lease one machine."""

    def __init__(self, kernel: Kernel, kind: PluginKind, name: str) -> None:
        self.kernel, self._kind, self._name = kernel, kind, name
        self._marks, self._id = kernel.as_loop().bookmarks(), f"{kind}/{name}"
        self._leased_at: float | None = None
        self._started = False
        self.grace = _FLUSH
        self.changed, self.leaving = threading.Event(), threading.Event()
        self.thread = threading.Thread(target=self._serve, name=self._id, daemon=True)

    def _serve(self) -> None:
        while True:  # At least once, however soon the run is over.
            with suppress(LoopXError, OSError), self.exclusively() as ours:
                if ours:
                    self._work()
            if self.leaving.wait(_RETRY[0] * 2):
                return

    @contextmanager
    def exclusively(self) -> Iterator[bool]:
        with file_lock(self.kernel.project_folder / "locks" / self._id, wait=False) as locked:
            if not (locked and self.renew(take=True)):
                yield False
                return
            try:
                yield True
            finally:
                self._leased_at, self._started = None, False
                with suppress(Exception):
                    plugin = self.kernel.plugins.load(self._kind, self._name)
                    plugin.close(sinks.handle_for(self.kernel, self._name))
                self._marks.release(f"lease/{self._id}", self.kernel.machine)

    def renew(self, *, take: bool = False) -> bool:
        """Keep the lease fresh. False if this worker does not have it."""
        if self._leased_at is None and not take:
            return False
        if self._leased_at is None or abs(time.time() - self._leased_at) > LEASE / 4:
            ours = self._marks.acquire(f"lease/{self._id}", self.kernel.machine, LEASE)
            self._leased_at = time.time() if ours else None
        return self._leased_at is not None

    def _work(self) -> None:
        retry = _RETRY[0]
        while self.renew():
            last = self.leaving.is_set()
            self.changed.clear()
            if last and self._kind is PluginKind.TASK:
                return
            pause = self.step()
            if last:
                return
            if pause is None:
                self.leaving.wait(retry)
                retry = min(retry * 2, _RETRY[1])
                continue
            retry = _RETRY[0]
            if self._kind is PluginKind.SINK:
                self.changed.wait()
            self.leaving.wait(pause)

    def step(self, *, force: bool = False) -> float | None:
        """Do what is due. Returns the pause before the next step, or None after a failure."""
        error = pause = None
        try:
            plugin = self.kernel.plugins.load(self._kind, self._name)
            self.grace = getattr(plugin, "grace", _FLUSH)
            if self._kind is PluginKind.TASK:
                pause = self._run_task(plugin, force)
            else:
                pause = self._deliver(plugin)
        except Exception as fault:
            cause = fault if isinstance(fault, LoopXError) else f"{type(fault).__name__}: {fault}"
            error = redact(str(cause))[:500]
        if self._marks.get(f"error/{self._id}") != error:
            self._marks.set(f"error/{self._id}", error)
        return pause

    def _deliver(self, sink: sinks.Sink) -> float:
        if not self._started and (start := getattr(sink, "start", None)):
            start(sinks.handle_for(self.kernel, self._name))
        self._started = True
        while self.renew() and sinks.deliver_batch(self.kernel, self._name):
            pass
        return getattr(sink, "linger", 0.0)

    def _run_task(self, task: sinks.Task, force: bool) -> float:
        name, now = f"ran/{self._id}", self.kernel.state().now
        since: float = now - (self._marks.get(name) or 0)
        if 0 <= since < task.interval and not force:
            return task.interval - since
        task.run(sinks.handle_for(self.kernel, self._name))
        if task.interval >= _SCHEDULED_FROM:
            self._marks.set(name, now)
        return task.interval


class Background:
    """The sinks and tasks of some projects. Leaving gives the sinks their `grace` to catch up."""

    def __init__(self) -> None:
        self._services: dict[tuple[str, PluginKind, str], _Service] = {}

    def host(self, kernel: Kernel) -> None:
        """Follow a project's switches, and tell its sinks to look. Call it after each change."""
        sinks.follow_switches(kernel)
        kinds = (PluginKind.SINK, PluginKind.TASK)
        wanted = {(kernel.project_id, k, name) for k in kinds for name in in_use(kernel.state(), k)}
        for key in [key for key in self._services if key[0] == kernel.project_id]:
            if key not in wanted:
                self._dismiss(self._services.pop(key))
        for key in wanted:
            if key not in self._services:
                self._services[key] = _Service(kernel, *key[1:])
                self._services[key].thread.start()
            self._services[key].kernel = kernel
            self._services[key].renew()
            self._services[key].changed.set()

    def _dismiss(self, service: _Service) -> None:
        service.leaving.set()
        service.changed.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        left_at = time.monotonic()
        for service in self._services.values():
            self._dismiss(service)
        for service in self._services.values():
            while service.thread.is_alive() and time.monotonic() < left_at + service.grace:
                service.renew()
                service.thread.join(0.1)


def run_background(kernel: Kernel) -> None:
    """Run each enabled task once, then let each sink catch up, in this thread.

    One that another worker is hosting is left to it. Failures show in `health`.
    """
    sinks.follow_switches(kernel)
    for kind in (PluginKind.TASK, PluginKind.SINK):
        for name in in_use(kernel.state(), kind):
            service = _Service(kernel, kind, name)
            with service.exclusively() as ours:
                if ours:
                    service.step(force=True)
