"""`loopx agent-os`: read and erase stored conversations."""

import textwrap

import click

from loopx_core import (
    ROWS,
    Forbidden,
    Group,
    Kernel,
    Role,
    all_option,
    emit,
    json_option,
    local_time,
    open_kernel,
    table,
)

from . import journal
from .conversations import Conversations, Said


@click.group("agent-os", cls=Group)
def command() -> None:
    """Read or erase the conversations of Agent OS.

    \b
    Example:
      loopx agent-os show t1
    """


def _owner() -> Kernel:
    kernel = open_kernel()
    if kernel.actor.role is Role.AGENT:
        raise Forbidden("Conversations are private. An agent cannot read or erase them.")
    return kernel


@command.command("list")
@all_option
@json_option
def list_command(all: bool) -> None:
    """List the stored sessions, latest first. A todo's session has the todo's id.

    \b
    Example:
      loopx agent-os list
    """
    found = list(journal.sessions(_owner()).items())
    shown = found if all else found[:ROWS]
    rows = [(id, local_time(at)) for id, at in shown]
    data = [{"id": id, "changed_at": at} for id, at in shown]
    emit(data, table(rows) or "There are no sessions.", more=len(found) - len(shown))


@command.command()
@click.argument("session")
@all_option
@json_option
def show(session: str, all: bool) -> None:
    """Show a session's latest messages, cells and outputs. They are private, and not redacted.

    \b
    Example:
      loopx agent-os show t1 --all
    """
    found = Conversations(_owner()).read(session)
    shown = found if all else found[-ROWS:]
    text = "\n\n".join(map(_text, shown))
    emit({"id": session, "messages": shown}, text, more=len(found) - len(shown))


def _text(said: Said) -> str:
    cells = (textwrap.indent(code, ">>> ") for code in said["cells"])
    body = "\n".join(filter(None, [said["text"].strip(), *cells]))
    return f"{said['role']}\n{textwrap.indent(body, '  ')}"


@command.command()
@click.argument("session")
@json_option
def forget(session: str) -> None:
    """Erase a session for good. Its agent starts afresh, and keeps its Agent Home.

    \b
    Example:
      loopx agent-os forget t1
    """
    Conversations(_owner()).erase(session)
    emit({"id": session}, f"Erased the session {session}.")
