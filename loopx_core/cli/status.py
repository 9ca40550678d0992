"""`loopx status` and `loopx report`."""

from pathlib import Path

import click

from loopx_core.cli.output import emit, json_option, open_kernel, wants_json
from loopx_core.state.errors import NotFound
from loopx_core.system.files import write_atomically
from loopx_core.views import status as statuses


@click.command()
@click.argument("goal", required=False)
@json_option
def status(goal: str | None) -> None:
    """Show what needs you, what is running, and what finished.

    \b
    Example:
      loopx status
    """
    found = statuses.status(open_kernel(), goal, public=True)
    emit(found, statuses.status_text(found))


@click.command()
@click.argument("goal", required=False)
@click.option("--format", default="text", metavar="NAME", help="text, or one that a plugin adds.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write it to a file."
)
@json_option
def report(goal: str | None, format: str, output: Path | None) -> None:
    """Show each todo with its proof, its changes and its spend.

    \b
    Example:
      loopx report
    """
    from loopx_core.views import report as reports

    if wants_json() and (output or format != "text"):
        raise click.UsageError("--json goes to stdout, and takes no --format or --output.")

    kernel = open_kernel()
    formats = {point.name: point for point in kernel.plugins.entry_points("loopx.formats")}
    if format not in ("text", *formats):
        known = ", ".join(["text", *formats])
        raise NotFound(f"No installed plugin gives the format {format!r}. There is: {known}.")
    found = reports.report(kernel, goal)
    text = reports.report_text(found) if format == "text" else formats[format].load()(kernel, found)
    if output:
        write_atomically(output, text + "\n")
        text = f"Wrote {output}."
    emit(found, text)
