"""Steps 7 and 8 for any work, whether it comes from an agent's turn or from outside."""

from contextlib import nullcontext

from attrs import evolve

from loopx_core.loop.branch import publish
from loopx_core.loop.checks import Checker
from loopx_core.loop.context import Interrupted
from loopx_core.loop.events import RunEventKind
from loopx_core.loop.job import Job
from loopx_core.loop.logs import KEPT
from loopx_core.loop.proof import DIFF_LIMIT, Finding, Judge
from loopx_core.loop.result import Account
from loopx_core.loop.settlement import Settlement, new_among
from loopx_core.loop.vault import Change
from loopx_core.loop.work import Work, message, on_head, share
from loopx_core.state.chain import digest_of
from loopx_core.state.observations import WorkOffered
from loopx_core.state.redaction import clipped
from loopx_core.state.rules.turns import HeadMoved
from loopx_core.state.values import FailureKind, FileChange, Outcome, Proof, Turn
from loopx_core.system.faults import fault_point
from loopx_core.system.files import write_atomically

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
    """`changed` says whether this turn changed anything. With no `work` it left none."""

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
        with (
            job.context.alone(f"land-{job.goal}", job.stop) if job.settings.lands else nullcontext()
        ):
            while True:
                assert self._work is not None
                self._work = on_head(job, self._work, message(todo, self._account.receipt.summary))
                try:
                    return self._settle(*self._judge(self._work))
                except HeadMoved:
                    continue

    def _judge(self, work: Work) -> tuple[Finding, list[Change] | None]:
        job, state = self._job, self._job.kernel.state()
        if work.conflicts:
            return Finding(
                None,
                f"The work conflicts with what has landed, in {', '.join(work.conflicts[:8])}.",
            ), None
        todo = state.todo(self._turn.todo)
        checker = Checker(job, work.checkout if job.in_place and self._changed else "")
        judge = Judge(job, checker, work.base, work.commit, todo.check)
        more_to_come = self._changed and new_among(state, job.goal, self._account.result.todos)
        last = state.tally(job.goal).unfinished <= 1 and not more_to_come
        finding = judge.todo(todo, last=last)
        fault_point("turn.checked")
        self._turn = evolve(self._turn, checks=checker.runs, protected=finding.protected[:_LISTED])
        if finding.proof not in (None, Proof.PROVEN) and self._account.receipt.outcome is None:
            finding = Finding(
                None, "The agent did not say that it is done, and no check proves it."
            )
        return finding, judge.changes

    def _settle(self, finding: Finding | None = None, changes: list[Change] | None = None) -> Turn:
        job, work, offer = self._job, self._work, None
        turn = with_account(self._turn, self._account)
        if work:
            changes = job.vault.changes(work.base, work.commit) if changes is None else changes
            diff = job.vault.patch(work.base, work.commit, KEPT) if changes else ""
            write_atomically(job.logs / "diff.patch", diff, durable=False)
            files = tuple(
                FileChange(change.path, change.added, change.removed) for change in changes
            )
            turn = evolve(
                turn,
                base=work.base,
                commit=work.commit,
                files=files[:_LISTED],
                files_changed=len(files),
            )
            turn = evolve(
                turn, added=sum(f.added for f in files), removed=sum(f.removed for f in files)
            )
            share(job, work, landing=bool(finding and finding.proof))
            if finding and finding.proof:
                offer = WorkOffered(
                    goal=turn.goal,
                    todo=turn.todo,
                    turn=turn,
                    commit=work.commit,
                    base=work.base,
                    digest=digest_of(repr([(change.path, change.new) for change in changes])),
                    files=files,
                    diff=diff[:DIFF_LIMIT],
                    proof=finding.proof,
                )
        settled, _ = job.kernel._transact(
            lambda pipeline: Settlement(
                pipeline, job.settings, turn, self._account, work, changed=self._changed
            ).settle(finding, offer, keep_claim=self._keep_claim)
        )
        assert settled is not None
        return settled
