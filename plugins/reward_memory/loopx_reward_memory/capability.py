"""The five hooks. Every write imports this module, so each hook imports its work when needed."""

from collections.abc import Iterable

import attrs

from loopx_core import (
    JSON,
    CancelTodo,
    ChangeRequested,
    Erase,
    GateResolved,
    HealthPacket,
    Manifest,
    Observation,
    Operation,
    Problem,
    RecordKind,
    ReopenTodo,
    Role,
    Scope,
    Section,
    Source,
    State,
    SteerGoal,
    Surface,
    TurnFinished,
    Visibility,
    WithdrawSteer,
    hookimpl,
)

NAME = "reward_memory"
OPENVIKING_KEY = "OPENVIKING_API_KEY"

_REMARKS = (SteerGoal, WithdrawSteer, CancelTodo, ReopenTodo)


def _not_negative(_settings: object, field: "attrs.Attribute[int]", value: int) -> None:
    if value < 0:
        raise ValueError(f"{field.name} must be 0 or more.")


@attrs.frozen
class MemorySettings:
    """The table `[reward_memory]`."""

    brief_memories: int = attrs.field(default=5, validator=_not_negative)
    brief_bytes: int = attrs.field(default=1600, validator=_not_negative)
    policy_bytes: int = attrs.field(default=3000, validator=_not_negative)
    agent_reads: tuple[str, ...] = ()
    model: str = ""


manifest = Manifest(
    api_version=1,
    summary="Puts your corrections, and the lessons of failed turns, in later briefs.",
    settings=MemorySettings,
    secrets=(OPENVIKING_KEY,),
    # memory.py has the classes. Every write loads this manifest, and most need none of them.
    records=(
        RecordKind("", dict[str, JSON]),
        RecordKind("original/", dict[str, JSON], visibility=Visibility.PRIVATE),
    ),
)


class MemoryChange(Observation):
    """An observation of this capability's own. It knows what is wrong with it, and what follows."""

    __slots__ = ()

    def problems(self, state: State) -> Iterable[Problem | str]:
        raise NotImplementedError

    def operations(self, state: State) -> Iterable[Operation]:
        raise NotImplementedError


def has_memories(state: State) -> bool:
    return bool(state.count_records() or state.count_records(scope=Scope.USER))


@hookimpl
def ingest(source: Source) -> Observation:
    from .ingestion import observe

    return observe(source)


@hookimpl
def validate(observation: Observation, state: State) -> Iterable[Problem | str] | None:
    if isinstance(observation, MemoryChange):
        return observation.problems(state)
    direct = isinstance(observation, ChangeRequested) and observation.capability == NAME
    if direct and state.actor.role is not Role.OWNER:
        return ["Only the owner can write memory's records directly. Use `remember`."]
    return None


@hookimpl
def transition(observation: Observation, state: State) -> Iterable[Operation] | None:
    if isinstance(observation, MemoryChange):
        return observation.operations(state)
    if isinstance(observation, TurnFinished):
        from .lessons.learning import after_turn

        return after_turn(observation.turn, state)
    if isinstance(observation, GateResolved):
        from .rules.corrections import after_answer

        return after_answer(observation.gate, state)
    if not isinstance(observation, ChangeRequested):
        return None
    if any(isinstance(operation, Erase) for operation in observation.operations):
        from .forgetting import after_erasure

        return after_erasure(observation, state)
    if any(isinstance(operation, _REMARKS) for operation in observation.operations):
        from .rules.corrections import after_request

        return after_request(observation, state)
    return None


@hookimpl
def health(state: State) -> HealthPacket:
    from .health import examine

    return examine(state)


@hookimpl
def project(surface: Surface, state: State) -> Iterable[Section] | None:
    if not has_memories(state):
        return None
    if surface is Surface.BRIEF:
        from .brief import sections

        return sections(state)
    from .overview import overview

    return overview(surface, state)
