"""`loopx health`."""

import click

from loopx_core.cli.output import emit, json_option, open_kernel, table
from loopx_core.kernel.decision import ExitCode
from loopx_core.kernel.packets import Health
from loopx_core.state.errors import Forbidden, LoopXError


@click.command()
@json_option
def health() -> None:
    """Say whether everything is in order, and what to do if not.

    It looks at the store, the settings, the plugins and each goal's agent. Exits with 1 if
    anything is failing.

    \b
    Example:
      loopx health
    """
    from loopx_core.loop.schedule import health as looking

    try:
        packets = looking.health(open_kernel())
    except Forbidden:
        raise
    except LoopXError as error:
        packets = [looking.unopened(error)]
    rows = list[tuple[str, str, str]]()
    for packet in sorted(packets, key=lambda packet: list(Health).index(packet.status)):
        first, *others = f"{packet.summary}\n{packet.advice}".strip().split("\n")
        rows += [(packet.status, packet.name, first), *(("", "", line) for line in others)]
    emit(packets, table(rows))
    if any(packet.status is Health.FAILING for packet in packets):
        raise click.exceptions.Exit(ExitCode.ERROR)
