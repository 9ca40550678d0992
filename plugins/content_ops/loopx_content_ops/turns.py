"""Pages that an agent wrote in a turn: checked when offered, put to the owner once landed.

This reads commits inside hooks. A commit never changes, so the same work gets the same answer.
"""

import posixpath
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from loopx_core import Operation, Problem, State, Turn, WorkOffered, git

from . import review, revisions
from .observations import Page, Showing
from .revisions import OUT, ItemState, Origin, Revision
from .settings import NAME, settings_for
from .transitions import objections
from .trees import Commit, is_inside, is_media, is_page

if TYPE_CHECKING:
    from .checks import Draft
    from .examining import Examiner
    from .intake import Intake


def against(offer: WorkOffered, state: State) -> Iterator[Problem]:
    turn = offer.turn
    if not state.settings(turn.goal, turn.todo).lands:
        return
    ids = _touched(state, turn.goal, offer.base, offer.commit)
    for tag in state.todo(turn.todo).tags:
        id = tag.removeprefix(review.REVISE_TAG)
        asked = revisions.find(state, id) if id != tag and id not in ids else None
        if asked and asked.state is ItemState.DRAFT and asked.answer:
            yield Problem("the owner asked for changes, and it has none", id)
    if not ids and state.goal(turn.goal).settings.get(f"plugins.{NAME}"):
        changed = _changed(state, offer.base, offer.commit)
        for id in sorted(_others(state, turn.goal, offer.commit, changed)):
            if not is_media(id):
                yield Problem("it is not read: write the page in Markdown or MDX", id)
    if ids:
        intake, drafts = _read(state, turn.goal, offer.commit, ids)
        yield from objections(_examiner(state, intake).check(drafts))


def landed(turn: Turn, state: State) -> Iterator[Operation]:
    commit = turn.commit
    if not (ids := _touched(state, turn.goal, turn.base, commit)):
        return
    intake, drafts = _read(state, turn.goal, commit, ids)
    # Work that was held is landed by a turn that has no agent.
    turns = state.turns(todo=turn.todo, limit=20)
    writer = next((earlier for earlier in turns if earlier.provider), turn)
    origin = Origin(actor=f"agent:{writer.agent}", at=state.now, turn=writer.id, commit=commit)
    examiner = _examiner(state, intake)
    examined = examiner.examine(examiner.cases_of(drafts))

    def show(revision: Revision, page: Page) -> Showing:
        from .gate import showing

        def read(digest: str) -> bytes:
            return page.read(digest) if digest in page.blobs else revisions.blob(state, digest)

        found = examined[page.id]
        return showing(revision, found.parcel, found.site, read, (*found.remarks, *left_out))

    changed = _changed(state, turn.base, commit)
    carried = {d.folder + path for d in drafts for path in d.item.files}
    left_out = [
        f"Not read, and not published: {id}"
        for id in sorted(_others(state, turn.goal, commit, changed) - carried)
    ]
    readable = (draft for draft in drafts if draft.id in examined)
    yield from review.record(state, intake.pages(readable), origin, turn.goal, show=show)
    for id in sorted(ids - {draft.id for draft in drafts}):
        gone = revisions.find(state, id)
        if gone and gone.state not in (*OUT, ItemState.SKIPPED):
            yield from review.skipped(state, gone, f"Removed in {writer.id}.")


def _changed(state: State, base: str, commit: str) -> set[str]:
    listing = git(
        "--git-dir", state.snapshots, "diff-tree", "-r", "-z", "--name-only", base, commit
    )
    return set(listing.split("\0"))


def _others(state: State, goal: str, commit: str, changed: set[str]) -> set[str]:
    """The files among the drafts that changed, are still there, and are no pages."""
    drafts = settings_for(state, goal).drafts
    ids = {
        id for id in changed if id.startswith(f"{drafts}/") and is_inside(id) and not is_page(id)
    }
    tree = Commit(state.snapshots, commit, drafts)
    return {id for id in ids if tree.is_file(id.removeprefix(f"{drafts}/"))}


def _examiner(state: State, intake: "Intake") -> "Examiner":
    from .examining import Examiner

    return Examiner(state, intake)


def _touched(state: State, goal: str, base: str, commit: str) -> set[str]:
    """The pages that changed, or whose files did: those in `drafts`, and known items elsewhere."""
    changed, drafts = _changed(state, base, commit), f"{settings_for(state, goal).drafts}/"
    ids = {
        id
        for id in filter(is_page, changed)
        if (id.startswith(drafts) and is_inside(id)) or revisions.find(state, id)
    }
    for item in revisions.current(state, goal=goal):
        if any(item.folder + path in changed for path in item.content.inputs):
            ids.add(item.id)
    return ids


def _read(state: State, goal: str, commit: str, ids: set[str]) -> tuple["Intake", list["Draft"]]:
    from .intake import Intake, Place  # The parsers stay unloaded for turns that write no page.

    intake = Intake(state, state.snapshots, goal)
    tree = cache(lambda folder: Commit(state.snapshots, commit, folder))
    places = []
    for id in sorted(ids):
        known = revisions.find(state, id)
        path = intake.path_of(id, posixpath.basename(id), known)
        places.append(Place(id, path, tree(id.removesuffix(path)), known))
    return intake, list(intake.drafts(p for p in places if p.tree.is_file(p.path)))
