"""The ratchet. Each attempt is a todo with one turn: it lands with a gain, or it is dropped."""

from collections.abc import Iterator

from attrs import evolve

from loopx_core import (
    AddTodo,
    CancelTodo,
    ChangeRequested,
    FailureKind,
    GoalState,
    Manifest,
    Observation,
    Operation,
    Section,
    SetGoalState,
    Spend,
    State,
    Surface,
    Todo,
    TodoStatus,
    Turn,
    TurnFinished,
    Weight,
    WorkOffered,
    headline,
    hookimpl,
)

from .records import ATTEMPTS, STANDINGS, Attempt, Standing, attempt_name, latest_attempts
from .settings import Aim, aim_of
from .texts import for_the_agent, for_the_owner
from .verifier import measured

_TAG = "attempt"
_OPEN = (TodoStatus.READY, TodoStatus.CLAIMED, TodoStatus.WAITING, TodoStatus.BLOCKED)
_IN_A_BRIEF, _IN_A_REPORT = 40, 200
# After these the same attempt goes on, since the agent has not had its say.
_CUT_OFF = (
    FailureKind.INTERRUPTED,
    FailureKind.USAGE_LIMIT,
    FailureKind.TRANSIENT,
    FailureKind.AUTH,
    FailureKind.SETUP,
)


class Improve:
    manifest = Manifest(
        api_version=1,
        summary="Lands each true gain in a number, and drops the rest",
        settings=Aim,
        records=(STANDINGS, ATTEMPTS),
    )

    @hookimpl
    def validate(self, observation: Observation, state: State) -> Iterator[str]:
        if isinstance(observation, WorkOffered) and _is_measured(state, observation.turn):
            found = measured(observation.turn)
            if found is None:
                yield "Nothing was changed."
            elif not (found[1].comparison and found[1].comparison.is_gain):
                yield found[0].message

    @hookimpl
    def transition(self, observation: Observation, state: State) -> Iterator[Operation]:
        if isinstance(observation, TurnFinished) and _is_measured(state, observation.turn):
            yield from _after(state, observation.turn)
        elif isinstance(observation, ChangeRequested):
            for operation in observation.operations:
                if isinstance(operation, SetGoalState) and operation.state is GoalState.ACTIVE:
                    yield from _resumed(state, operation.id)

    @hookimpl
    def project(self, surface: Surface, state: State) -> Iterator[Section]:
        goal = state.goal_id
        aim = aim_of(state.settings(goal)) if goal else None
        if not (goal and aim and (standing := STANDINGS.get(state, goal))):
            return
        if surface is Surface.BRIEF:
            yield from for_the_agent(aim, standing, latest_attempts(state, goal, _IN_A_BRIEF))
        elif surface is Surface.REPORT:
            attempts = latest_attempts(state, goal, _IN_A_REPORT)
            yield Section("The number", for_the_owner(aim, standing, attempts))


def _is_measured(state: State, turn: Turn) -> bool:
    settings = state.settings(turn.goal, turn.todo)
    return settings.lands and bool(aim_of(settings) and STANDINGS.get(state, turn.goal))


def new_attempts(state: State, goal: str, count: int) -> Iterator[AddTodo]:
    """The goal's check is each attempt's own, so that it holds even if that is not the last."""
    found, settings = state.goal(goal), state.settings(goal)
    check = "" if settings.allow_failing else settings.check
    for _ in range(count):
        yield AddTodo(goal, found.title, tags=(_TAG,), settings={"check": check} if check else {})


def _after(state: State, turn: Turn) -> Iterator[Operation]:
    aim, standing = aim_of(state.settings(turn.goal)), STANDINGS.get(state, turn.goal)
    assert aim is not None
    assert standing is not None
    todo = state.todo(turn.todo)
    standing = evolve(standing, unpaid=standing.unpaid + turn.spend)
    if not turn.proof and (todo.finished or _goes_on(state, todo, turn)):
        yield STANDINGS.put(turn.goal, standing, goal=turn.goal)
        return
    attempt, standing = _scored(aim, standing, turn)
    yield ATTEMPTS.put(attempt_name(turn.goal, standing.attempts), attempt, goal=turn.goal)
    yield STANDINGS.put(turn.goal, standing, goal=turn.goal)
    if not turn.proof:
        yield CancelTodo(todo.id)
    others = [each for each in state.todos(turn.goal, status=_OPEN) if each.id != todo.id]
    if aim.is_reached(standing.best):
        yield from (CancelTodo(each.id) for each in others if _TAG in each.tags)
    elif standing.misses >= aim.patience and state.goal(turn.goal).state is GoalState.ACTIVE:
        reason = f"{standing.misses} attempts in a row gained nothing."
        yield SetGoalState(turn.goal, GoalState.STOPPED, reason)
    elif state.goal(turn.goal).state is not GoalState.ARCHIVED:
        yield from new_attempts(state, turn.goal, aim.jobs - len(others))


def _goes_on(state: State, todo: Todo, turn: Turn) -> bool:
    is_held = todo.progress.held_by or todo.wait or todo.claim or state.barrier(todo)
    return turn.failure in _CUT_OFF or bool(is_held)


def _scored(aim: Aim, standing: Standing, turn: Turn) -> tuple[Attempt, Standing]:
    finding, found = measured(turn) or (None, None)
    comparison = found and found.comparison
    attempt = Attempt(
        turn=turn.id,
        todo=turn.todo,
        number=comparison.new if comparison else None,
        best=standing.best,
        summary=headline(turn.summary, 200),
        files=tuple(file.path for file in turn.files[:5]),
    )
    standing = evolve(standing, attempts=standing.attempts + 1)
    if turn.proof and found and comparison:
        gain = aim.gain(comparison.old, comparison.new)
        return (
            evolve(attempt, best=comparison.new, gain=gain, spent=standing.unpaid),
            evolve(standing, best=comparison.new, output=found.output, misses=0, unpaid=Spend()),
        )
    objections = [str(each) for each in turn.findings if each.weight is Weight.OBJECTION]
    is_a_loss = finding and not (comparison and comparison.is_gain)
    reason = " ".join(objections[:3]) or (finding.message if finding and is_a_loss else turn.reason)
    return evolve(attempt, reason=headline(reason, 300)), evolve(
        standing, misses=standing.misses + 1
    )


def _resumed(state: State, goal: str) -> Iterator[Operation]:
    aim, standing = aim_of(state.settings(goal)), STANDINGS.get(state, goal)
    if aim and standing and not aim.is_reached(standing.best):
        yield STANDINGS.put(goal, evolve(standing, misses=0), goal=goal)
        yield from new_attempts(state, goal, aim.jobs - state.tally(goal).unfinished)
