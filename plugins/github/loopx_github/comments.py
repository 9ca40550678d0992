"""What people said on GitHub, and which of it comes from those with write access."""

from collections.abc import Iterator
from urllib.parse import quote

import attrs

from .client import GitHub, GitHubError
from .markup import plain
from .pulls import PullRequest
from .values import Feedback

_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


@attrs.frozen
class User:
    login: str
    type: str = "User"


@attrs.frozen(kw_only=True)
class Comment:
    """Text on GitHub, and who wrote it. An issue and a review have the same fields."""

    id: int
    body: str | None = None
    user: User | None = None
    author_association: str = "NONE"
    html_url: str = ""

    @property
    def login(self) -> str:
        return self.user.login if self.user else "ghost"

    @property
    def text(self) -> str:
        return plain(self.body or "")

    @property
    def by_bot(self) -> bool:
        return self.user is not None and self.user.type == "Bot"


@attrs.frozen(kw_only=True)
class _Review(Comment):
    state: str
    commit_id: str | None = None


@attrs.frozen(kw_only=True)
class _LineComment(Comment):
    path: str
    line: int | None = None
    pull_request_review_id: int | None = None


@attrs.frozen
class _Access:
    permission: str


class Writers:
    """Says who has write access. GitHub is asked once for each person."""

    def __init__(self, github: GitHub) -> None:
        self._github = github
        self._answers: dict[str, bool | None] = {}

    def wrote(self, comment: Comment) -> bool:
        if comment.user is None or comment.by_bot:
            return False
        if comment.login not in self._answers:
            self._answers[comment.login] = self._ask(comment.login)
        answer = self._answers[comment.login]
        return comment.author_association in _INSIDERS if answer is None else answer

    def _ask(self, login: str) -> bool | None:
        """None if GitHub will not say, as to the token of someone who works from a fork."""
        try:
            access = self._github.get(_Access, f"/collaborators/{quote(login, '')}/permission")
        except GitHubError as error:
            if error.status not in (401, 403, 404):
                raise
            return False if error.status == 404 else None
        return access.permission in ("admin", "write")


def reviews(github: GitHub, pull: PullRequest, writers: Writers) -> Iterator[Feedback]:
    """Reviews and their line comments. An approval settles all that its author asked before."""
    found = list(github.each(_Review, f"/pulls/{pull.number}/reviews"))
    approved_at = {r.login: at for at, r in enumerate(found) if r.state == "APPROVED"}
    standing = {
        review.id: review
        for at, review in enumerate(found)
        if review.state not in ("PENDING", "DISMISSED") and at >= approved_at.get(review.login, 0)
    }
    for review in standing.values():
        if review.text and review.state != "APPROVED" and writers.wrote(review):
            earlier = "" if review.commit_id == pull.head.sha else ", of an earlier commit"
            yield Feedback(f"review/{review.id}", f"{review.login}'s review{earlier}", review.text)
    for said in github.each(_LineComment, f"/pulls/{pull.number}/comments"):
        if said.pull_request_review_id in (None, *standing) and writers.wrote(said):
            place = f"{said.path}:{said.line}" if said.line else said.path
            yield Feedback(f"comment/{said.id}", f"{said.login} on {place}", said.text)


def conversation(github: GitHub, pull: PullRequest, writers: Writers) -> Iterator[Feedback]:
    for said in github.each(Comment, f"/issues/{pull.number}/comments"):
        # Such as `/retest` and `@dependabot rebase`, which are orders for a bot.
        for_a_bot = said.text.startswith(("/", "@")) and len(said.text.split()) <= 2
        if said.text and not for_a_bot and writers.wrote(said):
            yield Feedback(f"said/{said.id}", f"{said.login}'s comment", said.text)
