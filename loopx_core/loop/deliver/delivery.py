"""What a goal would bring to a commit of the owner's. Review, merge and pull request share it."""

from collections.abc import Sequence

from attrs import evolve, frozen

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.pending import arrival_of
from loopx_core.loop.deliver.upkeep import reconcile
from loopx_core.loop.events import Listener
from loopx_core.loop.work.context import RunContext
from loopx_core.loop.work.job import Job
from loopx_core.loop.work.standards import unapproved
from loopx_core.state.errors import Refused
from loopx_core.state.values import Goal
from loopx_core.system.arrival import Arrival
from loopx_core.system.checkout import Checkout
from loopx_core.system.git import commit_at
from loopx_core.system.pieces import Conflict, Piece, bring, chain, without_marks
from loopx_core.system.publishing import commit_as_owner


@frozen
class Delivery:
    """The commit `head` is the commit `base` with the pending pieces of `goal`, and no more."""

    goal: Goal
    base: str
    head: str
    arrival: Arrival


def current_goal(job: Job) -> Goal:
    """The goal with its commits in order, and fit to leave LoopX."""
    if reopened := reconcile(job):
        raise Refused(
            f"{', '.join(reopened)} needed work that is now out of the goal, and is open again.\n"
            f"Have it done: loopx run {job.goal}    Or look at the rest: loopx goal diff {job.goal}"
        )
    state = job.kernel.state()
    goal = state.goal(job.goal)
    if gates := unapproved(state, goal):
        raise Refused(
            f"The work has edits that you have not approved (gate {gates[0].id}).\n"
            f"Answer the gate, and let the goal finish: loopx run {goal.id}"
        )
    return goal


def find_arrival(job: Job, goal: Goal, target: Checkout, branch: str, commit: str) -> Arrival:
    vault = job.vault
    if not vault.has(commit):  # It is in another clone of the project.
        vault.take(target, commit)
    for needed in (goal.base, goal.head):
        vault.need(needed)
    return arrival_of(job.kernel.state(), goal, vault, target, branch, commit)


def deliver(job: Job, goal: Goal, base: str, found: Arrival, *, linear: bool) -> Delivery:
    """Put the pending pieces on `base`. Unless `linear`, they keep their ids where they can."""
    merge = "" if linear else f"Merge {goal.branch}\n\n{goal.title}"
    try:
        head = bring(job.vault, found.pending, base, squash_message(goal, found.pending), merge)
    except Conflict as conflict:
        raise Refused(
            f"The work conflicts with your commits in {', '.join(conflict.paths[:8])}.\n"
            f"Nothing was changed. Have the agent resolve it: loopx goal sync {goal.id}"
        ) from None
    return Delivery(goal, base, head, found)


def squash_message(goal: Goal, pieces: Sequence[Piece], text: str = "") -> str:
    """One message for several commits: `text`, or else their subjects, and all their trailers."""
    if not text.strip() and len(pieces) == 1:
        text = pieces[0].message
    elif not text.strip():
        text = "\n".join([goal.title, "", *(f"- {piece.subject}" for piece in pieces)])
    marks = dict.fromkeys(str(mark) for piece in pieces for mark in piece.marks)
    return "\n".join([without_marks(text), "", *marks])


def squashed(job: Job, delivery: Delivery, text: str) -> Delivery:
    if delivery.head == delivery.base:
        return delivery
    message = squash_message(delivery.goal, delivery.arrival.pending, text)
    head = job.vault.commit(job.vault.tree(delivery.head), message, delivery.base)
    return evolve(delivery, head=head)


def hand_over(job: Job, delivery: Delivery, target: Checkout) -> str:
    """Put a delivery's commits into the owner's repository, signed if their git signs.

    Returns the last. No ref moves.
    """
    job.vault.give(target, delivery.head, delivery.base)
    if not target.signs:
        return delivery.head
    head = delivery.base
    for piece in chain(job.vault, delivery.base, delivery.head):
        tree = job.vault.tree(piece.commit)
        head = commit_as_owner(target, tree, piece.message, [head], piece.author)
    return head


@frozen
class GoalWork:
    """A goal's work in the owner's repository: the `commits`, oldest first, that follow `base`."""

    base: str
    head: str
    commits: tuple[str, ...]
    todos: tuple[str, ...]


def goal_work(
    kernel: Kernel,
    goal: str | None = None,
    *,
    onto: str = "",
    squash: bool = False,
    message: str = "",
    listener: Listener | None = None,
) -> GoalWork:
    """The commits of a goal's done todos and the owner's own on its branch, and nothing else.

    They are put on the revision `onto`, less those that it has; by default, on the goal's base.
    `squash` makes them one, with `message`. They are signed if the owner's git signs, and no ref
    moves. Raises `Refused` for a conflict, or for edits that the owner has not approved.
    """
    id = kernel.state().goal(goal).id
    with Job(RunContext(kernel.for_goal(id), listener), id) as job:
        found, target = current_goal(job), Checkout(kernel.root or job.owner.root)
        base = commit_at(target.root, onto) if onto else found.base
        if not base:
            raise Refused(f"There is no commit {onto}." if onto else f"Goal {id} has not begun.")
        arrival = find_arrival(job, found, target, "", base)
        delivery = deliver(job, found, base, arrival, linear=True)
        head = hand_over(job, squashed(job, delivery, message) if squash else delivery, target)
    commits = target.git("rev-list", "--reverse", head, f"^{base}").split()
    todos = (todo for piece in arrival.pending for todo in piece.todos(id))
    return GoalWork(base, head, tuple(commits), tuple(dict.fromkeys(todos)))
