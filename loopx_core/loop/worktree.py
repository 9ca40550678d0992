"""A folder as the vault sees it. Whatever `.git` the folder has plays no part."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from loopx_core.loop.vault import Vault
from loopx_core.system.files import remove
from loopx_core.system.git import GitError, git

_AS_CHECKED_OUT = ("core.filemode", "core.autocrlf", "core.eol", "core.symlinks")


class Worktree:
    """`skipped` has git's words on each path that the last snapshot could not take."""

    def __init__(self, vault: Vault, folder: Path, index: Path) -> None:
        self.vault, self.folder, self.index = vault, folder, index
        self.skipped: list[str] = []
        self.excludes = index.with_name(f"{index.name}.exclude")
        self._config: dict[str, str] = {}
        # Whoever makes one holds the lock on its index, so git's own can only be a leftover.
        index.with_name(f"{index.name}.lock").unlink(missing_ok=True)

    def git(self, *args: str) -> str:
        config = dict(self._config)
        if self.excludes.exists():
            config["core.excludesFile"] = str(self.excludes)
        options = [part for name, value in config.items() for part in ("-c", f"{name}={value}")]
        where = ("--git-dir", self.vault.path, "--work-tree", self.folder)
        env = {"GIT_INDEX_FILE": str(self.index)}
        return git(*options, *where, *args, cwd=self.folder, env=env)

    def read_as_its_own_git_does(self) -> None:
        """Otherwise a checkout on WSL, for one, has a changed mode or line ending in every file."""
        self._config = {k: v for k, v in _core_config(self.folder).items() if k in _AS_CHECKED_OUT}

    def exclude(self, paths: Iterable[str], root: Path) -> None:
        """Ignore these paths here alone, in place of any earlier ones. `root` is the checkout."""
        lines = ["/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in paths]
        if not lines:
            self.excludes.unlink(missing_ok=True)
            return
        # git has room for one such file, so it must hold the owner's own as well.
        default = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/ignore"
        owners = root / Path(_core_config(root).get("core.excludesfile", default)).expanduser()
        usual = owners.read_bytes() if owners.is_file() else b""
        self.excludes.write_bytes(usual + os.fsencode("\n".join(["", *lines, ""])))

    def snapshot(self) -> str:
        """The tree of everything here that git does not ignore, and can take."""
        self.skipped = []
        try:
            self.git("add", "-A", "--ignore-errors")
        except GitError as error:
            if error.exit_code != 1:
                raise
            self.skipped = re.findall(r"(?m)^error: (?!unable to (?:index|add))(.*)", error.stderr)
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


def _core_config(folder: Path) -> dict[str, str]:
    with suppress(GitError):
        lines = git("config", "--get-regexp", r"^core\.", cwd=folder).splitlines()
        return {name: value or "true" for name, _, value in (s.partition(" ") for s in lines)}
    return {}
