"""Giving a workdir copies of what the owner's checkout has and git does not."""

import filecmp
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from loopx_core.state.errors import LoopXError
from loopx_core.state.settings import Settings
from loopx_core.system.checkout import Checkout
from loopx_core.system.files import read_text, remove
from loopx_core.system.git import git
from loopx_core.system.patterns import matches

INCLUDES = ".worktreeinclude"
"""Lists, as `.gitignore` would, the ignored files that every new work tree should have."""


def borrowed(owner: Checkout, settings: Settings) -> list[str]:
    """The submodules, and what `copy` names or has in a folder that it names, unless git has it."""
    for pattern in settings.copy:
        if not _matches(owner.root, pattern):
            raise LoopXError(f"copy: nothing in {owner.root} matches {pattern!r}.")
    folders = named(owner.root, settings)
    absent = owner.untracked() if folders else []
    inside = [path for path in absent if folders.intersection(Path(path).parents)]
    return [*local_files(owner, settings), *inside, *owner.submodules()]


def local_files(owner: Checkout, settings: Settings) -> list[str]:
    """What `copy` names, and git has no part of."""
    paths = named(owner.root, settings)
    if paths and owner.has_git:
        absent = {Path(name) for name in owner.untracked()}
        paths = {path for path in paths if absent.intersection([path, *path.parents])}
    return sorted(map(str, paths))


def installed(owner: Checkout, patterns: Sequence[str]) -> list[str]:
    """What installing the project has left among its own files."""
    ignored = owner.untracked("-i", "--exclude-standard")
    return [path for path in ignored if matches(Path(path).name, patterns)]


def named(root: Path, settings: Settings) -> set[Path]:
    """What `copy` names, and the ignored files that `.worktreeinclude` does."""
    return {
        *(path for pattern in settings.copy for path in _matches(root, pattern)),
        *_included(root),
    }


def _included(root: Path) -> list[Path]:
    if not ((root / INCLUDES).is_file() and (root / ".git").exists()):
        return []
    if "\0" in (text := read_text(root / INCLUDES)):
        raise LoopXError(f"{root / INCLUDES} is not UTF-8 text. Save it as UTF-8.")
    lines = [line for line in text.splitlines() if line.strip()]
    patterns = [f"--exclude={line.rstrip()}" for line in lines if not line.startswith("#")]
    listing = ("ls-files", "-z", "--others", "--ignored")
    wanted = git(*listing, *patterns, cwd=root).split("\0") if patterns else []
    ignored = set(map(Path, Checkout(root).untracked("-i", "--exclude-standard")))
    paths = (Path(name) for name in wanted if name)
    return [path for path in paths if ignored.intersection([path, *path.parents])]


def _matches(root: Path, pattern: str) -> list[Path]:
    if Path(pattern).is_absolute() or ".." in Path(pattern).parts or not Path(pattern).parts:
        raise LoopXError(f"copy: {pattern!r} must be a path inside the project.")
    return [path.relative_to(root) for path in root.glob(pattern)]


def copy_into(folder: Path, root: Path, name: str) -> None:
    source, target = root / name, folder / name
    if not source.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.parent.resolve().is_relative_to(folder):
        raise LoopXError(f"{name} cannot be copied: a link in its path leads out of the workdir.")
    remove(target)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    else:
        shutil.copy2(source, target)


def differs(folder: Path, root: Path, path: str) -> bool:
    """Whether a file is not the same in both places, or is in only one."""
    here, there = folder / path, root / path
    if here.is_file() and there.is_file():
        return not filecmp.cmp(here, there)
    return here.is_file() or there.is_file()


def changed_since(folder: Path, name: str, moment: int) -> Iterator[str]:
    """The ordinary files at or under a path that were written after a time in nanoseconds."""
    top = folder / name
    if top.resolve() != top:
        return
    inside = (Path(parent, file) for parent, _, files in os.walk(top) for file in files)
    for file in [top] if top.is_file() else inside:
        if file.lstat().st_ctime_ns >= moment and file.is_file() and not file.is_symlink():
            yield str(file.relative_to(folder))
