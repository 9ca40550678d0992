"""The commands that share policies with a file such as AGENTS.md."""

from pathlib import Path

import attrs
import click

from loopx_core import Scope, emit, json_option

from .common import choice, glance, own_kernel

_FILE = click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="AGENTS.md")


@click.command("import")
@_FILE
@click.option(
    "--scope",
    type=choice([Scope.PROJECT, Scope.USER]),
    help="Whose they are. By default, the project's.",
)
@json_option
def import_(file: Path, scope: str | None) -> None:
    """Take the rules in a file as policies.

    FILE is AGENTS.md by default. Importing again adds what is new, and retires what the file no
    longer says.

    \b
    Example:
      loopx memory import CLAUDE.md
    """
    from ..rules.sharing import import_rules

    done = import_rules(own_kernel(), file, Scope(scope) if scope else None)
    lines = [f"+ {rule.id}  {glance(rule.with_paths(rule.text))}" for rule in done.added]
    lines += [f"- {rule.id}  {glance(rule.text)}" for rule in done.retired]
    lines.append(
        f"Policies: {len(done.added)} new, {done.known} known, {len(done.retired)} retired."
    )
    if done.others:
        lines.append(
            f"Passages that state no rule: {done.others}. To have them recalled when related:"
            f" loopx memory ingest {file}"
        )
    data = {
        "added": [rule.text for rule in done.added],
        "retired": [rule.text for rule in done.retired],
        "known": done.known,
        "others": done.others,
    }
    emit(data, "\n".join(lines))


@click.command()
@_FILE
@json_option
def export(file: Path) -> None:
    """Write the project's policies into a file.

    They go in a marked section of FILE, which is AGENTS.md by default.

    \b
    Example:
      loopx memory export CLAUDE.md
    """
    from ..rules.sharing import export_rules

    done = export_rules(own_kernel(), file)
    lines = [f"Policies in the marked section of {file}: {done.policies}."]
    lines.append("Commit it, so that agents read it." if done.changed else "Nothing changed.")
    if done.private:
        lines.append(
            f"Left out as yours, one goal's, expiring or holding a credential: {done.private}."
        )
    emit(attrs.asdict(done), "\n".join(lines))
