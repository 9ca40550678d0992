"""One turn. Of its eight steps, `schedule` takes the first two: 1. Decide, and 2. Claim."""

from attrs import evolve

from loopx_core.loop.agent.brief import REPORTING, Brief
from loopx_core.loop.agent.provider import Receipt
from loopx_core.loop.agent.result import Account, TurnResult, account_for
from loopx_core.loop.agent.run import run_agent
from loopx_core.loop.settle.conclusion import Conclusion, with_account
from loopx_core.loop.settle.gates import DIFF_LIMIT
from loopx_core.loop.work import commits
from loopx_core.loop.work.commits import Work
from loopx_core.loop.work.isolation import isolate, settings_file_guarded, snapshot
from loopx_core.loop.work.job import Job
from loopx_core.state.loop_operations import UpdateTurn
from loopx_core.state.secrets import masked
from loopx_core.state.values import CheckRun, FailureKind, Outcome, Todo, Turn, Wait
from loopx_core.system.faults import fault_point
from loopx_core.system.files import write_atomically


def take_turn(job: Job, turn: Turn, wait: Wait | None, first_check: CheckRun | None) -> Turn:
    """Take a turn that was decided on and claimed. `wait` is what its todo has just come out of."""
    todo = job.kernel.state().todo(turn.todo)
    if not turn.provider:
        return _offer_again(job, turn, todo)

    # 3. Isolate
    start, todo = isolate(job, todo)
    fault_point("turn.isolated")

    # 4. Brief
    brief = Brief(job.kernel, todo, job.workdir.exchange, REPORTING.format(path=job.result_file))
    text = _write(job, brief, todo, start, wait, first_check)
    turn = evolve(turn, base=start.base, start=start.commit, used=brief.used, in_place=job.in_place)
    _record(job, turn)
    fault_point("turn.briefed")

    # 5. Run
    with settings_file_guarded(job):
        account = account_for(run_agent(job, turn, todo, text), job.result_file)
    fault_point("turn.ran")
    brief.move_overflow(job.logs)

    # 6. Snapshot
    work = snapshot(job, todo, start, account.receipt.summary, account.result.commit_message)
    changed = not job.vault.same(work.commit, start.commit)
    account = _with_implied_claim(job, todo, account, work, changed)
    turn = evolve(with_account(turn, account), commit=work.commit)
    commits.share(job, work)
    _record(job, evolve(turn, charged=True))
    fault_point("turn.snapshotted")

    # 7. Check, and 8. Settle
    turn = evolve(turn, charged=_is_charged(account, changed))
    return Conclusion(job, turn, account, work, changed=changed).reach()


def _write(
    job: Job, brief: Brief, todo: Todo, start: Work, wait: Wait | None, first_check: CheckRun | None
) -> str:
    """The brief's text, of which the turn's logs keep a copy."""
    saved = job.leftovers(todo.id).in_git()
    diff = job.vault.patch(start.base, start.commit, DIFF_LIMIT) if todo.comments else ""
    text = brief.write(wait=wait, first_check=first_check, saved=saved, diff=diff)
    write_atomically(job.logs / "brief.md", masked(text, job.kernel.secrets), durable=False)
    return text


def _with_implied_claim(
    job: Job, todo: Todo, account: Account, work: Work, changed: bool
) -> Account:
    """A clean exit claims "done" for a change: this turn's, or one that was cut off unjudged.

    Where edits do not land, the result is the work.
    """
    if account.receipt.outcome or account.receipt.failure:
        return account
    last = todo.progress.last_turn and job.kernel.state().turn(todo.progress.last_turn)
    unjudged = last and last.failure and not work.is_empty
    resolved = todo.progress.conflicts and not work.conflicts
    reported = not job.settings.lands and account.result != TurnResult()
    if changed or unjudged or resolved or reported:
        return evolve(account, receipt=evolve(account.receipt, outcome=Outcome.DONE))
    if account.result.todos:
        return evolve(account, receipt=evolve(account.receipt, outcome=Outcome.REPLAN))
    return account


def _is_charged(account: Account, changed: bool) -> bool:
    failure = account.receipt.failure
    return not (
        failure is FailureKind.USAGE_LIMIT or (failure is FailureKind.SETUP and not changed)
    )


def _record(job: Job, turn: Turn) -> None:
    """Keep what recovery needs to know: that the agent has started, or that its work is safe."""
    job.kernel.transact(lambda transaction: transaction.apply([UpdateTurn(turn)]))


def _offer_again(job: Job, turn: Turn, todo: Todo) -> Turn:
    """Finished work was held, or a crash came before its check. It needs no agent."""
    held = job.kernel.state().turn(todo.progress.held_by)
    work = commits.kept(job, todo)
    is_there = bool(todo.progress.work) != work.is_empty
    receipt = Receipt(
        outcome=Outcome.DONE if is_there else None, summary=held.summary, data=held.data
    )
    turn = evolve(turn, agent=held.agent, used=held.used, start=work.commit)
    return Conclusion(job, turn, Account(receipt), work, changed=False).reach()
