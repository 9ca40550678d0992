"""`loopx todo`: adding, changing and showing todos."""

import click

from loopx_core.cli.output import (
    ROWS,
    LazyGroup,
    all_option,
    emit,
    json_option,
    open_kernel,
    table,
)
from loopx_core.cli.settings import assignments
from loopx_core.kernel.decision import is_free
from loopx_core.state.operations import (
    AddTodo,
    EditTodo,
)
from loopx_core.state.units import local_time
from loopx_core.state.values import Todo, TodoStatus, headline
from loopx_core.views.totals import todo_spend

_OVER = (TodoStatus.DONE, TodoStatus.CANCELLED)
goal_option = click.option("--goal", metavar="GOAL", help="The goal, if the project has several.")
_after_option = click.option(
    "--after", multiple=True, metavar="ID", help="A todo that comes first. Repeatable."
)
_check_option = click.option("--check", metavar="CMD", help="Its own check, besides the goal's.")
_set_option = click.option(
    "--set", "pairs", multiple=True, metavar="NAME=VALUE", help="Any setting. Repeatable."
)


_SECTIONS = {
    "Plan the work": dict.fromkeys(("add", "set", "list", "show"), "todo"),
    "Review it": dict.fromkeys(("reopen", "cancel", "reword"), "todo_review"),
    "Do it yourself": dict.fromkeys(("take", "done", "release", "claim"), "todo_by_hand"),
}


@click.group(cls=LazyGroup, sections=_SECTIONS)
def todo() -> None:
    """Split a goal into todos, or work on one yourself.

    \b
    Example:
      loopx todo add "Parse dates" --check "pytest -q tests/test_dates.py"
    """


def _ids(after: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(id.strip() for given in after for id in given.split(",") if id.strip())


@click.command()
@click.argument("title")
@goal_option
@click.option("--id", default="", help="Its id. By default, the next of t1, t2, …")
@click.option("--detail", default="", help="More for the agent to read.")
@_after_option
@_check_option
@click.option(
    "--priority",
    type=click.IntRange(0, 4),
    default=2,
    metavar="N",
    help="0 is first. By default, 2.",
)
@_set_option
@json_option
def add(
    title: str,
    goal: str | None,
    id: str,
    detail: str,
    after: tuple[str, ...],
    check: str | None,
    priority: int,
    pairs: tuple[str, ...],
) -> None:
    """Add a todo to a goal.

    \b
    Example:
      loopx todo add "Document it" --after t1 --priority 3
    """
    kernel, settings = open_kernel(), assignments(pairs) | ({"check": check} if check else {})
    state, first = kernel.state(), _ids(after)
    owner = state.todo(first[0]).goal if first and not goal else state.goal(goal).id
    operation = AddTodo(
        owner, title, id=id, detail=detail, after=first, priority=priority, settings=settings
    )
    id = kernel.apply_transition(operation).ids("todo.added")[0]
    emit(state.todo(id), f"Added todo {id}.")


@click.command("set")
@click.argument("id")
@click.option("--title", help="A new title.")
@click.option("--detail", help="More for the agent to read.")
@_after_option
@_check_option
@click.option("--priority", type=click.IntRange(0, 4), metavar="N", help="0 is first.")
@_set_option
@json_option
def set_(
    id: str,
    title: str | None,
    detail: str | None,
    after: tuple[str, ...],
    check: str | None,
    priority: int | None,
    pairs: tuple[str, ...],
) -> None:
    """Change a todo. --after replaces its dependencies, and --after "" removes them.

    \b
    Example:
      loopx todo set t2 --priority 0
    """
    settings = assignments(pairs) | ({} if check is None else {"check": check or None})
    first = _ids(after) if after else None
    change = EditTodo(
        id, title=title, detail=detail, after=first, priority=priority, settings=settings
    )
    if change == EditTodo(id):
        raise click.UsageError("Say what to change, such as --priority 0.")
    kernel = open_kernel()
    kernel.apply_transition(change)
    emit(kernel.state().todo(id), f"Changed todo {id}.")


@click.command("list")
@goal_option
@click.option("--ready", is_flag=True, help="Only those that can be claimed now.")
@all_option
@json_option
def list_(goal: str | None, ready: bool, all: bool) -> None:
    """List todos in the order in which they would run.

    \b
    Example:
      loopx todo list --ready
    """
    state = open_kernel().state()
    goal = goal and state.goal(goal).id
    wanted = [TodoStatus.READY] if ready else [s for s in TodoStatus if all or s not in _OVER]
    todos = state.todos(goal, status=wanted, limit=None if all else ROWS)
    more = sum(state.tally(goal).status[status] for status in wanted) - len(todos)
    if ready:
        lapsing = state.todos(goal, status=(TodoStatus.CLAIMED, TodoStatus.WAITING), limit=ROWS)
        todos += [each for each in lapsing if is_free(each, state.now)]
        todos = [each for each in todos if not state.barrier(each)]
    rows = [(t.id, _standing(t), f"p{t.priority}", headline(t.title), hindrance(t)) for t in todos]
    if ready:
        none = "No todo is ready. See why: loopx status"
    elif all:
        none = 'No todo yet. Add one: loopx todo add "TITLE"'
    else:
        none = "No todo is open. Finished ones show with --all."
    emit(todos, table(rows) or none, more=more)


def _standing(found: Todo) -> str:
    return f"done, {found.label}" if found.proof else found.label


def hindrance(found: Todo) -> str:
    """Who has the todo, or what it waits for."""
    if found.claim:
        return f"held by {found.claim.holder}"
    if waits_for := found.gates + found.blocked_by:
        return f"waits for {', '.join(waits_for[:4])}"
    return f"until {local_time(found.wait.until)}" if found.wait else ""


@click.command()
@click.argument("id")
@json_option
def show(id: str) -> None:
    """Show a todo, with the agent's notes and its latest turns.

    \b
    Example:
      loopx todo show t1
    """
    state = open_kernel().state()
    found = state.todo(id)
    handoff = found.progress.handoff
    rows = [("goal", found.goal), ("state", f"{_standing(found)} {hindrance(found)}")]
    rows += [
        ("priority", str(found.priority)),
        ("after", ", ".join(found.after)),
        ("assignee", found.assignee),
    ]
    rows += [(name, str(value)) for name, value in found.settings.items()]
    rows += [("summary", handoff.summary), ("next", handoff.next)]
    if (spent := todo_spend(state, id)).turns:
        rows.append(("spent", str(spent)))
    if found.progress.work and not found.proof:
        rows.append(("work", f'git --git-dir "{state.snapshots}" show {found.progress.work[:10]}'))
    if (kept := open_kernel().project_folder / "kept" / id).exists():
        rows.append(("kept", f"{kept} has the agent's stashes, branches and ignored files"))
    rows += [("comment", text) for text in found.comments]
    rows += [(t.id, t.reason or "Running.") for t in reversed(state.turns(todo=id, limit=8))]
    lines = [f"{found.id}: {found.title}", found.detail, *(f"- {c}" for c in found.criteria)]
    text = "\n".join(filter(None, lines))
    emit(found, f"{text}\n\n{table(row for row in rows if row[1])}")
