"""Keeping a goal's commits what they should be: its done todos' and the owner's, on a live base."""

from functools import partial

from loopx_core.kernel.pending import earlier_tips, is_done
from loopx_core.loop.deliver.branch import publish
from loopx_core.loop.deliver.by_hand import adopt
from loopx_core.loop.deliver.rewrite import Rewrite
from loopx_core.loop.work.job import Job
from loopx_core.state.values import Goal
from loopx_core.system.arrival import Arrival, arrival
from loopx_core.system.pieces import Conflict, chain, named, replay


def reconcile(job: Job) -> list[str]:
    """Take in the owner's changes to the branch, and take out the work of todos that are not done.

    Returns what has to be done again because of that.
    """
    job.context.changed_by_hand.discard(job.goal)
    if not job.kernel.state().goal(job.goal).base:
        return []
    with job.context.alone(f"land-{job.goal}", job.stop):
        reopened = adopt(job) if job.owner.has_git else []
        # Work that was done in the owner's own folder is theirs to take out of it.
        if not job.in_place and _has_undone_work(job):
            _follow(job)  # Work that has been merged stays, and is gone on from.
            if _has_undone_work(job):
                goal = job.kernel.state().goal(job.goal)
                rewrite = Rewrite(job, goal, goal.base)
                rewrite.add(chain(job.vault, goal.base, goal.head))
                rewrite.record(unchecked=True)
                reopened += rewrite.reopened
        publish(job.context, job.goal)
    if reopened:
        job.context.notice(
            job.goal, f"This no longer fits, and is open again: {', '.join(reopened)}."
        )
    return reopened


def _has_undone_work(job: Job) -> bool:
    state, vault = job.kernel.state(), job.vault
    goal = state.goal(job.goal)
    if goal.head == goal.base or not state.evidence(kind="todo.reopened", goal=goal.id, limit=1):
        return False
    pieces = chain(vault, vault.need(goal.base), vault.need(goal.head))
    return not all(is_done(state, goal, piece) for piece in pieces)


def home_of(job: Job, goal: Goal) -> tuple[str, str]:
    """The owner's branch that a goal follows, and its tip. The tip is empty if there is none."""
    owner = job.owner
    if tip := owner.tip(goal.onto):
        return goal.onto, tip
    branch = owner.branch()
    # To look at the work, on its own branch or on none, is not to merge it.
    looking = branch == goal.branch or (not branch and goal.unmerged)
    return ("", "") if looking else (branch, owner.head())


def follow_owner(job: Job) -> None:
    """Start from the owner's branch as it is now, if that is plainly what they want."""
    with job.context.alone(f"land-{job.goal}", job.stop):
        if not _follow(job):
            text = "The agent does not see the commits that you made since this goal began."
            job.context.notice(job.goal, f"{text} It will, after: loopx goal sync {job.goal}")


def _follow(job: Job) -> bool:
    """Returns whether the goal now has all that the owner's branch has."""
    goal, vault = job.kernel.state().goal(job.goal), job.vault
    branch, tip = home_of(job, goal)
    if tip in ("", goal.base):
        return True
    grown = vault.contains(vault.need(tip), vault.need(goal.base))
    if not grown and goal.base not in job.owner.earlier_tips(branch):
        # This clone is behind the one in which the goal began, or on another line altogether.
        return vault.contains(goal.base, tip)
    rewrite, found = moved_onto(job, goal, branch, tip)
    # Work that waits for review stays as it is, unless the owner has taken some of it or
    # rewritten what it stands on.
    if grown and found.pending and not found.arrived:
        return False
    if not _applies(job, rewrite, found):
        return False
    rewrite.record()
    return True


def moved_onto(job: Job, goal: Goal, branch: str, tip: str) -> tuple[Rewrite, Arrival]:
    """A rewrite that starts at `tip`, and the goal's commits by whether `tip` has them."""
    vault = job.vault
    pieces = chain(vault, vault.need(goal.base), vault.need(goal.head))
    earlier = named(vault, goal.absorbed)
    tips = partial(earlier_tips, goal, job.owner, branch)
    found = arrival(vault, [*earlier, *pieces], vault.need(tip), tips)
    absorbed = tuple(piece.commit for piece in found.arrived)
    return Rewrite(job, goal, tip, absorbed=absorbed, onto=branch), found


def _applies(job: Job, rewrite: Rewrite, found: Arrival) -> bool:
    """Add the pending commits to a rewrite, if they all apply without a conflict."""
    head = rewrite.base
    try:
        for piece in found.pending:
            head = replay(job.vault, piece, head)
    except Conflict:
        return False
    rewrite.add(chain(job.vault, rewrite.base, head))
    return True
