"""`loopx verify`, `export`, `restore` and `erase`."""

import sys
from pathlib import Path

import click

from loopx_core.cli.output import emit, json_option, open_kernel, wants_json
from loopx_core.kernel import history
from loopx_core.state.operations import Erase
from loopx_core.state.values import Scope

_file_argument = click.argument(
    "file", required=False, type=click.Path(dir_okay=False, path_type=Path)
)


@click.command()
@_file_argument
@json_option
def verify(file: Path | None) -> None:
    """Check that the project's history is whole and unaltered.

    Each piece of evidence is signed with a hash of those before it, and replaying them must give
    today's state. With FILE, check an export instead.

    \b
    Example:
      loopx verify
    """
    found = history.verify_export(file) if file else history.verify(open_kernel())
    withheld = f", {found.withheld:,} of them erased or withheld" if found.withheld else ""
    text = f"The chain is sound: {found.entries:,} entries{withheld}."
    if found.entries:
        text += f"\nLast signature: {found.signature}"
    emit({"ok": True, **found._asdict()}, text)


@click.command()
@click.option("--public", is_flag=True, help="Leave out private evidence and credentials.")
@click.option("--user", is_flag=True, help="Export what all your projects share instead.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write it to a file."
)
@json_option
def export(public: bool, user: bool, output: Path | None) -> None:
    """Write the project's history as JSON Lines. With --json, as one array.

    \b
    Example:
      loopx export > backup.jsonl
    """
    scope = Scope.USER if user else Scope.PROJECT
    lines = history.export(open_kernel(), public=public, scope=scope)
    if output:
        with output.open("w", encoding="ascii") as file:
            if output.is_file():
                output.chmod(0o644 if public else 0o600)
            file.writelines(lines)
        emit({"path": str(output)}, f"Wrote {output}.")
    elif wants_json():
        sys.stdout.write("[\n" + next(lines))
        sys.stdout.writelines(f",{line}" for line in lines)
        sys.stdout.write("]\n")
    else:
        sys.stdout.writelines(lines)


@click.command()
@_file_argument
@json_option
def restore(file: Path | None) -> None:
    """Rebuild the project from an export, or else from .loopx/.

    .loopx/ has only the public evidence. History that the store has is never replaced.

    \b
    Example:
      loopx restore backup.jsonl
    """
    added = history.restore(file)
    emit(
        {"added": added},
        f"Restored {added:,} entries."
        if added
        else "The store has all of it. Its state was rebuilt.",
    )


@click.command()
@click.argument("evidence")
@json_option
def erase(evidence: str) -> None:
    """Destroy the text of a piece of evidence, such as a leaked key.

    If it changed a goal, todo, gate or turn, that one's whole history goes, with its summaries,
    questions, answers and steering. A title, an objective or a setting stays, with credentials
    redacted, so change it first. The history still verifies. This cannot be undone.

    \b
    Example:
      loopx erase e42
    """
    kernel = open_kernel()
    scope = (
        Scope.USER if kernel.state().evidence_by_id(evidence).scope is Scope.USER else Scope.PROJECT
    )
    kernel.apply_transition(Erase(evidence), scope=scope)
    emit({"id": evidence, "erased": True}, f"Erased {evidence}.")
