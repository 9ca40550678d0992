"""`loopx improve`."""

import re
from collections.abc import Mapping

import click
from attrs import evolve

from loopx_core import (
    JSON,
    AddGoal,
    ExitCode,
    GoalState,
    Kernel,
    PluginKind,
    Transaction,
    emit,
    fault_point,
    goal_status,
    json_option,
    open_kernel,
    run_with_progress,
    settings_options,
    unstructure,
    warn,
)

from .capability import new_attempts
from .numbers import Unreadable, in_units_of, parse
from .records import STANDINGS, Attempt, Standing, latest_attempts
from .settings import NAME, Aim, Better, aim_of
from .starting import Baseline, find_baseline
from .texts import plot, summary


@click.command("improve")
@click.argument("objective")
@click.option("--measure", required=True, metavar="CMD", help="The command that prints the number.")
@click.option("--at-most", metavar="N", help="The target, if lower is better.")
@click.option("--at-least", metavar="N", help="The target, if higher is better.")
@click.option("--lower", is_flag=True, help="Lower is better, with no target.")
@click.option("--higher", is_flag=True, help="Higher is better, with no target.")
@click.option("--pattern", default="", metavar="REGEX", help="Pick the number by its first group.")
@click.option("--json-key", "key", default="", metavar="A.B", help="Pick the number from JSON.")
@click.option(
    "--patience", type=click.IntRange(1), metavar="N", help="Stop after N misses in a row."
)
@click.option(
    "--jobs", type=click.IntRange(1, 64), default=1, metavar="N", help="Attempts at a time."
)
@click.option("--id", default="", help="The goal's id. By default, made from the objective.")
@settings_options
@json_option
def command(
    objective: str,
    measure: str,
    at_most: str | None,
    at_least: str | None,
    lower: bool,
    higher: bool,
    pattern: str,
    key: str,
    patience: int | None,
    jobs: int,
    id: str,
    settings: Mapping[str, JSON],
) -> None:
    """Improve a number, and keep every true gain.

    Exits with 0 at the target, and with 4 when the budget is spent or progress stops. Either way
    the gains are there to review and merge.

    \b
    Example:
      loopx improve "Fewer TODOs" --measure "git grep TODO | wc -l" --at-most 0
    """
    if [at_most is not None, at_least is not None, lower, higher].count(True) != 1:
        raise click.UsageError("Give one of --at-most, --at-least, --lower and --higher.")
    target = at_least if at_most is None else at_most
    _require_sense(measure, pattern, key, target)
    kernel = open_kernel().for_capability(NAME)
    resolved = kernel.state().settings_with(settings)
    aim = evolve(resolved.table(NAME, Aim), measure=measure, pattern=pattern, key=key, jobs=jobs)
    better = Better.LOWER if lower or at_most is not None else Better.HIGHER
    aim = evolve(aim, better=better, patience=patience or max(aim.patience, 2 * jobs))

    baseline = find_baseline(kernel, aim, resolved)
    aim = evolve(baseline.aim, target=None if target is None else in_units_of(baseline.aim, target))
    if aim.is_reached(baseline.number):
        text = f"It is {aim.shown(baseline.number)} already, which is {aim}. No goal was added."
        emit(_reply(None, aim, Standing(start=baseline.number, best=baseline.number), []), text)
        return
    goal = _add_goal(kernel, AddGoal(objective, id=id, settings=settings), aim, baseline)
    fault_point("improve.added")
    warn(_about(aim, baseline))
    code = run_with_progress(kernel, goal, jobs=jobs, summary=False)
    click.get_current_context().exit(_conclude(kernel, goal, code))


def _require_sense(measure: str, pattern: str, key: str, target: str | None) -> None:
    if not measure.strip():
        raise click.UsageError("--measure needs a command.")
    if pattern and key:
        raise click.UsageError("Give --pattern or --json-key, not both.")
    try:
        re.compile(pattern)
        if target is not None:
            parse(target)
    except re.error as error:
        raise click.UsageError(f"--pattern is not a regular expression: {error}.") from None
    except Unreadable:
        raise click.UsageError(
            f"The target {target} is not a plain number, such as 1204.5."
        ) from None


def _add_goal(kernel: Kernel, goal: AddGoal, aim: Aim, baseline: Baseline) -> str:
    own = {f"{NAME}.{name}": value for name, value in unstructure(aim).items()}
    settings = {**goal.settings, **own, f"plugins.{NAME}": True}
    standing = Standing(start=baseline.number, best=baseline.number, output=baseline.output)

    def add(transaction: Transaction) -> str:
        transaction.apply([evolve(goal, settings=settings)])
        id = transaction.state.goals(newest=True, limit=1)[0].id
        attempts = new_attempts(transaction.state, id, aim.jobs)
        transaction.apply([STANDINGS.put(id, standing, goal=id), *attempts])
        return id

    kernel.plugins.load(PluginKind.VERIFIER, NAME).remember(aim, baseline.tree, baseline.number)
    return kernel.transact(add)


def _about(aim: Aim, baseline: Baseline) -> str:
    text = f"The number is {aim.shown(baseline.number)}; {aim}."
    if not aim.noisy:
        return f"{text} The measure is steady."
    low, high = (aim.shown(pick(baseline.numbers)) for pick in (min, max))
    return f"{text} The measure is noisy ({low} to {high}), so each gain is measured several times."


def _conclude(kernel: Kernel, goal: str, code: ExitCode) -> ExitCode:
    state = kernel.state()
    aim, standing = aim_of(state.settings(goal)), STANDINGS.get(state, goal)
    assert aim is not None
    assert standing is not None
    status, attempts = goal_status(state, goal), latest_attempts(state, goal)
    lines = ["", plot(aim, standing, attempts[-50:]), "", f"{goal}: {summary(aim, standing)}"]
    lines += [status.reason, f"Spent: {status.spent}"]
    if status.unmerged:
        lines.append(f"Read: loopx goal diff {goal}    Take the gains: loopx goal merge {goal}")
    emit(_reply(status, aim, standing, attempts), "\n".join(lines))
    has_stalled = status.state is GoalState.STOPPED and standing.misses >= aim.patience
    return ExitCode.BUDGET_SPENT if has_stalled else code


def _reply(goal: object, aim: Aim, standing: Standing, attempts: list[Attempt]) -> JSON:
    return {
        "goal": unstructure(goal),
        "start": standing.start,
        "best": standing.best,
        "target": aim.target,
        "noisy": aim.noisy,
        "attempts": [unstructure(each) | {"landed": each.landed} for each in attempts],
    }
