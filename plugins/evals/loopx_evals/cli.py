"""`loopx eval`."""

from pathlib import Path

import attrs
import click

from loopx_core import (
    JSON,
    ROWS,
    ExitCode,
    Forbidden,
    Group,
    LoopXError,
    NotFound,
    State,
    all_option,
    assignments,
    emit,
    json_option,
    open_kernel,
    unstructure,
    warn,
)

from . import runs, text
from .comparison import compare, require_same_suite
from .inherited import with_inherited
from .results import Results
from .runner import run_suite
from .suite import Suite

_tolerance_option = click.option(
    "--tolerance",
    type=click.FloatRange(0, 1, max_open=True),
    default=0,
    metavar="SHARE",
    help="Let each stage's score fall by this much, such as 0.05, for a model's noise.",
)


@click.group("eval", cls=Group)
def command() -> None:
    """Score an agent on a suite of cases, and hold it to a baseline.

    \b
    Example:
      loopx eval run suite.toml --provider agent-os --baseline baseline.json
    """


@command.command()
@click.argument("path", metavar="SUITE", type=click.Path(path_type=Path))
@click.option("--baseline", metavar="FILE", help="Exit 1 on a fall below these scores, or a run's.")
@click.option("--save", metavar="FILE", help="Write the scores as a baseline, unless they fell.")
@click.option("--case", "only", metavar="ID", multiple=True, help="Run just this case. Repeatable.")
@_tolerance_option
@click.option(
    "--provider", metavar="NAME", help="The provider to score. By default, the project's."
)
@click.option("--command", metavar="CMD", help="Any command as the agent.")
@click.option(
    "--set", "pairs", metavar="NAME=VALUE", multiple=True, help="Any setting of a goal. Repeatable."
)
@json_option
def run(
    path: Path,
    baseline: str | None,
    save: str | None,
    only: tuple[str, ...],
    tolerance: float,
    provider: str | None,
    command: str | None,
    pairs: tuple[str, ...],
) -> None:
    """Run a suite and score it. With no --baseline and no --save, a failed check exits 1.

    \b
    Example:
      loopx eval run suite.toml --command "./my-agent" --save baseline.json
    """
    if save and only:
        raise click.UsageError("A baseline covers the whole suite: --save cannot go with --case.")
    if tolerance and not baseline:
        raise click.UsageError("--tolerance needs a --baseline.")
    if provider and command:
        raise click.UsageError("Give --provider or --command, not both.")
    flags = {"provider": provider, "command": command, **assignments(pairs)}
    if save:
        _require_replaceable(Path(save))
    whole = Suite.load(path)
    suite = whole.only(only) if only else whole
    before = _baseline(baseline, suite.name, only) if baseline else None
    settings = with_inherited({name: value for name, value in flags.items() if value is not None})
    results = run_suite(suite, settings, on_case=lambda case: warn(text.progress(case)))
    results = attrs.evolve(results, partial=len(suite.cases) < len(whole.cases))
    compared = compare(before, results, tolerance) if before else None
    fell = compared.fell if compared else None
    kept = _store(results, runs.summarise(results, fell, baseline or "", tolerance))
    broken = any(case.error for case in results.cases)
    failed = broken or (compared.fell if compared else bool(results.failed) and not save)
    parts = [text.scores(results), text.comparison(compared) if compared else ""]
    if kept.id and results.failed:
        parts.append(f"See a case with: loopx eval show {kept.id} CASE")
    emit({**_data(kept, results), "comparison": compared}, "\n\n".join(filter(None, parts)))
    if save and not failed:
        results.save(save)
    if save:
        warn(f"{save} was not written." if failed else f"Saved the baseline {save}.")
    click.get_current_context().exit(ExitCode.ERROR if failed else ExitCode.DONE)


def _require_replaceable(path: Path) -> None:
    """Before any case is paid for: `--save` overwrites only scores."""
    try:
        if path.exists() and path.stat().st_size:
            Results.load(path)
    except LoopXError:
        raise LoopXError(
            f"{path} exists, and is not a baseline. Remove it, or --save to another file."
        ) from None


def _data(run: runs.Run, results: Results) -> dict[str, JSON]:
    return {**unstructure(run), "cases": results.cases}


def _store(results: Results, summary: runs.Run) -> runs.Run:
    """The scores are paid for by now, so a store that cannot be had must not cost them."""
    try:
        return runs.store(open_kernel(), results, summary)
    except LoopXError as problem:
        warn(f"This run is not stored. {problem}")
        return summary


def _baseline(name: str, suite: str, only: tuple[str, ...]) -> Results:
    before = _results(name)
    require_same_suite(before.suite, suite)
    return attrs.evolve(before, cases=tuple(map(before.case, only))) if only else before


def _results(name: str) -> Results:
    """A file of scores, or else a stored run."""
    if Path(name).exists():
        return Results.load(name)
    try:
        found = runs.find(_state(), name)
    except (NotFound, Forbidden):  # A check in the sandbox cannot reach the store.
        message = f"There is no file or run {name!r:.200}. Make one with: loopx eval run --save"
        raise NotFound(message) from None
    return runs.results_of(_state(), found)


def _state() -> State:
    return open_kernel().for_capability(runs.NAME).state()


@command.command("compare")
@click.argument("a")
@click.argument("b")
@_tolerance_option
@json_option
def compare_command(a: str, b: str, tolerance: float) -> None:
    """Compare two saved files or stored runs. Exits 1 if B fell below A.

    \b
    Example:
      loopx eval compare baseline.json r7
    """
    after = _results(b)
    compared = compare(_results(a), after, tolerance)
    emit(compared, f"{text.comparison(compared)}\n{after.measures}")
    click.get_current_context().exit(ExitCode.ERROR if compared.fell else ExitCode.DONE)


@command.command("list")
@all_option
@json_option
def list_command(all: bool) -> None:
    """List the stored runs, newest first.

    \b
    Example:
      loopx eval list
    """
    found = runs.recent(_state(), None if all else ROWS)
    earlier = int(found[-1].id[1:]) - 1 if found and not all else 0
    emit(
        found,
        text.runs(found) or "There are no runs. Start one: loopx eval run SUITE",
        more=earlier,
    )


@command.command()
@click.argument("id", metavar="RUN")
@click.argument("case", required=False)
@json_option
def show(id: str, case: str | None) -> None:
    """Show a stored run, or one case's checks and trace.

    \b
    Example:
      loopx eval show r7 adds-numbers
    """
    found = runs.find(_state(), id)
    results = runs.results_of(_state(), found)
    if case:
        emit(results.case(case), text.case(results.case(case)))
    else:
        emit(_data(found, results), text.scores(results))
