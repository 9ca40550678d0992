"""`goal merge`: the one moment at which the owner's checkout changes."""

import os

from attrs import evolve

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.merged import goal_to_merge
from loopx_core.kernel.pending import is_in_folder
from loopx_core.loop.deliver.delivery import (
    Delivery,
    current_goal,
    deliver,
    find_arrival,
    hand_over,
    squash_message,
    squashed,
)
from loopx_core.loop.deliver.upkeep import follow_owner
from loopx_core.loop.events import Listener
from loopx_core.loop.judge.examination import Check
from loopx_core.loop.judge.judge import Judge
from loopx_core.loop.work import standards
from loopx_core.loop.work.context import RunContext, require_owner
from loopx_core.loop.work.housekeeping import tidy
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import LoopXError, Refused
from loopx_core.state.loop_operations import MarkMerged
from loopx_core.state.observations import MergeRequested
from loopx_core.state.values import Goal, GoalState, Tried
from loopx_core.system.arrival import Arrival
from loopx_core.system.checkout import Checkout
from loopx_core.system.faults import fault_point
from loopx_core.system.files import write_atomically
from loopx_core.system.forward import (
    Move,
    move_forward,
    require_ready,
    undo_interrupted,
    would_overwrite,
)
from loopx_core.system.pieces import versions


def merge_goal(
    kernel: Kernel,
    goal: str | None = None,
    *,
    check: bool = True,
    squash: bool = False,
    commit: bool = True,
    message: str = "",
    head: str = "",
    listener: Listener | None = None,
) -> str:
    """Merge a goal's work into the checked-out branch, if the merged result passes the check.

    `squash` makes one commit, with `message`. Without `commit` the work is only staged. With
    `head`, refuse unless that is still the goal's last commit, as when the owner reviewed it.
    Returns a sentence that says what happened. Raises `LoopXError` with nothing changed.
    """
    require_owner(kernel, "merge a goal")
    id = goal_to_merge(kernel.state(), goal).id
    context = RunContext(kernel.for_goal(id), listener)
    target = Checkout(kernel.root or context.root)
    with Job(context, id) as job:
        found = current_goal(job)
        if head and head != found.head:
            raise Refused(f"The work of {id} has changed since you looked. Nothing was merged.")
        undo_interrupted(target)
        branch, ours = target.branch(), target.head()
        if nothing := _nothing_landed(found, ours):
            return nothing
        _require_target(target, found, branch, ours)
        arrival = find_arrival(job, found, target, branch, ours)
        if not arrival.pending or is_in_folder(found, job.vault, target, arrival):
            return _nothing_to_merge(job, found, arrival)
        kernel.apply_transition(MergeRequested(goal=id))
        target.require_filters()
        delivery = deliver(job, found, ours, arrival, linear=target.signs)
        if squash:
            delivery = squashed(job, delivery, message)
        move = _move(job, target, delivery)
        if checked := check and bool(job.settings.check):
            _check(job, delivery)
        fault_point("merge.checked")
        if commit:
            move_forward(target, evolve(move, new=hand_over(job, delivery, target)))
        else:
            _stage(job, target, delivery, move, message)
            return f"The work of {id} is staged on {branch or 'HEAD'}. Keep it: git commit"
        fault_point("merge.applied")
        _record(job, found, branch, checked=checked)
    tidy(context)
    return f"Merged {id} into {branch or 'HEAD'}.{_left_out(found, arrival)}"


def _nothing_landed(goal: Goal, ours: str) -> str:
    no_work = goal.head == goal.base and not goal.absorbed
    if no_work and goal.state is not GoalState.DONE:
        return f"No new work has landed on {goal.id}. See why: loopx status"
    if no_work or not (ours or goal.unmerged):
        return f"There is nothing to merge: your checkout has all the work of {goal.id}."
    return ""


def _require_target(target: Checkout, goal: Goal, branch: str, ours: str) -> None:
    if not ours:
        raise LoopXError("There is no commit to merge into. Commit your files first.")
    if branch == goal.branch:
        raise Refused(
            f"You are on {branch}, the goal's own branch. Nothing was changed.\n"
            f"Go to the one to merge into: git switch {goal.onto or '-'}"
        )
    require_ready(target)


def _nothing_to_merge(job: Job, goal: Goal, arrival: Arrival) -> str:
    if goal.unmerged and not arrival.pending:  # The owner merged it, or a kill came in between.
        job.kernel.transact(lambda t: t.apply([MarkMerged(goal.id, goal.head)]))
    if arrival.removed:
        return f"There is nothing to merge.{_left_out(goal, arrival)}"
    return f"There is nothing to merge: your checkout has all the work of {goal.id}."


def _left_out(goal: Goal, arrival: Arrival) -> str:
    if not arrival.removed:
        return ""
    names = [", ".join(piece.todos(goal.id)) or piece.subject for piece in arrival.removed]
    commits = " ".join(piece.commit[:10] for piece in arrival.removed)
    return (
        f" You took {', '.join(names)} off this branch, so that stays out.\n"
        f"To have it back: git cherry-pick {commits}"
    )


def _move(job: Job, target: Checkout, delivery: Delivery) -> Move:
    """Refuses now, and not after a long check, if uncommitted edits are in the way.

    Edits that have landed, as with `todo done`, are part of the work and not in its way.
    """
    paths = job.vault.paths(delivery.base, delivery.head)
    status = target.uncommitted(every_file=True)
    edited = [path for path in paths if path in status]
    hashes, landed = target.hashes(edited), set()
    for changed in versions(job.vault, delivery.arrival.pending).values() if edited else ():
        for path in changed.keys() & set(edited):
            new = changed[path][1]
            is_gone = not int(new.mode) and not os.path.lexists(target.root / path)
            # What is staged and then edited again is two versions, of which only one is known.
            one_version = status[path] == "??" or " " in status[path]
            if one_version and (is_gone or hashes.get(path) == new.id):
                landed.add(path)
    if in_the_way := {path for path in set(edited) - landed if status[path] != " D"}:
        raise would_overwrite(in_the_way)
    return Move(delivery.base, delivery.head, paths, sorted(landed))


def _check(job: Job, delivery: Delivery) -> None:
    state, checks = job.kernel.state(), [Check(job.settings.check, start=delivery.base)]
    accepted = standards.accepted(state, state.goal(job.goal))
    judge = Judge(job, delivery.base, delivery.head, checks, accepted=accepted, afresh=True)
    if failure := judge.failure(Tried.MERGED):
        raise Refused(
            f"{failure}\nNothing was changed. See {job.logs / 'check.log'}\n"
            f"Have the agent mend it: loopx goal sync {job.goal}    Or merge with --no-check."
        )


def _stage(job: Job, target: Checkout, delivery: Delivery, move: Move, message: str) -> None:
    """`git commit` offers the message, whose trailers say later that the work has arrived."""
    job.vault.give(target, delivery.head, delivery.base)
    move_forward(target, evolve(move, commit=False))
    fault_point("merge.staged")
    text = squash_message(delivery.goal, delivery.arrival.pending, message)
    write_atomically(target.git_dir / "SQUASH_MSG", f"{text}\n", durable=False)


def _record(job: Job, goal: Goal, branch: str, *, checked: bool) -> None:
    """If the work arrived as other commits, the goal's branch moves to them and drops the old."""
    job.kernel.transact(lambda t: t.apply([MarkMerged(goal.id, goal.head, checked)]))
    fault_point("merge.recorded")
    tip = job.owner.tip(branch)
    if branch == goal.onto and tip and not job.vault.contains(job.vault.need(tip), goal.head):
        follow_owner(job)
