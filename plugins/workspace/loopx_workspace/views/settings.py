"""A goal's settings."""

from loopx_core import EditGoal, GoalState, PluginKind
from loopx_workspace import fields
from loopx_workspace.pages import Pages
from loopx_workspace.views.goals import GOAL, render_goal
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")


def _groups(visit: Visit) -> tuple[list[fields.Group], list[fields.Group]]:
    state = visit.state
    goal = state.goal(visit.params["goal"])
    of_plugins = fields.plugin_groups(state, goal, visit.kernel.plugins)
    return fields.core_groups(state, goal), list(of_plugins)


@pages.get(f"{GOAL}/settings")
def show(visit: Visit) -> object:
    core, plugins = _groups(visit)
    providers = visit.kernel.plugins.names(PluginKind.PROVIDER)
    return render_goal(visit, "settings", core=core, plugins=plugins, providers=providers)


@pages.post(f"{GOAL}/settings")
def save(visit: Visit) -> object:
    form, (core, plugins) = visit.form, _groups(visit)
    settings = fields.changes(core + plugins, form)
    objective = form.get("objective", "").strip() if fields.is_edited(form, "objective") else None
    if objective is None and not settings:
        return visit.back("Nothing was changed.")
    before = visit.state.goal(visit.params["goal"])
    if objective is not None:
        fields.require_as_shown(form, "objective", before.objective, "The objective")
    if "provider" in settings or "command" in settings:
        fields.require_one_agent(form)
    visit.kernel.apply_transition(EditGoal(before.id, objective=objective, settings=settings))
    if before.state is GoalState.DONE and not visit.state.goal(before.id).proof:
        return visit.back("Saved. The goal is active again: it was done under other terms.")
    return visit.back("Saved. It holds from the next turn.")
