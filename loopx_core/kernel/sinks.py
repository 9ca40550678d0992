"""Sinks: delivery of public evidence after commit, from a stored cursor, at least once."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Protocol

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.host import PluginKind
from loopx_core.state.values import Actor, Evidence, Goal, GoalState, Role

_BATCH = 500


class Sink(Protocol):
    """It has a `manifest`. It may have `linger`, the seconds to wait for more events to batch, and
    `grace`, the seconds (5 by default) that a run which is over waits for its last delivery.

    `kernel` acts as the capability of the sink's name. If `deliver` raises, the same events come
    again later, perhaps with more after them. One worker at a time delivers for a project.
    """

    def deliver(self, kernel: Kernel, events: Sequence[Evidence]) -> None: ...


class Task(Protocol):
    """Background work for one project, every `interval` seconds, by one worker at a time.

    It has a `manifest`. It may have `grace`, as a sink may, and `close(kernel)`, which is called
    when its worker leaves.
    """

    interval: float

    def run(self, kernel: Kernel) -> None: ...


class Backlog(NamedTuple):
    """How much evidence a sink has yet to see, and why its last delivery failed."""

    events: int
    error: str


def handle_for(kernel: Kernel, name: str) -> Kernel:
    """The kernel as a sink or a task gets it. `lark.board` shares the records of `lark`."""
    family = name.partition(".")[0]
    return Kernel(kernel._site, Actor(Role.CAPABILITY, family), family)


def in_use(kernel: Kernel, kind: PluginKind) -> list[str]:
    """The plugins of a kind that are on for the project, or for any of its goals."""
    if not kernel.plugins.names(kind):
        return []
    state = kernel.state()
    goals = [g for g in state.goals(limit=200, newest=True) if g.state is not GoalState.ARCHIVED]
    scopes = [None, *(g.id for g in goals if any(n.startswith("plugins.") for n in g.settings))]
    return sorted(
        {n for goal in scopes for n in kernel.plugins.enabled(kind, state.settings(goal))}
    )


def follow_switches(kernel: Kernel) -> None:
    """Start the cursor of each sink that is on at the present, and drop those of the others."""
    marks, wanted = kernel._core().bookmarks(), in_use(kernel, PluginKind.SINK)
    # Only those installed here: another machine may host a sink that this one lacks.
    for name in kernel.plugins.names(PluginKind.SINK):
        cursor = marks.get(f"cursor/{name}")
        if (cursor is None) == (name in wanted):
            marks.replace(
                f"cursor/{name}", cursor, kernel.state().head()[0] if cursor is None else None
            )


def backlog(kernel: Kernel, name: str) -> Backlog:
    marks = kernel._core().bookmarks()
    cursor, head = marks.get(f"cursor/{name}"), kernel.state().head()[0]
    return Backlog(0 if cursor is None else head - cursor, marks.get(f"error/sink/{name}") or "")


def deliver_batch(kernel: Kernel, name: str) -> bool:
    """Hand a sink its next events, and move its cursor past them. False if there were none."""
    marks, state = kernel._core().bookmarks(), kernel.state(public=True)
    cursor, head = marks.get(f"cursor/{name}"), state.head()[0]
    if cursor is None or cursor >= head:
        return False
    end = min(head, cursor + _BATCH)

    @cache
    def wanted(goal: str | None) -> bool:
        known = goal if goal and state.find(Goal, goal) else None
        return kernel.plugins.is_enabled(name, state.settings(known))

    if events := [e for e in state.evidence(since=cursor, before=end + 1) if wanted(e.goal)]:
        sink: Sink = kernel.plugins.load(PluginKind.SINK, name)
        sink.deliver(handle_for(kernel, name), events)
    marks.replace(f"cursor/{name}", cursor, end)
    return True
