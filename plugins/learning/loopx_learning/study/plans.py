"""A study plan is a goal with todos. It stays paused, so that no `loopx run` does the homework."""

from collections.abc import Iterator

import attrs

from loopx_core import (
    AddGoal,
    AddTodo,
    FinishTodo,
    Goal,
    GoalState,
    Kernel,
    NotFound,
    Observation,
    Operation,
    Refused,
    ReopenTodo,
    SetGoalState,
    State,
    Todo,
    TodoState,
)

from ..shelf import Shelf, written_text

_MAX_STEPS = 50
_PLANS = Shelf("plan", str)


@attrs.frozen(kw_only=True)
class StepsPlanned(Observation):
    """An agent may not add a goal, so it proposes, and the capability adds it."""

    steps: tuple[str, ...]
    objective: str = ""
    plan: str = ""


@attrs.frozen
class Step:
    id: str
    title: str
    done: bool


@attrs.frozen
class Plan:
    id: str
    objective: str
    steps: tuple[Step, ...]


def plans(state: State) -> list[Plan]:
    """Newest first, without the archived ones."""
    goals = filter(None, (state.find(Goal, id) for id in reversed(_PLANS.all(state))))
    return [_plan(state, goal) for goal in goals if goal.state is not GoalState.ARCHIVED]


def propose(kernel: Kernel, planned: StepsPlanned, key: str = "") -> Plan:
    applied = kernel.apply_transition(planned, key=key)
    state = kernel.state()
    return _plan(state, state.goal(planned.plan or applied.ids("goal.added")[0]))


def operations(planned: StepsPlanned, state: State) -> Iterator[Operation]:
    if not 0 < len(planned.steps) <= _MAX_STEPS:
        raise Refused(f"Give 1 to {_MAX_STEPS} steps, not {len(planned.steps)}.")
    if id := planned.plan:
        _require_plan(state, id)
    else:
        number = _PLANS.next_number(state)
        while state.find(Goal, id := f"study-{number}"):
            number += 1
        yield AddGoal(written_text(planned.objective, "The objective", 500), id=id)
        yield SetGoalState(id, GoalState.PAUSED, "A study plan: its todos are the learner's.")
        yield _PLANS.put(id, number)
    for step in planned.steps:
        yield AddTodo(id, " ".join(written_text(step, "A step", 200).split()))


def tick(kernel: Kernel, step: str, done: bool) -> None:
    _require_plan(kernel.state(), kernel.state().todo(step).goal)
    kernel.apply_transition(FinishTodo(step) if done else ReopenTodo(step))


def archive(kernel: Kernel, id: str) -> None:
    _require_plan(kernel.state(), id)
    kernel.apply_transition(SetGoalState(id, GoalState.ARCHIVED))


def _require_plan(state: State, id: str) -> None:
    if id not in _PLANS.all(state):
        raise NotFound(f"There is no study plan {id!r:.60}.")


def _plan(state: State, goal: Goal) -> Plan:
    todos: list[Todo] = sorted(state.todos(goal.id), key=lambda todo: todo.position)
    kept = (todo for todo in todos if todo.state is not TodoState.CANCELLED)
    return Plan(goal.id, goal.objective, tuple(Step(t.id, t.title, t.finished) for t in kept))
