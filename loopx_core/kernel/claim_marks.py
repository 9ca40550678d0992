"""What the owner's folder held when a todo was claimed, so that only later changes count."""

import json
from pathlib import Path
from typing import NamedTuple

from loopx_core.system.checkout import Survey
from loopx_core.system.files import remove, write_atomically

_MOST_KEPT = 1024 * 1024


class ClaimMark(NamedTuple):
    """`head` was checked out in `root`, and `checkout` was the goal's last snapshot of it.

    `uncommitted` has the size and time of each file that git listed; None for a deleted one.
    """

    root: str
    head: str
    checkout: str
    uncommitted: dict[str, list[int] | None]


def stamp(path: Path) -> list[int] | None:
    try:
        found = path.lstat()
    except OSError:
        return None
    return [found.st_size, found.st_mtime_ns, found.st_mode]


class ClaimMarks:
    """The marks of one project's claimed todos, in `folder`."""

    def __init__(self, project_folder: Path) -> None:
        self._folder = project_folder / "claims"

    def write(self, todo: str, root: Path, survey: Survey, checkout: str) -> None:
        """An edited file is copied, so that later edits to it can be told from these."""
        import shutil

        self.drop(todo)
        head, status = survey.head, survey.uncommitted
        for name, letters in status.items():
            path = root / name
            is_small = (
                path.is_file() and not path.is_symlink() and path.stat().st_size <= _MOST_KEPT
            )
            if is_small and "M" in letters:
                (copy := self.copies(todo) / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, copy)
        stamps = {name: stamp(root / name) for name in status}
        text = json.dumps(ClaimMark(str(root), head, checkout, stamps)._asdict())
        write_atomically(self._folder / todo / "mark.json", text, durable=False)

    def read(self, todo: str) -> ClaimMark | None:
        try:
            return ClaimMark(**json.loads((self._folder / todo / "mark.json").read_bytes()))
        except (OSError, ValueError):
            return None

    def copies(self, todo: str) -> Path:
        return self._folder / todo / "files"

    def drop(self, todo: str) -> None:
        remove(self._folder / todo)
