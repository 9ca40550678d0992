"""The commands that come before an approval."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import click

from loopx_core import ROWS, Forbidden, Kernel, LoopXError, emit, json_option, wants_json, warn

from .. import drafting, revisions
from ..intake import Intake, Place
from ..observations import Skipped
from ..problems import PageProblem
from ..revisions import ItemState, Revision
from ..settings import NAME
from .selection import (
    content_kernel,
    exit_if,
    for_each,
    goal_of,
    goal_option,
    row,
    rows_text,
    select,
)

_paths = click.argument("paths", nargs=-1, type=click.Path(path_type=Path))


def _found(kernel: Kernel, paths: Sequence[Path], goal: str | None) -> tuple[Intake, list[Place]]:
    base = drafting.base_of(kernel.state())
    intake = Intake(kernel.state(), base, goal)
    for path in paths:
        if not path.exists():
            raise LoopXError(f"There is no file or folder {path}.")
    drafts = base / intake.settings.drafts
    places = list(intake.places(paths or [drafts] * drafts.is_dir()))
    if not places and not intake.problems:
        where = ", ".join(map(str, paths)) or f"{intake.settings.drafts}/"
        raise LoopXError(f"There is no Markdown page in {where}.")
    return intake, places


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


@click.command()
@_paths
@goal_option
@json_option
def check(paths: tuple[Path, ...], goal: str | None) -> None:
    """Check files or folders; by default the drafts. Exits 1 on a problem, or with no page.

    \b
    Example:
      loopx content check drafts/launch.md
    """
    try:
        kernel = content_kernel()
        goal = goal_of(kernel.state(), goal)
    except Forbidden:
        kernel, goal = _without_history(), None
    intake, places = _found(kernel, paths, goal)
    problems = intake.check(intake.drafts(places))
    total = f"{_count(len(places), 'page')} checked, {_count(len(problems), 'problem')}."
    emit(problems, "\n".join([*map(str, problems), total]))
    exit_if(problems)


def _without_history() -> Kernel:
    """A sandbox hides the store, so only loopx.toml counts. Offered work gets the full check."""
    context = click.get_current_context()
    home = context.with_resource(tempfile.TemporaryDirectory())
    kernel = Kernel.open(home=home, store=f"sqlite://{home}/store.db")
    return context.with_resource(kernel).for_capability(NAME)


@click.command()
@_paths
@goal_option
@json_option
def add(paths: tuple[Path, ...], goal: str | None) -> None:
    """Keep each new or changed page as a draft. With no path, reads the drafts.

    \b
    Example:
      loopx content add posts/
    """
    kernel = content_kernel()
    goal = goal_of(kernel.state(), goal)
    intake, places = _found(kernel, paths, goal)
    ids = _add(kernel, intake, places, goal)
    state, unread = kernel.state(), {problem.file for problem in intake.problems}
    listed = ids if wants_json() or len(ids) <= ROWS else []
    rows = [row(revisions.require(state, id), state.now) for id in listed]
    unchanged = sum(place.id not in unread for place in places) - len(ids)
    total = f"{len(ids):,} added, {unchanged:,} unchanged"
    total += f", {len(unread):,} unreadable." if unread else "."
    data = {"added": rows, "unchanged": unchanged, "problems": intake.problems}
    emit(data, f"{rows_text(rows)}\n{total}".lstrip())
    exit_if(unread)


def _add(kernel: Kernel, intake: Intake, places: list[Place], goal: str | None) -> list[str]:
    if places:
        drafting.follow(kernel)
    ids = drafting.add(kernel, intake, places, goal)
    for problem in intake.problems:
        warn(str(problem))
    return ids


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="ITEM...")
@goal_option
@json_option
def submit(names: tuple[str, ...], goal: str | None) -> None:
    """Check pages, and open a gate for each that passes. Files are added first.

    \b
    Example:
      loopx content submit drafts/launch.md
    """
    kernel = content_kernel()
    goal = goal_of(kernel.state(), goal)
    items, unreadable = _to_submit(kernel, names, goal)
    examiner = cache(lambda goal: drafting.Examiner(kernel, goal))

    def ask(item: Revision) -> None:
        item = drafting.refreshed(kernel, item.id)
        if item.state in (ItemState.DRAFT, ItemState.SKIPPED):
            own = goal or item.goal
            drafting.submit(kernel, item, examiner(own).problems(item), own)

    for_each(kernel, items, ask, "" if unreadable else "There is no draft to submit.")
    exit_if(unreadable)


def _to_submit(
    kernel: Kernel, names: Sequence[str], goal: str | None
) -> tuple[list[Revision], list[PageProblem]]:
    state = kernel.state()
    intake = Intake(state, drafting.base_of(state), goal)
    places = intake.places(path for name in names if (path := Path(name)).exists())
    # An agent's revision may be ahead of the file, and `refreshed` can tell.
    _add(kernel, intake, [p for p in places if not p.known or p.known.origin.from_file], goal)
    unread = {problem.file for problem in intake.problems}
    readable = [name for name in names if intake.id_of(Path(name)) not in unread]
    items = select(state, readable, (ItemState.DRAFT, ItemState.REVIEW_READY))
    return [item for item in items if item.id not in unread], intake.problems


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="ITEM...")
@click.option("-m", "--message", default="", help="Why.")
@json_option
def skip(names: tuple[str, ...], message: str) -> None:
    """Decide not to publish. An edit, or `submit`, brings the page back.

    \b
    Example:
      loopx content skip launch -m "The launch is off."
    """
    kernel = content_kernel()

    def drop(item: Revision) -> None:
        kernel.apply_transition(
            Skipped(id=item.id, number=item.number, reason=message, goal=item.goal)
        )

    pending = (ItemState.DRAFT, ItemState.REVIEW_READY, ItemState.APPROVED)
    items = select(kernel.state(), names, pending)
    for_each(kernel, items, drop, "There is nothing to skip.")
