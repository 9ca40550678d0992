"""The canvas: notes by learners and agents. An edit names the version it follows."""

from collections.abc import Iterator

import attrs

from loopx_core import Kernel, NotFound, Operation, Refused, State

from ..people import learners
from ..shelf import Shelf, written_text

MAX_CHARS = 50_000


@attrs.frozen(kw_only=True)
class CanvasNote:
    """`author` wrote this version."""

    number: int
    version: int
    title: str
    text: str
    author: str
    at: float
    removed: bool = False


NOTES = Shelf("note", CanvasNote)


def canvas(state: State) -> list[CanvasNote]:
    return sorted((note for note in NOTES.all(state) if not note.removed), key=lambda n: -n.at)


def write(
    kernel: Kernel,
    author: str,
    title: str,
    text: str,
    *,
    number: int = 0,
    version: int = 0,
    key: str = "",
) -> CanvasNote:
    """Add a note or, with `number`, replace the `version` of it that the author read."""
    title = " ".join(written_text(title, "The title", 120).split())
    text = written_text(text, "The note", MAX_CHARS, optional=True)

    def change(state: State) -> Iterator[Operation]:
        note = CanvasNote(
            number=number or NOTES.next_number(state),
            version=_unchanged(kernel, state, number, version).version + 1 if number else 1,
            title=title,
            text=text,
            author=author,
            at=state.now,
        )
        yield NOTES.put(note, note.number)

    return NOTES.change(kernel, change, key)


def remove(kernel: Kernel, author: str, number: int, version: int) -> None:
    """Take a note off the canvas. That is a version too, and the next edit brings it back."""

    def change(state: State) -> Iterator[Operation]:
        if (note := _unchanged(kernel, state, number, version)).removed:
            raise Refused("That note has been removed already.")
        gone = attrs.evolve(note, version=version + 1, author=author, at=state.now, removed=True)
        yield NOTES.put(gone, number)

    kernel.apply_transition(change)


def versions(state: State, number: int, *, limit: int | None) -> list[CanvasNote]:
    """The latest versions, newest first."""
    puts = state.evidence(subject=NOTES.subject(state, number), newest=True, limit=limit)
    found = [NOTES.read(e.data["value"]) for e in puts if e.kind == "record.put" and not e.erased]
    if not found:
        raise NotFound(f"There is no note {number}.")
    return found


def version_of(state: State, number: int, version: int) -> CanvasNote:
    """Any version, however old."""
    since = NOTES.get(state, number).version - version + 1
    if version > 0 and since > 0:
        return versions(state, number, limit=since)[-1]
    raise NotFound(f"Note {number} has no version {version}.")


def _unchanged(kernel: Kernel, state: State, number: int, version: int) -> CanvasNote:
    note = NOTES.get(state, number)
    if note.version != version:
        raise Refused(
            f"This note is now at version {note.version}, by "
            f"{learners.name_of(kernel, note.author)}, and your edit follows version {version}. "
            "Nothing was saved. Read the new version, and merge."
        )
    return note
