"""Sinks: delivery of public evidence after commit, from a stored cursor, at least once."""

from collections.abc import Sequence
from functools import cache
from typing import Protocol

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.plugins import PluginKind, family_of
from loopx_core.kernel.switches import in_use
from loopx_core.state.values import Actor, Evidence, Goal, Role

_BATCH = 500


class Sink(Protocol):
    """Gets a project's public evidence, from one worker at a time.

    `kernel` acts as the capability of the sink's name. If `deliver` raises, the same events come
    again later, perhaps with more after them. A sink has a `manifest`, and may have:

    - `linger`: the seconds to wait for more events to batch;
    - `grace`: the seconds (5 by default) that a run which is over waits for its last delivery;
    - `start(kernel)`: called before a worker's first delivery, to catch up with the present.
    """

    def deliver(self, kernel: Kernel, events: Sequence[Evidence]) -> None: ...


class Task(Protocol):
    """Background work for one project, every `interval` seconds, by one worker at a time.

    It has a `manifest`. It may have `grace`, as a sink may, and `close(kernel)`, which is called
    when its worker leaves.
    """

    interval: float

    def run(self, kernel: Kernel) -> None: ...


def handle_for(kernel: Kernel, name: str) -> Kernel:
    """The kernel as a sink or a task gets it."""
    family = family_of(name)
    return Kernel(kernel._opened, Actor(Role.CAPABILITY, family), family)


def follow_switches(kernel: Kernel) -> None:
    """Start the cursor of each sink that is on at the present, and drop those of the others."""
    marks, wanted = kernel.as_loop().bookmarks(), in_use(kernel.state(), PluginKind.SINK)
    # Only those installed here: another machine may host a sink that this one lacks.
    for name in kernel.plugins.names(PluginKind.SINK):
        cursor = marks.get(f"cursor/{name}")
        if (cursor is None) == (name in wanted):
            marks.replace(
                f"cursor/{name}", cursor, kernel.state().head()[0] if cursor is None else None
            )


def backlog(kernel: Kernel, name: str) -> int:
    """How much evidence a sink has yet to see."""
    cursor: int | None = kernel.as_loop().bookmarks().get(f"cursor/{name}")
    return 0 if cursor is None else kernel.state().head()[0] - cursor


def deliver_batch(kernel: Kernel, name: str) -> bool:
    """Hand a sink its next events, and move its cursor past them. False if there were none."""
    marks, state = kernel.as_loop().bookmarks(), kernel.state(public=True)
    cursor, head = marks.get(f"cursor/{name}"), state.head()[0]
    if cursor is None or cursor >= head:
        return False
    end = min(head, cursor + _BATCH)

    @cache
    def wanted(goal: str | None) -> bool:
        return state.is_enabled(name, goal if goal and state.find(Goal, goal) else None)

    if events := [e for e in state.evidence(since=cursor, before=end + 1) if wanted(e.goal)]:
        sink: Sink = kernel.plugins.load(PluginKind.SINK, name)
        sink.deliver(handle_for(kernel, name), events)
    marks.replace(f"cursor/{name}", cursor, end)
    return True
