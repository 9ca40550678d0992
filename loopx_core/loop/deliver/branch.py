"""The branch `loopx/<goal>`. It follows the goal's head, and the owner may change it by hand."""

import threading

from loopx_core.kernel.merged import published_tips
from loopx_core.loop.work.context import Context
from loopx_core.state.values import Goal
from loopx_core.system.files import write_atomically
from loopx_core.system.git import GitError, is_checked_out
from loopx_core.system.pieces import chain


def publish(context: Context, goal_id: str) -> None:
    """Move the branch to the head in the store, unless the owner has changed it meanwhile."""
    owner = context.owner
    if not owner.has_git:
        return
    with context.alone(f"branch-{goal_id}", threading.Event()):
        goal = context.kernel.state().goal(goal_id)
        tip = owner.tip(goal.branch)
        if tip == goal.head:
            remember(context, goal, tip)
            return
        last = last_published(context, goal, tip)
        if last not in (tip, ""):
            context.changed_by_hand.add(goal_id)
        elif goal.head != goal.base or last:
            try:
                _move(context, goal, tip, is_ours=bool(last))
            except GitError as error:
                text = f"The branch {goal.branch} was not moved, and the work is safe."
                context.notice(goal_id, f"{text} {error}")


def last_published(context: Context, goal: Goal, tip: str) -> str:
    """Where LoopX last left the branch that is now at `tip`. Empty if it never had it."""
    if not tip:
        return ""
    if (record := published_tips(context.vault.path, goal.id)).exists():
        round, *tips = record.read_text().split()
        if tip in tips:
            return tip if round == _round(goal) else ""
        return tips[0] if round == _round(goal) else ""
    # With no record, as after a restore, git itself may remember.
    vault = context.vault
    seen = {*context.owner.earlier_tips(goal.branch), tip}
    commits = [piece.commit for piece in chain(vault, vault.need(goal.base), vault.need(goal.head))]
    seen.update(piece.commit for piece in chain(vault, goal.base, vault.need(tip)))
    return next((commit for commit in reversed(commits) if commit in seen), "")


def remember(context: Context, goal: Goal, *tips: str) -> None:
    """Note that these tips hold nothing of the owner's that the goal has not taken in."""
    text = " ".join([_round(goal), *filter(None, tips)])
    write_atomically(published_tips(context.vault.path, goal.id), text, durable=False)


def _round(goal: Goal) -> str:
    return f"round-{goal.round}"


def _move(context: Context, goal: Goal, tip: str, *, is_ours: bool) -> None:
    owner, vault = context.owner, context.vault
    if tip and is_checked_out(owner.root, goal.branch):
        raise GitError("It is checked out.", 1, b"", "")
    if tip and not is_ours and owner.git("rev-list", "-1", tip, "--not", "HEAD"):
        aside = f"{goal.branch}-{tip[:7]}"
        owner.git("branch", "-f", aside, tip)
        context.notice(goal.id, f"What was on {goal.branch} is kept as {aside}.")
    vault.give(owner, vault.need(goal.head), tip if is_ours else owner.head(), goal.base)
    remember(context, goal, tip, goal.head)  # Either is ours, wherever a kill comes.
    owner.git("update-ref", "-m", "loopx: land", f"refs/heads/{goal.branch}", goal.head, tip)
    remember(context, goal, goal.head)
