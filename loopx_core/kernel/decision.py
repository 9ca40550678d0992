"""Whether a turn may run, as a pure function of state and time."""

import time
from collections.abc import Iterator
from enum import IntEnum, StrEnum
from typing import TypedDict

from loopx_core.kernel.view import State
from loopx_core.state.settings import Settings
from loopx_core.state.units import local_time
from loopx_core.state.values import (
    STALL,
    Blocks,
    Gate,
    GateState,
    Goal,
    GoalState,
    Todo,
    TodoStatus,
    headline,
)

# Todos can differ in provider, so one behind a usage limit must not hide the next.
_LOOKAHEAD = 50


class ExitCode(IntEnum):
    """What a command exits with."""

    DONE = 0
    ERROR = 1
    USAGE = 2
    NEEDS_OWNER = 3
    BUDGET_SPENT = 4
    WAITING = 5


class Decision(StrEnum):
    """What comes next for a goal. The first two are the ones that are `allowed`."""

    RUN = "run"
    FINISH = "finish"
    BUSY = "busy"
    WAIT = "wait"
    ASK = "ask"
    BUDGET = "budget"
    HALTED = "halted"
    DONE = "done"

    @property
    def exit_code(self) -> ExitCode:
        """What `loopx run` exits with when it stops here."""
        special = {"done": ExitCode.DONE, "ask": ExitCode.NEEDS_OWNER}
        return (special | {"budget": ExitCode.BUDGET_SPENT}).get(self, ExitCode.WAITING)


class QuotaDecisionPacket(TypedDict):
    """`task_id` is the todo to work on. `until` is when a wait ends by itself, if it does."""

    task_id: str | None
    allowed: bool
    reason: str
    goal: str
    decision: Decision
    until: float | None


def should_run(state: State, goal: str | None = None) -> QuotaDecisionPacket:
    """Decide for one goal. Todos go by priority, then age."""
    found = state.goal(goal)
    decision, reason, todo, until = _decide(state, found, state.settings(found.id))
    allowed = decision in (Decision.RUN, Decision.FINISH)
    return QuotaDecisionPacket(
        task_id=todo, allowed=allowed, reason=reason, goal=found.id, decision=decision, until=until
    )


_Answer = tuple[Decision, str, str | None, float | None]


def _decide(state: State, goal: Goal, settings: Settings) -> _Answer:
    if goal.state is GoalState.DONE:
        return _after_finish(state, goal, settings)
    if goal.state is not GoalState.ACTIVE:
        reason = f"It is {goal.state}. {goal.reason} Go on with: loopx goal resume {goal.id}"
        return Decision.HALTED, reason.replace("  ", " "), None, None
    gates = state.gates(goal.id, state=GateState.OPEN)
    if barriers := [gate for gate in gates if gate.blocks is Blocks.GOAL]:
        return _ask(barriers)
    if not state.tally(goal.id).unfinished:
        if barriers := [gate for gate in gates if gate.blocks is Blocks.FINISH]:
            return _ask(barriers)
        return Decision.FINISH, "No todo is open, so the goal's check comes next.", None, None
    waiting = state.todos(goal.id, status=TodoStatus.WAITING)
    claimed = state.todos(goal.id, status=TodoStatus.CLAIMED)
    pause = _pause(state, goal, settings)
    limits = []
    for todo in _candidates(state, goal, waiting + claimed):
        if todo.progress.held_by:  # Finished work needs no agent, and so no quota.
            return Decision.RUN, f"The work on {todo.id} can be offered again.", todo.id, None
        if pause is None:
            if not (limit := _usage_limit(state, todo)):
                return Decision.RUN, f"Next is {todo.id}: {headline(todo.title)}", todo.id, None
            limits.append(limit)
    barriers = [gate for gate in gates if gate.blocks is Blocks.TODO]
    return _idle(state, pause, limits, waiting, claimed, barriers)


def _after_finish(state: State, goal: Goal, settings: Settings) -> _Answer:
    if not settings.every:
        return Decision.DONE, f"It is done ({goal.proof}).", None, None
    due = (goal.started_at or goal.created_at) + settings.every
    if gates := [g for g in state.gates(goal.id, state=GateState.OPEN) if g.blocks is Blocks.GOAL]:
        return _ask(gates)
    if due <= state.now:
        return Decision.FINISH, "Its next round is due.", None, None
    return Decision.DONE, f"It is done ({goal.proof}), and runs again {local_time(due)}.", None, due


