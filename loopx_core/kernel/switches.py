"""Where a plugin is on, across a project and its goals."""

from loopx_core.kernel.plugins import PluginKind, family_of
from loopx_core.kernel.view import State
from loopx_core.state.operations import Configure, Operation
from loopx_core.state.values import GoalState, Role


def enabled_in(state: State, plugin: str) -> list[str | None]:
    """Where a plugin is on: None for the project, then the recent goals that switch plugins."""
    return [goal for goal in _scopes(state) if state.is_enabled(plugin, goal)]


def in_use(state: State, kind: PluginKind) -> list[str]:
    """The plugins of a kind that are on for the project, or for any of its goals."""
    host = state._site.plugins
    scopes = _scopes(state) if host.names(kind) else []
    return sorted({name for goal in scopes for name in host.enabled(kind, state.layers(goal))})


def _scopes(state: State) -> list[str | None]:
    goals = (g for g in state.goals(limit=200, newest=True) if g.state is not GoalState.ARCHIVED)
    return [None, *(g.id for g in goals if any(n.startswith("plugins.") for n in g.settings))]


def switch_on(state: State, plugin: str) -> list[Operation]:
    """What turns a plugin on for the project: nothing if the owner has chosen, or for an agent."""
    switch = f"plugins.{family_of(plugin)}"
    chosen = any(switch in layer for layer in state.layers())
    return [] if chosen or state.actor.role is Role.AGENT else [Configure({switch: True})]
