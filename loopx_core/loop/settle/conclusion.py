"""Steps 7 and 8 for any work, whether it comes from an agent's turn or from outside."""

from contextlib import nullcontext

from attrs import evolve

from loopx_core.kernel.plugins import PluginFault
from loopx_core.kernel.transaction import Transaction
from loopx_core.loop.agent.result import Account
from loopx_core.loop.deliver.branch import publish
from loopx_core.loop.events import RunEventKind
from loopx_core.loop.judge.findings import summary
from loopx_core.loop.judge.judge import Judge, Judgement
from loopx_core.loop.programs.logs import KEPT
from loopx_core.loop.settle.gates import DIFF_LIMIT, Objections
from loopx_core.loop.settle.settlement import Ruling, Settlement, new_among
from loopx_core.loop.work import standards
from loopx_core.loop.work.commits import Work, message, on_head, share
from loopx_core.loop.work.job import Job
from loopx_core.state.chain import digest_of
from loopx_core.state.errors import Interrupted
from loopx_core.state.findings import Finding, Weight
from loopx_core.state.observations import WorkOffered
from loopx_core.state.redaction import clipped
from loopx_core.state.rules.turns import HeadMoved
from loopx_core.state.secrets import masked
from loopx_core.state.settings import EditPolicy, Expectation
from loopx_core.state.values import (
    FAILING_TESTS,
    TEST_EDITS,
    FailureKind,
    FileChange,
    Gate,
    GateState,
    Outcome,
    Proof,
    Turn,
)
from loopx_core.system.faults import fault_point
from loopx_core.system.files import write_atomically
from loopx_core.system.patterns import matches
from loopx_core.system.repository import Change

_LISTED = 200
_SUMMARY = 4000


def with_account(turn: Turn, account: Account) -> Turn:
    receipt = account.receipt
    return evolve(
        turn,
        outcome=receipt.outcome,
        failure=receipt.failure,
        summary=clipped(receipt.summary.strip(), _SUMMARY),
        usage=receipt.usage,
        data=receipt.data,
    )


