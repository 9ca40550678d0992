"""The notes of a learner, or of a shared room."""

from difflib import unified_diff

from starlette.responses import Response

from ..study import notes
from ..study.notes import NOTES, CanvasNote
from .frame import Seat, get, post, saved, whole

_VERSIONS_LISTED = 50


@get("/canvas", in_rooms=True)
def show(seat: Seat) -> Response:
    state = seat.room.state()
    removed = [note for note in NOTES.all(state) if note.removed]
    return seat.render("canvas.html", notes=notes.canvas(state), removed=removed)


@get("/notes/{note}", in_rooms=True)
def show_note(seat: Seat) -> Response:
    """`from` is the version that the editor was opened on, so the page can show what came since."""
    state, number = seat.room.state(), whole(seat.params["note"])
    note = NOTES.get(state, number)
    if not (wanted := whole(seat.query.get("from"))):
        return seat.redirect(seat.within(f"/notes/{number}", **{"from": note.version}))
    opened = notes.version_of(state, number, wanted)
    return seat.render(
        "note.html",
        note=note,
        opened=opened,
        since=_changes(opened, note),
        history=notes.versions(state, number, limit=_VERSIONS_LISTED),
    )


@get("/notes/{note}/versions/{version}", in_rooms=True)
def show_version(seat: Seat) -> Response:
    state, number, version = seat.room.state(), *_version_named(seat)
    shown = notes.version_of(state, number, version)
    earlier = notes.version_of(state, number, version - 1) if version > 1 else None
    note = NOTES.get(state, number)
    return seat.render("version.html", note=note, shown=shown, changes=_changes(earlier, shown))


@post("/notes/{note}/versions/{version}/restore", in_rooms=True)
def restore(seat: Seat) -> Response:
    old = notes.version_of(seat.room.state(), *_version_named(seat))
    changed = _replace(seat, old.title, old.text, whole(seat.form.get("latest")))
    notice = f"Restored version {old.version}." if changed else saved(False)
    return seat.redirect(seat.within("/canvas"), notice)


@post("/notes", in_rooms=True)
def add(seat: Seat) -> Response:
    notes.write(seat.room, seat.me, seat.form.get("title", ""), seat.form.get("text", ""))
    return seat.back("Saved.")


@post("/notes/{note}", in_rooms=True)
def edit(seat: Seat) -> Response:
    form = seat.form
    version = whole(form.get("merged") or form.get("version"))
    changed = _replace(seat, form.get("title", ""), form.get("text", ""), version)
    return seat.redirect(seat.within("/canvas"), saved(changed))


@post("/notes/{note}/remove", in_rooms=True)
def remove(seat: Seat) -> Response:
    notes.remove(seat.room, seat.me, whole(seat.params["note"]), whole(seat.form.get("version")))
    return seat.redirect(seat.within("/canvas"), "Removed.")


def _version_named(seat: Seat) -> tuple[int, int]:
    return whole(seat.params["note"]), whole(seat.params["version"])


def _replace(seat: Seat, title: str, text: str, version: int) -> bool:
    note = NOTES.get(seat.room.state(), whole(seat.params["note"]))
    if (note.title, note.text, note.removed) == (" ".join(title.split()), text.strip(), False):
        return False
    notes.write(seat.room, seat.me, title, text, number=note.number, version=version)
    return True


def _changes(old: CanvasNote | None, new: CanvasNote) -> str:
    before, after = ([note.title, *note.text.splitlines()] if note else [] for note in (old, new))
    return "\n".join(list(unified_diff(before, after, lineterm=""))[2:])
