"""A folder as the vault sees it. Whatever `.git` the folder has plays no part."""

from pathlib import Path

from loopx_core.loop.vault import Vault
from loopx_core.system.files import remove
from loopx_core.system.git import git


class Worktree:
    def __init__(self, vault: Vault, folder: Path, index: Path) -> None:
        self.vault, self.folder, self.index = vault, folder, index
        # Whoever makes one holds the lock on its index, so git's own can only be a leftover.
        index.with_name(f"{index.name}.lock").unlink(missing_ok=True)

    def git(self, *args: str) -> str:
        where = ("--git-dir", self.vault.path, "--work-tree", self.folder)
        return git(*where, *args, cwd=self.folder, env={"GIT_INDEX_FILE": str(self.index)})

    def snapshot(self) -> str:
        """The tree of everything here that git does not ignore."""
        self.git("add", "-A")
        return self.git("write-tree")

    def untracked(self, *options: str) -> list[str]:
        names = self.git("ls-files", "-z", "-o", "--exclude-standard", *options)
        return [name for name in names.split("\0") if name]

    def ignored(self) -> list[str]:
        """Ignored files and folders, outermost only."""
        names = self.untracked("-i", "--directory")
        # git also lists a folder that holds nothing but ignored things, and then each of them.
        return [
            name.rstrip("/")
            for name, following in zip(names, [*names[1:], ""], strict=False)
            if not (name.endswith("/") and following.startswith(name))
        ]

    def drop_bytecode(self, ignored: list[str]) -> None:
        """Python trusts a .pyc whose source has the same size and the same second."""
        for name in ignored:
            if name.endswith("__pycache__"):
                remove(self.folder / name)
