"""What "done" means: judging finished work by its checks."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from attrs import evolve, frozen

from loopx_core.kernel.view import State
from loopx_core.loop.checks import Checker, how_it_failed, shows_a_fault
from loopx_core.loop.job import Job
from loopx_core.loop.protected import Edits, Protection
from loopx_core.loop.vault import Blob
from loopx_core.state.chain import digest_of
from loopx_core.state.settings import EditPolicy, Expectation
from loopx_core.state.values import Blocks, CheckRun, Gate, GateState, Goal, Proof, Todo

TEST_EDITS = "test_edits"
"""The kind of gate that shows edits to protected files."""

DIFF_LIMIT = 256 * 1024


@frozen
class Weakening:
    """Edits to protected files, without which the check fails. `since` has the old versions."""

    paths: tuple[str, ...]
    since: str
    diff: str
    digest: str
    run: CheckRun
    files: Mapping[str, Blob | None]

    def key(self, todo: str) -> str:
        return f"tests/{todo}/{self.digest[:16]}"


@frozen
class Finding:
    """With no `proof` the work is not done. `sound` says that its tests are beyond doubt."""

    proof: Proof | None
    reason: str
    protected: tuple[str, ...] = ()
    weakening: Weakening | None = None
    sound: bool = False


def edit_gates(state: State, goal: Goal) -> list[Gate]:
    """The gates on test edits of the goal's present round, oldest first."""
    return [
        g
        for g in state.gates(goal.id)
        if g.kind == TEST_EDITS and g.data and g.opened_at >= (goal.started_at or 0)
    ]


def doubts(state: State, goal: Goal) -> list[Gate]:
    """The gates on test edits that have landed unapproved, and have not been put right since."""
    deferred = (gate for gate in edit_gates(state, goal) if gate.blocks is Blocks.FINISH)
    return [
        g
        for g in deferred
        if g.state is not GateState.APPROVED and g.data["trusted"] == goal.trusted
    ]


