"""The shared notes."""

from difflib import unified_diff
from itertools import pairwise

from loopx_workspace import Visit

from ..roster import LEARNER
from ..study import notes
from ..study.notes import CanvasNote
from .frame import pages, render, whole


@pages.get("/canvas")
def show(visit: Visit) -> object:
    removed = [note for note in notes.NOTES.all(visit.state) if note.removed]
    return render(visit, "canvas.html", notes=notes.canvas(visit.state), removed=removed)


@pages.get("/notes/{note}")
def show_note(visit: Visit) -> object:
    """`from` is the version that the editor was opened on, so the page can show what came since."""
    versions = notes.versions(visit.state, whole(visit.params["note"]))
    if not (wanted := whole(visit.query.get("from"))):
        pinned = {"from": versions[0].version}
        return visit.redirect(visit.url(f"/notes/{versions[0].number}", **pinned))
    opened = next((each for each in versions if each.version == wanted), versions[0])
    return render(
        visit,
        "note.html",
        note=versions[0],
        opened=opened,
        since=_changes(opened, versions[0]),
        history=[(new, _changes(old, new)) for new, old in pairwise([*versions, None])],
    )


@pages.post("/notes")
def add(visit: Visit) -> object:
    notes.write(visit.kernel, LEARNER, visit.form.get("title", ""), visit.form.get("text", ""))
    return visit.back("Saved.")


@pages.post("/notes/{note}")
def edit(visit: Visit) -> object:
    form = visit.form
    notes.write(
        visit.kernel,
        LEARNER,
        form.get("title", ""),
        form.get("text", ""),
        number=whole(visit.params["note"]),
        version=whole(form.get("merged") or form.get("version")),
    )
    return visit.redirect(visit.url("/canvas"), "Saved.")


@pages.post("/notes/{note}/remove")
def remove(visit: Visit) -> object:
    number, version = whole(visit.params["note"]), whole(visit.form.get("version"))
    notes.remove(visit.kernel, LEARNER, number, version)
    return visit.redirect(visit.url("/canvas"), "Removed.")


def _changes(old: CanvasNote | None, new: CanvasNote | None) -> str:
    before, after = ([note.title, *note.text.splitlines()] if note else [] for note in (old, new))
    return "\n".join(list(unified_diff(before, after, lineterm=""))[2:])
