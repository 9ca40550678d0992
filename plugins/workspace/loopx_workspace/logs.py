"""A turn's private files. They can be megabytes long, so only one end of each is read."""

from pathlib import Path
from typing import NamedTuple

_SHOWN = 256 * 1024
_LATEST_LINES = 4


class Excerpt(NamedTuple):
    text: str
    left_out: int


def excerpt(path: Path, *, end: bool, size: int = _SHOWN) -> Excerpt | None:
    """The start or the `end` of a file; None if this machine does not have it."""
    try:
        with path.open("rb") as file:
            left_out = max(0, path.stat().st_size - size)
            file.seek(left_out if end else 0)
            return Excerpt(file.read(size).decode(errors="replace"), left_out)
    except FileNotFoundError:
        return None


def last_activity(folder: Path) -> str:
    tail = excerpt(folder / "activity.log", end=True, size=2048)
    return "\n".join(tail.text.strip().split("\n")[-_LATEST_LINES:]) if tail else ""
