"""The commands that change a memory."""

from collections.abc import Sequence
from typing import Any

import click

from loopx_core import emit, json_option

from .. import api
from ..curating import Narrow, Restore, Retire, Revision, Reword
from ..memory import Kind, Memory
from .common import own_kernel, row_of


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
@click.option(
    "--path", "paths", multiple=True, metavar="GLOB", help="Only these files. Repeatable."
)
@click.option("--goal", metavar="GOAL", help="Only this goal.")
@click.option("--related", is_flag=True, help="Only work that shares its files or words.")
@json_option
def narrow(id: str, paths: Sequence[str], goal: str | None, related: bool) -> None:
    """Say where a memory applies.

    This replaces what was said before. A GLOB matches as in .gitignore.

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
    """Bring back a retired, replaced or faded memory.

    \b
    Example:
      loopx memory restore m1a2b3c4d5e
    """
    _revise(Restore, id, "Restored")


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
