"""One turn, in its eight steps. `decision` has the first, and `claims` the second."""

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

from loopx_core.loop.agent.brief import REPORTING, Brief
from loopx_core.loop.agent.provider import Receipt
from loopx_core.loop.agent.result import Account, TurnResult, account_for
from loopx_core.loop.agent.run import run_agent
from loopx_core.loop.settle.conclusion import Conclusion, with_account
from loopx_core.loop.settle.questions import DIFF_LIMIT
from loopx_core.loop.work import commits
from loopx_core.loop.work.commits import Work
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import LoopXError
from loopx_core.state.loop_operations import UpdateTurn
from loopx_core.state.secrets import masked
from loopx_core.state.values import CheckRun, FailureKind, Outcome, Todo, Turn, Wait
from loopx_core.system.faults import fault_point
from loopx_core.system.files import MAX_BYTES, read_bytes, remove, write_atomically


def take_turn(job: Job, turn: Turn, wait: Wait | None, first_check: CheckRun | None) -> Turn:
    """`wait` is the one that the todo has just come out of."""
    todo = job.kernel.state().todo(turn.todo)
    if not turn.provider:
        return _offer_again(job, turn, todo)
    start, todo = _isolate(job, todo)
    fault_point("turn.isolated")

    brief = Brief(job.kernel, todo, job.workdir.exchange, REPORTING.format(path=job.result_file))
    saved = job.leftovers(todo.id).in_git()
    diff = job.vault.patch(start.base, start.commit, DIFF_LIMIT) if todo.comments else ""
    text = brief.write(wait=wait, first_check=first_check, saved=saved, diff=diff)
    write_atomically(job.logs / "brief.md", masked(text, job.kernel.secrets), durable=False)
    turn = _record(
        job,
        evolve(turn, base=start.base, start=start.commit, used=brief.used, in_place=job.in_place),
    )
    fault_point("turn.briefed")

    with _settings_file_guarded(job):
        account = account_for(run_agent(job, turn, todo, text), job.result_file)
    fault_point("turn.ran")
    brief.move_overflow(job.logs)

    work = snapshot(job, todo, start, account.receipt.summary, account.result.commit_message)
    changed = not job.vault.same(work.commit, start.commit)
    account = _with_implied_claim(job, todo, account, work, changed)
    turn = evolve(
        with_account(turn, account), commit=work.commit, charged=_is_charged(account, changed)
    )
    commits.share(job, work)
    _record(job, evolve(turn, charged=True))
    fault_point("turn.snapshotted")

    return Conclusion(job, turn, account, work, changed=changed).reach()


def _isolate(job: Job, todo: Todo) -> tuple[Work, Todo]:
    text = commits.message(job, todo, todo.progress.handoff.summary)
    if job.in_place:
        if todo.progress.work and not todo.progress.checkout:
            raise LoopXError(
                f"Todo {todo.id} has unfinished work in a workdir. Run without --in-place."
            )
        start = commits.in_checkout(job, text)
    else:
        start = commits.on_head(job, commits.kept(job, todo), text)
        job.checkout(start.commit)
        job.leftovers(todo.id).restore(job)
    remove(job.workdir.exchange)
    job.workdir.exchange.mkdir(parents=True)
    return start, evolve(todo, progress=evolve(todo.progress, conflicts=start.conflicts))


@contextmanager
def _settings_file_guarded(job: Job) -> Iterator[None]:
    """`loopx.toml` holds checks and budgets, so an edit to it during a turn is put aside."""
    path = (job.context.root if job.in_place else job.workdir.folder) / "loopx.toml"

    before = read_bytes(path) if path.is_file() else None
    yield
    size = path.stat().st_size if path.is_file() else None
    after = read_bytes(path) if size is not None and size <= MAX_BYTES else None
    if (after == before and (size or 0) <= MAX_BYTES) or not path.parent.is_dir():
        return
    if (size or 0) > MAX_BYTES:
        fate = "The agent's version was over the limit of 32 MiB, and is not kept."
    else:
        write_atomically(aside := job.logs / path.name, after or b"")
        fate = f"See {aside}"
    remove(path)
    if before is not None:
        write_atomically(path, before)
    job.context.notice(job.goal, f"loopx.toml changed in a turn, and was put back. {fate}")


def snapshot(job: Job, todo: Todo, start: Work, summary: str, proposed: str = "") -> Work:
    text = commits.message(job, todo, summary, proposed)
    if job.in_place:
        return commits.in_checkout(job, text)
    if not job.workdir.exists:
        return start
    work = commits.with_tree(job, start, job.snapshot_workdir(start.commit), text)
    assert job.turn is not None
    job.leftovers(todo.id).keep(job, job.turn.id, start.commit)
    return work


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


def _record(job: Job, turn: Turn) -> Turn:
    """Keep what recovery needs to know: that the agent has started, or that its work is safe."""
    job.kernel.transact(lambda transaction: transaction.apply([UpdateTurn(turn)]))
    return turn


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
