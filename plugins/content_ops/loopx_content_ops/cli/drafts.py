"""The commands that come before an approval."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import click

from loopx_core import (
    ROWS,
    Forbidden,
    Kernel,
    LoopXError,
    Role,
    StoreFault,
    emit,
    json_option,
    some_of,
    wants_json,
    warn,
)

from .. import drafting, overruling, revisions
from ..examining import Examination, Examiner
from ..intake import Intake, Place
from ..observations import Skipped
from ..problems import PageProblem
from ..revisions import OUT, ItemState, Revision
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
    places = list(intake.places(paths or ([drafts] if drafts.is_dir() else [])))
    if not places and not intake.problems:
        where = ", ".join(map(str, paths)) or f"{intake.settings.drafts}/"
        raise LoopXError(f"There is no Markdown page in {where}.{_unread(intake)}")
    return intake, places


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _unread(intake: Intake) -> str:
    ids = intake.unread
    cause = "Not read, since only Markdown and MDX are, and no page links to it"
    return f"\n{cause}: {some_of(ids, ROWS)}" if ids else ""


@click.command()
@_paths
@goal_option
@json_option
def check(paths: tuple[Path, ...], goal: str | None) -> None:
    """Check pages, and print each finding with its line.

    With no path, it checks the drafts. It exits with 1 on a finding, or if there is no page.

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
    examiner = Examiner(kernel.state(), intake, kernel)
    problems = examiner.check(intake.drafts(places))
    for line in filter(None, [*examiner.warnings(), _unread(intake).strip()]):
        warn(line)
    total = f"{_count(len(places), 'page')} checked, {_count(len(problems), 'problem')}."
    if intake.site and (cause := examiner.no_build):
        total += f" The site was not built: {cause}."
    if kernel.actor.role is Role.OWNER and any(p.rule in overruling.RULES for p in problems):
        total += "\nTo set one aside: loopx content overrule FILE --line N"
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
    if unread := _unread(intake):
        warn(unread.strip())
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
    examined = _examined(kernel, items, goal)

    def ask(item: Revision) -> None:
        if isinstance(found := examined.get(item.id), LoopXError):
            raise found
        if found:
            item = revisions.require(kernel.state(), item.id)
            if item.content.hash != found.parcel.content_hash:
                raise LoopXError("it was edited just now; submit it again")
            drafting.submit(kernel, item, found, goal or item.goal)

    for_each(kernel, items, ask, "" if unreadable else "There is no draft to submit.")
    exit_if(unreadable)


def _examined(
    kernel: Kernel, items: Sequence[Revision], goal: str | None
) -> dict[str, Examination | LoopXError]:
    """Those that need a gate: drafts, and pages whose place on the site changed since theirs."""
    found: dict[str, Examination | LoopXError] = {}
    for own in dict.fromkeys(goal or item.goal for item in items):
        examiner, cases = drafting.examiner(kernel, own), []
        for item in (item for item in items if (goal or item.goal) == own):
            try:
                item = drafting.refreshed(kernel, item.id)
                case = examiner.case_of(item)
            except StoreFault:
                raise
            except LoopXError as error:
                found[item.id] = error
                continue
            stale = (
                item.state not in OUT and case.parcel.plan != item.plan and not item.delivery.unsure
            )
            if stale or item.state in (ItemState.DRAFT, ItemState.SKIPPED):
                cases.append(case)
        found |= examiner.examine(cases)
    return found


def _to_submit(
    kernel: Kernel, names: Sequence[str], goal: str | None
) -> tuple[list[Revision], list[PageProblem]]:
    state = kernel.state()
    intake = Intake(state, drafting.base_of(state), goal)
    places = intake.places(path for name in names if (path := Path(name)).exists())
    # An agent's revision may be ahead of the file, and `refreshed` can tell.
    if names and state.actor.role is not Role.AGENT:
        intake.look_again(kernel)
    _add(kernel, intake, [p for p in places if not p.known or p.known.origin.from_file], goal)
    unread = {problem.file for problem in intake.problems}
    readable = [name for name in names if intake.id_of(Path(name)) not in unread]
    items = select(state, readable, (ItemState.DRAFT, ItemState.REVIEW_READY))
    return [item for item in items if item.id not in unread], intake.problems


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="ITEM...")
@click.option("-m", "--message", default="", metavar="TEXT", help="Your reason.")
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
