"""What an agent saved that cannot land: its stashes and branches, and files that git ignores.

They are kept with the todo, and its next turn has them in whichever workdir it gets.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from loopx_core.loop.work import copies
from loopx_core.loop.work.packages import PACKAGES_TOUCHED
from loopx_core.loop.work.workbench import Workbench
from loopx_core.system.files import remove, unlock
from loopx_core.system.patterns import matches

_TURN_BEGAN = "turn-began"
_SAVED_IN_GIT = ("objects", "refs", "logs", "lfs/objects")
# More than this under one name is an install or a build, which can be made again.
_MOST_FILES, _MOST_BYTES = 2000, 256 * 1024 * 1024


class Leftovers:
    """Those of one todo, in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.files, self._git = folder / "files", folder / "git"

    def restore(self, bench: Workbench) -> None:
        """Put them in a workdir that holds the todo's work, just before the agent starts."""
        workdir = bench.workdir
        for name in _plain_files(self._git):
            _copy(self._git, workdir.folder / ".git", name)
        for name in _plain_files(self.files):
            if copies.differs(workdir.folder, self.files, name):
                copies.copy_into(workdir.folder, self.files, name)
                workdir.mark_time(PACKAGES_TOUCHED)
        workdir.mark_time(_TURN_BEGAN)

    def keep(self, bench: Workbench, turn: str, start: str) -> None:
        """Take them from a workdir in which the turn began at the commit `start`."""
        self._keep_git(bench.workdir.folder / ".git", turn, start)
        self._keep_files(bench)

    def in_git(self) -> list[str]:
        """The names of the agent's own branches and tags, and "stash" if it has one."""
        names = (re.sub(r"^(heads|tags)/", "", name) for name in _plain_files(self._git / "refs"))
        return sorted(name for name in names if not name.startswith("remotes/"))

    def ignored_files(self) -> list[str]:
        return sorted(_plain_files(self.files))

    def _keep_git(self, dot_git: Path, turn: str, start: str) -> None:
        """Only data is taken, as files. git never runs on settings that an agent could write."""
        if dot_git.is_symlink() or not dot_git.is_dir():
            return
        unlock(dot_git)
        names = [f"{top}/{name}" for top in _SAVED_IN_GIT for name in _plain_files(dot_git / top)]
        names = [name for name in names if not name.startswith("objects/info/")]
        if not any(name.startswith("objects/") for name in names):
            return
        draft = self._git.with_name("git-draft")
        remove(draft)
        for name in names:
            _copy(dot_git, draft, name)
        refs = _packed_refs(dot_git)
        # The branch `work` starts each turn at the todo's work, so its old tip needs a new name.
        tips = {"work": _text(draft / "refs/heads/work") or refs.pop("refs/heads/work", "")}
        tips["head"] = _text(dot_git / "HEAD")
        (draft / "refs/heads/work").unlink(missing_ok=True)
        for name, tip in tips.items():
            if re.fullmatch(r"[\da-f]{40,64}", tip) and tip != start:
                refs[f"refs/heads/{turn}-{name}"] = tip
        for name, tip in refs.items():
            if not (draft / name).exists():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_text(f"{tip}\n")
        remove(self._git)
        draft.rename(self._git)

    def _keep_files(self, bench: Workbench) -> None:
        workdir, patterns = bench.workdir, bench.toolchains.patterns
        folder, began = workdir.folder, workdir.marked_time(_TURN_BEGAN)
        by_products = patterns("caches", "stale")
        tools = (*patterns("packages"), *workdir.made_patterns())
        kept: list[str] = []
        for name in workdir.tree.ignored() if began else ():
            if matches(name, by_products):
                continue
            changed = copies.changed_since(folder, name.rstrip("/"), began)
            paths = [path for path in changed if not matches(path, by_products)]
            if paths and matches(name, tools):
                workdir.mark_time(PACKAGES_TOUCHED)
            if matches(name, bench.never_work):
                kept += bench.packages.edited() if paths else []
            elif len(paths) <= _MOST_FILES and _size(folder, paths) <= _MOST_BYTES:
                kept += paths
        for name in list(_plain_files(self.files)):
            if not (folder / name).is_file():
                (self.files / name).unlink()
        for name in kept:
            if (folder / name).is_file():
                _copy(folder, self.files, name)


def _plain_files(folder: Path) -> Iterator[str]:
    """The ordinary files under a folder. No link is followed."""
    if folder.is_symlink() or folder.parent.is_symlink():
        return
    for parent, _, names in os.walk(folder):
        paths = (Path(parent, name) for name in names)
        yield from (str(p.relative_to(folder)) for p in paths if p.is_file() and not p.is_symlink())


def _copy(source: Path, target: Path, name: str) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    remove(target / name)
    shutil.copy2(source / name, target / name)


def _size(folder: Path, names: list[str]) -> int:
    return sum((folder / name).stat().st_size for name in names)


def _text(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(_MOST_BYTES).strip()


def _packed_refs(dot_git: Path) -> dict[str, str]:
    """The agent's refs, if it has packed them. git then heads the file, which LoopX does not."""
    text = _text(dot_git / "packed-refs")
    if not text.startswith("#"):
        return {}
    found = re.findall(r"(?m)^([\da-f]{40,64}) (refs/(?:stash|heads/[\w/.+-]+))$", text)
    return {name: tip for tip, name in found if ".." not in name}
