"""Opens a fix's one pull request, and reads what happens to it."""

from collections.abc import Iterator

import attrs
from loopx_github.markup import clip, inert

from loopx_core import HTTPUnreachable, fault_point, headline, redact

from .events import Feedback
from .fixes import Fix, Pull
from .github import GitHub, GitHubError
from .issues import Said

_COLLABORATORS = ("OWNER", "MEMBER", "COLLABORATOR")
# A run that was cancelled, or that waits for a person, is nothing that an agent can mend.
_RED = ("failure", "timed_out", "error")
_TEXT_BYTES = 16_000


@attrs.frozen
class _Head:
    ref: str
    sha: str


@attrs.frozen
class PullRequest:
    number: int
    html_url: str
    state: str
    head: _Head
    merged: bool = False


@attrs.frozen
class _Repository:
    default_branch: str


@attrs.frozen
class _Output:
    title: str | None = None
    summary: str | None = None
    text: str | None = None


@attrs.frozen
class _CheckRun:
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    output: _Output = _Output()


@attrs.frozen
class _Status:
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


@attrs.frozen(kw_only=True)
class _Review(Said):
    state: str
    commit_id: str | None = None


@attrs.frozen(kw_only=True)
class _LineComment(Said):
    path: str
    line: int | None = None
    pull_request_review_id: int | None = None


def default_branch(github: GitHub) -> str:
    return github.get(_Repository, "").default_branch


def open_pull(github: GitHub, fix: Fix, target: str, body: str, *, draft: bool) -> Pull:
    """Open the pull request, unless an earlier try did, whether or not its answer came back."""
    if not (pull := _existing(github, fix)):
        request = {"title": title_of(fix), "head": fix.branch, "base": target, "body": body}
        try:
            pull = github.post(PullRequest, "/pulls", {**request, "draft": draft})
        except (HTTPUnreachable, GitHubError) as error:
            refused = isinstance(error, GitHubError) and error.status < 500 and error.status != 422
            if refused or not (pull := _existing(github, fix)):
                raise
        fault_point("issue_fix.opened")
    return Pull(pull.number, pull.html_url)


def title_of(fix: Fix) -> str:
    """The title of the fix's first commit and of its pull request."""
    return headline(inert(redact(f"Fix: {fix.title}" if fix.goal else fix.title)))


def _existing(github: GitHub, fix: Fix) -> PullRequest | None:
    """A closed one with other commits is from an earlier branch of the same name."""
    head = f"{github.repository.partition('/')[0]}:{fix.branch}"
    for pull in github.each(PullRequest, "/pulls", head=head, state="all"):
        if pull.head.ref == fix.branch and (pull.state == "open" or pull.head.sha == fix.tip):
            return pull
    return None


def feedback_on(github: GitHub, pull: PullRequest) -> Iterator[Feedback]:
    for item in (*_red_checks(github, pull.head.sha), *_reviews(github, pull)):
        yield attrs.evolve(item, text=clip(item.text, _TEXT_BYTES))


def _red_checks(github: GitHub, sha: str) -> Iterator[Feedback]:
    def red(name: str, *lines: str | None) -> Feedback:
        text = "\n".join(filter(None, lines))
        return Feedback(f"check/{sha[:12]}/{name}", f"the check {name}", text)

    for run in github.each(_CheckRun, f"/commits/{sha}/check-runs", "check_runs"):
        if run.status == "completed" and run.conclusion in _RED:
            yield red(run.name, run.conclusion, run.html_url, *attrs.astuple(run.output))
    for status in github.each(_Status, f"/commits/{sha}/status", "statuses"):
        if status.state in _RED:
            yield red(status.context, status.state, status.target_url, status.description)


def _reviews(github: GitHub, pull: PullRequest) -> Iterator[Feedback]:
    """What collaborators ask for. An approval settles all that its author asked before it."""
    reviews = list(github.each(_Review, f"/pulls/{pull.number}/reviews"))
    approved_at = {r.login: at for at, r in enumerate(reviews) if r.state == "APPROVED"}
    standing = {
        review.id: review
        for at, review in enumerate(reviews)
        if review.author_association in _COLLABORATORS
        and review.state not in ("PENDING", "DISMISSED")
        and at >= approved_at.get(review.login, 0)
    }
    for review in standing.values():
        if review.text and review.state != "APPROVED":
            earlier = "" if review.commit_id == pull.head.sha else ", of an earlier commit"
            yield Feedback(f"review/{review.id}", f"{review.login}'s review{earlier}", review.text)
    for said in github.each(_LineComment, f"/pulls/{pull.number}/comments"):
        stands = said.pull_request_review_id in (None, *standing)
        if stands and said.author_association in _COLLABORATORS:
            place = f"{said.path}:{said.line}" if said.line else said.path
            yield Feedback(f"comment/{said.id}", f"{said.login} on {place}", said.text)
