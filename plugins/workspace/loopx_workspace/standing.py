"""Where a goal stands, in the words and tones that the pages use."""

from collections.abc import Sequence
from typing import NamedTuple

from loopx_core import (
    Decision,
    Gate,
    GateState,
    Goal,
    GoalState,
    Kernel,
    MergeRequested,
    Settings,
    State,
    Tally,
    Todo,
    TodoStatus,
    Worker,
    headline,
    is_unmerged,
    should_run,
    unapproved,
    workers,
)
from loopx_workspace.spending import Meter, meters


class Standing(NamedTuple):
    """`idle` says that a turn could start, and that no `loopx run` is there to start it.

    A goal is `mergeable` if it has work to take, and no gate or capability stands in the way.
    """

    goal: Goal
    tally: Tally
    settings: Settings
    meters: list[Meter]
    decision: Decision
    label: str
    tone: str
    reason: str
    idle: bool
    mergeable: bool


def live_workers(kernel: Kernel) -> list[Worker]:
    now = kernel.state().now
    return [worker for worker in workers(kernel) if worker.is_alive(now)]


def standing(kernel: Kernel, state: State, goal: Goal, alive: Sequence[Worker]) -> Standing:
    packet, tally = should_run(state, goal.id), state.tally(goal.id)
    decision, reason, idle = packet["decision"], packet["reason"], False
    settings = state.settings(goal.id)
    spend, gates = meters(state, goal, settings), state.count(Gate, goal.id, GateState.OPEN)
    held = _held(state, goal) if tally.status[TodoStatus.CLAIMED] else None
    if packet["allowed"] and held:
        decision = Decision.BUSY
    match decision:
        case Decision.RUN | Decision.FINISH:
            idle = not any(_serves(worker, state.project.id, goal.id) for worker in alive)
            label, tone = ("Not running", "") if idle else ("Queued", "info")
            reason = reason if tally.total else "Its first todo will be its objective."
            reason = f"It waits for `loopx run`. {reason}" if idle else reason
        case Decision.BUSY:
            label, tone = "Running", "accent"
            reason = f"Working on {held.id}: {headline(held.title)}" if held else reason
        case Decision.ASK:
            label, tone = "Needs you", "warn"
        case Decision.BUDGET:
            label, tone = "Budget spent", "bad"
            reason = next((_used_up(meter) for meter in spend if meter.share >= 1), reason)
        case Decision.HALTED:
            label, tone = goal.state.capitalize(), ""
            reason = f"It is {goal.state}. {goal.reason}".strip()
        case Decision.DONE:
            label, tone = "Done", "good"
            reason = reason if packet["until"] else _after_finish(state, goal, gates)
        case _:
            label, tone = "Waiting", "info"
    return Standing(
        goal,
        tally,
        settings,
        spend,
        decision,
        label,
        tone,
        reason,
        idle,
        not gates and _would_merge(kernel, state, goal),
    )


def _would_merge(kernel: Kernel, state: State, goal: Goal) -> bool:
    """Whether a merge would get as far as its check."""
    if not (kernel.root and is_unmerged(state, goal)) or unapproved(state, goal):
        return False
    return not kernel.validate(MergeRequested(goal=goal.id))


def _held(state: State, goal: Goal) -> Todo | None:
    claimed = state.todos(goal.id, status=TodoStatus.CLAIMED, limit=10)
    return next((t for t in claimed if t.claim and t.claim.expires_at > state.now), None)


def _serves(worker: Worker, project: str, goal: str) -> bool:
    return worker.project in (None, project) and worker.goal in (None, goal)


def _after_finish(state: State, goal: Goal, gates: int) -> str:
    if gates:
        return "It is done, but a gate waits for an answer."
    return "It is done, and waits to be merged." if is_unmerged(state, goal) else "It is done."


def _used_up(meter: Meter) -> str:
    return (
        f"It has spent its {meter.measure.title.lower().removesuffix('s')} budget of {meter.cap}."
    )


def shown_goals(state: State, limit: int) -> list[Goal]:
    """The newest goals of each state but archived, those that are under way first."""
    states = (s for s in GoalState if s is not GoalState.ARCHIVED)
    return [goal for s in states for goal in state.goals(s, limit=limit, newest=True)]
