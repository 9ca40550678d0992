"""`goal merge`: the one moment at which the owner's checkout changes."""

from collections.abc import Collection

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.events import Listener
from loopx_core.loop.judge.checks import Checker, how_it_failed
from loopx_core.loop.work.branch import publish
from loopx_core.loop.work.context import Context, require_owner
from loopx_core.loop.work.housekeeping import tidy
from loopx_core.loop.work.job import Job
from loopx_core.loop.work.standards import unapproved as doubts
from loopx_core.loop.work.vault import _FETCH as FETCH
from loopx_core.state.errors import LoopXError, Refused
from loopx_core.state.loop_operations import MarkMerged
from loopx_core.state.observations import MergeRequested
from loopx_core.state.values import Goal, GoalState
from loopx_core.system.faults import fault_point
from loopx_core.system.git import GitError, commit_at, git


def merge_goal(
    kernel: Kernel, goal: str | None = None, *, check: bool = True, listener: Listener | None = None
) -> str:
    """Merge a goal's work into the checked-out branch, if the merged result passes the check.

    Returns a sentence that says what happened. Raises `LoopXError` with nothing changed.
    """
    require_owner(kernel, "merge a goal")
    context, found = Context(kernel, listener), goal_to_merge(kernel, goal)
    if found.head == found.base and found.state is not GoalState.DONE:
        return f"No new work has landed on {found.id}. See why: loopx status"
    if not found.unmerged:
        return f"There is nothing to merge: your checkout has all the work of {found.id}."
    if gates := doubts(kernel.state(), found):
        raise Refused(
            f"The work has edits to tests that you have not approved (gate {gates[0].id}).\n"
            f"Answer the gate, and let the goal finish: loopx run {found.id}"
        )
    kernel.apply_transition(MergeRequested(goal=found.id))
    if not (ours := context.owner.has_git and commit_at(context.root)):
        raise LoopXError("There is no commit to merge into. Commit your files first.")
    with Job(context, found.id) as job:
        if not job.vault.contains(job.vault.need(ours), job.vault.need(found.head)):
            merged = _merged(job, found, ours)
            if check and job.settings.check:
                if not found.checkout and (names := _in_the_way(job, ours, merged)):
                    raise _would_overwrite(names)  # Now, and not after a long check.
                _check(job, merged)
            fault_point("merge.checked")
            _apply(job, found, ours, merged)
            fault_point("merge.applied")
        job.kernel.transact(lambda pipeline: pipeline.apply([MarkMerged(found.id, found.head)]))
    tidy(context)
    branch = git("branch", "--show-current", cwd=context.root) or "HEAD"
    return f"Merged {found.id} into {branch}."


def goal_to_merge(kernel: Kernel, goal: str | None) -> Goal:
    state = kernel.state()
    waiting = [] if goal else [g for g in state.goals(GoalState.DONE) if g.unmerged]
    return waiting[0] if len(waiting) == 1 else state.goal(goal)


def _merged(job: Job, goal: Goal, ours: str) -> str:
    if job.vault.contains(goal.head, ours):
        return goal.head
    tree, conflicts = job.vault.merge(ours, goal.head)
    if conflicts:
        publish(job.context, goal.id)
        raise Refused(
            f"The work conflicts with your commits in {', '.join(conflicts[:8])}.\n"
            f"Nothing was changed. Resolve it yourself: git merge {goal.branch}"
        )
    return job.vault.commit(tree, f"Merge {goal.branch}\n\n{goal.title}", ours, goal.head)


def _check(job: Job, merged: str) -> None:
    run = Checker(job).run(job.settings.check, merged, "the merged result", confirm=True)
    if not run.passed:
        raise Refused(
            f"The check {how_it_failed(run)} on the merged result. Nothing was changed.\n"
            f"See {job.logs / 'check.log'}, or merge anyway with --no-check."
        )


def _apply(job: Job, goal: Goal, ours: str, merged: str) -> None:
    root = job.context.root
    git(*FETCH, "--", job.vault.path, merged, cwd=root)
    if goal.checkout:
        _adopt_landed_edits(job, goal, ours, merged)
    try:
        git("merge", "-q", "--ff-only", "--no-overwrite-ignore", "--no-autostash", merged, cwd=root)
    except GitError as error:
        if "overwritten" not in error.stderr:
            raise
        names = [line.strip() for line in error.stderr.splitlines() if line.startswith("\t")]
        raise _would_overwrite(names) from None


def _would_overwrite(names: Collection[str]) -> Refused:
    return Refused(
        f"Merging would overwrite your uncommitted {', '.join(sorted(names)[:8])}.\n"
        "Nothing was changed. Commit or stash them first."
    )


def _differing(job: Job, one: str, other: str) -> set[str]:
    return {change.path for change in job.vault.changes(job.vault.need(one), other)}


def _in_the_way(job: Job, ours: str, merged: str) -> set[str]:
    """The files that the merge changes, and that the owner has made or edited and not staged."""
    status = ("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames")
    entries = git(*status, cwd=job.context.root).split("\0")
    return _differing(job, ours, merged) & {e[3:] for e in entries if e[1:2] in ("M", "?")}


def _adopt_landed_edits(job: Job, goal: Goal, ours: str, merged: str) -> None:
    """Uncommitted edits that `todo done` has landed are part of the merge, not in its way."""
    here = job.vault.commit(job.snapshot_checkout(ours), "Uncommitted files", ours)
    edited = _differing(job, ours, merged) & _differing(job, ours, here)
    if edited and not edited & _differing(job, goal.checkout, here):
        restore = ("--literal-pathspecs", "restore", "--staged", "--worktree", f"--source={merged}")
        listed = "\0".join(edited).encode(errors="surrogateescape")
        from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git(*restore, *from_input, cwd=job.context.root, input=listed)
