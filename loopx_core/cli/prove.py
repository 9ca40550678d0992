"""`loopx prove`: the judge alone, for a branch or a pull request."""

import os
import re
from pathlib import Path

import click

from loopx_core.cli.display import stop_on_signals
from loopx_core.cli.output import emit, json_option, warn
from loopx_core.cli.settings import assignments
from loopx_core.loop.prove import change
from loopx_core.loop.prove.formats import FORMATS
from loopx_core.loop.prove.outcome import ID_LENGTH, ProveExit, outcome_of
from loopx_core.state.convert import JSON
from loopx_core.state.errors import LoopXError
from loopx_core.state.values import Proof


def _ids(_context: click.Context, _parameter: click.Parameter, given: tuple[str, ...]) -> list[str]:
    ids = [word.lower() for text in given for word in re.split(r"[\s,]+", text) if word]
    for word in ids:
        if not re.fullmatch(rf"[0-9a-f]{{{ID_LENGTH},}}", word):
            raise click.BadParameter(f"{word!r:.60} is not an objection's id. Copy it whole.")
    return ids


@click.command()
@click.option("--base", default="", metavar="REF", help="What the change is to be merged into.")
@click.option("--head", metavar="REF", help="The change. By default, HEAD.")
@click.option("--uncommitted", is_flag=True, help="Judge the files as they are now.")
@click.option("--each", is_flag=True, help="Judge every commit on its own.")
@click.option("--pre-push", is_flag=True, help="Judge what the tool pre-commit says is pushed.")
@click.option("--check", metavar="CMD", help="By default, the `check` in the base's loopx.toml.")
@click.option("--hidden-check", metavar="CMD", help="A second check, whose output is not shown.")
@click.option("--protect", multiple=True, metavar="GLOB", help="More files that the check trusts.")
@click.option("--unprotect", multiple=True, metavar="GLOB", help="Files that may change freely.")
@click.option("--allow-failing", is_flag=True, default=None, help="Tests red on the base may fail.")
@click.option("--require", type=click.Choice(["checked", "proven"]), default="checked")
@click.option("--accept", multiple=True, metavar="ID", callback=_ids, help="Accept an objection.")
@click.option("--env", multiple=True, metavar="NAME", help="A variable that the check needs.")
@click.option("--set", "assigned", multiple=True, metavar="NAME=VALUE", help="Any setting.")
@click.option("--format", "style", type=click.Choice(list(FORMATS)), default="text")
@click.option(
    "--also", multiple=True, metavar="FORMAT=FILE", help="Write another format to a file too."
)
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
    """Do these tests prove this change, and were they gamed? It needs no goal and no store.

    The base defaults to the default branch. The change is judged from where it left the base, in
    a confined copy, by the base's rules. --require proven also wants tests that fail without it.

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
    try:
        with stop_on_signals() as stop:
            changes = change.prove(
                Path.cwd(),
                base=base,
                head=head or "HEAD",
                uncommitted=uncommitted,
                each=each,
                settings=assignments(assigned) | given,
                accepted=accept,
                env=env,
                listener=warn,
                stop=stop,
            )
        outcome = outcome_of(changes, Proof(require))
        for name, path in files:
            path.write_text(FORMATS[name](outcome) + "\n", "utf-8", "replace")
    except (LoopXError, OSError) as error:
        if pre_push and isinstance(error, change.NoChange):
            return
        warn(f"Error: {error}")
        context.exit(ProveExit.NO_VERDICT)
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
