"""`loopx goal diff`, `sync` and `merge`: the morning review."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, TYPE_CHECKING

import click

from loopx_core.cli.output import emit, json_option, open_kernel, printable, wants_json
from loopx_core.kernel.decision import ExitCode
from loopx_core.kernel.handle import Kernel
from loopx_core.state.convert import unstructure
from loopx_core.state.errors import Refused
from loopx_core.system.git import REPOSITORY_VARIABLES, git
from loopx_core.views.status import goal_status

if TYPE_CHECKING:
    from loopx_core.loop.events import Listener
    from loopx_core.loop.review.diff import DiffPart, GoalDiff

_goal_argument = click.argument("id", metavar="[GOAL]", required=False)


@contextmanager
def showing_checks() -> Iterator["Listener"]:
    from loopx_core.cli.display import Display

    display = Display()
    try:
        yield display
    finally:
        display.clear()


def edited(text: str) -> str:
    """The text as the owner leaves it in the editor that their git uses."""
    return click.edit(text, editor=git("var", "GIT_EDITOR"), require_save=False) or ""


@click.command()
@_goal_argument
@click.option("--todo", metavar="ID", help="Only this todo's commit.")
@click.option("--by-todo", is_flag=True, help="Each commit in turn.")
@click.option("--stat", is_flag=True, help="Only the files, and how much each changes.")
@click.option("--color/--no-color", default=None, help="By default, colour is for a terminal only.")
@click.option("--no-pager", is_flag=True, help="Print it all at once.")
@json_option
def diff(
    id: str | None, todo: str | None, by_todo: bool, stat: bool, color: bool | None, no_pager: bool
) -> None:
    """Show exactly what a merge would bring, with the findings on it.

    From then on, `goal merge` refuses work that is newer than your last look.

    \b
    Example:
      loopx goal diff --by-todo --stat
    """
    from loopx_core.loop.review.diff import diff_files, diff_text, goal_diff
    from loopx_core.loop.review.looks import remember_look

    kernel = open_kernel()
    found = goal_diff(kernel, kernel.state().todo(todo).goal if todo and not id else _chosen(id))
    shown = [found.part(todo)] if todo else found.parts if by_todo else [found]
    remember_look(kernel, found, todo)
    if wants_json():
        whole = found.part(todo) if todo else found
        patch = "" if stat else diff_text(kernel, whole)
        emit(
            unstructure(found) | unstructure({"files": diff_files(kernel, whole), "patch": patch}),
            "",
        )
    elif not found.parts:
        emit(found, f"A merge of {found.goal} would bring nothing.")
    else:
        on_terminal = sys.stdout.isatty()
        color = on_terminal and "NO_COLOR" not in os.environ if color is None else color
        with _pager(on_terminal and not no_pager) as output, suppress(BrokenPipeError):
            for each in shown:
                _show(kernel, each, output, stat=stat, color=color)


def _chosen(id: str | None) -> str:
    from loopx_core.kernel.merged import goal_to_merge

    return goal_to_merge(open_kernel().state(), id).id


def _show(
    kernel: Kernel, shown: "GoalDiff | DiffPart", output: IO[bytes], *, stat: bool, color: bool
) -> None:
    import subprocess

    from loopx_core.loop.review.diff import DiffPart, repository_for
    from loopx_core.system.repository import NAME_LARGE_FILES

    lines: list[tuple[str, str]] = []
    if isinstance(shown, DiffPart):
        whose = f"{shown.todo} [{shown.proof}]" if shown.todo else "Your commit"
        lines.append((f"{whose} {shown.subject}", "cyan"))
    elif shown.conflicts:
        text = f"This conflicts with your commits in {', '.join(shown.conflicts[:8])}."
        lines.append((f"{text} First: loopx goal sync {shown.goal}", "red"))
    lines += [(f"{each.weight.capitalize()}: {each}", "yellow") for each in shown.findings]
    for text, colour in lines:
        line = printable(" ".join(text.splitlines()))
        output.write(
            f"{click.style(line, fg=colour) if color else line}\n".encode(errors="replace")
        )
    output.flush()
    options = ["--color=always" if color else "--color=never", "--no-relative", "--no-ext-diff"]
    options.append("--stat" if stat else "--patch")
    env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    done = subprocess.run(
        ["git", "--no-pager", *NAME_LARGE_FILES, "diff", *options, shown.old, shown.new, "--"],
        cwd=kernel.root,
        env={**env, **repository_for(kernel).env},
        stdout=output,
    )
    if done.returncode > 0:
        raise click.exceptions.Exit(ExitCode.ERROR)
    if isinstance(shown, DiffPart):
        output.write(b"\n")


@contextmanager
def _pager(wanted: bool) -> Iterator[IO[bytes]]:
    """The pager that the owner's git uses, started as git starts it."""
    import subprocess

    if not wanted:
        yield sys.stdout.buffer
        return
    env = {"LESS": "FRX", "LV": "-c", **os.environ}
    pager = subprocess.Popen(git("var", "GIT_PAGER"), shell=True, stdin=subprocess.PIPE, env=env)
    assert pager.stdin is not None
    with suppress(BrokenPipeError), pager:
        yield pager.stdin


@click.command()
@_goal_argument
@json_option
def sync(id: str | None) -> None:
    """Move a goal onto your branch as it is now. A conflict becomes work for the agent.

    \b
    Example:
      loopx goal sync
    """
    from loopx_core.loop.review.changes import sync_goal

    kernel, id = open_kernel(), _chosen(id)
    with showing_checks() as listener:
        text = sync_goal(kernel, id, listener=listener)
    emit(goal_status(kernel.state(), id), text)


@click.command()
@_goal_argument
@click.option("--squash", is_flag=True, help="As one commit.")
@click.option("-m", "--message", default="", help="That commit's message.")
@click.option("-e", "--edit", is_flag=True, help="Write that message in your editor.")
@click.option("--no-commit", is_flag=True, help="Only stage the work, for you to commit.")
@click.option("--no-check", is_flag=True, help="Merge without running the check.")
@json_option
def merge(
    id: str | None, squash: bool, message: str, edit: bool, no_commit: bool, no_check: bool
) -> None:
    """Merge a goal's work into your checkout.

    The merged result must pass the check. If you have looked at the work with `goal diff`, nothing
    may have been added to it since.

    \b
    Example:
      loopx goal merge --squash -m "Parse dates in any spelling"
    """
    from loopx_core.loop.deliver.merge import merge_goal
    from loopx_core.loop.review.diff import goal_diff
    from loopx_core.loop.review.looks import forget_look, reviewed_head

    if (message or edit) and not (squash or no_commit):
        raise click.UsageError("A message is for one commit. Add --squash or --no-commit.")
    kernel, id = open_kernel(), _chosen(id)
    head = reviewed_head(kernel, id)
    if edit:
        subjects = (f"- {part.subject}" for part in goal_diff(kernel, id).parts)
        message = edited(message or "\n".join([kernel.state().goal(id).title, "", *subjects]))
        if not message.strip():
            raise Refused("The message is empty. Nothing was changed.")
    with showing_checks() as listener:
        text = merge_goal(
            kernel,
            id,
            check=not no_check,
            squash=squash,
            commit=not no_commit,
            message=message,
            head=head,
            listener=listener,
        )
    status = goal_status(kernel.state(), id)
    if not status.unmerged:
        forget_look(kernel, id)
    emit(status, text)
