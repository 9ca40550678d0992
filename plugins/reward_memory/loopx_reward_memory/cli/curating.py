"""The commands that change a memory, and those that share rules with AGENTS.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import click

from loopx_core import Scope, emit, json_option

from .. import api
from ..curating import Narrow, Restore, Retire, Revision, Reword
from ..memory import Kind, Memory
from .common import choice, glance, own_kernel, row_of

_FILE = click.argument("file", type=click.Path(dir_okay=False, path_type=Path), default="AGENTS.md")


@click.command()
@click.argument("id")
@click.argument("text")
@json_option
def edit(id: str, text: str) -> None:
    """Reword a memory. It keeps its id, its weight and its history.

    \b
    Example:
      loopx memory edit m1a2b3c4d5e "Never break the public API of src/api"
    """
    _revise(Reword, id, "Reworded", text=text.strip())


@click.command()
@click.argument("id")
@click.option("--path", "paths", multiple=True, metavar="PATTERN", help="Only work on these files.")
@click.option("--goal", metavar="GOAL", help="Only this goal.")
@click.option("--related", is_flag=True, help="Only work that shares its files or words.")
@json_option
def narrow(id: str, paths: Sequence[str], goal: str | None, related: bool) -> None:
    """Say where a memory applies, in place of what was said before. Patterns are as in .gitignore.

    \b
    Example:
      loopx memory narrow m1a2b3c4d5e --path src/api/
    """
    if not (paths or goal or related):
        raise click.UsageError("Give --path, --goal or --related.")
    _revise(Narrow, id, "Narrowed", paths=tuple(paths), to_goal=goal, related=related)


@click.command()
@click.argument("id")
@json_option
def widen(id: str) -> None:
    """Undo `narrow`. A correction becomes a policy, which is in every brief.

    \b
    Example:
      loopx memory widen m1a2b3c4d5e
    """
    _revise(Narrow, id, "Widened")


@click.command()
@click.argument("id")
@json_option
def retire(id: str) -> None:
    """Keep a memory out of later briefs. Unlike `forget`, this can be undone.

    \b
    Example:
      loopx memory retire m1a2b3c4d5e
    """
    _revise(Retire, id, "Retired")


@click.command()
@click.argument("id")
@json_option
def restore(id: str) -> None:
    """Bring back a memory that was retired or replaced, or that has faded.

    \b
    Example:
      loopx memory restore m1a2b3c4d5e
    """
    _revise(Restore, id, "Restored")


@click.command("import")
@_FILE
@click.option("--scope", type=choice([Scope.PROJECT, Scope.USER]), help="Default: project.")
@json_option
def import_(file: Path, scope: str | None) -> None:
    """Take the rules of AGENTS.md, or of a file like it, as policies.

    Importing again adds what is new, and retires what the file no longer says.

    \b
    Example:
      loopx memory import CLAUDE.md
    """
    from ..rules.sharing import import_rules

    done = import_rules(own_kernel(), file, Scope(scope) if scope else None)
    lines = [f"+ {rule.id}  {glance(rule.text)}" for rule in done.added]
    lines += [f"- {rule.id}  {glance(rule.text)}" for rule in done.retired]
    lines.append(f"Rules: {len(done.added)} new, {done.known} known, {len(done.retired)} retired.")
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
    """Write the project's rules to a marked section of AGENTS.md, or of a file like it.

    \b
    Example:
      loopx memory export CLAUDE.md
    """
    from ..rules.sharing import export_rules

    done = export_rules(own_kernel(), file)
    lines = [f"Rules in the marked section of {file}: {done.rules}."]
    lines.append("Commit it, so that agents read it." if done.changed else "Nothing changed.")
    if done.private:
        lines.append(
            f"Left out as yours, one goal's, passing or holding a credential: {done.private}."
        )
    emit(attrs.asdict(done), "\n".join(lines))


def _revise(revision: type[Revision], id: str, done: str, **fields: Any) -> None:
    kernel = own_kernel()
    old = api.one(kernel.state(), id, None)
    kernel.apply_transition(revision(key=old.key, scope=old.chain, **fields))
    state = kernel.state()
    new = api.one(state, id, None)
    emit(row_of(state, new), f"{done} {new.kind} {id}. {_reach(new)}")


def _reach(memory: Memory) -> str:
    if memory.retired:
        return "No later brief has it."
    reach = "every brief" if memory.kind is Kind.POLICY else "related briefs"
    goal = f" of goal {memory.goal}" if memory.goal else ""
    paths = f", for work on {', '.join(memory.paths)}" if memory.paths else ""
    return f"It reaches {reach}{goal}{paths}."
