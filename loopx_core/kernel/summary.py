"""What a project's files say of it, for a person who opens them."""

from loopx_core.kernel.view import State
from loopx_core.state.values import TodoStatus, headline

_SHOWN = 20
_UNFINISHED = (TodoStatus.CLAIMED, TodoStatus.READY, TodoStatus.WAITING, TodoStatus.BLOCKED)


def describe(state: State) -> tuple[list[dict[str, str]], str]:
    """The registry's list of goals, and the text of STATE.md."""
    goals = state.goals(limit=200, newest=True)
    lines = [f"# {state.project.name}", "", "LoopX writes this file; edits to it are lost."]
    if gates := state.waiting_gates(limit=_SHOWN)[0]:
        lines += ["", "## Needs you", ""]
        lines += [f"- {gate.id}: {headline(gate.question, 200)}" for gate in gates]
    for goal in state.latest_goals(_SHOWN):
        tally = state.tally(goal.id)
        lines += ["", f"## {goal.id}: {goal.title}", ""]
        lines += [f"{goal.state}; {tally}; {goal.spent}", ""]
        for todo in state.todos(goal.id, status=_UNFINISHED, limit=_SHOWN):
            lines.append(f"- {todo.id} ({todo.label}): {headline(todo.title)}")
        if tally.unfinished > _SHOWN:
            lines.append(f"- and {tally.unfinished - _SHOWN} more")
    listed = [{"id": goal.id, "state": goal.state.value, "title": goal.title} for goal in goals]
    return listed, "\n".join(lines).rstrip() + "\n"
