"""Running checks: under a timeout, and not twice on the same tree."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from attrs import evolve

from loopx_core.loop.judge.bench import Answer, Bench
from loopx_core.state.redaction import redact
from loopx_core.state.values import CheckRun, Tried
from loopx_core.system.faults import fault_point

_TAIL, _TAIL_OF_A_PASS = 3000, 300
_REMEMBERED = 512


class Checker:
    """Runs the checks of one judgement, and collects their answers.

    `in_checkout` is a commit that the owner's folder holds just now, and that is checked there.
    """

    def __init__(self, bench: Bench, in_checkout: str = "") -> None:
        self._bench, self._in_checkout = bench, in_checkout
        self._answers = bench.answers
        self._asked: dict[tuple[object, ...], CheckRun] = {}
        self._from_copy: list[CheckRun] = []
        self._last = "", ""
        self.set_aside: Sequence[str] = ()
        """What the first check ran without, because it cannot land."""

    @property
    def runs(self) -> tuple[CheckRun, ...]:
        return tuple(self._asked.values())

    def run(self, command: str, commit: str, on: str, *, confirm: bool = False) -> CheckRun:
        """With `confirm` a red is unexpected, and is tried once more."""
        live = bool(self._in_checkout) and self._bench.repository.same(commit, self._in_checkout)
        seen_live = live or self._key(command, commit, True) in self._answers
        key = self._key(command, commit, seen_live)
        run = self._answer(key, lambda: self._execute(command, commit, on, live), confirm)
        self._asked[key] = run = evolve(run, on=self._asked[key].on if key in self._asked else on)
        if not seen_live:
            self._from_copy.append(run)
        return run

    def can_trust(self, red: CheckRun) -> bool:
        """In place, other trees run in a copy, which may be red only for lack of ignored files."""
        command, work = red.command, self._in_checkout
        if not work or red not in self._from_copy:
            return True
        control = partial(self._execute, command, work, Tried.COPY, False)
        return self._answer(self._key(command, work, False), control, False).passed

    def _key(self, command: str, commit: str, live: bool) -> tuple[object, ...]:
        bench = self._bench
        return command, bench.repository.tree(commit), live, bench.settings.check_timeout

    def _answer(
        self, key: tuple[object, ...], execute: Callable[[], CheckRun], confirm: bool
    ) -> CheckRun:
        answer = self._answers.get(key)
        # A red from before the agent touched the packages proves nothing of its work.
        if answer is None or (
            not answer.run.passed and self._bench.packages_changed_since(answer.at)
        ):
            answer = Answer(execute(), time.time())
        if confirm and not (answer.run.passed or answer.confirmed or answer.run.exit_code is None):
            again = execute()
            if again.passed:
                again = evolve(answer.run, passed=True, flaky=True)
            answer = Answer(again, time.time(), confirmed=True)
        self._answers[key] = answer
        for stale in list(self._answers)[:-_REMEMBERED]:
            self._answers.pop(stale, None)
        return answer.run

    def _execute(self, command: str, commit: str, on: str, live: bool) -> CheckRun:
        bench = self._bench
        again = " once more" if self._last == (command, commit) else ""
        bench.tell(f"Checking {on}{again}: {command}")
        self._last = command, commit
        with bench.laid_out(commit, in_checkout=live) as laid, bench.log() as log:
            if not self._asked:
                self.set_aside = laid.set_aside
            fault_point("turn.checking")
            log.write(f"$ {command}  # on {on}\n".encode(errors="replace"))
            ended = laid.failed_setup or laid.place.shell(
                command, bench.settings.check_timeout, log.write
            )
        return CheckRun(
            command=command,
            on=on,
            passed=ended.code == 0,
            exit_code=ended.code,
            seconds=round(ended.seconds, 3),
            tail=redact(ended.tail)[-(_TAIL_OF_A_PASS if ended.code == 0 else _TAIL) :],
        )


def shows_a_fault(run: CheckRun) -> bool:
    """Whether a red says something about the code. One that could not start does not."""
    return not run.passed and run.started


def how_it_failed(run: CheckRun) -> str:
    return "timed out" if run.exit_code is None else f"failed with exit code {run.exit_code}"
