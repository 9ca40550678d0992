"""What the owner can change in a goal's work: drop a todo, have one revised, reword, catch up.

Each is worked out in full before anything is recorded, so a failure leaves the goal as it was.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from loopx_core.kernel.decision import Decision, should_run
from loopx_core.kernel.handle import Kernel
from loopx_core.loop.deliver.rewrite import Rewrite
from loopx_core.loop.deliver.upkeep import follow_owner, home_of, moved_onto, reconcile
from loopx_core.loop.events import Listener
from loopx_core.loop.schedule.finish import finish
from loopx_core.loop.work.context import RunContext, require_owner
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import Refused
from loopx_core.state.operations import CancelTodo, Operation, ReopenTodo, SetGoalState
from loopx_core.state.values import Goal, GoalState, Todo, TodoState
from loopx_core.system.checkout import Checkout
from loopx_core.system.faults import fault_point
from loopx_core.system.pieces import Piece, chain, named, without_marks

Confirm = Callable[[Sequence[str]], bool]


def drop_todo(
    kernel: Kernel, todo: str, *, confirm: Confirm | None = None, listener: Listener | None = None
) -> list[str]:
    """Cancel a todo and, if it is done, take its work out of the goal's. That work is kept.

    Later todos are replayed and checked again. Returns those that needed it, and are open
    again; if there are any, `confirm` is asked first.
    """
    return _take_out(kernel, CancelTodo(todo), confirm, listener)


def revise_todo(
    kernel: Kernel,
    todo: str,
    comment: str = "",
    *,
    confirm: Confirm | None = None,
    listener: Listener | None = None,
) -> list[str]:
    """Reopen a todo. The agent gets its work and the comment, and the result is one commit.

    Returns the later todos that cannot stand without it. They land again after it, with no agent.
    """
    return _take_out(kernel, ReopenTodo(todo, comment=comment), confirm, listener)


def _take_out(
    kernel: Kernel,
    change: CancelTodo | ReopenTodo,
    confirm: Confirm | None,
    listener: Listener | None,
) -> list[str]:
    todo = kernel.state().todo(change.id)
    if not (todo.state is TodoState.DONE and todo.progress.work and kernel.root):
        kernel.apply_transition(change)
        return []
    require_owner(kernel, "take work out of a goal")
    with _reviewing(kernel, todo.goal, listener) as job:
        is_cancelled = kernel.state().todo(todo.id).state is TodoState.CANCELLED
        if is_cancelled and isinstance(change, CancelTodo):
            return []  # The owner had taken its commit off the branch.
        if obstacle := _stays_in(job, todo):
            if isinstance(change, CancelTodo):
                raise Refused(obstacle)
            kernel.apply_transition(change)  # The agent goes on from where the work is.
            return []
        with job.context.alone(f"land-{job.goal}", job.stop):
            goal = kernel.state().goal(job.goal)
            rewrite = Rewrite(job, goal, goal.base)
            rewrite.add(chain(job.vault, goal.base, goal.head), without=todo.id)
            if rewrite.reopened and confirm and not confirm(rewrite.reopened):
                raise Refused("Nothing was changed.")
            rewrite.record([change], unchecked=True)
    return rewrite.reopened


def _stays_in(job: Job, todo: Todo) -> str:
    """Why a todo's work cannot be taken out, if it cannot."""
    goal = job.kernel.state().goal(job.goal)
    if not job.kernel.state().settings(goal.id, todo.id).lands:
        return ""
    if job.settings.in_place or job.kernel.state().turn(todo.progress.last_turn).in_place:
        return f"The work of {todo.id} was done in your own folder. Take it out there, with git."
    branch, tip = home_of(job, goal)
    if tip and _own(goal, todo, moved_onto(job, goal, branch, tip)[1].arrived):
        follow_owner(job)
        return (
            f"The work of {todo.id} is on {branch or 'your HEAD'} already. Nothing was changed.\n"
            f"Find its commit, and revert that: git log --grep 'LoopX-Todo: {todo.id}$'"
        )
    own = _own(goal, todo, chain(job.vault, goal.base, goal.head))
    is_empty = todo.progress.work == todo.progress.base
    if is_empty or (own and all(piece.todos(goal.id) == [todo.id] for piece in own)):
        return ""
    return (
        f"The work of {todo.id} has been folded into another commit on {goal.branch}.\n"
        "Nothing was changed. Take it out there, with git."
    )