class Conclusion:
    """Judges a turn's work and settles the turn, again if other work lands in between.

    `changed` says whether this turn changed anything. With no `work` it left none.
    """

    def __init__(
        self,
        job: Job,
        turn: Turn,
        account: Account,
        work: Work | None,
        *,
        changed: bool,
        keep_claim: bool = False,
    ) -> None:
        self._job, self._turn, self._account, self._work = job, turn, account, work
        self._changed, self._keep_claim = changed, keep_claim
        self._changes: dict[Work, list[Change]] = {}
        self._diffs: dict[Work, str] = {}

    def reach(self) -> Turn:
        job = self._job
        try:
            turn = self._check_and_settle() if self._is_worth_checking() else self._settle()
        except Interrupted:
            stopped = evolve(
                self._account.receipt, failure=FailureKind.INTERRUPTED, detail=job.stop_reason
            )
            self._account = evolve(self._account, receipt=stopped)
            turn = self._settle()
        fault_point("turn.settled")
        if turn.landed:
            publish(job.context, job.goal)
        fault_point("turn.published")
        job.context.tell(RunEventKind.SETTLED, job.goal, turn.reason, turn)
        return turn

    def _is_worth_checking(self) -> bool:
        """An agent that crashed or fell silent may have finished all the same."""
        receipt, work = self._account.receipt, self._work
        if work is None or receipt.failure is FailureKind.INTERRUPTED:
            return False
        return receipt.outcome is Outcome.DONE or (receipt.outcome is None and not work.is_empty)

    def _check_and_settle(self) -> Turn:
        job = self._job
        todo = job.kernel.state().todo(self._turn.todo)
        with job.alone(f"land-{job.goal}") if job.settings.lands else nullcontext():
            while True:
                assert self._work is not None
                self._work = on_head(
                    job,
                    self._work,
                    message(
                        job,
                        todo,
                        self._account.receipt.summary,
                        self._account.result.commit_message,
                    ),
                )
                try:
                    return self._settle(self._rule(self._work))
                except HeadMoved:
                    continue

    def _rule(self, work: Work) -> Ruling:
        if work.conflicts:
            paths = ", ".join(work.conflicts[:8])
            return Ruling(f"The work conflicts with what has landed, in {paths}.")
        try:
            judgement = self._judge(work)
        except PluginFault as fault:
            return Ruling("", fault=str(fault))
        fault_point("turn.checked")
        asks = judgement.proof is None and self._only_old_failures_remain(judgement)
        findings = [f for f in judgement.findings if asks or f.kind != FAILING_TESTS]
        self._turn = evolve(
            self._turn,
            checks=judgement.checks,
            tests=judgement.tests and judgement.tests.abridged(),
            protected=judgement.protected[:_LISTED],
            findings=(*findings[:_LISTED], *self._about_ignored_files()),
        )
        if asks:
            return Ruling(judgement.reason, objections=Objections(judgement.objections, "", {}))
        if judgement.proof is None:
            return Ruling(judgement.reason)
        job, state = self._job, self._job.kernel.state()
        goal = state.goal(job.goal)
        waiting = standards.unapproved(state, goal)
        if judgement.objections:
            return self._with_objections(work, judgement, waiting)
        if judgement.proof is not Proof.PROVEN and self._account.receipt.outcome is None:
            return Ruling("The agent did not say that it is done, and no check proves it.")
        reason = judgement.reason
        if not (judgement.passed or job.settings.lands):
            reason = "Its result is a report, and no edit lands."
        green = state.settings(goal.id).check in judgement.passed
        sound = green and all(gate.state is not GateState.OPEN for gate in waiting)
        return Ruling(reason, self._offer(work, judgement.proof), sound=sound)

    def _judge(self, work: Work) -> Judgement:
        job, state = self._job, self._job.kernel.state()
        more_to_come = self._changed and new_among(state, job.goal, self._account.result.todos)
        last = state.tally(job.goal).unfinished <= 1 and not more_to_come
        judge = Judge(
            job,
            work.base,
            work.commit,
            standards.checks_of(job, state.todo(self._turn.todo), work.base, last=last),
            accepted=standards.accepted(state, state.goal(job.goal)),
            in_checkout=work.checkout if job.in_place and self._changed else "",
        )
        self._changes[work] = judge.changes
        if job.settings.expect is Expectation.FAIL:
            return judge.reproduction()
        return judge.verdict(final=last and job.settings.lands)

    def _only_old_failures_remain(self, judgement: Judgement) -> bool:
        """Whether to ask the owner about tests that have failed since the goal began.

        That is when the agent has twice stopped with the same ones failing, and has either
        turned other tests green or insists. An owner who said no is not asked again.
        """
        state, roll = self._job.kernel.state(), judgement.tests
        last = state.todo(self._turn.todo).progress.last_turn
        receipt = self._account.receipt
        if not (judgement.objections and roll and last) or receipt.failure:
            return False
        earlier = state.turn(last).tests
        insists = receipt.outcome is Outcome.DONE and not self._changed
        if not (earlier and (roll.fixed or insists)):
            return False
        gates = standards.objection_gates(state, state.goal(self._job.goal))
        if any(g.kind == FAILING_TESTS and g.state is GateState.REJECTED for g in gates):
            return False
        now = roll.abridged().still_failing
        return {test.name for test in earlier.still_failing} == {test.name for test in now}

    def _with_objections(self, work: Work, judgement: Judgement, waiting: list[Gate]) -> Ruling:
        """Only edits to tests can be deferred, and not while refused ones are being put right."""
        job, findings = self._job, judgement.objections
        changed = {change.path for change in self._changes[work]}
        # An objection may be to a test that earlier work weakened.
        earlier = any(finding.path and finding.path not in changed for finding in findings)
        since = job.vault.need(job.base) if earlier else work.base
        objections = Objections.to(job.vault, since, work.commit, findings)
        objections = evolve(objections, declared=self._account.result.test_edits.strip())
        deferred = (
            job.settings.test_edits is EditPolicy.DEFER
            and self._account.receipt.outcome is not None
            and all(finding.kind == TEST_EDITS for finding in findings)
            and not any(gate.state is GateState.REJECTED for gate in waiting)
        )
        offer = self._offer(work, Proof.CLAIMED) if deferred else None
        return Ruling(summary(findings), offer, objections)

    def _about_ignored_files(self) -> list[Finding]:
        """Say where edits to packages are, since the owner may take them for part of the work."""
        kept, packages = (
            self._job.leftovers(self._turn.todo),
            self._job.toolchains.patterns("packages"),
        )
        paths = [path for path in kept.ignored_files() if matches(path, packages)]
        message = f"git ignores this, so the edit does not land. It is kept in {kept.files}."
        return [Finding("ignored", message, Weight.NOTE, path=path) for path in paths[:5]]

    def _offer(self, work: Work, proof: Proof) -> WorkOffered:
        turn, changes = self._described(), self._changes[work]
        return WorkOffered(
            goal=turn.goal,
            todo=turn.todo,
            turn=turn,
            commit=work.commit,
            base=work.base,
            digest=digest_of(repr([(change.path, change.new) for change in changes])),
            files=tuple(FileChange(c.path, c.added, c.removed) for c in changes),
            diff=self._diff(work)[:DIFF_LIMIT],
            proof=proof,
        )

    def _diff(self, work: Work) -> str:
        if work not in self._diffs:
            vault = self._job.vault
            self._diffs[work] = "" if work.is_empty else vault.patch(work.base, work.commit, KEPT)
        return self._diffs[work]

    def _described(self) -> Turn:
        """The turn, with the agent's account of it and the size of its work."""
        turn, work = with_account(self._turn, self._account), self._work
        if work is None:
            return turn
        if work not in self._changes:
            self._changes[work] = self._job.vault.changes(work.base, work.commit)
        changes = self._changes[work]
        return evolve(
            turn,
            base=work.base,
            commit=work.commit,
            files=tuple(FileChange(c.path, c.added, c.removed) for c in changes[:_LISTED]),
            files_changed=len(changes),
            added=sum(change.added for change in changes),
            removed=sum(change.removed for change in changes),
        )

    def _settle(self, ruling: Ruling | None = None) -> Turn:
        job, work, turn = self._job, self._work, self._described()
        findings = (*turn.findings, *job.confinement_notes())
        turn = evolve(turn, findings=findings, waited=round(job.waited, 1))
        if work:
            diff = masked(self._diff(work), job.kernel.secrets)
            write_atomically(job.logs / "diff.patch", diff, durable=False)
            share(job, work, landing=bool(ruling and ruling.offer))

        def settle(transaction: Transaction) -> Turn:
            settlement = Settlement(
                transaction, job.settings, turn, self._account, work, changed=self._changed
            )
            return settlement.settle(ruling, keep_claim=self._keep_claim)

        return job.kernel.transact(settle)
