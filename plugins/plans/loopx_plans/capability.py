"""The capability: it acts on the answer to a gate that an import opened."""

from collections.abc import Iterator

from loopx_core import (
    CancelTodo,
    GateResolved,
    GateState,
    Manifest,
    Observation,
    Operation,
    hookimpl,
)

from .history import IMPORTS

NAME = "plans"
HOLD = "plans.hold"
"""The kind of gate that stands before an item which its plan marks as blocked."""


class Plans:
    manifest = Manifest(
        api_version=1, summary="Import a plan file: loopx import FILE", records=(IMPORTS,)
    )

    @hookimpl
    def transition(self, observation: Observation) -> Iterator[Operation]:
        if isinstance(observation, GateResolved):
            gate = observation.gate
            if gate.kind == HOLD and gate.todo and gate.state is GateState.REJECTED:
                yield CancelTodo(gate.todo)
