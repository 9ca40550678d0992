"""`loopx todo reopen`, `cancel` and `reword`: changing one todo's part of the work."""

import sys
from collections.abc import Callable, Sequence

import click

from loopx_core.cli.output import (
    emit,
    json_option,
    open_kernel,
    warn,
)
from loopx_core.cli.review import edited, showing_checks
from loopx_core.state.operations import (
    CancelTodo,
    ReopenTodo,
)
from loopx_core.state.values import TodoState

_TAKING_OUT = "Taking the work of {} out. Any todo that came after it is checked again."
_yes_option = click.option(
    "-y", "--yes", is_flag=True, help="Do not ask, even if other todos must reopen."
)


def _confirmation(id: str, yes: bool) -> Callable[[Sequence[str]], bool]:
    """Says which todos will reopen before anything changes, and asks if somebody is there."""

    def confirm(others: Sequence[str]) -> bool:
        warn(f"Later work needs that of {id}, and will be open again: {', '.join(others)}.")
        return yes or not sys.stdin.isatty() or click.confirm("Go on?", default=True, err=True)

    return confirm


@click.command()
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
    found = kernel.state().todo(id)
    if found.state is not TodoState.DONE:
        kernel.apply_transition(CancelTodo(id))
        emit(kernel.state().todo(id), f"Todo {id} is cancelled.")
        return
    from loopx_core.loop.review.changes import drop_todo

    warn(_TAKING_OUT.format(id))
    with showing_checks() as listener:
        drop_todo(kernel, id, confirm=_confirmation(id, yes), listener=listener)
    emit(
        kernel.state().todo(id),
        f"Todo {id} is cancelled, and its work is out. To have it back: loopx todo reopen {id}\n"
        f"Finish the goal without it: loopx run {found.goal}",
    )


@click.command()
@click.argument("id")
@click.option(
    "-m", "--message", default="", help="What to change. The agent gets it with the diff."
)
@_yes_option
@json_option
def reopen(id: str, message: str, yes: bool) -> None:
    """Open a todo again, to have its work revised.

    The old work and the revision become one commit. It also opens a cancelled or deferred todo.

    \b
    Example:
      loopx todo reopen t3 -m "Keep the old name as an alias"
    """
    kernel = open_kernel()
    found = kernel.state().todo(id)
    text = f"Todo {id} is open. Go on: loopx run {found.goal}"
    if found.state is not TodoState.DONE:
        kernel.apply_transition(ReopenTodo(id, comment=message))
        emit(kernel.state().todo(id), text)
        return
    from loopx_core.loop.review.changes import revise_todo

    warn(_TAKING_OUT.format(id))
    with showing_checks() as listener:
        revise_todo(kernel, id, message, confirm=_confirmation(id, yes), listener=listener)
    emit(kernel.state().todo(id), text)


@click.command()
@click.argument("id")
@click.option("-m", "--message", default="", help="The message. Without it, your editor opens.")
@json_option
def reword(id: str, message: str) -> None:
    """Change the message of a done todo's commit.

    \b
    Example:
      loopx todo reword t3 -m "fix(dates): accept two-digit years"
    """
    from loopx_core.loop.review.changes import reword_todo

    kernel = open_kernel()
    reword_todo(kernel, id, lambda old: message or edited(old))
    emit(kernel.state().todo(id), f"The commit of {id} has its new message.")
