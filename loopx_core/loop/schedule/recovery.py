"""Settling turns whose process died: end the old agent, keep its work, and charge it once."""

from contextlib import suppress

from attrs import evolve

from loopx_core.loop.agent.provider import Receipt
from loopx_core.loop.agent.result import Account, account_for
from loopx_core.loop.agent.run import last_checkpoint
from loopx_core.loop.programs.ending import end_marked
from loopx_core.loop.settle.conclusion import Conclusion
from loopx_core.loop.work.commits import Work
from loopx_core.loop.work.context import RunContext
from loopx_core.loop.work.isolation import snapshot
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import LoopXError
from loopx_core.state.rules.turns import AlreadySettled
from loopx_core.state.values import FailureKind, Turn
from loopx_core.system.git import GitError

_DIED = "LoopX was cut off during this turn. The work so far is kept."


def recover_abandoned(context: RunContext, goal: str, ours: set[str]) -> None:
    """Settle each turn whose slot here is free, or whose lease elsewhere has run out."""
    kernel = context.kernel
    for turn in kernel.state().turns(goal, running=True):
        if turn.id in ours:
            continue
        if turn.machine == kernel.machine:
            workdir = context.workdir(goal, turn.slot)
            if workdir.acquire():
                with Job(context, goal, workdir=workdir) as job:
                    recover(job, turn.id, _DIED)
        elif _has_lapsed(context, turn):
            with Job(context, goal) as job, suppress(AlreadySettled):
                _write_off(job, turn)


def _write_off(job: Job, turn: Turn) -> None:
    """Settle another machine's turn. Its work is taken over if it got as far as the remote."""
    job.assign(turn)
    todo, work = job.kernel.state().todo(turn.todo), None
    receipt = Receipt(
        outcome=turn.outcome,
        failure=FailureKind.INTERRUPTED,
        detail=f"The worker on {turn.machine} fell silent.",
        summary=turn.summary,
        usage=turn.usage,
        data=turn.data,
    )
    with suppress(GitError):
        if turn.commit and not job.in_place and job.vault.has(turn.commit):
            conflicts = job.vault.with_markers(turn.commit, todo.progress.conflicts)
            work = Work(turn.base, turn.commit, conflicts)
    claim = todo.claim if todo.claim and todo.claim.token == turn.token else None
    renewed_at = claim.expires_at - job.settings.lease if claim else 0
    turn = evolve(turn, ended_at=max(turn.started_at, renewed_at))
    Conclusion(job, turn, Account(receipt), work, changed=False).reach()


def _has_lapsed(context: RunContext, turn: Turn) -> bool:
    state, settings = context.kernel.state(), context.settings(turn.goal, turn.todo)
    claim = state.todo(turn.todo).claim
    if claim and claim.token == turn.token:
        return claim.expires_at <= state.now
    # A live worker notices a lost claim, and settles its own turn, well within a lease.
    changes = state.evidence(subject=f"todo/{turn.todo}", newest=True, limit=1)
    return changes[0].at + settings.lease <= state.now or not state.tally(turn.goal).unfinished


def recover(job: Job, turn_id: str, reason: str) -> None:
    """Settle a turn of this job's slot from what the store and the workdir still hold."""
    state = job.kernel.state()
    if (turn := state.turn(turn_id)).ended_at is not None:
        return
    job.assign(turn)
    job.settings = evolve(job.settings, in_place=turn.in_place)
    end_marked(job.mark)
    todo, work = state.todo(turn.todo), None
    receipt = last_checkpoint(job)
    if turn.commit:  # The snapshot was taken. Since then, checks may have used the workdir.
        receipt = evolve(
            receipt, outcome=turn.outcome, summary=turn.summary, usage=turn.usage, data=turn.data
        )
        account = Account(receipt, account_for(receipt, job.result_file).result)
        if job.vault.has(turn.commit):
            conflicts = job.vault.with_markers(turn.commit, todo.progress.conflicts)
            work = Work(turn.base, turn.commit, conflicts, turn.commit if job.in_place else "")
    elif turn.start:
        account = account_for(receipt, job.result_file)
        if job.vault.has(turn.start):
            start = Work(turn.base, turn.start, todo.progress.conflicts)
            work, trouble = _rescue(job, turn, start, account.receipt.summary)
            reason = trouble or reason
    else:
        account, turn = Account(receipt), evolve(turn, charged=False)
    account = evolve(
        account, receipt=evolve(account.receipt, failure=FailureKind.INTERRUPTED, detail=reason)
    )
    with suppress(AlreadySettled):
        Conclusion(job, _ended(turn, state.now, job), account, work, changed=False).reach()


def _rescue(job: Job, turn: Turn, start: Work, summary: str) -> tuple[Work | None, str]:
    """The work that a workdir still holds; or else none, and where its files are."""
    aside, cause = job.workdir.outer.with_name(f"{turn.id}-unsaved"), ""
    if not aside.exists():
        try:
            return snapshot(job, job.kernel.state().todo(turn.todo), start, summary), ""
        except GitError as error:
            where = job.owner.root if job.in_place else job.workdir.folder
            if error.lacked_room:  # The turn stays open, and so its workdir stays as it is.
                raise LoopXError(
                    f"The disk is full, so the work on {turn.todo} is still in {where}.\n"
                    f"Free some space, and it goes on from there: loopx run {turn.goal}"
                ) from None
            if job.in_place:
                return None, f"The work could not be snapshotted, and stays in {where}. {error}"
            job.workdir.folder.rename(aside)
            cause = str(error)
    return None, f"The work could not be snapshotted, and stays in {aside}. {cause}".strip()


def _ended(turn: Turn, now: float, job: Job) -> Turn:
    """Charge the time up to the turn's last sign of life, not up to the restart."""
    signs = [path.stat().st_mtime for path in job.logs.glob("*.log")]
    return evolve(turn, ended_at=min(now, max([turn.started_at, *signs])))
