"""`loopx notify`."""

import click

from loopx_core import ExitCode, Forbidden, Group, Role, emit, json_option, open_kernel, table
from loopx_notify.notices import title
from loopx_notify.settings import is_on, notify_settings
from loopx_notify.targets import Message, targets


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
    """Try the set-up, by sending a message to each URL in LOOPX_NOTIFY_URLS.

    \b
    Example:
      loopx notify test
    """
    kernel = open_kernel()
    if kernel.actor.role is Role.AGENT:
        raise Forbidden("An agent cannot send notifications. Ask the owner with a gate.")
    state = kernel.state(public=True)
    notify_settings(state)  # Bad settings are part of the set-up.
    message = Message(title(state, "test"), "LoopX can reach you here.")
    errors = {target.name: target.send(message) for target in targets()}
    text = table((name, f"failed: {error}" if error else "sent") for name, error in errors.items())
    if not is_on(kernel):
        text += "\nNotifications are off in this project. Turn them on: loopx plugins enable notify"
    emit([{"target": name, "sent": not e, "error": e} for name, e in errors.items()], text)
    if any(errors.values()):
        click.get_current_context().exit(ExitCode.ERROR)
