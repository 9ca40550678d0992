"""A goal's objective. What was done for one objective says nothing of another."""

from attrs import evolve

from loopx_core.state.operations import AddTodo, EditGoal, EditTodo
from loopx_core.state.rules import goals, todos
from loopx_core.state.rules.ledger import Ledger, Rules
from loopx_core.state.values import Goal, TodoStatus

OBJECTIVE = "objective"
"""The tag of a todo that stands for its goal's whole objective."""

_YET_TO_START = (TodoStatus.READY, TodoStatus.WAITING, TodoStatus.BLOCKED)


def objective_todo(goal: Goal) -> AddTodo:
    return AddTodo(goal.id, goal.title, tags=(OBJECTIVE,))


def edit(ledger: Ledger, op: EditGoal) -> None:
    before = ledger.goal(op.id)
    goals.edit(ledger, op)
    goal = ledger.goal(op.id)
    if goal.objective.split() == before.objective.split():
        return
    ledger.put("goal.edited", evolve(goal, proof=None, finished_at=None), "objective")
    if coming := ledger.todos(goal.id, status=_YET_TO_START, limit=1):
        if OBJECTIVE in coming[0].tags:
            todos.edit(ledger, EditTodo(coming[0].id, title=goal.title))
    elif ledger.todos(goal.id, limit=1):
        # Otherwise the goal would finish with no agent ever having read the new objective.
        todos.add(ledger, objective_todo(goal))


RULES: Rules = {EditGoal: edit}
