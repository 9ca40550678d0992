"""Adding, checking and submitting pages: the steps before the owner is asked."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from loopx_core import (
    GitError,
    Kernel,
    LoopXError,
    Role,
    State,
    Turn,
    git,
    switch_on,
)

from . import gate, revisions
from .checks import Draft
from .examining import Examination, Examiner
from .intake import Intake, Place, with_its_files
from .observations import Drafted, Page, Submitted
from .revisions import Action, Origin, Revision
from .schemas import ContentItem
from .settings import NAME
from .trees import is_page

# One transaction holds this much, so that memory stays flat and other writers get a turn.
_BATCH_PAGES = 250
_BATCH_BYTES = 16 * 1024 * 1024


def base_of(state: State) -> Path:
    """The folder that ids start from: the owner's checkout, or an agent's own copy of it."""
    if state.root and state.actor.role is not Role.AGENT:
        return state.root
    try:
        return Path(git("rev-parse", "--show-toplevel"))
    except GitError:
        return state.root or Path.cwd()


def _origin(state: State, *, from_file: bool) -> Origin:
    actor = state.actor
    turn = actor.name if actor.role is Role.AGENT and state.find(Turn, actor.name) else ""
    return Origin(actor=str(actor), at=state.now, from_file=from_file and not turn, turn=turn)


def drafted(state: State, source: Path | ContentItem, goal: str | None) -> Drafted:
    intake = Intake(state, base_of(state), goal)
    if isinstance(source, Path):
        pages = tuple(intake.pages(intake.drafts(intake.places([source]))))
    else:
        pages = (intake.page(_placed(state, intake, source)),)
    origin = _origin(state, from_file=isinstance(source, Path))
    return Drafted(pages=pages, origin=origin, problems=tuple(intake.problems), goal=goal)


def _placed(state: State, intake: Intake, item: ContentItem) -> Draft:
    """An item is the file that it came from, or else `SLUG.md` among the drafts."""
    if is_page(item.origin):
        [place] = intake.places([Path(item.origin)])
    elif item.slug:
        path, drafts = f"{item.slug}.md", intake.settings.drafts
        place = Place(
            f"{drafts}/{path}",
            path,
            intake.folder(drafts),
            revisions.find(state, f"{drafts}/{path}"),
        )
    else:
        raise LoopXError("A page needs a title or a slug, to be named by.")
    return Draft(place.id, place.path, with_its_files(item, place), known=place.known)


def follow(kernel: Kernel) -> None:
    """So that the board, `health` and schedules follow the pages, unless the owner said no."""
    if operations := switch_on(kernel.state(), NAME):
        kernel.apply_transition(operations)


def add(kernel: Kernel, intake: Intake, places: Iterable[Place], goal: str | None) -> list[str]:
    """Keep the pages that are new or changed. Returns the ids that got a new revision."""
    added = []
    changed = (
        place
        for place in places
        if (goal and place.known and not place.known.goal) or not intake.is_unchanged(place)
    )
    for pages in _batches(intake.pages(intake.drafts(changed))):
        origin = _origin(kernel.state(), from_file=True)
        applied = kernel.apply_transition(Drafted(pages=pages, origin=origin, goal=goal))
        for evidence in applied.evidence:
            if evidence.kind == "content.drafted":
                added += evidence.data["sources"]
    return added


def _batches(pages: Iterable[Page]) -> Iterator[tuple[Page, ...]]:
    batch: list[Page] = []
    size = 0
    for page in pages:
        batch.append(page)
        size += sum(map(len, page.blobs.values()))
        if len(batch) == _BATCH_PAGES or size > _BATCH_BYTES:
            yield tuple(batch)
            batch, size = [], 0
    if batch:
        yield tuple(batch)


def refreshed(kernel: Kernel, id: str) -> Revision:
    """The item, with any edit of its file taken in as a new revision."""
    state = kernel.state()
    revision = revisions.require(state, id)
    if page := saved_since(state, revision):
        origin = _origin(state, from_file=True)
        kernel.apply_transition(Drafted(pages=(page,), origin=origin, goal=revision.goal))
        return revisions.require(kernel.state(), id)
    return revision


def saved_since(state: State, revision: Revision) -> Page | None:
    """The item's file, if it or its images changed after this revision was made."""
    if revision.content.action is not Action.WRITE:
        return None  # The owner's move of a page that is out owes nothing to its draft.
    base = base_of(state)
    intake = Intake(state, base, revision.goal)
    place = Place(revision.id, revision.path, intake.folder(revision.folder), revision)
    if not (base / revision.id).is_file() or intake.is_unchanged(place):
        return None
    if not _may_be_edited(base, revision):
        return None
    page = next(intake.pages(intake.drafts([place])), None)
    if page is None:
        raise LoopXError(f"it was edited, and cannot be read: {intake.problems[0]}")
    past = (old.content.hash for old in revisions.superseded(state, revision.id))
    return page if revision.origin.from_file or page.content.hash not in past else None


def _may_be_edited(base: Path, revision: Revision) -> bool:
    """The owner's file lags behind a turn's revision until the goal is merged: that is no edit."""
    if revision.origin.from_file:
        return True
    files = [base / revision.folder / path for path in (revision.path, *revision.content.inputs)]
    return any(file.is_file() and file.stat().st_mtime > revision.origin.at for file in files)


def examiner(kernel: Kernel, goal: str | None, *, fetch: bool = False) -> Examiner:
    state = kernel.state()
    intake = Intake(state, base_of(state), goal)
    if fetch and state.actor.role is not Role.AGENT:
        intake.look_again(kernel)
    return Examiner(state, intake, kernel)


def submit(kernel: Kernel, revision: Revision, examination: Examination, goal: str | None) -> None:
    """Raises `Refused`, and keeps that as evidence, if there are problems."""
    showing = None
    if not examination.problems:
        read = partial(revisions.blob, kernel.state())
        showing = gate.showing(
            revision, examination.parcel, examination.site, read, examination.remarks
        )
    kernel.apply_transition(
        Submitted(
            id=revision.id,
            number=revision.number,
            problems=examination.problems,
            showing=showing,
            goal=goal,
        )
    )
