"""`loopx learn`. Listing the commands imports this, so each loads what it needs."""

from contextlib import ExitStack
from pathlib import Path

import click

from loopx_core import (
    Group,
    LoopXError,
    Refused,
    emit,
    headline,
    json_option,
    open_kernel,
    read_bytes,
    table,
    unstructure,
    wants_json,
    warn,
    write_atomically,
)

from .. import roster
from ..settings import NAME
from . import class_commands, deployment_commands
from .common import caution, owners_kernel, switched_on


@click.group(cls=Group, invoke_without_command=True)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="0 is any free port. By default, 8642 if it is free.",
)
@click.option("--allow-host", multiple=True, metavar="NAME", help="As for `serve`. Repeatable.")
@click.option("--open/--no-open", "open_browser", default=True, help="Open it in a browser.")
@json_option
def learn(port: int | None, allow_host: tuple[str, ...], open_browser: bool) -> None:
    """Study with six agents, in the browser or the terminal.

    With no command, it opens the rooms and runs the agents until Ctrl-C.

    \b
    Example:
      loopx learn
    """
    if click.get_current_context().invoked_subcommand:
        return
    from loopx_workspace import serve

    from ..rooms.worker import Worker

    kernel = switched_on()
    with ExitStack() as stack:
        try:
            worker = stack.enter_context(Worker(kernel))
        except LoopXError as error:  # Sources, cards and notes need no model.
            warn(f"The agents cannot reply. {error}")
        else:
            caution(worker)
        serve(
            open_kernel(), plugin=NAME, port=port, allow_hosts=allow_host, open_browser=open_browser
        )


@learn.command()
@click.argument("agent")
@click.option("-m", "--message", help="Send this, print the replies, and end.")
@json_option
def chat(agent: str, message: str | None) -> None:
    """Talk with an agent, or in a room.

    AGENT may be a room, such as `study-room` or `lab`. Ctrl-C stops a reply, and Ctrl-D leaves.
    For an exercise, type /answer TEXT, /hint or /solution.

    \b
    Example:
      loopx learn chat sage
    """
    from ..rooms import places
    from ..rooms.worker import Address, Worker
    from ..spaces import holder
    from .terminal import Chat

    if wants_json() and message is None:
        raise click.UsageError("--json prints the replies to one message. Give it with -m.")
    place = places.find(owners_kernel(), agent)
    only = Address(holder(places.space_of(owners_kernel(), place)), place.id)
    with Worker(owners_kernel(), only=only) as worker:
        caution(worker)
        talk = Chat(switched_on(), place)
        code = talk.converse() if message is None else talk.take(message)
    click.get_current_context().exit(code)


@learn.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@json_option
def add(files: tuple[Path, ...]) -> None:
    """Add sources: Markdown, text or PDF. If one is refused, none is added.

    \b
    Example:
      loopx learn add optics.pdf notes.md
    """
    from ..study import sources

    began = owners_kernel().state().now
    added = sources.add_all(owners_kernel(), ((file.name, read_bytes(file)) for file in files))
    emit(added, sources.receipt(owners_kernel().state(), added, began))


@learn.command()
@click.argument("words", nargs=-1, required=True)
@json_option
def search(words: tuple[str, ...]) -> None:
    """Find the ten best passages in the sources, as the agents do.

    \b
    Example:
      loopx learn search refractive index
    """
    from ..study.search import search as find

    found = find(owners_kernel().state(), " ".join(words), 10)
    shown = (f"{p.source}, {p.where}\n  {headline(' '.join(p.text.split()), 240)}" for p in found)
    emit(found, "\n".join(shown) or "No passage has those words.")


@learn.command()
@click.option("--copy", metavar="AGENT", help="Copy its file into the project, for you to edit.")
@json_option
def agents(copy: str | None) -> None:
    """List the agents, or copy one's file to edit it.

    \b
    Example:
      loopx learn agents --copy milo
    """
    root = owners_kernel().root
    if copy:
        tutor = roster.tutor(root, copy)
        if tutor.edited or root is None:
            raise Refused(f"{tutor.name.title()}'s file is {tutor.file}. Edit it there.")
        file = root / roster.FOLDER / tutor.file.name
        write_atomically(file, tutor.file.read_bytes())
        warn(f"Edit {file}. It holds from the next reply.")
    tutors = roster.roster(root).values()
    data = [
        {"name": t.name, **unstructure(t.profile), "file": t.file, "fault": t.fault} for t in tutors
    ]
    rows = ((t.name, t.fault or t.profile.role, t.file if t.edited else "") for t in tutors)
    emit(data, table(rows))


for command in (*class_commands.COMMANDS, *deployment_commands.COMMANDS):
    learn.add_command(command)
