"""What a check proves of some work: which tests, if any, fail without it."""

from collections.abc import Collection, Sequence

from attrs import evolve

from loopx_core.loop.judge.answers import Trial
from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.checks import Checker, Question, shows_a_fault, stopped_before
from loopx_core.loop.judge.examination import Examination
from loopx_core.loop.judge.protection import ProtectedEdits
from loopx_core.state.results import TestOutcome, TestResult
from loopx_core.state.values import Tried


class Weighing:
    """Tries a check without the work, and gives its examination `fixed` and `needs_the_work`."""

    def __init__(self, bench: Bench, checker: Checker, exam: Examination, edits: ProtectedEdits):
        self._bench, self._checker, self._exam, self._edits = bench, checker, exam, edits

    def by_tests(self, changed: Collection[str]) -> None:
        """Find the tests that fail without the work. `changed` are the paths that it changes."""
        exam = self._exam
        passing = [test for test in exam.new.tests.values() if test.passed]
        if not passing:
            if self._edits.tests and exam.new.run.passed and not exam.new.tests:
                self._checker.trial(self._with_new_tests())  # Verifiers read how it fails.
            return
        touched = self._touched(passing, changed)
        names, whole = {test.name for test in touched}, len(touched) == len(passing)
        of_old = self._red_before([test for test in passing if test.name not in names])
        of_new = self._red_on_old_code(touched, whole=whole)
        # A test may have passed by chance, or may have failed only for lack of the other tests.
        doubted = [
            test
            for test in self._steady([*of_old, *of_new])
            if exam.old.fails(test.name) or (test.name in names and not whole)
        ]
        failing = self._red_alone(doubted)
        if not whole and any(test.name in failing for test in of_new):
            of_new = self._red_on_old_code(touched, whole=True)
        exam.fixed = tuple(self._steady([*of_old, *of_new]))
        exam.needs_the_work = bool(exam.fixed)

    def by_command(self, *, edited: bool) -> None:
        """Where no test tells, see whether the command as a whole fails without the work.

        Where tests were `edited` to pass, the old ones failing proves nothing.
        """
        exam, edits = self._exam, self._edits
        if exam.needs_the_work or not exam.new.run.passed or exam.flaky:
            return
        if not (edited or edits.new_script or exam.old.failing):
            exam.needs_the_work = self._fails(exam.ask(exam.before, Tried.OLD_CODE))
        if not edits.tests:
            return
        if not (exam.needs_the_work or exam.new.tests):
            exam.needs_the_work = self._fails(self._with_new_tests())
        elif exam.needs_the_work and not exam.old.tests:
            # The old code may have failed only because the check names tests that were not there.
            exam.needs_the_work = self._fails(self._with_new_tests())

    def _touched(self, passing: Sequence[TestResult], changed: Collection[str]) -> list[TestResult]:
        """Those that the work added, or may have changed."""
        exam, edited = self._exam, self._edits.tests
        if not edited:
            return []
        holders = {test.file for test in (*exam.new.tests.values(), *exam.old.tests.values())}
        if not holders.issuperset(edited):  # Any test may use a helper or a file of data.
            return list(passing)
        return [
            test
            for test in passing
            if test.file in edited
            or not test.file
            or (test.name not in exam.old.tests and test.file in changed)
        ]

    def _red_before(self, tests: list[TestResult]) -> list[TestResult]:
        """Of tests that the work left alone, those that failed, or could not be loaded."""
        exam = self._exam
        old, question = exam.old, exam.ask(exam.before, Tried.OLD_CODE)
        if self._edits.new_script or not (tests and old.failing):
            return []
        if not self._checker.can_trust(old.run):
            return []
        question, old = self._going_on_to(tests, question, old)
        red = [old.tests[test.name] for test in tests if old.fails(test.name)]
        exam.old = old = exam.without_chance(question, old, red, 1)
        absent = [test for test in tests if test.name not in old.tests]
        return [test for test in red if old.fails(test.name)] + self._unloaded(
            absent, question, old
        )

    def _red_on_old_code(self, tests: list[TestResult], *, whole: bool) -> list[TestResult]:
        """Of tests that the work added or may have changed, those that fail on the old code."""
        if not tests:
            return []
        question = evolve(self._with_new_tests(), only=() if whole else tests)
        trial = self._checker.trial(question)
        if whole:
            question, trial = self._going_on_to(tests, question, trial)
        if not (shows_a_fault(trial.run) and self._checker.can_trust(trial.run)):
            return []
        if trial.run.exit_code is not None:
            red = [trial.tests[test.name] for test in tests if trial.fails(test.name)]
            trial = self._exam.without_chance(question, trial, red, 1)
        if not (trial.tests or self._exam.old.tests or self._exam.old.run.passed):
            return []  # A step such as a linter stops the old code, with or without these tests.
        red = [trial.tests[test.name] for test in tests if trial.fails(test.name)]
        absent = [test for test in tests if test.name not in trial.tests]
        # One new import keeps a whole file from loading. Its old tests are no news.
        fresh = [test for test in absent if not self._exam.old.passes(test.name)]
        if not (red or fresh):
            fresh = [test for test in absent if test.file in self._edits.tests]
        if trial.run.exit_code is None:
            late = f"It did not end in {trial.run.seconds:.0f} s on the old code."
            return red or [evolve(t, outcome=TestOutcome.FAILED, message=late) for t in fresh]
        return red + self._unloaded(fresh, question, trial)

    def _unloaded(
        self, absent: Sequence[TestResult], question: Question, trial: Trial
    ) -> list[TestResult]:
        """Of tests that are absent from a trial, those that twice could not be loaded."""
        errors = {test: error for test in absent if (error := _not_loaded(test, trial))}
        if not errors:
            return []
        alone = self._checker.again(evolve(question, only=list(errors)))
        if not any(alone.passes(test.name) for test in errors):
            return list(errors.values())
        full = self._checker.again(evolve(question, only=()))
        self._exam.note_flaky([test for test in errors if full.passes(test.name)])
        return list(errors.values())

    def _going_on_to(
        self, tests: Sequence[TestResult], question: Question, trial: Trial
    ) -> tuple[Question, Trial]:
        """Ask again if the failures of one suite kept a whole run from coming to these tests."""
        if not (trial.failing and stopped_before(trial, tests)):
            return question, trial
        question = evolve(question, goes_on=True)
        return question, self._checker.trial(question, listed=False)

    def _red_alone(self, tests: Sequence[TestResult]) -> set[str]:
        """Those that do not pass on the work without the other tests. Notes any that are flaky."""
        if not tests:
            return set()
        exam = self._exam
        question = exam.ask(exam.work, Tried.WORK)
        alone = self._checker.trial(evolve(question, only=tests), listed=False)
        if any(alone.fails(test.name) for test in tests):
            full = self._checker.again(question)
            exam.note_flaky([test for test in full.failing if exam.new.passes(test.name)])
        return {test.name for test in tests if not alone.passes(test.name)}

    def _steady(self, tests: Sequence[TestResult]) -> list[TestResult]:
        return [test for test in tests if test.name not in self._bench.answers.flaky]

    def _fails(self, question: Question) -> bool:
        run = self._checker.confirmed(question).run
        return shows_a_fault(run) and self._checker.can_trust(run)

    def _with_new_tests(self) -> Question:
        exam = self._exam
        commit = self._bench.repository.graft(exam.before, self._edits.tests)
        return evolve(exam.ask(commit, Tried.NEW_TESTS), timeout=exam.patience)


def _not_loaded(test: TestResult, trial: Trial) -> TestResult | None:
    """The test as an error, if it is absent from a trial because something could not be loaded."""
    errors = [each for each in trial.failing if each.outcome is TestOutcome.ERROR]
    own = [each for each in errors if not each.file or each.file == test.file]
    if own or (errors and not any(each.passed for each in trial.tests.values())):
        cause = (own or errors)[0]
        return evolve(cause, name=test.name, file=test.file)
    if not trial.tests or trial.flaw:
        return evolve(test, outcome=TestOutcome.ERROR, output=trial.run.tail)
    return None
