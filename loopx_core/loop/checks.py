"""Running checks: one at a time, under a timeout, and not twice on the same tree."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from attrs import evolve

from loopx_core.loop.command import CANNOT_START
from loopx_core.loop.context import Answer, Interrupted
from loopx_core.loop.dependencies import to_copy
from loopx_core.loop.events import RunEventKind
from loopx_core.loop.job import Job
from loopx_core.loop.logs import Log
from loopx_core.loop.process import Exit
from loopx_core.state.redaction import redact
from loopx_core.state.values import CheckRun, Gate, GateState
from loopx_core.system.faults import fault_point

_TAIL = 3000
_REMEMBERED = 512
_CACHES = ("__pycache__", ".cache", ".vite", ".vitest")


class Checker:
    """Collects the answers of one turn.

    `in_checkout` is a commit that the owner's folder holds just now, and that is checked there.
    """

    def __init__(self, job: Job, in_checkout: str = "") -> None:
        self._job, self._in_checkout = job, in_checkout
        self._asked: dict[tuple[object, ...], CheckRun] = {}
        self._from_copy: list[CheckRun] = []
        self._last = "", ""
        self.set_aside: list[str] = []
        state = job.kernel.state()
        # An owner who answers a gate may have mended the machine, so old answers lapse.
        self._epoch = state.goal(job.goal).round, state.count(Gate, job.goal, GateState.APPROVED)

    @property
    def runs(self) -> tuple[CheckRun, ...]:
        return tuple(self._asked.values())

    def run(self, command: str, commit: str, on: str, *, confirm: bool = False) -> CheckRun:
        """With `confirm` a red is unexpected, and is tried once more."""
        job = self._job
        live = bool(self._in_checkout) and job.vault.same(commit, self._in_checkout)
        seen_live = job.in_place and self._key(command, commit, True) in job.context.answers
        key = self._key(command, commit, live or seen_live)
        run = self._answer(key, lambda: self._execute(command, commit, on, live), confirm)
        self._asked[key] = run = evolve(run, on=self._asked[key].on if key in self._asked else on)
        self._from_copy += [run] * (not (live or seen_live))
        return run

    def can_trust(self, red: CheckRun) -> bool:
        """In place, other trees run in a copy, which may be red only for lack of ignored files."""
        command, work = red.command, self._in_checkout
        if not work or red not in self._from_copy:
            return True
        control = partial(self._execute, command, work, "a copy of the work", False)
        return self._answer(self._key(command, work, False), control, False).passed

    def _key(self, command: str, commit: str, live: bool) -> tuple[object, ...]:
        job = self._job
        return (
            command,
            job.vault.tree(commit),
            live,
            job.goal,
            self._epoch,
            job.settings.check_timeout,
        )

    def _answer(
        self, key: tuple[object, ...], execute: Callable[[], CheckRun], confirm: bool
    ) -> CheckRun:
        answers = self._job.context.answers
        answer = answers.get(key)
        if answer is None or (not answer.run.passed and self._tools_changed_since(answer.at)):
            answer = Answer(execute(), time.time())
        if confirm and not (answer.run.passed or answer.confirmed or answer.run.exit_code is None):
            again = execute()
            again = evolve(answer.run, passed=True, flaky=True) if again.passed else again
            answer = Answer(again, time.time(), confirmed=True)
        answers[key] = answer
        for stale in list(answers)[:-_REMEMBERED]:
            answers.pop(stale, None)
        return answer.run

    def _tools_changed_since(self, moment: float) -> bool:
        """A red from before the agent touched the installed packages proves nothing of its work."""
        job = self._job
        names = {".venv", "node_modules", *to_copy(job.context.root, job.settings)}
        roots = [] if job.in_place else [job.workdir.folder / name for name in names]
        return any(changed > moment for root in roots for changed in _change_times(root))

    def _execute(self, command: str, commit: str, on: str, live: bool) -> CheckRun:
        job = self._job
        text = f"Checking {on}{' once more' * (self._last == (command, commit))}: {command}"
        self._last = command, commit
        job.context.tell(RunEventKind.CHECKING, job.goal, text, job.turn)
        if live:
            ended = self._shell(command, on, in_checkout=True)
        elif failed_setup := job.checkout(commit):
            ended = failed_setup
        else:
            with job.workdir.only_what_lands() as strays:
                self.set_aside = self.set_aside if self._asked else strays
                ended = self._shell(command, on, in_checkout=False)
        if job.stop.is_set():
            raise Interrupted(job.stop_reason)
        return CheckRun(
            command=command,
            on=on,
            passed=ended.code == 0,
            exit_code=ended.code,
            seconds=round(ended.seconds, 3),
            tail=redact(ended.tail)[-(300 if ended.code == 0 else _TAIL) :],
        )

    def _shell(self, command: str, on: str, *, in_checkout: bool) -> Exit:
        job = self._job
        place = job.place(in_checkout=in_checkout, PYTHONDONTWRITEBYTECODE="1")
        with job.context.alone("check", job.stop), Log(job.logs / "check.log") as log:
            fault_point("turn.checking")
            log.write(f"$ {command}  # on {on}\n".encode(errors="replace"))
            return place.shell(command, job.settings.check_timeout, log.write)


def _change_times(path: Path) -> Iterator[float]:
    if path.is_file():
        yield path.lstat().st_ctime
    for folder, folders, files in os.walk(path):
        folders[:] = [name for name in folders if name not in _CACHES]
        yield from (os.lstat(f"{folder}/{name}").st_ctime for name in files)


def shows_a_fault(run: CheckRun) -> bool:
    """Whether a red says something about the code. One that could not start does not."""
    return not run.passed and run.exit_code not in CANNOT_START


def how_it_failed(run: CheckRun) -> str:
    return "timed out" if run.exit_code is None else f"failed with exit code {run.exit_code}"
