"""Where a plugin is on, across a project and its goals."""

from loopx_core.kernel.plugins import PluginKind, family_of
from loopx_core.kernel.view import State
from loopx_core.state.operations import Configure, Operation
from loopx_core.state.values import Goal, GoalState, Role
from loopx_core.store.protocol import RowQuery

_RECENT = 200
_LIVE = (GoalState.ACTIVE, GoalState.PAUSED)


def enabled_in(state: State, plugin: str) -> list[str | None]:
    """Where a plugin is on: None for the project, then goals that are recent or can still run."""
    return [goal for goal in _scopes(state) if state.is_enabled(plugin, goal)]


def in_use(state: State, kind: PluginKind) -> list[str]:
    """The plugins of a kind that are on for the project, or for any of its goals."""
    host = state._opened.plugins
    scopes = _scopes(state) if host.names(kind) else []
    return sorted({name for goal in scopes for name in host.enabled(kind, state.layers(goal))})


def _scopes(state: State) -> list[str | None]:
    """A run asks after every change, so the many old goals that are over are never decoded."""
    rows = state._rows(RowQuery("goal", "rank", reverse=True, not_state=GoalState.ARCHIVED))
    older = (row for row in rows[_RECENT:] if row.state in _LIVE or '"every"' in row.body)
    goals = (state._value(Goal, row) for row in (*rows[:_RECENT], *older) if "plugins." in row.body)
    return [None, *(g.id for g in goals if any(n.startswith("plugins.") for n in g.settings))]


def switch_on(state: State, plugin: str) -> list[Operation]:
    """What turns a plugin on for the project: nothing if the owner has chosen, or for an agent."""
    switch = f"plugins.{family_of(plugin)}"
    chosen = any(switch in layer for layer in state.layers())
    return [] if chosen or state.actor.role is Role.AGENT else [Configure({switch: True})]
