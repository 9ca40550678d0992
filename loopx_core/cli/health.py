"""`loopx health`."""

import click

from loopx_core.cli.output import emit, json_option, open_kernel, table
from loopx_core.kernel.decision import ExitCode
from loopx_core.kernel.health import health as packets_of
from loopx_core.kernel.packets import Health


@click.command()
@json_option
def health() -> None:
    """Say whether the store and each plugin work, and what to do if not.

    Exits with 1 if anything is failing.

    \b
    Example:
      loopx health
    """
    packets, rows = packets_of(open_kernel()), list[tuple[str, str, str]]()
    for packet in packets:
        rows += [
            (packet.status, packet.name, packet.summary),
            *[("", "", packet.advice)] * bool(packet.advice),
        ]
    emit(packets, table(rows))
    if any(packet.status is Health.FAILING for packet in packets):
        raise click.exceptions.Exit(ExitCode.ERROR)