class Judge:
    """Compares the commit `work` with the commit `before`, which it is meant to follow."""

    def __init__(
        self, job: Job, checker: Checker, before: str, work: str, own_check: str = ""
    ) -> None:
        self._job, self._vault, self._checker = job, job.vault, checker
        self._before, self._work, self._own = before, work, own_check
        self._state = job.kernel.state()
        self._goal = self._state.goal(job.goal)
        self._guard = self._state.settings(job.goal).check if job.settings.lands else ""
        self._protection = Protection(job.vault, job.settings, [own_check, self._guard], before)
        self.changes = job.vault.changes(before, work)
        self._edits = self._protection.edits(self.changes)
        self._blind = False

    def todo(self, todo: Todo, *, last: bool) -> Finding:
        """`last` says that no other todo is left to turn the goal's check green."""
        if self._job.settings.expect is Expectation.FAIL:
            return self._reproduction()
        protected, passed = tuple(self._edits.restore), []
        for command in dict.fromkeys(filter(None, (self._own, self._guard))):
            run = self._checker.run(command, self._work, "the work")
            if not run.passed and (why := self._must_pass(command, last)):
                unexpected = not self._vault.same(self._before, self._work)
                run = self._checker.run(command, self._work, "the work", confirm=unexpected)
                if not run.passed:
                    return Finding(
                        None, f"{why} {how_it_failed(run)}.{self._likely_cause()}", protected
                    )
            passed += [run] * run.passed
        gates = doubts(self._state, self._goal)
        refused = any(gate.state is GateState.REJECTED for gate in gates)
        weakening = self._weakening(passed, repairing=refused)
        if weakening and not self._state.approved(weakening.key(todo.id), weakening.digest):
            deferred = self._job.settings.test_edits is EditPolicy.DEFER and not refused
            reason = f"The check passes only with the edits to {', '.join(weakening.paths[:5])}."
            return Finding(Proof.CLAIMED if deferred else None, reason, weakening.paths, weakening)
        green = any(run.command == self._guard for run in passed)
        sound = green and not self._blind and all(g.state is not GateState.OPEN for g in gates)
        return Finding(*self._proof(passed, edited=bool(weakening)), protected, sound=sound)

    def _must_pass(self, command: str, last: bool) -> str:
        if command == self._own:
            return "The todo's check"
        if last:
            return "The goal's check"
        if (
            self._job.settings.guard
            and self._checker.run(command, self._before, "the old code").passed
        ):
            return "The goal's check passed before this work, and now"
        return ""

    def _likely_cause(self) -> str:
        if names := ", ".join(self._checker.set_aside[:5]):
            return f" It ran without {names}, which git ignores and so cannot land."
        return "" if self.changes else " Nothing was changed."

    def _reproduction(self) -> Finding:
        protected = tuple(self._edits.restore)
        if not self.changes:
            return Finding(None, "A reproduction needs a new test, and nothing was changed.")
        command = self._own or self._guard
        run = self._checker.run(command, self._work, "the work", confirm=True)
        self._checker.run(command, self._before, "the old code")
        if run.exit_code is not None and shows_a_fault(run):
            return Finding(Proof.CHECKED, "The check fails, as a reproduction must.", protected)
        found = "passes" if run.passed else "could not run to its end"
        return Finding(None, f"The check must fail to show the fault, and it {found}.", protected)

    def _weakening(self, passed: list[CheckRun], *, repairing: bool) -> Weakening | None:
        """While refused edits are being put right, the tests that have landed are no standard."""
        for command in (run.command for run in passed):
            found = None if repairing else self._with_old_tests(command, self._before)
            if found := found or self.weakened_earlier(command) or self._masking(command):
                return found
        return None

    def _masking(self, command: str) -> Weakening | None:
        """New tests that turn a red check green with no other change have switched others off."""
        added, vault = self._edits.new_tests, self._vault
        if (
            not added
            or "cov" in command
            or any(PurePosixPath(path).stem in command for path in added)
        ):
            return None
        old = self._checker.run(command, self._before, "the old code")
        if not shows_a_fault(old) or re.search(
            r"(?i)no tests?\b|\b0 tests|deselected|not found", old.tail[-300:]
        ):
            return None
        files = {path: self._edits.tests[path] for path in added}
        with_new = vault.graft(self._before, files)
        if not self._checker.run(command, with_new, "the old code with the new tests").passed:
            return None
        diff = vault.patch(self._before, with_new, DIFF_LIMIT)
        return Weakening(tuple(added), self._before, diff, digest_of(repr(files)), old, files)

    def weakened_earlier(self, command: str) -> Weakening | None:
        """Earlier work may have weakened a test unseen, if this check did not pass at the time.

        So the tests are also taken from before all that, with the edits that the owner let through.
        """
        goal, vault = self._goal, self._vault
        since = goal.trusted if command == self._guard else goal.base
        if since == goal.head or not self._job.settings.lands:
            return None
        allowed = (
            g
            for g in edit_gates(self._state, goal)
            if g.state is GateState.APPROVED
            or (g.state is GateState.OPEN and g.blocks is Blocks.FINISH)
        )
        files = {
            path: blob and Blob(*blob)
            for gate in allowed
            for path, blob in gate.data["files"].items()
        }
        found = self._with_old_tests(command, vault.graft(vault.need(since), files))
        return found and evolve(found, since=since)

    def _with_old_tests(self, command: str, since: str) -> Weakening | None:
        edits, vault = self._edits, self._vault
        if since != self._before:
            edits = self._protection.edits(vault.changes(vault.need(since), self._work))
        if not edits.restore:
            return None
        # New tests may need the new configuration, and the check may name them. Try both ways.
        old_tests, on = vault.graft(self._work, edits.restore), "the work with the old tests"
        if edits.new_tests and self._checker.run(command, old_tests, on).passed:
            return None
        only_old = vault.graft(old_tests, dict.fromkeys(edits.new_tests))
        if (run := self._checker.run(command, only_old, on, confirm=True)).passed:
            return None
        if not self._checker.can_trust(run):
            self._blind = True
            return None
        diff = vault.patch(old_tests, self._work, DIFF_LIMIT)
        files = {change.path: change.new for change in vault.changes(old_tests, self._work)}
        return Weakening(tuple(edits.restore), since, diff, digest_of(repr(files)), run, files)

    def _proof(self, passed: list[CheckRun], *, edited: bool) -> tuple[Proof, str]:
        if any(run.flaky for run in self._checker.runs):
            return Proof.CLAIMED, "The check failed and then passed on the same files: it is flaky."
        if self._blind:
            return (
                Proof.CLAIMED,
                "The old tests could not be tried in a copy. `copy` what they need.",
            )
        if not (passed or self._job.settings.lands):
            return Proof.CLAIMED, "Its result is a report, and no edit lands."
        if not passed:
            return Proof.CLAIMED, "No passing check covers it."
        if any(self.needs_the_work(run.command, edited=edited) for run in passed):
            return Proof.PROVEN, "The check fails without the work and passes with it."
        return Proof.CHECKED, "The check passes, and would have passed without the work."

    def needs_the_work(self, command: str, *, edited: bool) -> bool:
        """Whether a check that passes on the work fails on the old code.

        Where tests were `edited` to pass, the old ones failing proves nothing.
        """
        edits: Edits = self._edits
        if not self.changes:
            return False
        comparable = not (edited or edits.new_script)
        if comparable and self._fails(command, self._before, "the old code"):
            return True
        if not edits.tests:
            return False
        new_tests = self._vault.graft(self._before, edits.tests)
        return self._fails(command, new_tests, "the old code with the new tests")

    def _fails(self, command: str, commit: str, on: str) -> bool:
        run = self._checker.run(command, commit, on)
        return shows_a_fault(run) and self._checker.can_trust(run)
