"""The branch `loopx/<goal>` in the owner's repository, which follows the goal's head."""

import threading
from contextlib import suppress

from loopx_core.loop.work.context import Context
from loopx_core.loop.work.vault import _FETCH as FETCH
from loopx_core.system.git import GitError, commit_at, git, is_checked_out


def publish(context: Context, goal_id: str) -> None:
    """Move the branch to the head in the store. The owner's own commits on it are kept."""
    if not context.owner.has_git:
        return
    with context.alone(f"branch-{goal_id}", threading.Event()):
        goal = context.kernel.state().goal(goal_id)
        if goal.head == goal.base:
            return
        refspec = f"{context.vault.need(goal.head)}:refs/heads/{goal.branch}"
        with suppress(GitError):
            git(*FETCH, "--", context.vault.path, refspec, cwd=context.root)
            return
        try:
            _move_aside(context, goal.branch, goal_id)
            git(*FETCH, "--", context.vault.path, f"+{refspec}", cwd=context.root)
        except GitError as error:
            context.notice(
                goal_id, f"The branch {goal.branch} was not moved, and the work is safe. {error}"
            )


def _move_aside(context: Context, branch: str, goal: str) -> None:
    root = context.root
    if is_checked_out(root, branch):
        raise GitError("It is checked out.", 1, b"", "")
    old = commit_at(root, f"refs/heads/{branch}")
    if old and git("rev-list", "-1", old, "--not", "HEAD", cwd=root):
        git("branch", "-f", f"{branch}-{old[:7]}", old, cwd=root)
        context.notice(goal, f"What was on {branch} is kept as {branch}-{old[:7]}.")
