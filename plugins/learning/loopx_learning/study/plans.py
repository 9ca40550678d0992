"""Study plans.

The owner's is a goal with todos. It stays paused, so that no `loopx run` does the homework. Goals
are public, so an invited learner's plan is a record in their space.
"""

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
from ..spaces import LEARNER, holder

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


@attrs.frozen
class _Kept:
    plan: Plan
    archived: bool = False


_KEPT = Shelf("private-plan", _Kept)


def plans(state: State, *, archived: bool = False) -> list[Plan]:
    """Newest first. With `archived`, those too."""
    if holder(state) != LEARNER:
        return [each.plan for each in reversed(_KEPT.all(state)) if archived or not each.archived]
    goals = filter(None, (state.find(Goal, id) for id in reversed(_PLANS.all(state))))
    return [_plan(state, g) for g in goals if archived or g.state is not GoalState.ARCHIVED]


def propose(kernel: Kernel, planned: StepsPlanned, key: str = "") -> Plan:
    if holder(kernel) != LEARNER:
        return _KEPT.change(kernel, lambda state: [_kept(state, planned)], key).plan
    applied = kernel.apply_transition(planned, key=key)
    state = kernel.state()
    return _plan(state, state.goal(planned.plan or applied.ids("goal.added")[0]))


def operations(planned: StepsPlanned, state: State) -> Iterator[Operation]:
    """For a plan of the owner's."""
    titles = _titles(planned)
    if id := planned.plan:
        _find(state, id)
    else:
        number = _PLANS.next_number(state)
        while state.find(Goal, id := f"study-{number}"):
            number += 1
        yield AddGoal(_objective(planned), id=id)
        yield SetGoalState(id, GoalState.PAUSED, "A study plan: its todos are the learner's.")
        yield _PLANS.put(id, number)
    yield from (AddTodo(id, title) for title in titles)


def tick(kernel: Kernel, step: str, done: bool) -> None:
    def change(state: State) -> Iterator[Operation]:
        plan = next((p for p in plans(state) if any(each.id == step for each in p.steps)), None)
        if plan is None:
            raise NotFound(f"There is no study plan with a step {step!r:.60}.")
        steps = tuple(attrs.evolve(s, done=done) if s.id == step else s for s in plan.steps)
        if steps == plan.steps:
            return
        if holder(state) == LEARNER:
            yield FinishTodo(step) if done else ReopenTodo(step)
        else:
            yield _put(_Kept(attrs.evolve(plan, steps=steps)))

    kernel.apply_transition(change)


def archive(kernel: Kernel, id: str) -> None:
    def change(state: State) -> Iterator[Operation]:
        plan = _find(state, id)
        if holder(state) == LEARNER:
            yield SetGoalState(id, GoalState.ARCHIVED)
        else:
            yield _put(_Kept(plan, archived=True))

    kernel.apply_transition(change)


def _kept(state: State, planned: StepsPlanned) -> Operation:
    if planned.plan:
        plan = _find(state, planned.plan)
    else:
        plan = Plan(f"study-{_KEPT.next_number(state)}", _objective(planned), ())
    numbered = enumerate(_titles(planned), len(plan.steps) + 1)
    added = (Step(f"{plan.id}.{number}", title, False) for number, title in numbered)
    return _put(_Kept(attrs.evolve(plan, steps=(*plan.steps, *added))))


def _put(kept: _Kept) -> Operation:
    return _KEPT.put(kept, int(kept.plan.id.removeprefix("study-")))


def _objective(planned: StepsPlanned) -> str:
    return written_text(planned.objective, "The objective", 500)


def _titles(planned: StepsPlanned) -> list[str]:
    if not 0 < len(planned.steps) <= _MAX_STEPS:
        raise Refused(f"Give 1 to {_MAX_STEPS} steps, not {len(planned.steps)}.")
    return [" ".join(written_text(step, "A step", 200).split()) for step in planned.steps]


def _find(state: State, id: str) -> Plan:
    if found := next((plan for plan in plans(state) if plan.id == id), None):
        return found
    raise NotFound(f"There is no study plan {id!r:.60}. It may have been archived.")


def _plan(state: State, goal: Goal) -> Plan:
    todos: list[Todo] = sorted(state.todos(goal.id), key=lambda todo: todo.position)
    kept = (todo for todo in todos if todo.state is not TodoState.CANCELLED)
    return Plan(goal.id, goal.objective, tuple(Step(t.id, t.title, t.finished) for t in kept))