def _candidates(state: State, goal: Goal, lapsing: list[Todo]) -> Iterator[Todo]:
    """What can be claimed now, best first. The usual case reads a single ready todo."""
    lapsed = [todo for todo in lapsing if is_free(todo, state.now)]
    seen = 0
    for limit in (1, _LOOKAHEAD):
        ready = state.todos(goal.id, status=TodoStatus.READY, limit=limit)
        ranked = sorted(ready + lapsed, key=lambda todo: (todo.priority, todo.position))
        yield from ranked[seen:limit]
        seen = limit


def is_free(todo: Todo, now: float) -> bool:
    """Whether nothing holds a todo back: no gate, dependency, wait or live claim."""
    if todo.finished or todo.deferred or todo.gates or todo.blocked_by:
        return False
    return (todo.claim.expires_at if todo.claim else todo.wait.until if todo.wait else 0) <= now


def next_free(state: State, goal: str) -> Todo | None:
    """The todo that a claim with no id gets."""
    lapsing = state.todos(goal, status=(TodoStatus.WAITING, TodoStatus.CLAIMED))
    return next(_candidates(state, state.goal(goal), lapsing), None)


def _pause(state: State, goal: Goal, settings: Settings) -> _Answer | None:
    """What keeps every agent from starting on this goal: its budget, or its hours."""
    if short := state.shortfall(goal.id):
        if short.until:
            return (
                Decision.WAIT,
                f"{short.reason} It has room {local_time(short.until)}.",
                None,
                short.until,
            )
        flag = short.setting.replace("_", "-")
        advice = f"Raise it: loopx goal set {goal.id} --{flag} AMOUNT"
        return Decision.BUDGET, f"{short.reason} {advice}", None, None
    local = time.localtime(state.now)
    if settings.hours and (left := settings.hours.minutes_until_open(local[3] * 60 + local[4])):
        until = state.now // 60 * 60 + left * 60
        return Decision.WAIT, f"It runs only during {settings.hours}.", None, until
    return None


def _usage_limit(state: State, todo: Todo) -> tuple[float, str] | None:
    providers = state.settings(todo.goal, todo.id).providers
    limits = [(state.limited_until(name) or 0, name) for name in providers]
    return min(limits) if limits and min(limits)[0] else None


def behind_a_limit(state: State, goal: str) -> list[tuple[str, float]]:
    """The next ready todos whose providers are all at a usage limit, and when each one ends."""
    ready = state.todos(goal, status=TodoStatus.READY, limit=_LOOKAHEAD)
    return [(todo.id, limit[0]) for todo in ready if (limit := _usage_limit(state, todo))]


def _idle(
    state: State,
    pause: _Answer | None,
    limits: list[tuple[float, str]],
    waiting: list[Todo],
    claimed: list[Todo],
    gates: list[Gate],
) -> _Answer:
    """Why nothing can start, naming what will change soonest."""
    ends = [(t, f"{name} is at its usage limit until {local_time(t)}.") for t, name in limits]
    ends += [
        (
            todo.wait.until,
            f"{todo.id} waits: {todo.wait.reason} Until {local_time(todo.wait.until)}.",
        )
        for todo in waiting
        if todo.wait and todo.wait.until > state.now
    ]
    if held := [(t.claim, t.id) for t in claimed if t.claim and t.claim.expires_at > state.now]:
        times = [end for end, _ in ends] + [claim.expires_at for claim, _ in held]
        until = min(times + ([pause[3]] if pause and pause[3] else []))
        return Decision.BUSY, f"{held[0][0].holder} is working on {held[0][1]}.", None, until
    # Answering a gate can finish held work without quota. Unparking a todo cannot.
    if pause and (pause[0] is Decision.WAIT or all(gate.kind == STALL for gate in gates)):
        return pause
    if ends and not pause:
        return Decision.WAIT, min(ends)[1], None, min(ends)[0]
    if gates:
        return _ask(gates)
    reason = "Its open todos wait for deferred ones. See: loopx todo list"
    return Decision.ASK, reason, None, None


def _ask(gates: list[Gate]) -> _Answer:
    more = f" (and {len(gates) - 1} more)" if len(gates) > 1 else ""
    reason = f"Gate {gates[0].id}{more} needs you: {headline(gates[0].question, 200)}"
    return Decision.ASK, reason, None, None
