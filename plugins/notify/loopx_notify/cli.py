"""`loopx notify`."""

from urllib.parse import urlsplit

import click

from loopx_core import (
    ExitCode,
    Forbidden,
    Group,
    Role,
    emit,
    enabled_in,
    json_option,
    open_kernel,
    table,
)
from loopx_notify.notices import link, title
from loopx_notify.settings import NAME, notify_settings
from loopx_notify.targets import Message, targets

_SIGNED_OUT = (
    "notify.link opens only on this machine, and Chrome and Firefox stay signed out there.\n"
    "Set it to the address that your browser shows once you are signed in."
)


@click.group(cls=Group)
def notify() -> None:
    """Get a message when LoopX needs you.

    \b
    Example:
      loopx notify test
    """


@notify.command()
@json_option
def test() -> None:
    """Send a test message to each URL in LOOPX_NOTIFY_URLS.

    \b
    Example:
      loopx notify test
    """
    kernel = open_kernel()
    if kernel.actor.role is Role.AGENT:
        raise Forbidden("An agent cannot send notifications. Ask the owner with a gate.")
    state = kernel.state(public=True)
    message = Message(title(state, "test"), f"LoopX can reach you here.{link(state)}")
    errors = {target.name: target.send(message) for target in targets()}
    text = table((name, f"failed: {error}" if error else "sent") for name, error in errors.items())
    if not enabled_in(state, NAME):
        text += "\nNotifications are off in this project. Turn them on: loopx plugins enable notify"
    if urlsplit(notify_settings(state).link).hostname in ("127.0.0.1", "localhost", "::1"):
        text += f"\n{_SIGNED_OUT}"
    emit([{"target": name, "sent": not e, "error": e} for name, e in errors.items()], text)
    if any(errors.values()):
        click.get_current_context().exit(ExitCode.ERROR)
