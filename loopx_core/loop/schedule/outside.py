"""Work done outside a turn, by the owner or by an agent that LoopX did not start."""

from pathlib import Path

from attrs import evolve

from loopx_core.kernel.decision import Decision, should_run
from loopx_core.kernel.handle import Kernel, current_turn
from loopx_core.kernel.transaction import Transaction
from loopx_core.loop.agent.brief import drop_last_brief, with_last_brief
from loopx_core.loop.agent.provider import Receipt
from loopx_core.loop.agent.result import TurnResult, combine
from loopx_core.loop.events import Listener
from loopx_core.loop.schedule.claims import begin_turn
from loopx_core.loop.schedule.finish import finish
from loopx_core.loop.schedule.recovery import recover, recover_abandoned
from loopx_core.loop.schedule.start import starting_point
from loopx_core.loop.settle.conclusion import Conclusion
from loopx_core.loop.work import commits
from loopx_core.loop.work.context import Context
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import Forbidden, Refused
from loopx_core.state.loop_operations import StartGoal
from loopx_core.state.operations import ClaimTodo
from loopx_core.state.values import Outcome, Role, Todo, Turn

_DONE = TurnResult(outcome=Outcome.DONE)


def submit(
    kernel: Kernel,
    todo: str,
    *,
    token: str = "",
    result: TurnResult = _DONE,
    folder: Path | None = None,
    charge: bool = False,
    listener: Listener | None = None,
) -> Turn:
    """Snapshot the owner's checkout, or `folder`, then check and settle it as a turn's work.

    The turn has a `proof` if the todo is finished; if not, its `reason` says why, and a claim
    that `token` names is kept. With `charge` it counts against the budget and the stall rules.
    """
    if current_turn(kernel.home):
        refusal = Forbidden("Inside a turn, finish by exiting. LoopX then runs the check.")
        kernel.record_evidence(refusal.problems)
        raise refusal
    found = kernel.state().todo(todo)
    context = Context(
        kernel, listener, in_place=not (kernel.root and (kernel.root / ".git").exists())
    )
    recover_abandoned(context, found.goal, set())
    with Job(context, found.goal) as job:
        turn = job.kernel.transact(lambda t: _begin(t, job, kernel, found, token, charge))
        job.assign(turn)
        try:
            _start_goal(job)
            work = commits.in_checkout(job, commits.message(found, result.summary), folder)
            last = found.progress.checkout or work.base
            changed = not (job.vault.has(last) and job.vault.same(last, work.commit))
            account = combine(Receipt(outcome=Outcome.DONE), result)
            turn = evolve(turn, start=work.base)
            if kernel.actor.role is Role.AGENT:
                turn = with_last_brief(job.kernel, turn)
            turn = Conclusion(
                job, turn, account, work, changed=changed, keep_claim=bool(token)
            ).reach()
        except BaseException as error:
            recover(job, turn.id, f"It broke off: {error or 'interrupted'}")
            raise
        if turn.proof:
            drop_last_brief(job.kernel, turn.todo)
        if turn.proof and should_run(kernel.state(), job.goal)["decision"] is Decision.FINISH:
            job.settings = context.settings(job.goal)
            finish(job)
    return turn


def _begin(
    transaction: Transaction, job: Job, asker: Kernel, todo: Todo, token: str, charge: bool
) -> Turn:
    state, settings = transaction.state, job.settings
    if any(turn.token == token for turn in state.turns(todo=todo.id, running=True)):
        raise Refused(f"The work on {todo.id} is being checked already. Wait for that.")
    claim = state.todo(todo.id).claim
    # Nothing renews this lease, so it must outlast every check that the work may need.
    seconds = max(
        settings.check_timeout * 2, claim.expires_at - state.now if claim and token else 0
    )
    transaction.request(
        [ClaimTodo(todo.id, asker.actor.name or str(asker.actor), seconds, token=token)],
        asker.actor,
    )
    return begin_turn(transaction, job, state.todo(todo.id), "", charged=charge)


def _start_goal(job: Job) -> None:
    if not job.kernel.state().goal(job.goal).base:
        committed = job.owner.head()
        base = starting_point(job, with_uncommitted=not committed)
        job.kernel.transact(lambda t: t.apply([StartGoal(job.goal, base, base)]))
