"""Publish by a pull request on GitHub. The page is out once somebody merges that."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from loopx_github import GitHubSettings, Proposal, Route, github_settings
from loopx_github.api import (
    Body,
    GitHub,
    find_route,
    publish,
    pull_body,
    read_pull,
    target_remote,
)

from loopx_core import Kernel, LoopXError, commit_at

from ..parcels import NotSentError, Parcel
from ..settings import ContentSettings
from ..site import Site
from .base import Found, Publisher, Receipt, edits_in
from .branch import BranchPublisher, site_at

_SEEN = "refs/loopx/content/target"


class PullRequestPublisher(Publisher):
    """With no `kernel`, as in a hook, it can only show the site as it was last fetched."""

    repeatable, local = True, False

    def __init__(
        self, root: Path, settings: ContentSettings, kernel: Kernel | None, goal: str | None
    ) -> None:
        self._root, self._content = root, settings
        self._kernel, self._goal = kernel, goal

    def site(self) -> Site | None:
        tip = commit_at(self._root, _SEEN) or commit_at(self._root)
        return site_at(self._root, tip, self._content) if tip else None

    def fetch(self) -> None:
        self._target.fetch()

    def is_waiting(self, pull: int) -> bool:
        return read_pull(self._github, pull).state == "open"

    def publish(self, parcel: Parcel) -> Receipt:
        self._github.require_token()
        route, name = self._route, f"{self._settings.branch_prefix}content/{parcel.key[:12]}"
        if not (base := self._target.tip()):
            raise NotSentError(f"{route.repository} has no branch {route.target}")
        site = site_at(self._root, base, self._content)
        if not (changes := parcel.changes(site)):
            return Receipt(f"{route.target}@{base[:10]}:{site.path(parcel.path)}")
        # An earlier try may have pushed its commit. That is used again only if it is ours.
        branch = BranchPublisher(self._root, name, route.remote, self._content)
        commit = branch.tip()
        if commit and parcel.changes(site_at(self._root, commit, self._content)):
            raise NotSentError(f"somebody has changed {route.remote}/{name}; delete that branch")
        commit = commit or branch.commit(base, site, changes, parcel)
        summary = f"The owner approved this page in LoopX. Content hash: {parcel.content_hash}"
        proposal = Proposal(
            route=route,
            branch=name,
            base=base,
            commit=commit,
            title=parcel.subject[:200],
            body=pull_body(self._root, base, Body(summary=summary)),
            draft=self._settings.draft,
        )
        pull = publish(self._root, self._github, proposal)
        return Receipt(pull.html_url, edits_in(changes, parcel, site), pull.number)

    def read_back(self, paths: Sequence[str], slug: str) -> Found:
        return self._target.read_back(paths, slug)

    @property
    def _connected(self) -> Kernel:
        if self._kernel is None:
            raise LoopXError("GitHub cannot be asked from here")
        return self._kernel

    @cached_property
    def _settings(self) -> GitHubSettings:
        return github_settings(self._connected.state(), self._goal)

    @cached_property
    def _route(self) -> Route:
        return find_route(self._connected, self._settings)

    @cached_property
    def _github(self) -> GitHub:
        return GitHub(self._connected, self._settings.api_url, self._route.repository)

    @cached_property
    def _target(self) -> BranchPublisher:
        remote = target_remote(self._root, self._github, self._route)
        return BranchPublisher(self._root, self._route.target, remote, self._content, _SEEN)
