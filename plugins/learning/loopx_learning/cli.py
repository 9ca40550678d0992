"""`loopx learn`. Listing the commands imports this, so each loads what it needs."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from loopx_core import (
    Forbidden,
    Group,
    Kernel,
    LoopXError,
    Refused,
    Role,
    emit,
    headline,
    json_option,
    open_kernel,
    read_bytes,
    switch_on,
    table,
    unstructure,
    wants_json,
    warn,
    write_atomically,
)

from . import roster
from .settings import NAME

if TYPE_CHECKING:
    from .rooms.worker import Worker


def _kernel() -> Kernel:
    kernel = open_kernel().for_capability(NAME)
    if kernel.actor.role is Role.AGENT:
        raise Forbidden("The rooms are the learner's. An agent uses the actions `learn.*`.")
    return kernel


def _switched_on() -> Kernel:
    """So that `loopx health` reports on the rooms."""
    kernel = _kernel()
    kernel.apply_transition(lambda state: switch_on(state, NAME))
    return kernel


@click.group(cls=Group, invoke_without_command=True)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="0 is any free port.  [default: 8642, if it is free]",
)
@click.option("--open/--no-open", "open_browser", default=True, help="Open it in a browser.")
@json_option
def learn(port: int | None, open_browser: bool) -> None:
    """Study with six agents, in the browser or the terminal.

    With no command, it opens the rooms and runs the agents until Ctrl-C.

    \b
    Example:
      loopx learn
    """
    if click.get_current_context().invoked_subcommand:
        return
    from loopx_workspace import serve

    from .rooms.worker import Worker

    kernel = _switched_on()
    with ExitStack() as stack:
        try:
            worker = stack.enter_context(Worker(kernel))
        except LoopXError as error:  # Sources, cards and notes need no model.
            warn(f"The agents cannot reply. {error}")
        else:
            _caution(worker)
        serve(open_kernel(), plugin=NAME, port=port, open_browser=open_browser)


@learn.command()
@click.argument("agent")
@click.option("-m", "--message", help="Send this, print the replies, and end.")
@json_option
def chat(agent: str, message: str | None) -> None:
    """Talk with an agent, or in a room such as `study-room` or `lab`.

    Ctrl-C stops a reply, and Ctrl-D leaves. For an exercise, type /answer TEXT, /hint or /solution.

    \b
    Example:
      loopx learn chat sage
    """
    from .rooms import places
    from .rooms.worker import Worker
    from .terminal import Chat

    if wants_json() and message is None:
        raise click.UsageError("--json prints the replies to one message. Give it with -m.")
    place = places.find(_kernel().state(), agent)
    with Worker(_kernel(), only=place.id) as worker:
        _caution(worker)
        talk = Chat(_switched_on(), place)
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
    from .study import sources

    added = sources.add_all(_kernel(), ((file.name, read_bytes(file)) for file in files))
    emit(added, sources.receipt(_kernel().state(), added))


@learn.command()
@click.argument("words", nargs=-1, required=True)
@json_option
def search(words: tuple[str, ...]) -> None:
    """Find the ten best passages in the sources, as the agents do.

    \b
    Example:
      loopx learn search refractive index
    """
    from .study.search import search as find

    found = find(_kernel().state(), " ".join(words), 10)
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
    root = _kernel().root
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


def _caution(worker: "Worker") -> None:
    from .rooms import quota

    if blind := quota.blind(_kernel().state()):
        warn(blind)
    if cause := worker.unconfined:
        warn(f"Agents' code runs with no sandbox, and can do whatever you can. {cause}")
