"""What waits for the owner, in every project. It reads present state, never history."""

from collections.abc import Iterator
from typing import NamedTuple

from attrs import frozen

from loopx_core import (
    ROWS,
    Gate,
    Kernel,
    LoopXError,
    State,
    StoreFault,
    headline,
    totals,
)


class _Waiting(NamedTuple):
    """An item, without its project."""

    kind: str
    id: str
    goal: str | None
    text: str
    command: str


@frozen
class Item:
    """`kind` is gate, merge, budget, stuck or fault. `command` deals with it, run in `root`."""

    project: str
    project_name: str
    root: str | None
    kind: str
    id: str
    goal: str | None
    text: str
    command: str


@frozen
class Inbox:
    """`more` counts the items that were left out."""

    items: tuple[Item, ...]
    more: int = 0


def inbox(kernel: Kernel, *, limit: int | None = ROWS) -> Inbox:
    """Open gates, finished work that is not merged, and stuck goals; `limit` per project."""
    items, more = list[Item](), 0
    for project in kernel.projects():
        state = kernel.for_project(project.id).state(public=True)
        gates, total = state.waiting_gates(limit=limit)
        more += total - len(gates)
        root = str(state.root) if state.root else None
        chores = list(_chores(state))
        more += len(chores) - len(chores[:limit])
        waiting = [*map(_gate, gates), *chores[:limit]]
        items += (Item(project.id, project.name, root, *each) for each in waiting)
    return Inbox(tuple(items), more)


def _gate(gate: Gate) -> _Waiting:
    question = headline(gate.question, 200)
    return _Waiting("gate", gate.id, gate.goal, question, f"loopx gate show {gate.id}")


def _chores(state: State) -> Iterator[_Waiting]:
    try:
        whole = totals(state)
    except StoreFault:
        raise
    except LoopXError as error:  # One project's broken settings must hide nothing else.
        yield _Waiting("fault", state.project.id, None, headline(str(error), 300), "loopx health")
        return
    for goal in whole.to_merge:
        text = f"{goal.title} is done ({goal.proof}), and not merged."
        yield _Waiting("merge", goal.id, goal.id, text, f"loopx goal merge {goal.id}")
    for goal in whole.out_of_budget:
        if short := state.shortfall(goal.id):
            command = f"loopx goal set {goal.id} --{short.setting.replace('_', '-')} AMOUNT"
            yield _Waiting("budget", goal.id, goal.id, short.reason, command)
    for goal in whole.stuck:
        text = f"The open todos of {goal.id} wait for deferred ones."
        yield _Waiting("stuck", goal.id, goal.id, text, f"loopx todo list --goal {goal.id}")
