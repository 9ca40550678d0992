"""The controller: it serves goals in turn, and sleeps until something changes."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from loopx_core.kernel import workers
from loopx_core.kernel.decision import Decision, QuotaDecisionPacket, goals_that_can_run, should_run
from loopx_core.kernel.handle import Kernel
from loopx_core.loop.events import Listener, RunEventKind
from loopx_core.loop.schedule.background import Background
from loopx_core.loop.schedule.driver import Driver
from loopx_core.loop.work.context import RunContext, require_owner, worker_name
from loopx_core.loop.work.housekeeping import tidy
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import Interrupted, LoopXError
from loopx_core.state.values import GoalState
from loopx_core.store.protocol import StoreFault

_LONGEST_SLEEP = 15.0
_REST_AFTER_FAULT = 30.0
_TIDY_EVERY = 3600.0
_ENDS_BY_ITSELF = (Decision.RUN, Decision.FINISH, Decision.BUSY, Decision.WAIT)


def run(
    kernel: Kernel,
    goal: str | None = None,
    *,
    once: bool = False,
    jobs: int = 1,
    watch: bool = False,
    in_place: bool = False,
    sandbox: bool = False,
    listener: Listener | None = None,
    stop: threading.Event | None = None,
) -> QuotaDecisionPacket:
    """Run turns until the goal is done, needs the owner, is out of budget, or `stop` is set.

    `once` runs at most one turn, and never sleeps. `watch` outlasts gates and budgets and, with
    no goal, serves every goal of every project. Returns the last decision.
    """
    require_owner(kernel, "run the loop")
    if jobs < 1 or (in_place and jobs > 1):
        raise LoopXError("--jobs must be 1 or more, and exactly 1 with --in-place.")
    named = None if watch and goal is None else kernel.state().goal(goal).id

    def context_for(project: Kernel) -> RunContext:
        return RunContext(project, listener, in_place=in_place, sandbox=sandbox, jobs=jobs)

    controller = _Controller(
        kernel, named, context_for, stop or threading.Event(), jobs, once, watch
    )
    controller.serve()
    if named:
        return should_run(kernel.state(), named)
    return QuotaDecisionPacket(
        task_id=None,
        allowed=False,
        reason="Stopped.",
        goal="",
        decision=Decision.HALTED,
        until=None,
    )


class _Controller:
    def __init__(
        self,
        kernel: Kernel,
        goal: str | None,
        context_for: Callable[[Kernel], RunContext],
        stop: threading.Event,
        jobs: int,
        once: bool,
        watch: bool,
    ) -> None:
        self._kernel, self._goal, self._context_for = kernel, goal, context_for
        self._stop, self._jobs, self._once, self._watch = stop, jobs, once, watch
        self._wake, self._over = threading.Event(), threading.Event()
        self._contexts = {kernel.project_id: context_for(kernel)}
        self._drivers: dict[tuple[str, str], Driver] = {}
        self._running: dict[Future[object], tuple[Driver, Job]] = {}
        self._said: dict[Driver, str] = {}
        self._failure: BaseException | None = None
        self._started_at = kernel.state().now
        self._beat_at = self._tidied_at = -float("inf")

    def serve(self) -> None:
        listening = threading.Thread(target=self._listen, name="store", daemon=True)
        listening.start()
        try:
            with Background() as background, ThreadPoolExecutor(self._jobs) as pool:
                try:
                    while (pause := self._pass(pool, background)) is not None:
                        self._wake.wait(pause)
                finally:
                    self._interrupt("Interrupted.")
        finally:
            self._over.set()
            with suppress(StoreFault):
                workers.announce(self._kernel, worker_name(self._kernel), None)
        for context in self._contexts.values():
            with self._on_its_own():
                tidy(context)
        listening.join(1)
        if self._failure:
            raise self._failure

    def _listen(self) -> None:
        version = None
        while not self._over.is_set():
            try:
                latest = self._kernel.wait_for_change(version, 0.1)
            except Exception:  # The controller meets the same fault, and deals with it.
                self._over.wait(1)
                continue
            if latest != version or self._stop.is_set():
                version = latest
                self._wake.set()

    def _interrupt(self, reason: str) -> None:
        for _, job in self._running.values():
            job.interrupt(reason)

    def _pass(self, pool: ThreadPoolExecutor, background: Background) -> float | None:
        """Look at everything once. Returns how long to sleep, or None when the run is over."""
        self._wake.clear()
        if self._stop.is_set():
            self._interrupt("The run was interrupted.")
        try:
            between_turns = self._reap() or not self._running
            if self._watch:
                self._reread_settings()
            pauses = [self._drive(driver, pool) for driver in self._served()]
            for context in self._contexts.values():
                with self._on_its_own():
                    background.host(context.kernel)
                    if between_turns:
                        context.kernel.refresh_files()
            self._keep_house()
        except (StoreFault, OSError) as fault:
            if not self._watch:
                raise
            self._contexts[self._kernel.project_id].notice("", str(fault))
            pauses = [_LONGEST_SLEEP]
        ending = self._stop.is_set() or self._failure
        wanted = [pause for pause in pauses if pause is not None]
        if not self._running and (ending or (self._goal and not wanted)):
            return None
        leases = [job.settings.lease / 4 for _, job in self._running.values()]
        return max(0.01, min([_LONGEST_SLEEP, *wanted, *leases]))

    def _reread_settings(self) -> None:
        """An agent that works in place could have edited `loopx.toml`, until its turn is over."""
        drivers = (driver.context for driver in self._drivers.values())
        for context in {*self._contexts.values(), *drivers}:
            if not any(turn.in_place for turn in context.kernel.state().turns(running=True)):
                try:
                    context.kernel.reread_settings()
                except LoopXError as error:
                    context.notice("", f"{error}\nThe settings that were read before still hold.")

    def _served(self) -> list[Driver]:
        """The goals to look at, the one that has waited longest first."""
        keys = [(self._kernel.project_id, self._goal)] if self._goal else self._all_goals()
        for key in keys:
            if key not in self._drivers:
                with self._on_its_own():
                    self._drivers[key] = Driver(self._context_of(*key), key[1])
        self._drivers = {k: d for k, d in self._drivers.items() if k in keys or d.jobs}
        return sorted(self._drivers.values(), key=lambda driver: driver.served_at)

    def _context_of(self, project: str, goal: str) -> RunContext:
        """A goal stays with the checkout in which it was added, wherever the run was started."""
        usual = self._contexts[project]
        kernel = usual.kernel.for_goal(goal)
        return usual if kernel.root == usual.root else self._context_for(kernel)

    @contextmanager
    def _on_its_own(self) -> Iterator[None]:
        """One project's bad settings or files must not stop the scheduler of all the others."""
        try:
            yield
        except LoopXError as error:
            if self._goal or isinstance(error, StoreFault):
                raise
            self._contexts[self._kernel.project_id].notice("", str(error))

    def _all_goals(self) -> list[tuple[str, str]]:
        keys = []
        for project in self._kernel.projects():
            with self._on_its_own():
                keys += [(project.id, goal) for goal in self._goals_of(project.id)]
        return keys

    def _goals_of(self, project: str) -> list[str]:
        if project not in self._contexts:
            if (kernel := self._kernel.for_project(project)).root is None:
                return []
            kernel.state().settings()  # A project whose settings are bad is read afresh next time.
            self._contexts[project] = self._context_for(kernel)
        context = self._contexts[project]
        state = context.kernel.state()
        goals = [goal.id for goal in goals_that_can_run(state)]
        goals += [turn.goal for turn in state.turns(running=True)]
        return goals if context.root.is_dir() else []

    def _drive(self, driver: Driver, pool: ThreadPoolExecutor) -> float | None:
        """Start what can start. Returns when to look again, or None if there is no call to."""
        if (rest := driver.resting_until - time.monotonic()) > 0 and not driver.jobs:
            return rest
        try:
            decision = driver.decide()
            if len(self._running) < self._jobs and not (self._stop.is_set() or self._failure):
                may_turn = not (self._once and driver.turns_begun)
                if step := driver.next_step(decision, may_turn=may_turn):
                    self._start(pool, driver, *step)
                    return 0
        except StoreFault:
            raise
        except LoopXError as error:
            self._fail(driver, error)
            return 0 if self._watch else None
        return self._pause(driver, decision)

    def _start(
        self, pool: ThreadPoolExecutor, driver: Driver, job: Job, step: Callable[[], object]
    ) -> None:
        def work() -> object:
            with job:
                return step()

        driver.served_at = time.monotonic()
        if job.turn:
            self._said.pop(driver, None)
        future = pool.submit(work)
        self._running[future] = driver, job
        future.add_done_callback(lambda _: self._wake.set())
        self._wake.set()

    def _pause(self, driver: Driver, packet: QuotaDecisionPacket) -> float | None:
        decision, until, state = packet["decision"], packet["until"], driver.context.kernel.state()
        if driver.jobs:
            return (
                _LONGEST_SLEEP
                if decision is Decision.BUSY
                else self._until(driver, until, state.now)
            )
        over = decision is Decision.DONE and until is None
        if self._once or over or not (self._watch or decision in _ENDS_BY_ITSELF):
            return None
        if self._goal and state.goal(self._goal).state in (GoalState.STOPPED, GoalState.ARCHIVED):
            return None
        if not packet["allowed"] and self._said.get(driver) != packet["reason"]:
            self._said[driver] = packet["reason"]
            driver.context.tell(RunEventKind.WAITING, driver.goal, packet["reason"])
        # Another process's death is no change in the store, so nothing would wake us for it.
        others = decision is Decision.BUSY or packet["allowed"]
        return min(self._until(driver, until, state.now), 1.0 if others else _LONGEST_SLEEP)

    def _until(self, driver: Driver, until: float | None, now: float) -> float:
        pauses = [until and until - now, driver.next_poll and driver.next_poll - time.monotonic()]
        return max(0.05, min([_LONGEST_SLEEP, *filter(None, pauses)]))

    def _reap(self) -> bool:
        """Take in the jobs that are over. False if there were none."""
        over = [future for future in self._running if future.done()]
        for future in over:
            driver, job = self._running.pop(future)
            del driver.jobs[job]
            if (error := future.exception()) and not isinstance(error, Interrupted):
                self._fail(driver, error)
            if not job.turn and job.kernel.state().goal(job.goal).state is GoalState.DONE:
                self._tidied_at = -float("inf")
        return bool(over)

    def _fail(self, driver: Driver, error: BaseException) -> None:
        if not self._watch or not isinstance(error, LoopXError | OSError):
            self._failure = self._failure or error
            return
        driver.context.tell(RunEventKind.NOTICE, driver.goal, str(error))
        if isinstance(error, LoopXError) and not isinstance(error, StoreFault):
            with suppress(StoreFault):
                driver.ask_for_help(error)
        # Behind its gate a goal is quiet by itself, unless recovery is what fails.
        asked = isinstance(error, LoopXError) and not driver.context.kernel.state().turns(
            driver.goal, running=True
        )
        driver.resting_until = time.monotonic() + (0.5 if asked else _REST_AFTER_FAULT)

    def _keep_house(self) -> None:
        kernel, now = self._kernel, time.monotonic()
        if now - self._beat_at > workers.HEARTBEAT / 2:
            self._beat_at = now
            worker = workers.Worker(
                name=worker_name(kernel),
                machine=kernel.machine,
                pid=os.getpid(),
                jobs=self._jobs,
                project=kernel.project_id if self._goal else None,
                goal=self._goal,
                started_at=self._started_at,
                seen_at=kernel.state().now,
            )
            workers.announce(kernel, worker.name, worker)
        if self._watch and now - self._tidied_at > _TIDY_EVERY:
            self._tidied_at = now
            for context in self._contexts.values():
                with self._on_its_own():
                    tidy(context)
