"""An agent's own settings for a project, which git ignores and a workdir therefore lacks."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from loopx_core import TurnRequest, git, remove

# Agents keep installed packages and whole checkouts among their settings.
_NOT_SETTINGS = (":(exclude,glob)**/node_modules/**", ":(exclude,glob)*/worktrees/**")


def checkout_of(request: TurnRequest) -> Path | None:
    """The owner's checkout, if the agent works in a clone of it."""
    root = request.kernel.root
    is_clone = root != request.workdir and (request.workdir / ".git").exists()
    return root if is_clone else None


@contextmanager
def lent(request: TurnRequest, paths: Sequence[str]) -> Iterator[None]:
    """For the block, the workdir has the owner's ignored files at or under these paths.

    Each turn gets them afresh, so no edit of the agent's outlasts its turn.
    """
    root, workdir = checkout_of(request), request.workdir
    present = [path for path in paths if root and (root / path).exists()]
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--")
    listed = git(*listing, *present, *_NOT_SETTINGS, cwd=root) if present else ""
    names = [name for name in listed.split("\0") if root and (root / name).is_file()]
    try:
        for name in names:
            if root and _is_inside(target := workdir / name):
                target.parent.mkdir(parents=True, exist_ok=True)
                remove(target)
                shutil.copy2(root / name, target)
        yield
    finally:
        for target in filter(_is_inside, (workdir / name for name in names)):
            with suppress(OSError):
                remove(target)


def _is_inside(path: Path) -> bool:
    """An agent may have made a link of one of its folders."""
    return path.parent.resolve() == path.parent
