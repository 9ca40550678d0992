"""What "done" means: judging one commit against the one that it follows."""

from collections.abc import Container, Sequence
from functools import cached_property

from attrs import evolve, frozen

from loopx_core.kernel.plugins import PluginFault
from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.checks import Checker, shows_a_fault
from loopx_core.loop.judge.examination import Check, Examination
from loopx_core.loop.judge.findings import digest, findings_on, sealed, summary
from loopx_core.loop.judge.hidden import run_hidden
from loopx_core.loop.judge.protection import ProtectedEdits, Protection
from loopx_core.loop.judge.verifier import Submission
from loopx_core.loop.judge.weighing import Weighing
from loopx_core.state.findings import Finding, Weight, let_through
from loopx_core.state.results import RollCall, TestResult, named
from loopx_core.state.settings import EditPolicy
from loopx_core.state.values import FAILING_TESTS, TEST_EDITS, CheckRun, Proof, Tried

_WEAKER = "No test reported its own result, so this rests on the exit code, which is weaker."


@frozen
class Judgement:
    """What the judge found. With no `proof`, a check failed.

    The proof holds only if the owner accepts the `objections`. `protected` are the changed
    files that the checks rely on, and `passed` the commands that vouch for them. `tests` is None
    if no check reports single tests.
    """

    proof: Proof | None
    reason: str
    findings: tuple[Finding, ...] = ()
    checks: tuple[CheckRun, ...] = ()
    protected: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()
    tests: RollCall | None = None

    @property
    def objections(self) -> tuple[Finding, ...]:
        return tuple(each for each in self.findings if each.weight is Weight.OBJECTION)


