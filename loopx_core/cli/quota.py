"""`loopx quota`."""

import click

from loopx_core.cli.output import Group, emit, json_option, open_kernel, table
from loopx_core.kernel import decision
from loopx_core.kernel.decision import ExitCode
from loopx_core.state.units import local_time


@click.group(cls=Group)
def quota() -> None:
    """Show the budgets, and whether a turn may run.

    \b
    Example:
      loopx quota show
    """


@quota.command()
@click.argument("goal", required=False)
@json_option
def should_run(goal: str | None) -> None:
    """Say whether a turn may run now. Exits with 0 only if it may.

    Otherwise: 3 needs you, 4 budget spent, 5 waiting, paused or finished.

    \b
    Example:
      loopx quota should-run && echo go
    """
    packet = decision.should_run(open_kernel().state(), goal)
    emit(packet, f"{'Yes' if packet['allowed'] else 'No'}. {packet['reason']}")
    if not packet["allowed"]:
        raise click.exceptions.Exit(packet["decision"].exit_code or ExitCode.WAITING)


@quota.command()
@click.argument("goal", required=False)
@json_option
def show(goal: str | None) -> None:
    """Show what a goal has spent, and its budgets.

    \b
    Example:
      loopx quota show
    """
    state = open_kernel().state()
    found = state.goal(goal)
    settings = state.settings(found.id)
    budgets = {
        name: str(getattr(settings, name))
        for name in ("max_turns", "max_tokens", "max_cost", "max_time")
    }
    limits = {name: until for name in settings.providers if (until := state.limited_until(name))}
    rows = [("spent", str(found.spent))]
    if found.round > 1:
        rows.append(("this round", str(found.round_spent)))
    rows += budgets.items()
    rows += [
        (name, f"at its usage limit until {local_time(until)}") for name, until in limits.items()
    ]
    data = {"goal": found.id, "spent": found.spent, "round_spent": found.round_spent}
    emit(data | {"budgets": budgets, "usage_limits": limits}, table(rows))
