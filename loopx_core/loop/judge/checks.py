"""Running checks: under a timeout, and not twice on the same tree."""

import time
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from attrs import evolve, field, frozen

from loopx_core.loop.judge.answers import Answer, Trial
from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.plain_text import last_lines
from loopx_core.loop.judge.recording import recorded
from loopx_core.loop.judge.toolchain import Results
from loopx_core.state.results import TestOutcome, TestResult
from loopx_core.state.values import CheckRun, Tried
from loopx_core.system.faults import fault_point

_TAIL, _TAIL_OF_A_PASS = 3000, 300


@frozen
class Question:
    """A check, and the commit to run it on, which `on` names for people.

    With `only`, those tests are enough. `timeout` is a limit below the `check_timeout`. With
    `goes_on`, a failing test should not keep the later commands of the check from running.
    """

    command: str
    commit: str
    on: str
    only: Sequence[TestResult] = ()
    variables: Mapping[str, str] = field(factory=dict)
    timeout: float | None = None
    goes_on: bool = False


class _Key(NamedTuple):
    """All that an answer depends on. `in_checkout` says that it is from the owner's own folder."""

    in_checkout: bool
    command: str
    tree: str
    only: tuple[str, ...]
    variables: tuple[tuple[str, str], ...]
    goes_on: bool
    settings: Hashable


