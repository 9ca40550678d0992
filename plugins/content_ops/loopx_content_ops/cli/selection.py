"""What the commands share: which items the user means, and a row for each."""

import os
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path

import attrs
import click

from loopx_core import (
    ExitCode,
    Kernel,
    LoopXError,
    NotFound,
    State,
    StoreFault,
    did_you_mean,
    emit,
    headline,
    open_kernel,
    table,
    warn,
)

from .. import revisions, views
from ..drafting import base_of
from ..habits.api import stem_of
from ..intake import Intake
from ..revisions import ItemState, Revision
from ..settings import NAME

goal_option = click.option(
    "--goal", metavar="GOAL", help="The goal whose settings and agent the pages have."
)


def content_kernel() -> Kernel:
    return open_kernel().for_capability(NAME)


def goal_of(state: State, goal: str | None) -> str | None:
    goal = goal or os.environ.get("LOOPX_GOAL")
    return state.goal(goal).id if goal else None


def select(
    state: State, names: Iterable[str], states: Container[str] = tuple(ItemState)
) -> list[Revision]:
    """Items by file, id, file name or slug. A folder stands for those of its items in `states`."""
    intake, chosen = Intake(state, base_of(state)), {}
    for name in names:
        id = intake.id_of(Path(name))
        if item := revisions.find(state, id) or revisions.find(state, name):
            chosen[item.id] = item
            continue
        items = revisions.current(state)
        if below := [item for item in items if not id or item.id.startswith(f"{id}/")]:
            chosen |= {item.id: item for item in below if item.state in states}
            continue
        near = [i for i in items if name in (i.path, i.content.slug, *_file_names(i))]
        if len(near) > 1:
            raise LoopXError(f"{name!r} could be {near[0].id} or {near[1].id}. Give the path.")
        if not near:
            hint = did_you_mean(name, (item.id for item in items)) or " See: loopx content list"
            if Path(name).exists():
                hint = f" Add it first: loopx content add {name}"
            raise NotFound(f"There is no item {name!r:.120}.{hint}")
        chosen[near[0].id] = near[0]
    return list(chosen.values())


def one(state: State, name: str) -> Revision:
    items = select(state, [name])
    if len(items) != 1:
        raise LoopXError(f"{name} holds {len(items):,} items. Name one.")
    return items[0]


def _file_names(item: Revision) -> set[str]:
    paths = (
        item.path,
        item.content.naming.path or item.path,
        item.target,
        item.live_target or item.path,
    )
    return {
        name for path in paths for name in (path, Path(path).name, Path(path).stem, stem_of(path))
    }


@attrs.frozen(kw_only=True)
class Row:
    """An item in `--json`. `error` is why the command could not do its work on it."""

    id: str
    revision: int
    state: ItemState
    title: str
    path: str
    content_hash: str
    goal: str | None
    turn: str | None
    gate: str | None
    publish_at: float | None
    location: str | None
    detail: str
    error: str | None


def row(item: Revision, now: float, error: str = "") -> Row:
    return Row(
        id=item.id,
        revision=item.number,
        state=item.state,
        title=item.content.title,
        path=item.target,
        content_hash=item.content.hash,
        goal=item.goal,
        turn=item.origin.turn or None,
        gate=item.gate or None,
        publish_at=item.publish_at,
        location=item.live.location if item.live else None,
        detail=views.detail(item, now),
        error=error or None,
    )


def rows_text(rows: Sequence[Row]) -> str:
    return table((f"{r.id}@{r.revision}", r.state, headline(r.title, 40), r.detail) for r in rows)


def for_each(
    kernel: Kernel, items: Iterable[Revision], step: Callable[[Revision], object], nothing: str
) -> None:
    """Take a step with each item and print where it stands.

    A failure stops no other item, and makes the command exit with 1.
    """
    rows = []
    for item in items:
        cause = ""
        try:
            step(item)
        except StoreFault:
            raise
        except LoopXError as error:
            cause = str(error)
            warn(cause if cause.startswith(f"{item.id}:") else f"{item.id}: {cause}")
        state = kernel.state()
        rows.append(row(revisions.require(state, item.id), state.now, cause))
    emit(rows, rows_text([r for r in rows if not r.error]) if rows else nothing)
    exit_if(any(r.error for r in rows))


def exit_if(failed: object) -> None:
    if failed:
        click.get_current_context().exit(ExitCode.ERROR)
