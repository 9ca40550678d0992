"""What waits for the owner, in every project. It reads present state, never history."""

from collections.abc import Iterator

from attrs import frozen

from loopx_core import Gate, GateState, GoalState, Kernel, State, headline

_RECENT_GOALS = 50


@frozen(kw_only=True)
class Item:
    """`kind` is `gate`, `budget` or `merge`. `command` deals with it, from the folder `root`."""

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


def inbox(kernel: Kernel, *, limit: int | None = 50) -> Inbox:
    """Open gates, spent budgets and finished work that is not merged; `limit` per project."""
    items, more = list[Item](), 0
    for project in kernel.projects():
        state = kernel.for_project(project.id).state(public=True)
        gates = state.gates(state=GateState.OPEN, limit=limit)
        more += state.count(Gate, state=GateState.OPEN) - len(gates)
        root = str(state.root) if state.root else None
        items += (
            Item(
                project=project.id,
                project_name=project.name,
                root=root,
                kind=kind,
                id=id,
                goal=goal,
                text=text,
                command=command,
            )
            for kind, id, goal, text, command in _waiting(state, gates, limit and _RECENT_GOALS)
        )
    return Inbox(tuple(items), more)


def _waiting(
    state: State, gates: list[Gate], finished: int | None
) -> Iterator[tuple[str, str, str | None, str, str]]:
    for gate in gates:
        yield "gate", gate.id, gate.goal, headline(gate.question, 200), f"loopx gate show {gate.id}"
    for goal in state.goals(GoalState.ACTIVE):
        if (short := state.shortfall(goal.id)) and not short.until:
            command = f"loopx goal set {goal.id} --{short.setting.replace('_', '-')} AMOUNT"
            yield "budget", goal.id, goal.id, short.reason, command
    for goal in state.goals(GoalState.DONE, limit=finished, newest=True):
        if goal.unmerged:
            text = f"{goal.title} is done ({goal.proof}), and not merged."
            yield "merge", goal.id, goal.id, text, f"loopx goal merge {goal.id}"