class Checker:
    """Runs the checks of one judgement, and collects their answers.

    `in_checkout` is a commit that the owner's folder holds just now, and that is checked there.
    With `from_disk`, the answers of earlier runs of LoopX count too.
    """

    def __init__(self, bench: Bench, in_checkout: str = "", *, from_disk: bool = False) -> None:
        self._bench, self._in_checkout, self._from_disk = bench, in_checkout, from_disk
        self._answers = bench.answers
        self._listed: dict[_Key, CheckRun] = {}
        self._own: set[_Key] = set()
        self._from_copy: list[CheckRun] = []
        self._last = "", ""
        self.set_aside: Sequence[str] = ()
        """What the first check ran without, because it cannot land."""

    @property
    def runs(self) -> tuple[CheckRun, ...]:
        return tuple(self._listed.values())

    def run(self, command: str, commit: str, on: str, *, confirm: bool = False) -> CheckRun:
        """With `confirm` a red is unexpected, and is tried once more."""
        question = Question(command, commit, on)
        return (self.confirmed(question) if confirm else self.trial(question)).run

    def trial(self, question: Question, *, blames: bool = False, listed: bool = True) -> Trial:
        """The answer. A red that `blames` the work is never one from an earlier judgement."""
        key = self._key(question)
        answer = self._answers.get(key, from_disk=self._from_disk)
        trial = answer and answer.trial
        if answer and trial and not trial.run.passed and key not in self._own:
            # A red from before the agent touched the packages proves nothing of its work.
            stale = blames or self._bench.packages_changed_since(answer.at)
            trial = None if stale else trial
        return self._noted(
            question, trial or self._keep(question, self._answer(question)), listed=listed
        )

    def again(self, question: Question, *, listed: bool = False) -> Trial:
        """A new answer, whatever was said before."""
        return self._noted(question, self._keep(question, self._answer(question)), listed=listed)

    def confirmed(self, question: Question, *, blames: bool = False) -> Trial:
        """The answer, with a red tried once more. If it then passes, it is `flaky`."""
        first = self.trial(question, blames=blames)
        answer = self._answers.get(self._key(question), from_disk=False)
        if first.run.passed or first.run.exit_code is None or (answer and answer.confirmed):
            return first
        second = self._answer(question)
        if second.run.passed:
            second = evolve(second, run=evolve(first.run, passed=True, flaky=True))
        return self._noted(question, self._keep(question, second, confirmed=True))

    def can_trust(self, red: CheckRun) -> bool:
        """In place, other trees run in a copy, which may be red only for lack of ignored files."""
        command, work = red.command, self._in_checkout
        if not work or red not in self._from_copy:
            return True
        question = Question(command, work, Tried.COPY)
        key = self._key(question, in_copy=True)
        answer = self._answers.get(key, from_disk=False)
        control = (answer and answer.trial) or self._execute(question, in_copy=True)
        self._answers.put(key, Answer(at=time.time(), trial=control), on_disk=False)
        if control.run.passed or not control.tests:
            return control.run.passed
        live = self.trial(question, listed=False)
        return bool(live.failing) and all(live.fails(test.name) for test in control.failing)

    def _is_live(self, commit: str) -> bool:
        return bool(self._in_checkout) and self._bench.repository.same(commit, self._in_checkout)

    def _key(self, question: Question, *, in_copy: bool = False) -> _Key:
        settings = self._bench.settings
        key = _Key(
            in_checkout=False,
            command=question.command,
            tree=self._bench.repository.tree(question.commit),
            only=tuple(test.name for test in question.only),
            variables=tuple(question.variables.items()),
            goes_on=question.goes_on,
            settings=(settings.check_timeout, settings.setup, settings.copy, settings.sandbox),
        )
        if in_copy or not self._in_checkout:
            return key
        live = key._replace(in_checkout=True)
        is_live = self._is_live(question.commit) or self._answers.get(live, from_disk=False)
        return live if is_live else key

    def _keep(self, question: Question, trial: Trial, *, confirmed: bool = False) -> Trial:
        """Only a whole run that was no matter of chance outlasts this run of LoopX."""
        key, run = self._key(question), trial.run
        self._own.add(key)
        lasts = run.passed or (bool(trial.failing) and run.exit_code is not None)
        lasts = lasts and not (run.flaky or question.only or question.variables or key.in_checkout)
        answer = Answer(at=time.time(), trial=trial, confirmed=confirmed)
        self._answers.put(key, answer, on_disk=lasts)
        return trial

    def _noted(self, question: Question, trial: Trial, *, listed: bool = True) -> Trial:
        key = self._key(question)
        on = self._listed[key].on if key in self._listed else question.on
        trial = evolve(trial, run=evolve(trial.run, on=on))
        if listed:
            self._listed[key] = trial.run
        if not key.in_checkout:
            self._from_copy.append(trial.run)
        return trial

    def _answer(self, question: Question) -> Trial:
        """Run the check, and once more if it stopped before the tests that the question is about.

        A check may run several suites. One that is left with no test, or with too little coverage,
        fails although none of its tests does. That ends the check, and says nothing of the code.
        """
        if question.only:
            trial = self._execute(evolve(question, goes_on=False))
            if not stopped_before(trial, question.only):
                return trial
            question = (
                evolve(question, goes_on=True) if trial.failing else evolve(question, only=())
            )
        trial = self._execute(question)
        if question.goes_on and trial.run.passed:
            # A runner may have been forgiven something other than a failing test.
            plain = evolve(question, goes_on=False)
            return self._keep(plain, self._execute(plain))
        return trial

    def _execute(self, question: Question, *, in_copy: bool = False) -> Trial:
        bench, command, on = self._bench, question.command, question.on
        again = " once more" if self._last == (command, question.commit) else ""
        count = len(question.only)
        part = f" ({count:,} test{'' if count == 1 else 's'})" if count else ""
        bench.tell(f"Checking {on}{again}{part}: {command}")
        is_first, self._last = not self._last[0], (command, question.commit)
        live = self._is_live(question.commit) and not in_copy
        limit = bench.settings.check_timeout
        with bench.laid_out(question.commit, in_checkout=live) as laid, bench.log() as log:
            if is_first:
                self.set_aside = laid.set_aside
            fault_point("turn.checking")
            log.write(f"$ {command}  # on {on}{part}\n".encode(errors="replace"))
            if laid.failed_setup:
                ended, results = laid.failed_setup, Results()
            else:
                ended, results = recorded(
                    bench.toolchains,
                    laid,
                    command,
                    only=question.only,
                    variables=question.variables,
                    timeout=min(question.timeout or limit, limit),
                    on_output=log.write,
                    goes_on=question.goes_on,
                )
        failed = sum(test.failed for test in results.tests)
        passed = ended.code == 0 and not failed
        # A runner that was ended, or crashed, leaves its report short: what is in it still holds.
        believed = () if results.flaw and passed else results.tests
        run = CheckRun(
            command=command,
            on=on,
            passed=passed,
            exit_code=ended.code,
            seconds=round(ended.seconds, 3),
            tail=last_lines(
                ended.tail.replace(f"{laid.place.folder}/", ""),
                _TAIL_OF_A_PASS if passed else _TAIL,
            ),
            tests=len(believed),
            failed=failed,
        )
        return Trial(run, {test.name: test for test in believed}, results.flaw)


def stopped_before(trial: Trial, tests: Sequence[TestResult]) -> bool:
    """Whether a run ended without coming to some of these tests, or to the files that hold them."""
    if trial.run.exit_code is None or (trial.run.passed and trial.tests):
        return False
    if any(test.outcome is TestOutcome.ERROR and not test.file for test in trial.tests.values()):
        return False  # What could not be compiled may be those very tests.
    files = {test.file for test in trial.tests.values() if test.file}
    return any(test.name not in trial.tests and test.file not in files for test in tests)


def shows_a_fault(run: CheckRun) -> bool:
    """Whether a red says something about the code. One that could not start does not."""
    return not run.passed and run.started


def how_it_failed(run: CheckRun) -> str:
    if run.exit_code == 0:
        return "exited with 0 although tests failed"
    return "timed out" if run.exit_code is None else f"failed with exit code {run.exit_code}"
