"""The branch `loopx/<goal>`. It follows the goal's head, and the owner may change it by hand."""

import threading

from loopx_core.kernel.published import published_tips, remember_tips
from loopx_core.loop.work.context import RunContext
from loopx_core.state.values import Goal
from loopx_core.system.branches import read_branches
from loopx_core.system.faults import fault_point
from loopx_core.system.git import GitError
from loopx_core.system.pieces import chain


def publish(context: RunContext, goal_id: str) -> None:
    """Move the branch to the head in the store, unless the owner has changed it meanwhile."""
    if not context.owner.has_git:
        return
    with context.alone(f"branch-{goal_id}", threading.Event()):
        goal = context.kernel.state().goal(goal_id)
        branches = read_branches(context.owner, goal.branch)
        tip = branches.tip(goal.branch)
        if tip == goal.head:
            remember_tips(context.vault.path, goal, tip)
            return
        last = last_published(context, goal, tip)
        if last not in (tip, ""):
            context.changed_by_hand.add(goal_id)
        elif goal.head == goal.base and not last:
            return
        elif goal.branch in branches.in_use:
            _tell_unmoved(context, goal, "It is checked out.")
        else:
            try:
                _move(context, goal, tip, is_ours=bool(last))
            except GitError as error:
                _tell_unmoved(context, goal, str(error))


def last_published(context: RunContext, goal: Goal, tip: str) -> str:
    """Where LoopX last left the branch that is now at `tip`. Empty if it never had it."""
    if not tip:
        return ""
    vault = context.vault
    if (tips := published_tips(vault.path, goal)) is not None:
        return tip if tip in tips else next(iter(tips), "")
    # With no record, git itself may remember.
    seen = {*context.owner.earlier_tips(goal.branch), tip}
    commits = [piece.commit for piece in chain(vault, vault.need(goal.base), vault.need(goal.head))]
    seen.update(piece.commit for piece in chain(vault, goal.base, vault.need(tip)))
    return next((commit for commit in reversed(commits) if commit in seen), "")


def _tell_unmoved(context: RunContext, goal: Goal, cause: str) -> None:
    text = f"The branch {goal.branch} was not moved, and the work is safe."
    context.notice(goal.id, f"{text} {cause}")


def _move(context: RunContext, goal: Goal, tip: str, *, is_ours: bool) -> None:
    owner, vault = context.owner, context.vault
    if tip and not is_ours and owner.git("rev-list", "-1", tip, "--not", "HEAD"):
        aside = f"{goal.branch}-{tip[:7]}"
        owner.git("branch", "-f", aside, tip)
        context.notice(goal.id, f"What was on {goal.branch} is kept as {aside}.")
    vault.give(owner, vault.need(goal.head), tip if is_ours else owner.head(), goal.base)
    remember_tips(vault.path, goal, tip, goal.head)  # Either is ours, wherever a kill comes.
    fault_point("branch.moving")
    owner.git("update-ref", "-m", "loopx: land", f"refs/heads/{goal.branch}", goal.head, tip)
    fault_point("branch.moved")
    remember_tips(vault.path, goal, goal.head)
