"""What "done" means: judging finished work by its checks."""

from attrs import frozen

from loopx_core.kernel.view import State
from loopx_core.loop.checks import Checker, how_it_failed, shows_a_fault
from loopx_core.loop.job import Job
from loopx_core.loop.protected import Edits, Protection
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


def doubts(state: State, goal: Goal) -> list[Gate]:
    """The gates on test edits that were let through since the goal's last trusted commit."""
    gates = state.gates(goal.id, limit=200, newest=True) if goal.trusted != goal.head else []
    deferred = (g for g in gates if g.kind == TEST_EDITS and g.blocks is Blocks.FINISH)
    return [gate for gate in deferred if gate.data == {"trusted": goal.trusted}]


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
        self._protection = Protection(job.vault, job.settings, [own_check, self._guard])
        self.changes = job.vault.changes(before, work)
        self._edits = self._protection.edits(self.changes)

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
                    return Finding(None, f"{why} {how_it_failed(run)}.{self._ignored()}", protected)
            passed += [run] * run.passed
        gates = doubts(self._state, self._goal)
        weakening = self._weakening(passed, gates)
        if weakening and not self._state.approved(weakening.key(todo.id), weakening.digest):
            refused = any(gate.state is GateState.REJECTED for gate in gates)
            deferred = self._job.settings.test_edits is EditPolicy.DEFER and not refused
            reason = f"The check passes only with the edits to {', '.join(weakening.paths[:5])}."
            return Finding(Proof.CLAIMED if deferred else None, reason, weakening.paths, weakening)
        green = not self._guard or any(run.command == self._guard for run in passed)
        sound = green and not any(gate.state is GateState.OPEN for gate in gates)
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

    def _ignored(self) -> str:
        names = ", ".join(self._checker.set_aside[:5])
        return f" It ran without {names}, which git ignores and so cannot land." if names else ""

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

    def _weakening(self, passed: list[CheckRun], gates: list[Gate]) -> Weakening | None:
        """Work on a red goal may have weakened a test unseen, so trust goes further back."""
        trusted = self._goal.trusted
        excused = gates and all(gate.state is not GateState.REJECTED for gate in gates)
        for run in passed:
            older = run.command == self._guard and trusted != self._before and not excused
            for since in (self._before, *[trusted] * older):
                if found := self._with_old_tests(run.command, since):
                    return found
        return None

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
        diff = vault.patch(old_tests, self._work, DIFF_LIMIT)
        edited = [(change.path, change.new) for change in vault.changes(old_tests, self._work)]
        return Weakening(tuple(edits.restore), since, diff, digest_of(repr(edited)), run)

    def _proof(self, passed: list[CheckRun], *, edited: bool) -> tuple[Proof, str]:
        if any(run.flaky for run in self._checker.runs):
            return Proof.CLAIMED, "The check failed and then passed on the same files: it is flaky."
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
        if comparable and shows_a_fault(self._checker.run(command, self._before, "the old code")):
            return True
        if not edits.tests:
            return False
        new_tests = self._vault.graft(self._before, edits.tests)
        return shows_a_fault(
            self._checker.run(command, new_tests, "the old code with the new tests")
        )
