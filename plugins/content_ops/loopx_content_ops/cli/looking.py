"""The commands that only read."""

import re
from pathlib import Path

import click

from loopx_core import (
    JSON,
    ROWS,
    LoopXError,
    NotFound,
    State,
    all_option,
    emit,
    json_option,
    table,
    unstructure,
    write_atomically,
)

from .. import drafting, gate, revisions, schedule
from ..revisions import OUT, ItemState, Revision
from .selection import content_kernel, goal_of, one, row, rows_text, select

_UNFINISHED = (ItemState.DRAFT, ItemState.REVIEW_READY, ItemState.APPROVED, ItemState.PUBLISHED)


@click.command("list")
@click.argument("names", nargs=-1, metavar="[ITEM]...")
@click.option(
    "--state",
    "only",
    metavar="STATE",
    type=click.Choice([*map(str, ItemState)], case_sensitive=False),
    help=f"Only pages in this state: {', '.join(ItemState)}.",
)
@click.option("--goal", metavar="GOAL", help="Only this goal's pages.")
@all_option
@json_option
def list_(names: tuple[str, ...], only: str | None, goal: str | None, all: bool) -> None:
    """List the pages that are on their way.

    \b
    Example:
      loopx content list --state review_ready
    """
    state = content_kernel().state()
    goal = goal and goal_of(state, goal)
    items = select(state, names) if names else revisions.current(state)
    if only == ItemState.SUPERSEDED:
        ids = {item.id for item in items}
        items = [old for old in revisions.superseded(state) if old.id in ids]
    items = [item for item in items if goal in (None, item.goal) and only in (None, item.state)]
    wanted = [item for item in items if only or all or item.state in _UNFINISHED]
    rows = [row(item, state.now) for item in wanted][: None if all else ROWS]
    none = "Every page is verified or skipped." if items else "There are no pages."
    emit(rows, rows_text(rows) or none, more=len(items) - len(rows))


def _revisions(state: State, name: str) -> tuple[list[Revision], Revision]:
    """All of an item's revisions, and the one that `ITEM` or `ITEM@N` names."""
    numbered = re.fullmatch(r"(.+)@(\d{1,9})", name)
    item = one(state, numbered[1] if numbered else name)
    every = [*revisions.superseded(state, item.id), item]
    return every, _numbered(every, int(numbered[2])) if numbered else every[-1]


def _numbered(every: list[Revision], number: int) -> Revision:
    for revision in every:
        if revision.number == number:
            return revision
    raise NotFound(f"{every[-1].id} has revisions 1 to {every[-1].number}, not {number}.")


def _text(state: State, revision: Revision) -> str:
    try:
        return revisions.blob(state, revision.content.page).decode()
    except LoopXError as error:
        raise LoopXError(f"{revision.id}@{revision.number}: {error}.") from None


@click.command()
@click.argument("name", metavar="ITEM[@N]")
@json_option
def show(name: str) -> None:
    """Show a revision as it goes out. The item's history and writers come first.

    \b
    Example:
      loopx content show launch@1
    """
    state = content_kernel().state()
    every, item = _revisions(state, name)
    summary, text = row(item, state.now), _text(state, item)
    history = revisions.history(state, item.id)
    data = unstructure(summary) | {
        "text": text,
        "files": [{"path": path, "digest": sum} for path, sum in item.content.files.items()],
        "revisions": [_revision_data(each) for each in every],
        "evidence": [
            {"id": e.id, "summary": e.summary, "signature": e.signature, "lineage": e.lineage}
            for e in history
        ],
    }
    facts = [
        ("Item", f"{item.id}@{item.number}"),
        ("State", f"{item.state} ({summary.detail})" if summary.detail else item.state),
        ("Goes out as", ", ".join([item.target, *item.content.files])),
        ("Hash", item.content.hash),
    ]
    writers = [(f"@{r.number}", r.state, schedule.shown(r.origin.at), _writer(r)) for r in every]
    events = [
        (e.id, schedule.shown(e.at), e.summary.removeprefix(item.id)) for e in history[-ROWS:]
    ]
    emit(data, "\n\n".join([table(facts), table(writers), table(events), text.rstrip()]))


def _revision_data(revision: Revision) -> dict[str, JSON]:
    origin = revision.origin
    return {
        "revision": revision.number,
        "state": revision.state,
        "content_hash": revision.content.hash,
        "actor": origin.actor,
        "created_at": origin.at,
        "turn": origin.turn or None,
        "commit": origin.commit or None,
    }


def _writer(revision: Revision) -> str:
    origin = revision.origin
    turn = f" in {origin.turn} of goal {revision.goal}" if origin.turn else ""
    return f"by {origin.actor}{turn}" + (f", commit {origin.commit[:10]}" if origin.commit else "")


@click.command()
@click.argument("name", metavar="ITEM[@N]")
@click.option(
    "--from",
    "since",
    type=int,
    metavar="N",
    help="The revision to compare with. By default, the one before, or else the live page.",
)
@click.option("--live", is_flag=True, help="From the page that the site has now.")
@json_option
def diff(name: str, since: int | None, live: bool) -> None:
    """Show what a revision changed, in its text and its files.

    \b
    Example:
      loopx content diff launch --from 1
    """
    kernel = content_kernel()
    state = kernel.state()
    every, new = _revisions(state, name)
    if live and since is not None:
        raise click.UsageError("Give --from or --live, not both.")
    if live or (since is None and new.number == 1 and new.state not in OUT):
        examiner = drafting.examiner(kernel, new.goal, fetch=live)
        parcel, site = examiner.case_of(new).parcel, examiner.site
        if site and (present := parcel.plan.present):
            changes = gate.diff(
                site.text(present), "" if parcel.gone else parcel.text, present, parcel.path
            )
            data = {"id": new.id, "from": 0, "to": new.number, "diff": changes, "files": []}
            emit(data, changes or "They are the same.")
            return
        if live:
            since = new.live.number if new.live and not site else 0
    since = new.number - 1 if since is None else since
    old = _numbered(every, since) if since else None
    before, after = old.content.files if old else {}, new.content.files
    files = {
        path: "added" if path not in before else "changed" if path in after else "removed"
        for path in sorted({*before, *after})
        if before.get(path) != after.get(path)
    }
    names = (f"{new.id}@{since}", f"{new.id}@{new.number}")
    changes = gate.diff(_text(state, old) if old else "", _text(state, new), *names)
    lines = [changes, *(f"File {what}: {path}" for path, what in files.items())]
    listed = [{"path": path, "change": what} for path, what in files.items()]
    data = {"id": new.id, "from": since, "to": new.number, "diff": changes, "files": listed}
    emit(data, "\n".join(filter(None, lines)) or "They are the same.")


@click.command()
@click.argument("name", metavar="ITEM[@N]")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. By default, one in LoopX's home.",
)
@json_option
def preview(name: str, output: Path | None) -> None:
    """Write a page as readers will see it, to one HTML file.

    The file runs no script and loads nothing.

    \b
    Example:
      loopx content preview launch -o /tmp/launch.html
    """
    from ..previewing import preview_of  # Slow to import.

    kernel = content_kernel()
    state = kernel.state()
    _, item = _revisions(state, name)
    examiner = drafting.examiner(kernel, item.goal)
    file = output or state.data_dir / state.project.id / "preview.html"
    page = preview_of(examiner, examiner.case_of(item))
    try:
        write_atomically(file, page)
    except OSError as error:
        raise LoopXError(f"Cannot write {file}: {error.strerror}.") from None
    emit({"file": str(file)}, f"Open {file.resolve().as_uri()}")
