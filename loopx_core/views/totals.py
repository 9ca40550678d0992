"""Figures and chores over all of a project's goals, however many there are."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from loopx_core.kernel.decision import Decision, should_run
from loopx_core.kernel.merged import is_unmerged
from loopx_core.kernel.tally import Tally, tally_of
from loopx_core.kernel.view import State
from loopx_core.state.quota import Spend, shortfall
from loopx_core.state.settings import Settings
from loopx_core.state.values import Gate, GateState, Goal, GoalState, Todo, TodoStatus

_BUDGETS = ("max_turns", "max_tokens", "max_cost", "max_time")


@frozen(kw_only=True)
class Totals:
    """A project in sum, archived goals included. `goals` are all of them, newest first.

    `to_merge` are done, and have no open gate. `out_of_budget` have spent one that does not come
    back. The open todos of a `stuck` one all wait for deferred ones.
    """

    goals: tuple[Goal, ...]
    todos: Tally
    spent: Spend
    to_merge: tuple[Goal, ...]
    out_of_budget: tuple[Goal, ...]
    stuck: tuple[Goal, ...]

    @property
    def chores(self) -> tuple[Goal, ...]:
        """The goals that need the owner with no gate to say so, the most pressing first."""
        return (*self.out_of_budget, *self.stuck, *self.to_merge)


def totals(state: State) -> Totals:
    """It reads each goal once, and no todo but those of a goal that may need the owner."""
    goals, todos, gates = state.goals(newest=True), state.counts(Todo), state.counts(Gate)
    asking = {goal for goal, of, _ in gates if of == GateState.OPEN}
    active = [goal for goal in goals if goal.state is GoalState.ACTIVE]
    blocked = {goal for goal, of, _ in todos if of == TodoStatus.BLOCKED}
    deferring = {goal for goal, of, _ in todos if of == TodoStatus.DEFERRED}
    ready = {goal for goal, of, _ in todos if of == TodoStatus.READY}
    idle = blocked - ready - asking if deferring else set()
    return Totals(
        goals=tuple(goals),
        todos=tally_of(todos),
        spent=Spend.of(goal.spent for goal in goals),
        to_merge=tuple(
            g
            for g in goals
            if g.state is GoalState.DONE and g.id not in asking and is_unmerged(state, g)
        ),
        out_of_budget=tuple(_out_of_budget(state, active)),
        stuck=tuple(g for g in active if g.id in idle and _decision(state, g) is Decision.ASK),
    )


def todo_spend(state: State, todo: str) -> Spend:
    """What all of a todo's turns have spent."""
    return Spend.of(turn.spend for turn in state.turns(todo=todo))


def _decision(state: State, goal: Goal) -> Decision:
    return should_run(state, goal.id)["decision"]


def _out_of_budget(state: State, goals: Sequence[Goal]) -> Iterator[Goal]:
    """Most goals have the same budgets, so their settings are worked out once."""
    alike: dict[tuple[object, ...], Settings] = {}
    for goal in goals:
        key = tuple(map(goal.settings.get, _BUDGETS))
        if key not in alike:
            alike[key] = state.settings(goal.id)
        spent = shortfall(alike[key], goal.round_spent, lambda _: (), state.now)
        if spent and _decision(state, goal) is Decision.BUDGET:
            yield goal
