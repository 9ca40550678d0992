"""Work done outside a turn, by the owner or by an agent that LoopX did not start."""

from pathlib import Path

from attrs import evolve

from loopx_core.kernel.claim_marks import ClaimMark, ClaimMarks, stamp
from loopx_core.kernel.decision import Decision, should_run
from loopx_core.kernel.handle import Kernel, current_turn
from loopx_core.kernel.transaction import Transaction
from loopx_core.loop.agent.outside_brief import drop_last_brief, with_last_brief
from loopx_core.loop.agent.provider import Receipt
from loopx_core.loop.agent.result import TurnResult, combine
from loopx_core.loop.deliver.upkeep import reconcile
from loopx_core.loop.events import Listener
from loopx_core.loop.schedule import taking
from loopx_core.loop.schedule.finish import finish
from loopx_core.loop.schedule.recovery import recover, recover_abandoned
from loopx_core.loop.schedule.start import fix_first_base
from loopx_core.loop.schedule.turn_claims import begin_turn
from loopx_core.loop.settle.conclusion import Conclusion
from loopx_core.loop.work import commits
from loopx_core.loop.work.commits import Work
from loopx_core.loop.work.context import RunContext
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import Forbidden, Refused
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
    A todo that the owner has taken is snapshotted in its workdir; `progress` hands it back.
    """
    if current_turn(kernel.home):
        refusal = Forbidden("Inside a turn, finish by exiting. LoopX then runs the check.")
        kernel.record_evidence(refusal.problems)
        raise refusal
    found = kernel.state().todo(todo)
    own = kernel.for_goal(found.goal)
    context = RunContext(own, listener, in_place=not (own.root and (own.root / ".git").exists()))
    recover_abandoned(context, found.goal, set())
    taken = None if folder or kernel.actor.role is Role.AGENT else taking.taken(context, found)
    if taken and not token and found.claim and found.claim.token == taken.token:
        token = taken.token
    with Job(context, found.goal) as job:
        reconcile(job)
        turn = job.kernel.transact(lambda t: _begin(t, job, kernel, found, token, charge))
        job.assign(turn)
        try:
            fix_first_base(job)
            text = commits.message(job, found, result.summary, result.commit_message)
            if taken:
                work = taking.work_of(context, found, taken, text)
                changed = not job.vault.same(taken.commit, work.commit)
            else:
                work = _since_the_claim(job, found, folder or kernel.root or context.root, text)
                last = found.progress.checkout or work.base
                changed = not (job.vault.has(last) and job.vault.same(last, work.checkout))
            account = combine(Receipt(outcome=Outcome.DONE), result)
            turn = evolve(turn, start=work.base)
            if kernel.actor.role is Role.AGENT:
                turn = with_last_brief(job.kernel, turn)
            keep_claim = bool(token) and not (taken and result.outcome is Outcome.PROGRESS)
            turn = Conclusion(
                job, turn, account, work, changed=changed, keep_claim=keep_claim
            ).reach()
        except BaseException as error:
            recover(job, turn.id, f"It broke off: {error or 'interrupted'}")
            raise
        if taken and (turn.proof or result.outcome is Outcome.PROGRESS):
            taking.give_back(context, found)
        if turn.proof:
            drop_last_brief(job.kernel, turn.todo)
            ClaimMarks(kernel.project_folder).drop(turn.todo)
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


def _since_the_claim(job: Job, todo: Todo, folder: Path, text: str) -> Work:
    """What has changed in a folder, on the goal's head. Nothing else there goes with it."""
    goal, marks = job.kernel.state().goal(job.goal), ClaimMarks(job.kernel.project_folder)
    work, mark = commits.in_checkout(job, text, folder), marks.read(todo.id)
    if job.in_place:
        return work
    if mark and mark.root == str(folder) and mark.head:
        if mark.checkout == goal.checkout or goal.checkout in ("", goal.merged):
            since = _at_the_claim(job, mark, marks.copies(todo.id), work.commit)
        else:  # Other work has been taken from the folder since.
            since = work.base
        if not job.vault.same(since, work.base):
            work = commits.with_tree(job, Work(since, since), job.vault.tree(work.commit), text)
            work = evolve(work, checkout=work.commit)
    return commits.on_head(job, work, text)


def _at_the_claim(job: Job, mark: ClaimMark, copies: Path, now: str) -> str:
    """A commit with the folder's files as they were when the todo was claimed."""
    vault, root = job.vault, Path(mark.root)
    untouched = {name for name, was in mark.uncommitted.items() if stamp(root / name) == was}
    changes = vault.changes(vault.need(mark.head), now)
    files = {change.path: change.new for change in changes if change.path in untouched}
    for change in changes:
        if change.path not in untouched and change.old and (copies / change.path).is_file():
            store = ("hash-object", "-w", f"--path={change.path}", "--", copies / change.path)
            files[change.path] = change.old._replace(id=vault.git(*store))
    return vault.graft(mark.head, files)
