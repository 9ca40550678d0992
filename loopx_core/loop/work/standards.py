"""What a goal's work is judged by: its checks, its trusted tests, and what the owner accepted."""

from loopx_core.kernel.view import State
from loopx_core.loop.judge.examination import Check
from loopx_core.loop.judge.findings import digest
from loopx_core.loop.work.job import Job
from loopx_core.state.settings import EditPolicy
from loopx_core.state.values import (
    FAILING_TESTS,
    OBJECTIONS,
    TEST_EDITS,
    Blocks,
    Gate,
    GateState,
    Goal,
    Todo,
    TodoStatus,
)
from loopx_core.system.repository import Blob


def objection_gates(state: State, goal: Goal) -> list[Gate]:
    """The gates on objections of the goal's present round, oldest first."""
    return [
        gate
        for gate in state.gates(goal.id)
        if gate.kind in (TEST_EDITS, OBJECTIONS, FAILING_TESTS)
        and gate.data
        and gate.opened_at >= (goal.started_at or 0)
    ]


def unapproved(state: State, goal: Goal) -> list[Gate]:
    """The gates on objections to work that has landed, and has not been put right since."""
    return [
        gate
        for gate in objection_gates(state, goal)
        if gate.blocks is Blocks.FINISH
        and gate.state is not GateState.APPROVED
        and not gate.withdrawn
        and gate.data["trusted"] == goal.trusted
    ]


def accepted(state: State, goal: Goal) -> set[str]:
    """The digests of the objections that the owner has approved."""
    found = set()
    for gate in objection_gates(state, goal):
        if gate.state is GateState.APPROVED:
            found.update(gate.data.get("findings", ()))
            for path, blob in _files(gate).items():
                found.add(digest(TEST_EDITS, path, blob.id if blob else ""))
    return found


def checks_of(job: Job, todo: Todo, before: str, *, last: bool) -> list[Check]:
    """A todo's own check, and its goal's. `last` says that no other todo can turn that green."""
    state = job.kernel.state()
    goal = state.goal(job.goal)
    if not state.settings(goal.id, todo.id).lands:
        return [Check(todo.check, "The todo's check")]
    # While refused edits are being put right, the tests that have landed are no standard.
    repairing = any(gate.state is GateState.REJECTED for gate in unapproved(state, goal))
    latest = () if repairing else (before,)
    guard = state.settings(goal.id).check
    guards = (*latest, *earlier_tests(job, goal, goal.trusted))
    start = job.vault.need(goal.base)
    if todo.check == guard:
        return [Check(guard, "The todo's check", standards=guards, start=start)]
    own = (*latest, *earlier_tests(job, goal, goal.base)) if todo.check else ()
    return [
        Check(todo.check, "The todo's check", standards=own),
        Check(guard, "The goal's check", required=last, standards=guards, start=start),
    ]


def earlier_tests(job: Job, goal: Goal, since: str) -> tuple[str, ...]:
    """The tests from before landed work that no check vouched for, if there is such work.

    It may have weakened a test unseen. The edits that the owner has let through are kept.
    """
    if since == goal.head:
        return ()
    files = _edited_freely(job, goal)
    for gate in objection_gates(job.kernel.state(), goal):
        deferred = gate.state is GateState.OPEN and gate.blocks is Blocks.FINISH
        if deferred or gate.state is GateState.APPROVED:
            files |= _files(gate)
    return (job.vault.graft(job.vault.need(since), files),)


def _edited_freely(job: Job, goal: Goal) -> dict[str, Blob | None]:
    """The protected files as they were left by the todos whose edits to tests all stand."""
    state = job.kernel.state()
    files: dict[str, Blob | None] = {}
    for todo in state.todos(goal.id, status=TodoStatus.DONE):
        if todo.settings.get("test_edits") == EditPolicy.ACCEPT and todo.progress.last_turn:
            turn = state.turn(todo.progress.last_turn)
            if turn.landed and turn.protected:
                changes = job.vault.changes(job.vault.need(turn.base), job.vault.need(turn.commit))
                files |= {c.path: c.new for c in changes if c.path in turn.protected}
    return files


def _files(gate: Gate) -> dict[str, Blob | None]:
    """The versions of protected files that a gate shows."""
    return {path: blob and Blob(*blob) for path, blob in gate.data["files"].items()}
