"""Whether a turn may run, as a pure function of state and time."""

import time
from collections.abc import Iterator
from enum import IntEnum, StrEnum
from typing import NamedTuple, TypedDict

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
        codes = {
            Decision.DONE: ExitCode.DONE,
            Decision.ASK: ExitCode.NEEDS_OWNER,
            Decision.BUDGET: ExitCode.BUDGET_SPENT,
        }
        return codes.get(self, ExitCode.WAITING)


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
    answer = _decide(state, found, state.settings(found.id))
    return QuotaDecisionPacket(
        task_id=answer.todo,
        allowed=answer.decision in (Decision.RUN, Decision.FINISH),
        reason=answer.reason,
        goal=found.id,
        decision=answer.decision,
        until=answer.until,
    )


def goals_that_can_run(state: State) -> list[Goal]:
    """The active goals, and done ones that will run again."""
    all_recur = bool(state.settings().every)
    recurring = [g for g in state.goals(GoalState.DONE) if all_recur or "every" in g.settings]
    return state.goals(GoalState.ACTIVE) + recurring


class _Answer(NamedTuple):
    decision: Decision
    reason: str
    todo: str | None = None
    until: float | None = None


class _UsageLimit(NamedTuple):
    until: float
    provider: str


def _decide(state: State, goal: Goal, settings: Settings) -> _Answer:
    if goal.state is GoalState.DONE:
        return _after_finish(state, goal, settings)
    if goal.state is not GoalState.ACTIVE:
        reason = f"It is {goal.state}. {goal.reason} Go on with: loopx goal resume {goal.id}"
        return _Answer(Decision.HALTED, reason.replace("  ", " "))
    gates = state.gates(goal.id, state=GateState.OPEN)
    if barriers := [gate for gate in gates if gate.blocks is Blocks.GOAL]:
        return _ask(barriers)
    if not state.tally(goal.id).unfinished:
        if barriers := [gate for gate in gates if gate.blocks is Blocks.FINISH]:
            return _ask(barriers)
        return _Answer(Decision.FINISH, "No todo is open, so the goal's check comes next.")
    waiting = state.todos(goal.id, status=TodoStatus.WAITING)
    claimed = state.todos(goal.id, status=TodoStatus.CLAIMED)
    pause = _pause(state, goal, settings)
    limits = []
    for todo in _candidates(state, goal, waiting + claimed):
        if todo.progress.held_by:  # Finished work needs no agent, and so no quota.
            return _Answer(Decision.RUN, f"The work on {todo.id} can be offered again.", todo.id)
        if pause is None:
            if not (limit := _usage_limit(state, todo)):
                return _Answer(Decision.RUN, f"Next is {todo.id}: {headline(todo.title)}", todo.id)
            limits.append(limit)
    barriers = [gate for gate in gates if gate.blocks is Blocks.TODO]
    return _idle(state, pause, limits, waiting, claimed, barriers)


def _after_finish(state: State, goal: Goal, settings: Settings) -> _Answer:
    if not settings.every:
        return _Answer(Decision.DONE, f"It is done ({goal.proof}).")
    due = (goal.started_at or goal.created_at) + settings.every
    if gates := [g for g in state.gates(goal.id, state=GateState.OPEN) if g.blocks is Blocks.GOAL]:
        return _ask(gates)
    if due <= state.now:
        return _Answer(Decision.FINISH, "Its next round is due.")
    return _Answer(
        Decision.DONE, f"It is done ({goal.proof}), and runs again {local_time(due)}.", until=due
    )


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
            reason = f"{short.reason} It has room {local_time(short.until)}."
            return _Answer(Decision.WAIT, reason, until=short.until)
        flag = short.setting.replace("_", "-")
        advice = f"Raise it: loopx goal set {goal.id} --{flag} AMOUNT"
        return _Answer(Decision.BUDGET, f"{short.reason} {advice}")
    local = time.localtime(state.now)
    minute_of_the_day = local.tm_hour * 60 + local.tm_min
    if settings.hours and (left := settings.hours.minutes_until_open(minute_of_the_day)):
        until = state.now // 60 * 60 + left * 60
        return _Answer(Decision.WAIT, f"It runs only during {settings.hours}.", until=until)
    return None


def _usage_limit(state: State, todo: Todo) -> _UsageLimit | None:
    """The first to end, if each of the todo's providers is at one."""
    providers = state.settings(todo.goal, todo.id).providers
    limits = [_UsageLimit(state.limited_until(name) or 0, name) for name in providers]
    return min(limits) if limits and all(limit.until for limit in limits) else None


def behind_a_limit(state: State, goal: str) -> list[tuple[str, float]]:
    """The next ready todos whose providers are all at a usage limit, and when each one ends."""
    ready = state.todos(goal, status=TodoStatus.READY, limit=_LOOKAHEAD)
    return [(todo.id, limit.until) for todo in ready if (limit := _usage_limit(state, todo))]


def _idle(
    state: State,
    pause: _Answer | None,
    limits: list[_UsageLimit],
    waiting: list[Todo],
    claimed: list[Todo],
    gates: list[Gate],
) -> _Answer:
    """Why nothing can start, naming what will change soonest."""
    ends = [(t, f"{name} is at its usage limit until {local_time(t)}.") for t, name in limits]
    for todo in waiting:
        if (wait := todo.wait) and wait.until > state.now:
            reason = f"{todo.id} waits: {wait.reason} Until {local_time(wait.until)}."
            ends.append((wait.until, reason))
    if claims := {t.id: t.claim for t in claimed if t.claim and t.claim.expires_at > state.now}:
        times = [end for end, _ in ends] + [claim.expires_at for claim in claims.values()]
        if pause and pause.until:
            times.append(pause.until)
        first = next(iter(claims))
        reason = f"{claims[first].holder} is working on {first}."
        return _Answer(Decision.BUSY, reason, until=min(times))
    # Answering a gate can finish held work without quota. Unparking a todo cannot.
    if pause and (pause.decision is Decision.WAIT or all(gate.kind == STALL for gate in gates)):
        return pause
    if ends and not pause:
        until, reason = min(ends)
        return _Answer(Decision.WAIT, reason, until=until)
    if gates:
        return _ask(gates)
    return _Answer(Decision.ASK, "Its open todos wait for deferred ones. See: loopx todo list")


def _ask(gates: list[Gate]) -> _Answer:
    more = f" (and {len(gates) - 1} more)" if len(gates) > 1 else ""
    reason = f"Gate {gates[0].id}{more} needs you: {headline(gates[0].question, 200)}"
    return _Answer(Decision.ASK, reason)
