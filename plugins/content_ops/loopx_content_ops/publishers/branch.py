"""Publish as one commit on a git branch, here or at a remote, with no checkout involved."""

import posixpath
import tempfile
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import attrs

from loopx_core import GitError, commit_at, digest_of, git, is_checked_out

from ..site import Site
from ..trees import Commit
from .base import Found, NotSentError, Parcel, found_in

_ATTEMPTS = 3
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "LoopX"), ("EMAIL", "loopx@localhost"))
}


@attrs.define
class BranchPublisher:
    """`folder` is the content folder within the branch. A missing branch is started empty."""

    repository: Path
    branch: str
    folder: str
    remote: str
    timeout: float
    _seen: Commit | None = attrs.field(default=None, init=False)
    repeatable = True

    @property
    def local(self) -> bool:
        return not self.remote

    @cached_property
    def _git_dir(self) -> str:
        return git("rev-parse", "--absolute-git-dir", cwd=self.repository)

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def _fetched(self) -> str:
        return f"refs/loopx/content/{digest_of(f'{self.remote} {self.branch}')[:16]}"

    def site(self) -> Site | None:
        tracking = f"refs/remotes/{self.remote}/{self.branch}"
        for ref in (self._fetched, tracking) if self.remote else (self._ref,):
            if tip := commit_at(self.repository, ref):
                return Site.around(Commit(self._git_dir, tip), self.folder)
        return None

    def publish(self, parcel: Parcel) -> str:
        self._refuse_if_checked_out()
        tip, self._seen = self._tip(), None
        for _ in range(_ATTEMPTS):
            changes = parcel.changes(found_in(self._tree(tip), parcel.contents))
            if not changes:
                return self._location(tip, parcel)
            commit = self._commit(tip, changes, parcel)
            try:
                self._advance(tip, commit)
            except GitError:
                before, tip = tip, self._tip()
                if tip == before:
                    raise
            else:
                return self._location(commit, parcel)
        raise NotSentError(f"{self.branch} kept moving while publishing to it; try again")

    def read_back(self, paths: Sequence[str], slug: str) -> Found:
        """One look at the branch serves every page, until the next is published."""
        self._seen = self._seen or self._tree(self._tip())
        return found_in(self._seen, paths)

    def _tree(self, tip: str) -> Commit | None:
        return Commit(self._git_dir, tip, self.folder) if tip else None

    def _refuse_if_checked_out(self) -> None:
        if not self.remote and is_checked_out(self.repository, self.branch):
            raise NotSentError(
                f"{self.branch} is checked out, and moving it would upset that checkout; "
                "switch to another branch, or publish to the folder without `branch`"
            )

    def _tip(self) -> str:
        if not self.remote:
            return commit_at(self.repository, self._ref)
        if not self._at_remote("ls-remote", self._ref):
            return ""
        self._at_remote("fetch", f"+{self._ref}:{self._fetched}", "--no-write-fetch-head", "-n")
        return commit_at(self.repository, self._fetched)

    def _advance(self, tip: str, commit: str) -> None:
        """Both ways refuse if the branch is no longer at `tip`."""
        if self.remote:
            self._at_remote("push", f"{commit}:{self._ref}", "--no-follow-tags")
        else:
            git("update-ref", self._ref, commit, tip, cwd=self.repository)

    def _at_remote(self, command: str, refspec: str, *options: str) -> str:
        arguments = (command, *options, "--", self.remote, refspec)
        return git(*arguments, cwd=self.repository, timeout=self.timeout)

    def _commit(self, tip: str, changes: dict[str, bytes], parcel: Parcel) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            # From an empty folder, so that paths count from the branch's top.
            env = {"GIT_DIR": self._git_dir, "GIT_INDEX_FILE": f"{scratch}/index"}
            run = partial(git, cwd=scratch, env=env | self._identity())
            run("read-tree", tip or "--empty")
            for path, data in changes.items():
                blob = run("hash-object", "-w", "--no-filters", "--stdin", input=data)
                entry = f"100644,{blob},{posixpath.join(self.folder, path)}"
                run("update-index", "--add", "--cacheinfo", entry)
            message = f"Publish {parcel.title}\n\nContent-Hash: {parcel.content_hash}\n"
            parents = ["-p", tip] if tip else []
            return run("commit-tree", run("write-tree"), *parents, input=message)

    def _identity(self) -> dict[str, str]:
        try:
            git("var", "GIT_COMMITTER_IDENT", cwd=self.repository)
        except GitError:
            return _IDENTITY
        return {}

    def _location(self, commit: str, parcel: Parcel) -> str:
        return f"{self.branch}@{commit[:10]}:{posixpath.join(self.folder, parcel.path)}"
