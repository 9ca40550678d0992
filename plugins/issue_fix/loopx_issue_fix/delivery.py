"""A fix's way to GitHub and back, by the plugin `github`."""

import shutil
from functools import cached_property

import loopx_github.api as api
from attrs import evolve
from loopx_github import Feedback, Proposal, Route
from loopx_github.markup import plain

from loopx_core import Kernel, LoopXError

from .account import impact_text, proof_text, summary_text, title_of
from .branches import checkout_of
from .fixes import Candidate, Fix, Outgoing, Pull
from .replies import MARK
from .settings import fix_settings, github_for


class Delivery:
    def __init__(self, kernel: Kernel, fix: Fix) -> None:
        state = kernel.state()
        self._kernel, self._fix, self._repo = kernel, fix, checkout_of(kernel)
        self._settings = github_for(state, fix.goal)
        self._cache = state.data_dir / kernel.project_id / "replies" / fix.id

    @cached_property
    def _route(self) -> Route:
        """A fix keeps to the route that its gate showed."""
        candidate = self._fix.candidate
        if self._fix.tip and candidate and candidate.outgoing:
            return candidate.outgoing.route
        return api.find_route(self._kernel, self._settings)

    def _github(self, repository: str) -> api.GitHub:
        return api.GitHub(self._kernel, self._settings.api_url, repository, self._cache)

    def outgoing(self, candidate: Candidate) -> Outgoing | None:
        """What approving the candidate would make public. None if the fix stays on this machine."""
        fix = self._fix
        wanted = fix_settings(self._kernel.state(), fix.goal).publish
        if not (fix.pull or (fix.issue is not None if wanted is None else wanted)):
            return None
        if fix.pull:
            return Outgoing(route=self._route)
        return self._opening(candidate)

    def _opening(self, candidate: Candidate) -> Outgoing:
        body = api.Body(
            closes=f"Fixes #{self._fix.issue}." if self._fix.issue else "",
            summary=summary_text(candidate),
            proof=proof_text(candidate),
            more=f"## Impact\n\n{impact_text(candidate.impact)}",
        )
        return Outgoing(
            route=self._route,
            title=title_of(self._fix),
            body=api.pull_body(self._repo, candidate.parent, body),
            draft=self._settings.draft,
        )

    def publish(self) -> Pull:
        """Push the fix's commit, and open its pull request if it has none."""
        fix = self._fix
        assert fix.candidate
        # A gate that was answered under release 0.1.0 did not show the agent's account.
        outgoing = fix.candidate.outgoing or self._opening(evolve(fix.candidate, summary=""))
        proposal = Proposal(
            route=outgoing.route,
            branch=fix.branch,
            base=fix.base,
            commit=fix.tip,
            title=outgoing.title,
            body=outgoing.body,
            draft=outgoing.draft,
        )
        github = self._github(outgoing.route.repository)
        number = fix.pull.number if fix.pull else None
        pull = api.publish(self._repo, github, proposal, number=number)
        return fix.pull or Pull(pull.number, pull.html_url)

    def was_pushed(self) -> bool:
        """The remote is asked: a crash may have followed the push, or the branch may be gone."""
        fix, remote = self._fix, self._settings.remote
        if fix.pull:
            return bool(api.remote_tip(self._repo, remote, fix.branch))
        return bool(fix.repository) and api.remote_has(self._repo, remote, fix.branch, fix.tip)

    def push(self, commit: str) -> None:
        api.push(self._repo, self._settings.remote, self._fix.branch, commit)

    def read_pull(self) -> api.PullRequest:
        assert self._fix.pull
        return api.read_pull(self._github(self._fix.repository), self._fix.pull.number)

    def feedback(self, pull: api.PullRequest) -> tuple[Feedback, ...]:
        """What is new. The kinds that the token may not read are kept for `health`."""
        fix, marks = self._fix, self._kernel.bookmarks()
        assert fix.pull
        news = api.feedback_on(self._github(fix.repository), pull, fix.pull.seen)
        if marks.get(f"unread/{fix.id}") != (unread := " or ".join(news.unread) or None):
            marks.set(f"unread/{fix.id}", unread)
        return news.items

    def forget(self) -> None:
        shutil.rmtree(self._cache, ignore_errors=True)

    def comment(self, text: str) -> str:
        """Post on the fix's issue, unless an earlier try did. Returns the comment's address."""
        if not self._fix.issue:
            raise LoopXError("This report came from a file, so there is no issue to reply to.")
        github, path = self._github(self._route.repository), f"/issues/{self._fix.issue}/comments"
        github.require_token()
        body = f"{plain(text)}\n\n{MARK}"
        sent = next((each for each in github.each(api.Comment, path) if each.text == body), None)
        return (sent or github.send(api.Comment, "POST", path, {"body": body})).html_url
