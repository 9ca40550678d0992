"""`loopx run`."""

import click

from loopx_core.cli.display import run_with_progress
from loopx_core.cli.output import json_option, open_kernel


@click.command()
@click.argument("goal", required=False)
@click.option("--once", is_flag=True, help="Run at most one turn.")
@click.option(
    "--jobs", type=click.IntRange(1, 256), default=1, metavar="N", help="Turns at a time."
)
@click.option(
    "--watch", is_flag=True, help="Keep running through gates and waits. With no GOAL, run all."
)
@click.option(
    "--in-place", is_flag=True, help="Let the agent work in your checkout, not in a clone."
)
@click.option("--sandbox", is_flag=True, help="Confine more strictly: hide your home folder too.")
@json_option
@click.pass_context
def run(
    context: click.Context,
    goal: str | None,
    once: bool,
    jobs: int,
    watch: bool,
    in_place: bool,
    sandbox: bool,
) -> None:
    """Run an agent on a goal until it is done or needs you.

    Exits with 0 when the goal is done, 3 when it needs you, 4 when its budget is spent, and 5
    when it is paused, waiting or not yet finished. Ctrl-C keeps the work so far.

    \b
    Example:
      loopx run --jobs 4
    """
    if once and watch:
        raise click.UsageError("Give --once or --watch, not both.")
    context.exit(
        run_with_progress(
            open_kernel(),
            goal,
            once=once,
            jobs=jobs,
            watch=watch,
            in_place=in_place,
            sandbox=sandbox,
        )
    )
