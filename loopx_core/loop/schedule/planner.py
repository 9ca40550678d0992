"""Plans: todos that somebody proposes, and the owner approves at one gate."""

from collections.abc import Sequence
from typing import Protocol

from attrs import evolve

from loopx_core.kernel.decision import should_run
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.packets import Health, HealthPacket
from loopx_core.kernel.transaction import Transaction
from loopx_core.loop.events import Listener
from loopx_core.loop.schedule.controller import run
from loopx_core.loop.settle.gates import plan_gate, plan_key
from loopx_core.state.errors import LoopXError
from loopx_core.state.operations import AddTodo, EditTodo
from loopx_core.state.values import (
    PLAN,
    Gate,
    Goal,
    Todo,
    TodoProposal,
    TodoStatus,
)

_TASK = """\
Read the project, and change nothing. Split the objective into todos that are each small enough \
for one sitting. Report them in your result as "todos": each has an "id", a "title", a "detail", \
"after" (the ids that it depends on) and a "check": a shell command that fails now and passes \
once that todo is done."""


class PlannerAdapter(Protocol):
    """Whatever can split a goal into todos, for `propose_plan`."""

    def plan(self, goal: Goal) -> Sequence[TodoProposal]:
        """The todos that would reach the goal."""

    def status(self) -> HealthPacket:
        """Whether the planner can work, and if not, why."""


class ProviderPlanner:
    """Any provider as a planner: it gets a turn, charged to the goal, whose edits are not kept."""

    def __init__(
        self, kernel: Kernel, provider: str = "", listener: Listener | None = None
    ) -> None:
        self._kernel, self._provider, self._listener = kernel, provider, listener
        self._status = HealthPacket(Health.OK, "Ready.")

    def status(self) -> HealthPacket:
        return self._status

    def plan(self, goal: Goal) -> Sequence[TodoProposal]:
        kernel, todo = self._kernel, self._todo(goal)
        while should_run(kernel.state(), goal.id)["task_id"] == todo:
            run(kernel, goal.id, once=True, listener=self._listener)
        state = kernel.state()
        if state.todo(todo).proof and (gate := state.gate_for(plan_key(goal.id))):
            self._status = HealthPacket(
                Health.OK, f"It proposed {len(gate.add_if_approved)} todos."
            )
            return gate.add_if_approved
        self._status = HealthPacket(
            Health.FAILING, f"No plan was made. {should_run(state, goal.id)['reason']}"
        )
        raise LoopXError(self._status.summary)

    def _todo(self, goal: Goal) -> str:
        unfinished = (TodoStatus.READY, TodoStatus.WAITING, TodoStatus.BLOCKED, TodoStatus.CLAIMED)
        for todo in self._kernel.state().todos(goal.id, status=unfinished, limit=5):
            if PLAN in todo.tags:
                return todo.id
        settings = {"lands": False} | ({"provider": self._provider} if self._provider else {})
        add = AddTodo(
            goal.id, "Plan the goal", detail=_TASK, priority=0, tags=(PLAN,), settings=settings
        )
        applied = self._kernel.apply_transition(
            lambda state: [evolve(add, id=(id := state.new_id(Todo))), EditTodo(id, position=0)]
        )
        return applied.ids("todo.added")[0]


def propose_plan(kernel: Kernel, goal: str | None, planner: PlannerAdapter) -> Gate:
    """Put a planner's todos before the owner. None of them, and no check, runs until approval."""
    found = kernel.state().goal(goal)
    proposals = tuple(planner.plan(found))

    def ask(transaction: Transaction) -> None:
        transaction.request([plan_gate(transaction, found.id, proposals)], kernel.actor)

    kernel.as_loop().transact(ask)
    gate = kernel.state().gate_for(plan_key(found.id))
    assert gate is not None
    return gate
