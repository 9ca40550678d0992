"""The gates that wait for the owner. Those of an archived goal stay open, but wait for nobody."""

from loopx_core import Gate, GateState, Goal, GoalState, State


def waiting_gates(
    state: State, goal: str | None = None, *, limit: int, newest: bool = False
) -> list[Gate]:
    shelved = _shelved(state, goal)
    found = state.gates(goal, state=GateState.OPEN, limit=limit + len(shelved), newest=newest)
    return [gate for gate in found if gate.id not in shelved][:limit]


def count_waiting(state: State, goal: str | None = None) -> int:
    return state.count(Gate, goal, GateState.OPEN) - len(_shelved(state, goal))


def _shelved(state: State, goal: str | None) -> set[str]:
    """The ids of the open gates of archived goals."""
    if not state.count(Goal, state=GoalState.ARCHIVED):
        return set()
    gates = state.gates(goal, state=GateState.OPEN)
    asking = {gate.goal for gate in gates if gate.goal}
    archived = {id for id in asking if state.goal(id).state is GoalState.ARCHIVED}
    return {gate.id for gate in gates if gate.goal in archived}
