"""`loopx todo`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import click

from loopx_core.cli.output import (
    ROWS,
    Group,
    all_option,
    emit,
    json_option,
    open_kernel,
    table,
    warn,
)
from loopx_core.cli.settings import assignments
from loopx_core.kernel.claiming import claim_todo
from loopx_core.kernel.decision import ExitCode, is_free, should_run
from loopx_core.state.convert import unstructure
from loopx_core.state.errors import Refused
from loopx_core.state.operations import (
    AddTodo,
    CancelTodo,
    EditTodo,
    Operation,
    ReleaseTodo,
    ReopenTodo,
)
from loopx_core.state.units import Duration, local_time
from loopx_core.state.values import Todo, TodoState, TodoStatus, headline
from loopx_core.views.totals import todo_spend

_OVER = (TodoStatus.DONE, TodoStatus.CANCELLED)
_goal_option = click.option("--goal", metavar="GOAL", help="The goal, if the project has several.")
_token_option = click.option("--token", default="", help="The token that `todo claim` gave.")
_yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask if other todos reopen.")
_after_option = click.option(
    "--after", multiple=True, metavar="ID", help="A todo that comes first. Repeatable."
)
_check_option = click.option("--check", metavar="CMD", help="Its own check, besides the goal's.")
_set_option = click.option(
    "--set", "pairs", multiple=True, metavar="NAME=VALUE", help="Any setting."
)


@click.group(cls=Group)
def todo() -> None:
    """Split a goal into todos, or work on one yourself.

    \b
    Example:
      loopx todo add "Parse dates" --check "pytest -q tests/test_dates.py"
    """


def _apply(operation: Operation, id: str, text: str) -> None:
    kernel = open_kernel()
    kernel.apply_transition(operation)
    emit(kernel.state().todo(id), text)


def _ids(after: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(id.strip() for given in after for id in given.split(",") if id.strip())


@todo.command()
@click.argument("title")
@_goal_option
@click.option("--id", default="", help="Its id. By default t1, t2, …")
@click.option("--detail", default="", help="More for the agent to read.")
@_after_option
@_check_option
@click.option(
    "--priority", type=click.IntRange(0, 4), default=2, help="0 goes first. By default 2."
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


@todo.command("set")
@click.argument("id")
@click.option("--title", help="A new title.")
@click.option("--detail", help="More for the agent to read.")
@_after_option
@_check_option
@click.option("--priority", type=click.IntRange(0, 4), help="0 goes first.")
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
    _apply(
        EditTodo(id, title=title, detail=detail, after=first, priority=priority, settings=settings),
        id,
        f"Changed todo {id}.",
    )


@todo.command("list")
@_goal_option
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
    rows = [
        (
            t.id,
            _standing(t),
            f"p{t.priority}",
            headline(t.title),
            _note(t),
        )
        for t in todos
    ]
    emit(
        todos,
        table(rows) or "No such todos. Finished ones show with --all.",
        more=more,
    )


def _standing(found: Todo) -> str:
    return f"done, {found.label}" if found.proof else found.label


def _note(found: Todo) -> str:
    if found.claim:
        return f"held by {found.claim.holder}"
    if waits_for := found.gates + found.blocked_by:
        return f"waits for {', '.join(waits_for[:4])}"
    return f"until {local_time(found.wait.until)}" if found.wait else ""


@todo.command()
@click.argument("id")
@json_option
def show(id: str) -> None:
    """Show a todo, with its handoff and its latest turns.

    \b
    Example:
      loopx todo show t1
    """
    state = open_kernel().state()
    found = state.todo(id)
    handoff = found.progress.handoff
    rows = [("goal", found.goal), ("state", f"{_standing(found)} {_note(found)}")]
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
    text = "\n".join(
        filter(
            None, [f"{found.id}: {found.title}", found.detail, *(f"- {c}" for c in found.criteria)]
        )
    )
    emit(found, f"{text}\n\n{table(row for row in rows if row[1])}")


@todo.command()
@click.argument("id", required=False)
@_goal_option
@click.option("--as", "holder", required=True, metavar="AGENT", help="Who takes it.")
@click.option("--lease", type=Duration.parse, default="30m", metavar="30m", help="For how long.")
@json_option
def claim(id: str | None, goal: str | None, holder: str, lease: Duration) -> None:
    """Take a todo, or the next that is ready. Exits with 5 if there is none.

    \b
    Example:
      loopx todo claim --as me
    """
    kernel = open_kernel()
    found = claim_todo(kernel, holder, todo=id, goal=goal, seconds=lease)
    if found is None or found.claim is None:
        emit(None, "")
        warn(f"Nothing to claim. {should_run(kernel.state(), goal)['reason']}")
        raise click.exceptions.Exit(ExitCode.WAITING)
    token = found.claim.token
    text = f"{found.id} is yours for {lease}: {headline(found.title)}"
    emit(
        unstructure(found) | {"token": token},
        f"{text}\nThen: loopx todo done {found.id} --token {token}",
    )


@todo.command()
@click.argument("id")
@_token_option
@click.option("-m", "--message", default="", help="A summary of the work.")
@json_option
def done(id: str, token: str, message: str) -> None:
    """Have the work in this checkout checked. The todo is done only if it passes.

    \b
    Example:
      loopx todo done t1 --token 12
    """
    from loopx_core.loop.agent.result import TurnResult
    from loopx_core.loop.schedule.outside import submit
    from loopx_core.state.values import Outcome

    kernel = open_kernel()
    turn = submit(kernel, id, token=token, result=TurnResult(outcome=Outcome.DONE, summary=message))
    found = kernel.state().todo(id)
    if turn.proof:
        emit(found, f"Todo {id} is done, {turn.proof}. {turn.reason}")
    elif found.gates or found.blocked_by:
        emit(found, f"Todo {id} {_note(found)}. {turn.reason}")
        raise click.exceptions.Exit(ExitCode.NEEDS_OWNER if found.gates else ExitCode.WAITING)
    elif found.progress.held_by == turn.id:  # Behind a gate on the whole goal.
        emit(found, turn.reason)
        raise click.exceptions.Exit(ExitCode.NEEDS_OWNER)
    else:
        log: Path = kernel.turn_folder(turn.id) / "check.log"
        advice = f"\nSee {log}" if log.exists() else ""
        raise Refused(f"Todo {id} is not done. {turn.reason}{advice}")


@todo.command()
@click.argument("id")
@_token_option
@json_option
def release(id: str, token: str) -> None:
    """Give a claimed todo back, or end its wait.

    \b
    Example:
      loopx todo release t1
    """
    kernel = open_kernel()
    found = kernel.state().todo(id)
    if not found.finished and _is_taken(found):
        from loopx_core.loop.agent.result import TurnResult
        from loopx_core.loop.schedule.outside import submit
        from loopx_core.state.values import Outcome

        submit(kernel, id, token=token, result=TurnResult(outcome=Outcome.PROGRESS))
        emit(kernel.state().todo(id), f"Todo {id} is open. The agent goes on from your work.")
    else:
        _apply(ReleaseTodo(id, token=token), id, f"Todo {id} is open.")


def _is_taken(found: Todo) -> bool:
    from loopx_core.loop.schedule.taking import is_taken

    return is_taken(open_kernel(), found)


@todo.command()
@click.argument("id")
@json_option
def take(id: str) -> None:
    """Work on a todo yourself, in a workdir that has the agent's work so far.

    \b
    Example:
      loopx todo take t3
    """
    from loopx_core.loop.schedule.taking import take_todo

    kernel = open_kernel()
    folder = take_todo(kernel, id)
    emit(
        unstructure(kernel.state().todo(id)) | {"folder": str(folder)},
        f"{id} is yours, in:\n  {folder}\n"
        f"Have it judged: loopx todo done {id}    Or hand it back: loopx todo release {id}",
    )


def _confirmation(id: str, yes: bool) -> Callable[[Sequence[str]], bool]:
    """Says which todos will reopen before anything changes, and asks if somebody is there."""

    def confirm(others: Sequence[str]) -> bool:
        warn(f"This needs the work of {id}, and will be open again: {', '.join(others)}.")
        return yes or not sys.stdin.isatty() or click.confirm("Go on?", default=True, err=True)

    return confirm


@todo.command()
@click.argument("id")
@_yes_option
@json_option
def cancel(id: str, yes: bool) -> None:
    """Drop a todo. If it is done, its work is taken out of the goal's, and kept.

    \b
    Example:
      loopx todo cancel t3
    """
    kernel = open_kernel()
    found, text = kernel.state().todo(id), f"Todo {id} is cancelled."
    if found.state is not TodoState.DONE:
        _apply(CancelTodo(id), id, text)
        return
    from loopx_core.cli.review import showing_checks
    from loopx_core.loop.review.changes import drop_todo

    with showing_checks() as listener:
        drop_todo(kernel, id, confirm=_confirmation(id, yes), listener=listener)
    emit(
        kernel.state().todo(id),
        f"Todo {id} is cancelled, and its work is out. To have it back: loopx todo reopen {id}\n"
        f"Finish the goal without it: loopx run {found.goal}",
    )


@todo.command()
@click.argument("id")
@click.option(
    "-m", "--message", default="", help="What to change. The agent gets it with the diff."
)
@_yes_option
@json_option
def reopen(id: str, message: str, yes: bool) -> None:
    """Make a finished or deferred todo open again. A revision folds into its commit.

    \b
    Example:
      loopx todo reopen t3 -m "Keep the old name as an alias"
    """
    kernel = open_kernel()
    found = kernel.state().todo(id)
    text = f"Todo {id} is open. Go on: loopx run {found.goal}"
    if found.state is not TodoState.DONE:
        _apply(ReopenTodo(id, comment=message), id, text)
        return
    from loopx_core.cli.review import showing_checks
    from loopx_core.loop.review.changes import revise_todo

    with showing_checks() as listener:
        revise_todo(kernel, id, message, confirm=_confirmation(id, yes), listener=listener)
    emit(kernel.state().todo(id), text)


@todo.command()
@click.argument("id")
@click.option("-m", "--message", default="", help="The message. Without it, your editor opens.")
@json_option
def reword(id: str, message: str) -> None:
    """Change the message of a done todo's commit.

    \b
    Example:
      loopx todo reword t3 -m "fix(dates): accept two-digit years"
    """
    from loopx_core.cli.review import edited
    from loopx_core.loop.review.changes import reword_todo

    kernel = open_kernel()
    reword_todo(kernel, id, lambda old: message or edited(old))
    emit(kernel.state().todo(id), f"The commit of {id} has its new message.")