def _own(goal: Goal, todo: Todo, pieces: Sequence[Piece]) -> list[Piece]:
    return [piece for piece in pieces if todo.id in piece.todos(goal.id)]


def reword_todo(kernel: Kernel, todo: str, edit: Callable[[str], str]) -> None:
    """Change the message of a done todo's commit. `edit` is given the one that it has."""
    require_owner(kernel, "reword a commit")
    found = kernel.state().todo(todo)
    with _reviewing(kernel, found.goal, None) as job:
        goal, vault = kernel.state().goal(job.goal), job.vault
        pieces = chain(vault, goal.base, goal.head)
        if not (own := _own(goal, found, pieces)):
            raise Refused(f"Todo {todo} has no commit on {goal.branch}.")
        old = own[-1]
        if not (text := without_marks(edit(without_marks(old.message)))):
            raise Refused("The message is empty. Nothing was changed.")
        message = "\n".join([text, "", *map(str, old.marks)])
        new = vault.commit(vault.tree(old.commit), message, old.parent, author=old.author)
        pieces[pieces.index(old)] = named(vault, [new])[0]
        rewrite = Rewrite(job, goal, goal.base)
        rewrite.add(pieces)
        rewrite.record()


def sync_goal(kernel: Kernel, goal: str | None = None, *, listener: Listener | None = None) -> str:
    """Move a goal onto the branch that is checked out, as it is now, and check it there.

    A todo whose work conflicts is open again, for the agent to resolve. Returns a sentence that
    says what happened.
    """
    require_owner(kernel, "sync a goal")
    id = kernel.state().goal(goal).id
    with _reviewing(kernel, id, listener) as job:
        found, target = kernel.state().goal(id), Checkout(kernel.root or job.owner.root)
        branch, tip = target.branch(), target.head()
        if branch == found.branch:
            branch, tip = home_of(job, found)
        if job.settings.in_place or not tip:
            raise Refused(f"Goal {id} has no branch of yours to catch up with.")
        name = branch or "HEAD"
        if found.base in ("", tip):
            # A sync that was cut off has moved the goal, and has yet to check it there.
            if not (found.base and _awaits_its_check(job)):
                return f"{id} has all that {name} has."
        elif reopened := _move_onto(job, target, branch, tip):
            return (
                f"{id} is now on {name}. This conflicts, or needs work that does, and is open "
                f"again: {', '.join(reopened)}.\nHave the agent resolve it: loopx run {id}"
            )
        elif not (found.state is GoalState.DONE and _awaits_its_check(job)):
            return f"{id} is now on {name}."
        fault_point("sync.moved")
        finish(job)
    if proof := kernel.state().goal(id).proof:
        return f"{id} is now on {name}, and is done there ({proof})."
    return f"{id} is now on {name}, where it does not pass.\nHave it mended: loopx run {id}"


def _move_onto(job: Job, target: Checkout, branch: str, tip: str) -> list[str]:
    """Returns what is open again. A done goal whose work moves must pass its check anew."""
    if not job.vault.has(tip):
        job.vault.take(target, tip)
    with job.context.alone(f"land-{job.goal}", job.stop):
        goal = job.kernel.state().goal(job.goal)
        rewrite, arrival = moved_onto(job, goal, branch, tip)
        rewrite.add(arrival.pending)
        first: list[Operation] = []
        if goal.state is GoalState.DONE and arrival.pending:
            first.append(SetGoalState(goal.id, GoalState.ACTIVE))
        rewrite.record(first, unchecked=bool(arrival.pending))
    return rewrite.reopened


def _awaits_its_check(job: Job) -> bool:
    return should_run(job.kernel.state(), job.goal)["decision"] is Decision.FINISH


def bring_up_to_date(kernel: Kernel, goal: str) -> Goal:
    """The goal, with the owner's changes to its branch taken in and undone work taken out."""
    with _reviewing(kernel, goal, None) as job:
        found = kernel.state().goal(goal)
        job.vault.need(found.head)
        return found


@contextmanager
def _reviewing(kernel: Kernel, goal: str, listener: Listener | None) -> Iterator[Job]:
    with Job(RunContext(kernel.for_goal(goal), listener), goal) as job:
        reconcile(job)
        yield job
