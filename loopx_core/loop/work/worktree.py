"""Taking a folder's files into the vault, and putting a commit's files into a folder."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from loopx_core.loop.work.vault import Vault
from loopx_core.system.checkout import Checkout
from loopx_core.system.files import unlock
from loopx_core.system.git import GitError, git, git_bytes

_ADD_ALL = ("add", "-A", "--sparse", "--ignore-errors")


@frozen
class Snapshot:
    """A folder's tree, and git's words on each path that it could not take."""

    tree: str
    skipped: tuple[str, ...] = ()


class Worktree:
    """A folder, seen through a git directory of LoopX's own. Its own `.git` plays no part."""

    def __init__(self, vault: Vault, folder: Path, git_dir: Path) -> None:
        self.folder, self.git_dir, self._vault = folder, git_dir, vault
        # Whoever makes one has the folder to itself, so git's own lock can only be a leftover.
        (git_dir / "index.lock").unlink(missing_ok=True)

    def configure(self, excludes: Iterable[str], sparse: bytes | None = None) -> None:
        """Ignore these patterns besides the owner's, and check out only what `sparse` matches."""
        self._vault.lay_out(self.git_dir, sparse_settings(sparse), excludes)
        if sparse is not None:
            (self.git_dir / "info" / "sparse-checkout").write_bytes(sparse)

    def git(self, *args: str) -> str:
        """Run git on the folder. An agent may have taken rights away, so those are given back."""
        where = ("--git-dir", self.git_dir, "--work-tree", self.folder)
        said: list[str] = []
        try:
            output = git_bytes(*where, *args, cwd=self.folder, warnings=said)
        except GitError:
            if not _was_denied(said):
                raise
        if _was_denied(said) and self.folder != self._vault.owner.root:
            unlock(self.folder)
        if _was_denied(said):
            output = git_bytes(*where, *args, cwd=self.folder)
        return os.fsdecode(output).removesuffix("\n")

    def snapshot(self) -> Snapshot:
        """Everything here that git does not ignore, and can take."""
        try:
            self.git(*_ADD_ALL)
        except GitError as error:
            skipped = _skipped(error)
            return Snapshot(self.git("write-tree"), skipped)
        return Snapshot(self.git("write-tree"))

    def untracked(self, *options: str) -> list[str]:
        names = self.git("ls-files", "-z", "-o", "--exclude-standard", *options)
        return [name for name in names.split("\0") if name]

    def ignored(self) -> list[str]:
        """Ignored files and folders, outermost only. The name of a folder ends with a slash."""
        names = self.untracked("-i", "--directory")
        # git also lists a folder that holds nothing but ignored things, and then each of them.
        return [
            name
            for name, following in zip(names, [*names[1:], ""], strict=False)
            if not (name.endswith("/") and following.startswith(name))
        ]


def sparse_settings(patterns: bytes | None) -> dict[str, str]:
    if patterns is None:
        return {}
    return {"core.sparsecheckout": "true", "core.sparsecheckoutcone": "false"}


def snapshot_of(vault: Vault, source: Checkout, excludes: Sequence[str], tracked: str) -> Snapshot:
    """A folder of the owner's, as `git add -A` would take it there. Nothing there is changed.

    In a folder without git, the files of the commit `tracked` count even if they are ignored.
    """
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if source.has_git:
            return _with_its_own_git(vault, source, excludes, scratch)
        tree = Worktree(vault, source.root, scratch)
        tree.configure(excludes)
        if tracked:
            tree.git("read-tree", vault.need(tracked))
        return tree.snapshot()


def _with_its_own_git(
    vault: Vault, source: Checkout, excludes: Sequence[str], scratch: Path
) -> Snapshot:
    with suppress(FileNotFoundError):
        shutil.copy2(source.git_dir / "index", scratch / "index")
    # git has room for one such file, so it must hold the owner's own rules as well.
    rules = source.global_excludes() + os.fsencode("\n".join(["", *excludes, ""]))
    (scratch / "exclude").write_bytes(rules)
    options = ["-c", f"core.excludesFile={scratch / 'exclude'}", "-c", "core.splitIndex=false"]
    options += ["-c", "core.safecrlf=false", "-c", f"lfs.storage={vault.path / 'lfs'}"]
    env = {
        "GIT_INDEX_FILE": str(scratch / "index"),
        "GIT_OBJECT_DIRECTORY": str(vault.path / "objects"),
        "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{source.common_dir / "objects"}"',
    }
    skipped: tuple[str, ...] = ()
    try:
        git(*options, *_ADD_ALL, cwd=source.root, env=env)
    except GitError as error:
        skipped = _skipped(error)
    tree = git(*options, "write-tree", cwd=source.root, env=env)
    # git has not written again what the owner's repository holds, such as a staged file.
    head = source.head()
    if not (head and vault.holds(head)):
        vault.take(source, tree, *filter(None, [head]))
    elif vault.tree(head) != tree:
        vault.take(source, tree, f"^{vault.tree(head)}")
    return Snapshot(tree, skipped)


def _skipped(error: GitError) -> tuple[str, ...]:
    """What `git add` could not take. Raises the error if that is not all that went wrong."""
    if error.exit_code != 1 or error.lacked_room:
        raise error
    return tuple(re.findall(r"(?m)^error: (?!unable to (?:index|add))(.*)", error.stderr))


def _was_denied(lines: Iterable[str]) -> bool:
    return any("Permission denied" in line for line in lines)
