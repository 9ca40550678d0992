"""One check, before some work and after it: whether it passes, and what the work broke."""

from collections.abc import Callable, Sequence
from functools import cached_property

from attrs import evolve, frozen

from loopx_core.loop.judge.answers import Trial
from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.chains import with_one_failure_allowed
from loopx_core.loop.judge.checks import Checker, Question, how_it_failed, stopped_before
from loopx_core.state.results import RollCall, TestOutcome, TestResult, named
from loopx_core.state.values import Tried

_RERUNS = 2
_GRACE, _SLOWER = 10, 5


@frozen
class Check:
    """A command that judges work. `name` is what messages call it.

    One that is not `required` may stay red, but no test of it may turn red. `standards` are the
    commits whose tests the work must pass; by default, the commit that it follows. Tests that
    failed on the commit `start` may go on failing, with `allow_failing` or the owner's approval.
    """

    command: str
    name: str = "The check"
    required: bool = True
    standards: tuple[str, ...] | None = None
    start: str = ""


class Examination:
    """What one `check` says of the old code and of the work, test by test where it can.

    `fixed` are the tests that went from red to green, as they failed on the old code. A
    `Weighing` finds them.
    """

    def __init__(self, bench: Bench, checker: Checker, check: Check, before: str, work: str):
        self.check, self._bench, self._checker = check, bench, checker
        self.before, self.work = before, work
        self.flaky: dict[str, TestResult] = {}
        self.fixed: tuple[TestResult, ...] = ()
        self.red_from_the_start: tuple[TestResult, ...] = ()
        """The failing tests, if they are all that is wrong and none passed when the goal began."""
        self.holds = False
        """Whether the check passes, but for tests that are flaky or are allowed to fail."""
        self.needs_the_work = False
        """Whether something fails without the work: the `fixed` tests, or else the command."""
        allowed = bench.settings.allow_failing and bool(check.start)
        self.goes_on = allowed or check.command in bench.answers.going_on
        """Whether its runners are told to go on to the check's later commands if tests fail."""

    @cached_property
    def new(self) -> Trial:
        return self._checker.trial(self.ask(self.work, Tried.WORK), blames=True)

    @cached_property
    def old(self) -> Trial:
        return self._checker.trial(self.ask(self.before, Tried.OLD_CODE))

    @property
    def patience(self) -> float:
        """How long a variant of the work may run, in seconds, before it is taken to hang."""
        return _GRACE + _SLOWER * max(self.new.run.seconds, self.old.run.seconds)

    @property
    def vouches(self) -> bool:
        """Whether it says anything for the work: as a whole, or by its tests that pass."""
        guards = self._bench.settings.guard and bool(self.new.failing) and not self.new.flaw
        return self.holds or (guards and any(test.passed for test in self.new.tests.values()))

    def roll_call(self) -> RollCall | None:
        """None if the check reports no tests."""
        new = self.new
        if not (new.tests or ("old" in vars(self) and self.old.tests)):
            return None
        failing = [test for test in new.failing if test.name not in self.flaky]
        return RollCall(
            ran=sum(test.passed or test.failed for test in new.tests.values()),
            fixed=self.fixed,
            broken=tuple(test for test in failing if not self.old.fails(test.name)),
            still_failing=tuple(test for test in failing if self.old.fails(test.name)),
            vanished=tuple(self.vanished),
            flaky=tuple(self.flaky.values()),
        )

    @property
    def vanished(self) -> list[TestResult]:
        """The tests that ran on the old code, and are now gone, skipped or expected to fail."""
        ran, now = (TestOutcome.PASSED, TestOutcome.FAILED), self.new
        return [
            test
            for name, test in self.old.tests.items()
            if test.outcome in ran and not (now.passes(name) or now.fails(name))
        ]

    def failure(self, on: str, is_accepted: Callable[[TestResult], bool]) -> str:
        """Why the work does not pass this check. Empty if it does, or need not."""
        question = self.ask(self.work, on)
        self.new = self._checker.trial(question, blames=True)
        if self.goes_on and not self.new.failing:
            self._set_going_on(goes_on=False)
        guarded = self.check.required or self._bench.settings.guard
        if guarded and self.new.failing and self.new.run.exit_code is not None:
            doubted = [test for test in self.new.failing if not self.old.fails(test.name)]
            self.new = self.without_chance(question, self.new, doubted)
        self.holds = self.new.run.passed
        if self.holds or not guarded:
            return ""
        where = "" if on == Tried.WORK else f" on {on}"
        if self.new.failing and self.new.run.exit_code is not None:
            failure = self._failing_tests(where, is_accepted)
            if not self._may_hide_the_rest(is_refused=bool(failure)):
                return failure
            self._set_going_on(goes_on=True)
            return self.failure(on, is_accepted)
        return self._failing_command(question, where)

    def _may_hide_the_rest(self, *, is_refused: bool) -> bool:
        """Whether the answer rests on a part of the check that failing tests kept from running.

        Work that lands may have broken that part. Work that is refused may be blamed for what
        failed there all along. Unless the check holds, only tests matter: it will be run again.
        """
        if self.goes_on or self.new.run.exit_code == 0:
            return False
        if self.holds:
            return True
        if is_refused and not stopped_before(self.old, self.new.failing):
            return False
        question = Question(self.check.command, self.check.start or self.before, Tried.START)
        plain = self._checker.trial(question, listed=False)
        if not plain.failing:
            return False
        going_on = self._checker.trial(evolve(question, goes_on=True), listed=False)
        return len(going_on.tests) > len(plain.tests)

    def _set_going_on(self, *, goes_on: bool) -> None:
        self.goes_on = goes_on
        if goes_on:
            self._bench.answers.going_on.add(self.check.command)
        else:
            self._bench.answers.going_on.discard(self.check.command)
        for answered in ("old", "_at_the_start"):
            vars(self).pop(answered, None)

    def _failing_command(self, question: Question, where: str) -> str:
        """The check is red, and no test says why."""
        subject = self.check.name
        if not self.check.required:
            lost = [test for test in self.vanished if test.passed]
            if lost and not self.old.run.passed and (self.new.flaw or not self.new.tests):
                subject = f"{subject} no longer comes to {named(lost)}, which passed before. It"
            elif self.old.run.passed:
                subject = f"{subject} passed before this work, and now"
            else:
                return ""
        if not self._bench.repository.same(self.before, self.work):
            self.new = self._checker.confirmed(question)
        self.holds = self.new.run.passed
        return "" if self.holds else f"{subject} {how_it_failed(self.new.run)}{where}."

    def _failing_tests(self, where: str, is_accepted: Callable[[TestResult], bool]) -> str:
        old, check = self.old, self.check
        failing = [test for test in self.new.failing if test.name not in self.flaky]
        broken = [test for test in failing if old.passes(test.name)]
        if any(not old.fails(test.name) for test in failing):  # It may have ended the run.
            broken = broken or [
                t for t in self.vanished if t.passed and t.name not in self.new.tests
            ]
        said = f"{check.name} {'fails' if self.goes_on else how_it_failed(self.new.run)}{where}."
        if broken:
            return f"{said} The work breaks what passed before this work: {named(broken, 8)}."
        unexcused = [t for t in failing if not (self._is_old_news(t) and is_accepted(t))]
        if not unexcused and not self.new.flaw:
            return self._failing_later_command(where)
        if not check.required and not old.run.passed:
            return ""
        if all(map(self._is_old_news, unexcused)):
            self.red_from_the_start = tuple(unexcused)
        return f"{said} Failing: {named(unexcused or self.new.failing, 8)}."

    def _failing_later_command(self, where: str) -> str:
        """Only tests that may fail do. A bad exit code is their runner's, or a later command's."""
        said = f"{self.check.name} fails{where} in a command after the tests that may fail."
        if self.goes_on and self.new.run.exit_code != 0:
            if self.old.run.exit_code == 0:
                return said
            if whole := with_one_failure_allowed(self.check.command):
                trial = self._checker.trial(Question(whole, self.work, Tried.WORK), blames=True)
                if trial.run.exit_code != 0:
                    return said if self.check.required else ""
        self.holds = True
        return ""

    def _is_old_news(self, test: TestResult) -> bool:
        """Whether a test failed when the goal began, and nobody has said that it must pass."""
        if not self.check.start or test.name in self._bench.settings.must_pass:
            return False
        return self.old.fails(test.name) and self._at_the_start.fails(test.name)

    @cached_property
    def _at_the_start(self) -> Trial:
        return self._checker.trial(self.ask(self.check.start, Tried.START), listed=False)

    def without_chance(
        self, question: Question, trial: Trial, doubted: Sequence[TestResult], reruns: int = _RERUNS
    ) -> Trial:
        """Run some failing tests again, and note those that are flaky. Returns the last full trial.

        A test that passes alone may fail each time among the others, so only a run of them all
        can clear it.
        """
        doubted = [test for test in doubted if test.outcome is TestOutcome.FAILED]
        for _ in range(reruns if doubted else 0):
            alone = self._checker.again(evolve(question, only=doubted))
            if not any(alone.passes(test.name) for test in doubted):
                continue
            full = self._checker.again(question, listed=True)
            self.note_flaky([test for test in trial.failing if full.passes(test.name)])
            self.note_flaky([test for test in full.failing if trial.passes(test.name)])
            return full
        return trial

    def note_flaky(self, tests: Sequence[TestResult]) -> None:
        self.flaky.update((test.name, test) for test in tests)
        self._bench.answers.flaky.update(test.name for test in tests)

    def ask(self, commit: str, on: str) -> Question:
        return Question(self.check.command, commit, on, goes_on=self.goes_on)
