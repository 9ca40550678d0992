"""`loopx lark`."""

from uuid import uuid4

import click

from loopx_core import (
    Forbidden,
    Group,
    Kernel,
    LoopXError,
    Role,
    emit,
    enabled_in,
    json_option,
    open_kernel,
)
from loopx_lark import board
from loopx_lark.cards import text_card
from loopx_lark.chat import outbox_for
from loopx_lark.settings import (
    CONNECTION,
    ENCRYPT_KEY,
    NAME,
    OFF,
    VERIFICATION_TOKEN,
    lark_settings,
    secret,
)

_TURN_ON = "Lark is off in this project. Turn it on: loopx plugins enable lark"


@click.group(cls=Group)
def lark() -> None:
    """Answer gates and follow todos in Lark or Feishu.

    \b
    Example:
      loopx lark test
    """


def _kernel() -> Kernel:
    kernel = open_kernel()
    if kernel.actor.role is Role.AGENT:
        raise Forbidden("An agent cannot write to Lark. Ask the owner with a gate.")
    return kernel.for_capability(NAME)


@lark.command()
@json_option
def test() -> None:
    """Send a test message, to try the set-up.

    \b
    Example:
      loopx lark test
    """
    kernel = _kernel()
    settings, enabled = lark_settings(kernel.state()), bool(enabled_in(kernel.state(), NAME))
    outbox = outbox_for(kernel)
    if settings.listen.mode not in (CONNECTION, OFF):
        for name in (ENCRYPT_KEY, VERIFICATION_TOKEN):
            secret(name)
    card = text_card(kernel.state(public=True).project.name, "LoopX can reach you here.")
    message = outbox.send(uuid4().hex, card, see="loopx health")
    lines = [f"Sent a message to {settings.recipient}."]
    if not settings.owners:
        lines.append("Nobody can answer a card yet. Set owners under [lark].")
    elif settings.listen.mode != OFF:
        lines.append("Clicks and messages arrive while this runs: loopx run --watch")
    if not enabled:
        lines.append(_TURN_ON)
    emit({"to": settings.recipient, "message": message, "enabled": enabled}, "\n".join(lines))


@lark.command()
@json_option
def sync() -> None:
    """Compare the board with the todos, and correct it.

    `loopx run` keeps it up to date, but does not undo edits made on the board.

    \b
    Example:
      loopx lark sync
    """
    kernel = _kernel()
    if not lark_settings(kernel.state()).board:
        raise LoopXError("There is no board. Set board under [lark] to the link of a base.")
    if not enabled_in(kernel.state(), NAME):
        raise LoopXError(_TURN_ON)
    synced = board.sync(kernel, compare=True)
    text = f"The board is up to date: {synced.created:,} added, {synced.updated:,} changed."
    emit(synced, f"{text}\n{synced.advice}".strip())