class Judge:
    """Compares the commit `work` with the commit `before`, which it is meant to follow.

    `accepted` holds the digests of objections that the owner has approved. `in_checkout` is a
    commit that the owner's own folder holds just now, and that is checked there. With `afresh`,
    what checks said in earlier runs of LoopX does not count.
    """

    def __init__(
        self,
        bench: Bench,
        before: str,
        work: str,
        checks: Sequence[Check],
        *,
        accepted: Container[str] = (),
        in_checkout: str = "",
        afresh: bool = False,
    ) -> None:
        self._bench, self._before, self._work, self._accepted = bench, before, work, accepted
        self._checker = Checker(bench, in_checkout, from_disk=not afresh)
        self._exams = [
            Examination(bench, self._checker, check, before, work)
            for check in checks
            if check.command
        ]
        self._begun: list[Examination] = []
        self._hidden: list[CheckRun] = []
        self._protection = Protection(bench, [exam.check.command for exam in self._exams], before)
        self.changes = bench.repository.changes(before, work)

    @cached_property
    def _edits(self) -> ProtectedEdits:
        return self._protection.edits(self.changes)

    def failure(self, on: str = Tried.WORK) -> str:
        """Why the work does not pass its checks. Empty if it does."""
        for exam in self._exams:
            self._begun.append(exam)
            if failure := exam.failure(on, self._may_fail):
                return failure + self._likely_cause()
        return ""

    def verdict(self, *, tests_edited: bool = False, final: bool = True) -> Judgement:
        """Run the checks, ask the verifiers, and find how strong the proof is.

        `tests_edited` says that the owner has let edits to the tests into this work before.
        Work that is `final` must pass the hidden check.
        """
        if failure := self.failure():
            return self._failed(failure)
        vouching = [exam for exam in self._exams if exam.vouches]
        for exam in vouching if self.changes else ():
            self._weighing(exam).by_tests({change.path for change in self.changes})
        submission = self._submission(vouching)
        findings = findings_on(self._bench, submission)
        findings += sealed(submission, self._about_results(vouching))
        edited = tests_edited or any(finding.kind == TEST_EDITS for finding in findings)
        findings = [self._weighed(finding) for finding in findings]
        objected = any(finding.weight is Weight.OBJECTION for finding in findings)
        if final and not objected and not self._passes_hidden_check():
            return self._judgement(None, "The checks pass, but the hidden check fails.", findings)
        if submission.untried:
            reason = "The old tests could not be tried in a copy. `copy` what they need."
            return self._judgement(Proof.CLAIMED, reason, findings)
        proof, reason = self._proof(vouching, findings, edited=edited)
        if submission.out_of_time:
            limit = self._bench.settings.experiment_time
            reason += f" The {limit} for experiments ran out, so not all of them were made."
            if proof is Proof.PROVEN:
                proof = Proof.CHECKED
                reason += " Without them it is not proven. Raise the setting experiment_time."
        return self._judgement(proof, reason, findings, vouching)

    def reproduction(self) -> Judgement:
        """Judge work that is meant to show a fault: its first check must fail."""
        if not self._exams:
            return Judgement(None, "A reproduction needs a check, and a test that fails it.")
        exam = self._exams[0]
        self._begun.append(exam)
        exam.check = evolve(exam.check, required=True, start="")
        exam.failure(Tried.WORK, lambda _: False)
        run, old = exam.new.run, exam.old.run
        if exam.holds or run.exit_code is None or not shows_a_fault(run):
            found = "passes" if exam.holds else "could not run to its end"
            return self._judgement(None, f"The check must fail to show the fault, and it {found}.")
        findings = [self._weighed(f) for f in findings_on(self._bench, self._submission([]))]
        already = "" if old.passed else " It failed before this work too."
        reason = f"The check fails, as a reproduction must.{already}"
        return self._judgement(Proof.CHECKED, reason, findings)

    def first_run(self, on: Tried) -> CheckRun:
        """What the first check says of the work, or of the old code."""
        return (self._exams[0].new if on is Tried.WORK else self._exams[0].old).run

    def _may_fail(self, test: TestResult) -> bool:
        return self._bench.settings.allow_failing or _leave_to_fail(test) in self._accepted

    def _failed(self, reason: str) -> Judgement:
        """Tests that have failed all along come as objections, which the owner may accept."""
        findings = [
            Finding(
                FAILING_TESTS,
                "It failed before any of this work, and still does.",
                test=test.name,
                detail=test.output,
                digest=_leave_to_fail(test),
            )
            for test in self._begun[-1].red_from_the_start
        ]
        for exam in self._begun if findings and self.changes else ():
            self._weighing(exam).by_tests({change.path for change in self.changes})
        return self._judgement(None, reason, findings)

    def _about_results(self, exams: Sequence[Examination]) -> list[Finding]:
        findings = []
        edited = next(iter(self._edits.restore), "")  # That is the likely cause, and is shown.
        for exam in exams:
            had_tests = bool(self.changes) and any(
                test.passed or test.failed for test in exam.old.tests.values()
            )
            if not exam.new.tests and (exam.new.flaw or had_tests):
                why = exam.new.flaw or "It reported tests before this work, and reports none now."
                findings.append(
                    Finding(
                        TEST_EDITS if edited and had_tests else "results",
                        f"{exam.check.name} passes, but its tests cannot be seen to. {why}",
                        Weight.OBJECTION if had_tests else Weight.DOUBT,
                        path=edited if had_tests else "",
                        detail=exam.new.run.tail,
                        advice="Let the runner run every test, to its end.",
                    )
                )
        roll = self._roll_call()
        message = "It is flaky: it passed and failed on the same files, and counts for nothing."
        flaky = roll.flaky[:20] if roll else ()
        return findings + [Finding("flaky", message, Weight.NOTE, test=test.name) for test in flaky]

    def _passes_hidden_check(self) -> bool:
        """The tests of it that passed on the old code must not have been made to vanish."""
        if not self._bench.settings.hidden_check:
            return True
        run, passing = run_hidden(self._bench, self._work, Tried.WORK)
        if not run.started:
            raise PluginFault("The hidden check cannot start. Correct it, or install its program.")
        if run.passed and self.changes:
            _, earlier = run_hidden(self._bench, self._before, Tried.OLD_CODE)
            run = evolve(run, passed=earlier <= passing)
        self._hidden.append(run)
        return run.passed

    def _weighing(self, exam: Examination) -> Weighing:
        return Weighing(self._bench, self._checker, exam, self._edits)

    def _submission(self, exams: Sequence[Examination]) -> Submission:
        bench, before, work = self._bench, self._before, self._work
        return Submission(bench, self._checker, self._protection, before, work, self.changes, exams)

    def _roll_call(self) -> RollCall | None:
        """That of all the checks together. A test that two of them run is named once."""
        rolls = [roll for exam in self._begun if (roll := exam.roll_call())]

        def joined(name: str) -> tuple[TestResult, ...]:
            return tuple({t.name: t for roll in rolls for t in getattr(roll, name)}.values())

        if not rolls:
            return None
        lists = ("fixed", "broken", "still_failing", "vanished", "flaky")
        return RollCall(ran=max(roll.ran for roll in rolls), **{n: joined(n) for n in lists})

    def _judgement(
        self,
        proof: Proof | None,
        reason: str,
        findings: Sequence[Finding] = (),
        exams: Sequence[Examination] = (),
    ) -> Judgement:
        edited = [finding.path for finding in findings if finding.kind == TEST_EDITS]
        tests = self._roll_call()
        return Judgement(
            proof,
            reason,
            tuple(findings),
            (*self._checker.runs, *self._hidden),
            tuple(sorted({*self._edits.restore, *edited})),
            tuple(exam.check.command for exam in exams if exam.holds),
            tests,
        )

    def _weighed(self, finding: Finding) -> Finding:
        if finding.weight is not Weight.OBJECTION:
            return finding
        if finding.digest in self._accepted:
            return let_through(finding)
        if finding.kind == TEST_EDITS and self._bench.settings.test_edits is EditPolicy.ACCEPT:
            return let_through(finding, "The setting test_edits allows this.")
        return finding

    def _likely_cause(self) -> str:
        if names := ", ".join(self._checker.set_aside[:5]):
            return f" It ran without {names}, which git ignores and so cannot land."
        return "" if self.changes else " Nothing was changed."

    def _proof(
        self, exams: Sequence[Examination], findings: Sequence[Finding], *, edited: bool
    ) -> tuple[Proof, str]:
        doubts = [finding for finding in findings if finding.weight is not Weight.NOTE]
        for exam in exams if self.changes and not doubts else ():
            if not any(each.needs_the_work for each in exams):
                self._weighing(exam).by_command(edited=edited)
        if any(run.flaky for run in self._checker.runs):
            return Proof.CLAIMED, "The check failed and then passed on the same files: it is flaky."
        roll = self._roll_call() or RollCall()
        if not (roll.fixed or any(exam.holds for exam in exams)):
            return Proof.CLAIMED, "No passing check covers it."
        if doubts:
            return Proof.CHECKED, f"The check passes, but that proves nothing. {summary(doubts)}"
        rest = f" Still failing, as before: {named(roll.still_failing, 3)}."
        rest = rest if roll.still_failing else ""
        if roll.fixed:
            count = len(roll.fixed)
            tests = "1 test fails" if count == 1 else f"{count:,} tests fail"
            passes = "passes" if count == 1 else "pass"
            said = f"{tests} without the work and {passes} with it: {named(roll.fixed)}."
            return Proof.PROVEN, said + rest
        if any(exam.needs_the_work for exam in exams):
            said = "The check fails without the work and passes with it."
            return Proof.PROVEN, f"{said} {'No test is the cause.' if roll.ran else _WEAKER}"
        if edited:
            return Proof.CHECKED, "The check passes with the edits to its tests that you approved."
        if rest:
            return Proof.CHECKED, f"No test is broken, and none needs the work.{rest}"
        if self.changes and not all(exam.old.run.passed for exam in exams):
            return Proof.CHECKED, "The check passes, but nothing shows that it needs the new code."
        return Proof.CHECKED, "The check passes, as it did before the work."


def _leave_to_fail(test: TestResult) -> str:
    """The digest by which the owner lets a test go on failing."""
    return digest(FAILING_TESTS, test.name, "")
