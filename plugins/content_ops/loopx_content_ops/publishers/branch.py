"""Publish as one commit on a git branch, here or at a remote, with no checkout involved."""

from collections.abc import Sequence
from pathlib import Path

from loopx_core import (
    GitError,
    commit_at,
    digest_of,
    git,
    is_checked_out,
    make_commit,
    make_tree,
    push_commit,
)

from ..parcels import NotSentError, Parcel
from ..settings import ContentSettings, plain_folder
from ..site import Site
from ..trees import Commit
from .base import Found, Publisher, Receipt, edits_in, found_in

_ATTEMPTS = 3


def site_at(repository: Path, commit: str, settings: ContentSettings) -> Site:
    return Site.around(
        Commit.of(repository, commit),
        plain_folder(settings.folder),
        settings.generator,
        settings.drafts,
    )


class BranchPublisher(Publisher):
    """A missing branch is started empty. What `remote` has is kept as the ref `fetched`."""

    repeatable = True

    def __init__(
        self,
        repository: Path,
        branch: str,
        remote: str,
        settings: ContentSettings,
        fetched: str = "",
    ) -> None:
        self.repository, self.branch, self.remote = repository, branch, remote
        self.local, self._settings, self._ref = not remote, settings, f"refs/heads/{branch}"
        self._fetched = fetched or f"refs/loopx/content/{digest_of(f'{remote} {branch}')[:16]}"
        self._seen: Site | None = None

    def site(self) -> Site:
        tracking = f"refs/remotes/{self.remote}/{self.branch}"
        refs = (self._fetched, tracking) if self.remote else (self._ref,)
        return self._site(next(filter(None, (commit_at(self.repository, ref) for ref in refs)), ""))

    def fetch(self) -> None:
        self.tip()

    def publish(self, parcel: Parcel) -> Receipt:
        self._refuse_if_checked_out()
        tip, self._seen = self.tip(), None
        for _ in range(_ATTEMPTS):
            site = self._site(tip)
            if not (changes := parcel.changes(site)):
                return Receipt(f"{self.branch}@{tip[:10]}:{site.path(parcel.path)}")
            commit = self.commit(tip, site, changes, parcel)
            try:
                self._advance(tip, commit)
            except GitError:
                before, tip = tip, self.tip()
                if tip == before:
                    raise
            else:
                location = f"{self.branch}@{commit[:10]}:{site.path(parcel.path)}"
                return Receipt(location, edits_in(changes, parcel, site))
        raise NotSentError(f"{self.branch} kept moving while publishing to it; try again")

    def read_back(self, paths: Sequence[str], slug: str) -> Found:
        """One look at the branch serves every page, until the next is published."""
        self._seen = self._seen or self._site(self.tip())
        return found_in(self._seen, paths)

    def _site(self, tip: str) -> Site:
        tree = tip or git("hash-object", "-t", "tree", "--stdin", cwd=self.repository)
        return site_at(self.repository, tree, self._settings)

    def _refuse_if_checked_out(self) -> None:
        if not self.remote and is_checked_out(self.repository, self.branch):
            raise NotSentError(
                f"{self.branch} is checked out, and moving it would upset that checkout; "
                "switch to another branch, or publish to the folder without `branch`"
            )

    def tip(self) -> str:
        if not self.remote:
            return commit_at(self.repository, self._ref)
        if not self._at_remote("ls-remote", self._ref):
            return ""
        self._at_remote("fetch", f"+{self._ref}:{self._fetched}", "--no-write-fetch-head", "-n")
        return commit_at(self.repository, self._fetched)

    def _advance(self, tip: str, commit: str) -> None:
        """Both ways refuse if the branch is no longer at `tip`."""
        if self.remote:
            push_commit(self.repository, self.remote, commit, self.branch)
        else:
            git("update-ref", self._ref, commit, tip, cwd=self.repository)

    def _at_remote(self, command: str, refspec: str, *options: str) -> str:
        arguments = (command, *options, "--", self.remote, refspec)
        return git(*arguments, cwd=self.repository, timeout=self._settings.timeout)

    def commit(self, tip: str, site: Site, changes: dict[str, bytes | None], parcel: Parcel) -> str:
        tree = make_tree(
            self.repository, tip, {site.path(key): data for key, data in changes.items()}
        )
        message = f"{parcel.subject}\n\nContent-Hash: {parcel.content_hash}\n"
        return make_commit(self.repository, tip, tree, message)
