"""The processes of a deployment. Any number of each can share one store."""

import signal
import threading
from contextlib import suppress

import click

from loopx_core import LoopXError, emit, json_option

from ..settings import PORT
from .common import caution, owners_kernel, switched_on


@click.command()
@click.option(
    "--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. By default, 127.0.0.1."
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    default=PORT,
    help=f"0 is any free port. By default, {PORT}.",
)
@json_option
def web(host: str, port: int) -> None:
    """Serve the rooms to invited learners, until Ctrl-C. It runs no agent.

    \b
    Example:
      loopx learn web
    """
    from ..site.server import Server

    with Server(owners_kernel(), host, port) as server:
        _until_told_to_end({"url": server.url}, f"Learners can sign in at {server.url}.")


@click.command()
@json_option
def work() -> None:
    """Write the agents' replies, until Ctrl-C. It serves no page.

    \b
    Example:
      loopx learn work
    """
    from ..rooms.worker import Worker

    with Worker(switched_on()) as worker:
        caution(worker)
        _until_told_to_end({"sandbox": not worker.obstacles.invited}, "The agents are at work.")


@click.command()
@json_option
def alive() -> None:
    """Exit with 0 if a worker on this machine can serve a class. For health checks.

    \b
    Example:
      loopx learn alive
    """
    from ..rooms import presence

    outlook = presence.outlook(owners_kernel(), here=True)
    if not outlook.worker:
        raise LoopXError("No worker is running on this machine. Start one: loopx learn work")
    if outlook.obstacles.invited:
        raise LoopXError(f"The worker has no sandbox for a class. {outlook.obstacles.invited}")
    emit({"alive": True}, "A worker is running.")


def _until_told_to_end(data: object, text: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        emit(data, text)
        threading.Event().wait()


COMMANDS = (web, work, alive)
