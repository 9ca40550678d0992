"""LoopX's own git objects for a project. They hold every snapshot, and no agent writes to them."""

import os
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from loopx_core.state.chain import digest_of
from loopx_core.state.errors import LoopXError
from loopx_core.system import gitdir, lfs
from loopx_core.system.checkout import Checkout
from loopx_core.system.files import file_lock, link_or_copy, remove
from loopx_core.system.git import GitError, git
from loopx_core.system.pieces import named
from loopx_core.system.repository import Repository

# Snapshots have no refs: the store names them. So git must never collect garbage here.
_CONFIG = {
    "gc.auto": "0",
    "gc.pruneExpire": "never",
    "maintenance.auto": "false",
    "core.fsync": "objects",
    "core.fsyncMethod": "batch",
    "uploadpack.allowAnySHA1InWant": "true",
}
_REMOTE_TIMEOUT = 600
_RETRY_AFTER = (0.2, 1.0)
_FETCHED = "refs/loopx/fetched"
_MAX_PACKS = 30
_AT_ONCE = 500  # A command line has only so much room.
_FETCH = (
    *("fetch", "-q", "--no-tags", "--no-write-fetch-head", "--no-auto-gc"),
    "--no-recurse-submodules",
)


class Vault(Repository):
    """The bare repository `path`, used with the git configuration of one checkout.

    All checkouts of a project share its objects. `remote` is where other machines find them.
    """

    def __init__(self, path: Path, owner: Checkout, remote: str = "") -> None:
        self.path, self.owner = path, owner
        self._remote_name = remote
        self._remote = remote and owner.remote_url(remote)
        self._shared: set[str] = set()
        self._view = path.with_name("checkouts") / digest_of(str(owner.root))[:12]
        # The work tree is named only so that a merge finds the drivers in its .gitattributes.
        super().__init__(owner.root, ("--git-dir", self._view, "--work-tree", owner.root))
        with file_lock(path.with_name("git.lock")):
            if not path.exists():
                self._create()
            self._follow_owner()
            self.lay_out(self._view)

    def _create(self) -> None:
        draft, owner = self.path.with_name(f"git-{os.getpid()}"), self.owner
        remove(draft)
        if owner.has_git and not owner.promisors:
            git("clone", "-q", "--bare", "--template=", owner.root, draft)
        else:
            objects = owner.setting("extensions.objectformat") or "sha1"
            git("init", "-q", "--bare", "--template=", f"--object-format={objects}", draft)
        with (draft / "config").open("ab") as config:
            config.write(gitdir.config_text(_CONFIG.items()))
        draft.rename(self.path)

    def _follow_owner(self) -> None:
        if not self.owner.has_git:
            return
        # Git LFS looks for a file beside each alternate's objects before it downloads it.
        borrowed = self.path / "borrowed"
        (borrowed / "objects").mkdir(parents=True, exist_ok=True)
        gitdir.point(borrowed / "lfs", lfs.storage_of(self.owner))
        alternates = self.path / "objects" / "info" / "alternates"
        listed = alternates.read_bytes().splitlines() if alternates.exists() else []
        kept = [line for line in listed if not line.endswith(b"/borrowed/objects")]
        gitdir.write_if_changed(alternates, b"\n".join([*kept, bytes(borrowed / "objects"), b""]))
        if self.owner.promisors:
            for name, value in gitdir.promisor_settings(self.owner):
                self._bare("config", name, value)
            self._link_promised()

    def _link_promised(self) -> None:
        """A partial clone cannot be fetched from, but the packs that it holds never change."""
        for mark in (self.owner.common_dir / "objects" / "pack").glob("*.promisor"):
            for file in (mark, mark.with_suffix(".pack"), mark.with_suffix(".idx")):
                link_or_copy(file, self.path / "objects" / "pack" / file.name)
        if (shallow := self.owner.common_dir / "shallow").exists():
            gitdir.write_if_changed(self.path / "shallow", shallow.read_bytes())

    def lay_out(
        self, folder: Path, config: Mapping[str, str] | None = None, excludes: Iterable[str] = ()
    ) -> None:
        """Make `folder` a git directory of LoopX's own, which reads and writes these objects."""
        gitdir.lay_out(folder, self.owner, config={**_CONFIG, **(config or {})}, excludes=excludes)
        (self.path / "lfs").mkdir(exist_ok=True)
        for name in ("objects", "lfs", "shallow"):
            gitdir.point(folder / name, self.path / name)

    def _bare(self, *args: str) -> None:
        git("--git-dir", self.path, *args, cwd=self.owner.root, timeout=_REMOTE_TIMEOUT)

    def has(self, commit: str) -> bool:
        """Whether a commit is here, after asking the owner's repository and the remote for it.

        A remote that cannot be reached may well have it, so that is an error and not a no.
        """
        if self.holds(commit) or self._take_from_owner(commit):
            return True
        if not self._remote:
            return False
        if not self._fetch(self._remote, commit):
            self._ask_remote("ls-remote", "--", self._remote, "HEAD")
            return False
        if self._uses_lfs:
            self._ask_remote(*lfs.command(self.owner, self._remote_name, "fetch"), commit)
        return True

    def need(self, commit: str) -> str:
        if not self.has(commit):
            raise LoopXError(
                f"Commit {commit[:10]} is not on this machine.\n"
                "Fetch it into your repository, or set `remote` to one that all workers share."
            )
        return commit

    def _take_from_owner(self, commit: str) -> bool:
        if not self.owner.has_git:
            return False
        if not self.owner.promisors:
            return self._fetch(str(self.owner.root), commit)
        self._link_promised()
        with suppress(GitError):
            self.take(self.owner, commit)
        return self.holds(commit)

    def take(self, source: Checkout, *revisions: str) -> None:
        """Copy here the objects that `git rev-list` finds in a checkout, or here already."""
        pack = ("pack-objects", "-q", "--revs", "--non-empty", "--exclude-promisor-objects")
        env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{self.path / "objects"}"'}
        target, listed = self.path / "objects" / "pack" / "pack", "\n".join([*revisions, ""])
        with file_lock(self.path.with_name("fetch.lock")):
            git(*pack, target, cwd=source.root, input=listed, env=env)
            self._gather_packs()

    def _fetch(self, source: str, commit: str) -> bool:
        """A pack arrives whole or not at all. The ref spares the next fetch what came before."""
        options = ("-c", f"include.path={self._view / 'config'}", "-c", "fetch.unpackLimit=1")
        with file_lock(self.path.with_name("fetch.lock")), suppress(GitError):
            self._bare(*options, *_FETCH, "--update-shallow", "--", source, f"+{commit}:{_FETCHED}")
            self._gather_packs()
        return self.holds(commit)

    def _gather_packs(self) -> None:
        packs = list(self.path.glob("objects/pack/*.pack"))
        if len(packs) > _MAX_PACKS and not self.owner.promisors:
            # This form of repack keeps the objects that no ref leads to.
            self._bare("repack", "-q", "-d", "-n", "--geometric=2", "--no-write-bitmap-index")

    def give(self, target: Checkout, commit: str, *others: str) -> None:
        """Put a commit into the owner's repository, with its LFS files.

        `others` are commits that it may have already, whose objects need not be sent.
        """
        theirs = Repository(target.root, env={"GIT_NO_LAZY_FETCH": "1"})
        ours = (each for each in others if each and self.holds(each))
        known = [f"^{piece.commit}" for piece in named(theirs, ours)]
        if any((self.path / "lfs").glob("objects/*")):
            files = lfs.objects_in(self, commit, *known)
            lfs.copy(files, self.path / "lfs", lfs.storage_of(target))
        pack = ("pack-objects", "-q", "--revs", "--stdout", "--missing=allow-promisor")
        objects = self.git_bytes(*pack, input="\n".join([commit, *known, ""]))
        target.git("unpack-objects", "-q", input=objects)

    @cached_property
    def _uses_lfs(self) -> bool:
        return bool(self.owner.setting("filter.lfs.clean")) and "lfs" in self.owner.filters()

    @property
    def has_remote(self) -> bool:
        return bool(self._remote)

    def is_shared(self, commit: str) -> bool:
        return commit in self._shared

    def share(self, commit: str) -> None:
        """Put a commit where other machines can get it, before the store names it."""
        if not self._remote or commit in self._shared:
            return
        if self._uses_lfs:
            self._share_lfs_files(commit)
        refspec = f"{commit}:refs/loopx/{commit}"
        self._ask_remote("push", "-q", "--no-follow-tags", "--", self._remote, refspec)
        self._shared.add(commit)

    def _share_lfs_files(self, commit: str) -> None:
        """Those that this machine has. Any other came from a remote in the first place."""
        pushed = self.owner.git("rev-parse", f"--remotes={self._remote_name}").split()
        known = (f"^{each}" for each in [*self._shared, *pushed][:_AT_ONCE])
        files = lfs.objects_in(self, "--ignore-missing", commit, *known)
        lfs.copy(files, lfs.storage_of(self.owner), self.path / "lfs")
        present = [id for id in dict.fromkeys(files) if lfs.has(self.path / "lfs", id)]
        *push, remote = lfs.command(self.owner, self._remote_name, "push")
        for start in range(0, len(present), _AT_ONCE):
            self._ask_remote(*push, "--object-id", remote, *present[start : start + _AT_ONCE])

    def _ask_remote(self, *args: str) -> None:
        """Networks hiccup, and of two workers that push the same commit one is refused at first."""
        for pause in _RETRY_AFTER:
            with suppress(GitError):
                self.git(*args, timeout=_REMOTE_TIMEOUT)
                return
            time.sleep(pause)
        try:
            self.git(*args, timeout=_REMOTE_TIMEOUT)
        except GitError as error:
            message = f"The `remote` that the workers share cannot be used: {error}"
            raise GitError(message, error.exit_code, error.stdout, error.stderr) from None
