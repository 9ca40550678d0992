"""`loopx prove`: the judge alone, for a branch or a pull request."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from loopx_core.cli.display import stop_on_signals
from loopx_core.cli.output import F, emit, explained, json_option, warn
from loopx_core.cli.settings import assignments, refuse_joined_patterns
from loopx_core.kernel.decision import ExitCode
from loopx_core.loop.prove import change
from loopx_core.loop.prove.formats import FORMATS
from loopx_core.loop.prove.outcome import ID_LENGTH, outcome_of
from loopx_core.state.convert import JSON
from loopx_core.state.errors import LoopXError
from loopx_core.state.values import Proof


def _ids(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
    ids = [word.lower() for text in given for word in re.split(r"[\s,]+", text) if word]
    for word in ids:
        if not re.fullmatch(rf"[0-9a-f]{{{ID_LENGTH},}}", word):
            raise click.BadParameter(f"{word!r:.60} is not an objection's id. Copy it whole.")
    return ids


def _repeatable(*names: str, help: str, **options: Any) -> Callable[[F], F]:
    return click.option(*names, multiple=True, help=f"{help} Repeatable.", **options)


@click.command()
@click.option(
    "--base", default="", metavar="REF", help="What it is to join. By default, the main branch."
)
@click.option("--head", metavar="REF", help="The change. By default, HEAD.")
@click.option("--uncommitted", is_flag=True, help="Judge the files as they are now.")
@click.option("--each", is_flag=True, help="Judge every commit on its own.")
@click.option("--pre-push", is_flag=True, help="Under pre-commit: judge what is being pushed.")
@click.option("--check", metavar="CMD", help="By default, the `check` in the base's loopx.toml.")
@click.option("--hidden-check", metavar="CMD", help="A second check, whose output is not shown.")
@click.option(
    "--allow-failing",
    is_flag=True,
    default=None,
    help="Tests that fail on the base may still fail.",
)
@_repeatable("--protect", metavar="GLOB", help="More files that the check relies on.")
@_repeatable("--unprotect", metavar="GLOB", help="Files that may change freely.")
@click.option(
    "--require",
    type=click.Choice(["checked", "proven"]),
    default="checked",
    metavar="PROOF",
    help="checked, or proven: a test must fail without it.",
)
@_repeatable("--accept", metavar="ID", callback=_ids, help="Accept an objection.")
@_repeatable("--env", metavar="NAME", help="A variable that the check needs.")
@_repeatable("--set", "assigned", metavar="NAME=VALUE", help="Any setting.")
@click.option(
    "--format",
    "style",
    type=click.Choice(list(FORMATS)),
    default="text",
    metavar="NAME",
    help=f"One of {', '.join(FORMATS)}.",
)
@_repeatable("--also", metavar="FORMAT=FILE", help="Write another format to a file too.")
@json_option
@click.pass_context
def prove(
    context: click.Context,
    /,
    *,
    base: str,
    head: str | None,
    uncommitted: bool,
    each: bool,
    pre_push: bool,
    require: str,
    accept: list[str],
    env: tuple[str, ...],
    assigned: tuple[str, ...],
    style: str,
    also: tuple[str, ...],
    **flags: JSON,
) -> None:
    """Judge any branch: do its tests prove it, and were they gamed?

    It needs no goal. The check runs in a confined copy, by the base's rules.

    \b
    Exit codes:
      0  The check passes, with no objection.
      1  The check fails, or the proof is below --require.
      2  There is no verdict.
      3  An objection needs a person.

    \b
    Example:
      loopx prove --base main --check "pytest -q"
    """
    if uncommitted and head:
        raise click.UsageError("Give --head or --uncommitted, not both.")
    if pre_push:
        head = head or os.environ.get("PRE_COMMIT_TO_REF")
    files = _files(also)
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    settings = assignments(assigned) | given
    refuse_joined_patterns(settings)
    try:
        with stop_on_signals() as stop:
            changes = change.prove(
                Path.cwd(),
                base=base,
                head=head or "HEAD",
                uncommitted=uncommitted,
                each=each,
                settings=settings,
                accepted=accept,
                env=[name for names in env for name in names.replace(",", " ").split()],
                listener=warn,
                stop=stop,
            )
        outcome = outcome_of(changes, Proof(require))
        for name, path in files:
            path.write_text(FORMATS[name](outcome) + "\n", "utf-8", "replace")
    except (LoopXError, OSError) as error:
        if pre_push and isinstance(error, change.NoChange):
            return
        warn(f"Error: {explained(error)}")
        context.exit(ExitCode.USAGE)
    emit(outcome, FORMATS[style](outcome))
    context.exit(outcome.exit_code)


def _files(pairs: tuple[str, ...]) -> list[tuple[str, Path]]:
    files = []
    for pair in pairs:
        name, _, path = pair.partition("=")
        if name not in FORMATS or not path:
            names = ", ".join(FORMATS)
            raise click.UsageError(f"--also takes FORMAT=FILE, with one of {names}. Not {pair!r}.")
        if not Path(path).absolute().parent.is_dir():
            raise click.UsageError(f"--also: there is no folder {Path(path).parent}.")
        files.append((name, Path(path)))
    return files
