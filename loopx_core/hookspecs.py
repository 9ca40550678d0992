"""The five hooks. A capability implements any of them, and may leave out arguments it ignores."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from loopx_core.kernel.packets import HealthPacket, Section, Source, Surface
    from loopx_core.kernel.view import State
    from loopx_core.state.errors import Problem
    from loopx_core.state.observations import Observation
    from loopx_core.state.operations import Operation

hookspec = pluggy.HookspecMarker("loopx")
hookimpl = pluggy.HookimplMarker("loopx")


@hookspec(firstresult=True)
def ingest(source: Source, state: State) -> Observation | None:
    """Turn raw input into a typed observation. May do I/O. Raise `Refused` if it is unreadable."""


@hookspec(firstresult=True)
def validate(observation: Observation, state: State) -> Iterable[Problem | str] | None:
    """Return what is wrong. Pure. Any problem stops the change and is kept as evidence."""


@hookspec(firstresult=True)
def transition(observation: Observation, state: State) -> Iterable[Operation] | None:
    """Return the operations that follow. Pure: use `state.now` and `state.new_id`."""


@hookspec(firstresult=True)
def health(state: State) -> HealthPacket | None:
    """Give status, figures, and what to do about a fault. Runs only when asked for."""


@hookspec(firstresult=True)
def project(surface: Surface, state: State) -> Section | Iterable[Section] | None:
    """Add to a brief, report, board or metrics, for `state.goal_id` and `state.todo_id`."""
