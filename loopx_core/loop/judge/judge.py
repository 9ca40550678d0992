"""What "done" means: judging one commit against the one that it follows."""

from collections.abc import Collection, Sequence
from functools import cached_property

from attrs import evolve, frozen

from loopx_core.loop.judge.bench import Bench
from loopx_core.loop.judge.checks import Checker, how_it_failed, shows_a_fault
from loopx_core.loop.judge.findings import findings_on, summary
from loopx_core.loop.judge.protection import ProtectedEdits, Protection
from loopx_core.loop.judge.verifier import Check, Submission
from loopx_core.state.findings import Finding, Weight
from loopx_core.state.values import TEST_EDITS, CheckRun, Proof, Tried


@frozen
class Judgement:
    """What the judge found. With no `proof`, a check failed.

    The proof holds only if the owner accepts the `objections`. `protected` are the changed
    files that the checks rely on, and `passed` the commands that vouch for them.
    """

    proof: Proof | None
    reason: str
    findings: tuple[Finding, ...] = ()
    checks: tuple[CheckRun, ...] = ()
    protected: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()

    @property
    def objections(self) -> tuple[Finding, ...]:
        return tuple(each for each in self.findings if each.weight is Weight.OBJECTION)


class Judge:
    """Compares the commit `work` with the commit `before`, which it is meant to follow.

    `accepted` holds the digests of objections that the owner has approved. `in_checkout` is a
    commit that the owner's own folder holds just now, and that is checked there.
    """

    def __init__(
        self,
        bench: Bench,
        before: str,
        work: str,
        checks: Sequence[Check],
        *,
        accepted: Collection[str] = (),
        in_checkout: str = "",
    ) -> None:
        self._bench, self._before, self._work = bench, before, work
        self._checks = [check for check in checks if check.command]
        self._accepted = accepted
        self._checker = Checker(bench, in_checkout)
        self._protection = Protection(bench, [check.command for check in self._checks], before)
        self.changes = bench.repository.changes(before, work)

    @cached_property
    def _edits(self) -> ProtectedEdits:
        return self._protection.edits(self.changes)

    def failure(self, on: str = Tried.WORK) -> str:
        """Why the work does not pass its checks. Empty if it does."""
        unexpected = bool(self.changes)
        for check in self._checks:
            if self._checker.run(check.command, self._work, on).passed:
                continue
            if check.required:
                subject = check.name
            elif self._was_green(check):
                subject = f"{check.name} passed before this work, and now"
            else:
                continue
            run = self._checker.run(check.command, self._work, on, confirm=unexpected)
            if not run.passed:
                where = "" if on == Tried.WORK else f" on {on}"
                return f"{subject} {how_it_failed(run)}{where}.{self._likely_cause()}"
        return ""

    def verdict(self, *, tests_edited: bool = False) -> Judgement:
        """Run the checks, ask the verifiers, and find how strong the proof is.

        `tests_edited` says that the owner has let edits to the tests into this work before.
        """
        if failure := self.failure():
            return self._judgement(None, failure)
        passed = [
            check
            for check in self._checks
            if self._checker.run(check.command, self._work, Tried.WORK).passed
        ]
        submission = self._submission(passed)
        findings = findings_on(self._bench, submission)
        edited = tests_edited or any(finding.kind == TEST_EDITS for finding in findings)
        findings = [self._weighed(finding) for finding in findings]
        if submission.untried:
            reason = "The old tests could not be tried in a copy. `copy` what they need."
            return self._judgement(Proof.CLAIMED, reason, findings)
        proof, reason = self._proof(passed, findings, edited=edited)
        return self._judgement(proof, reason, findings, passed)

    def reproduction(self) -> Judgement:
        """Judge work that is meant to show a fault: its first check must fail."""
        if not (self.changes and self._checks):
            return Judgement(None, "A reproduction needs a check and a new test that fails it.")
        command = self._checks[0].command
        run = self._checker.run(command, self._work, Tried.WORK, confirm=True)
        self._checker.run(command, self._before, Tried.OLD_CODE)
        if run.exit_code is None or not shows_a_fault(run):
            found = "passes" if run.passed else "could not run to its end"
            return self._judgement(None, f"The check must fail to show the fault, and it {found}.")
        findings = [self._weighed(f) for f in findings_on(self._bench, self._submission([]))]
        return self._judgement(Proof.CHECKED, "The check fails, as a reproduction must.", findings)

    def _submission(self, passed: Sequence[Check]) -> Submission:
        bench, before, work = self._bench, self._before, self._work
        return Submission(
            bench, self._checker, self._protection, before, work, self.changes, passed
        )

    def _judgement(
        self,
        proof: Proof | None,
        reason: str,
        findings: Sequence[Finding] = (),
        passed: Sequence[Check] = (),
    ) -> Judgement:
        named = [finding.path for finding in findings if finding.kind == TEST_EDITS]
        protected = tuple(sorted({*self._edits.restore, *named}))
        commands = tuple(check.command for check in passed)
        return Judgement(proof, reason, tuple(findings), self._checker.runs, protected, commands)

    def _weighed(self, finding: Finding) -> Finding:
        if finding.weight is Weight.OBJECTION and finding.digest in self._accepted:
            message = f"{finding.message} You accepted this."
            return evolve(finding, weight=Weight.NOTE, message=message, advice="")
        return finding

    def _was_green(self, check: Check) -> bool:
        if not self._bench.settings.guard:
            return False
        return self._checker.run(check.command, self._before, Tried.OLD_CODE).passed

    def _likely_cause(self) -> str:
        if names := ", ".join(self._checker.set_aside[:5]):
            return f" It ran without {names}, which git ignores and so cannot land."
        return "" if self.changes else " Nothing was changed."

    def _proof(
        self, passed: Sequence[Check], findings: Sequence[Finding], *, edited: bool
    ) -> tuple[Proof, str]:
        if any(run.flaky for run in self._checker.runs):
            return Proof.CLAIMED, "The check failed and then passed on the same files: it is flaky."
        if not passed:
            return Proof.CLAIMED, "No passing check covers it."
        if doubts := [finding for finding in findings if finding.weight is not Weight.NOTE]:
            return Proof.CHECKED, f"The check passes, but that proves nothing. {summary(doubts)}"
        if any(self._needs_the_work(check.command, edited=edited) for check in passed):
            return Proof.PROVEN, "The check fails without the work and passes with it."
        if edited:
            return Proof.CHECKED, "The check passes with the edits to its tests that you approved."
        return Proof.CHECKED, "The check passes, and would have passed without the work."

    def _needs_the_work(self, command: str, *, edited: bool) -> bool:
        """Whether a check that passes on the work fails on the old code.

        Where tests were `edited` to pass, the old ones failing proves nothing.
        """
        if not self.changes:
            return False
        comparable = not (edited or self._edits.new_script)
        if comparable and self._fails(command, self._before, Tried.OLD_CODE):
            return True
        if not self._edits.tests:
            return False
        new_tests = self._bench.repository.graft(self._before, self._edits.tests)
        return self._fails(command, new_tests, Tried.NEW_TESTS)

    def _fails(self, command: str, commit: str, on: str) -> bool:
        run = self._checker.run(command, commit, on)
        return shows_a_fault(run) and self._checker.can_trust(run)
