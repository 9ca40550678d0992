"""Finds the reports that the owner names: a file, an issue, or all issues with a label."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import urlsplit

import attrs
from loopx_github import GitHubSettings
from loopx_github.api import Comment, GitHub, GitHubError, find_route, web_host

from loopx_core import Kernel, LoopXError

from .forms import title_of
from .reading import read_report, require_size
from .replies import MARK
from .reports import Report
from .tidying import tidy

_ISSUE_PATH = re.compile(r"/([^/]+/[^/]+)/(?:issues|pull)/(\d{1,12})/?")
_ME_TOO = re.compile(r"(?i)\W*(?:\+1|same(?: \w+){0,3}|me too|any updates?|bump)?\W*")
_CORRECTION = re.compile(
    r"(?i)\b(?:actually|correction|i meant|my mistake|i was wrong|turns out|sorry|ignore (?:my|the)"
    r"|the (?:real|root) (?:cause|problem|issue)|on second|narrowed (?:it|this)|not .{1,60} but)\b"
    r"|^\W*(?:edit|update)\b\W"
)
_MAINTAINERS = ("OWNER", "MEMBER", "COLLABORATOR")


@attrs.frozen(kw_only=True)
class _Issue(Comment):
    number: int
    title: str
    state: str
    state_reason: str | None = None
    pull_request: dict[str, str | None] | None = None


class Issues:
    """The reports of this checkout's repository. GitHub is asked only when one is an issue."""

    def __init__(self, kernel: Kernel, settings: GitHubSettings) -> None:
        self._kernel, self._settings = kernel, settings

    @cached_property
    def _github(self) -> GitHub:
        route = find_route(self._kernel, self._settings)
        return GitHub(self._kernel, self._settings.api_url, route.repository)

    def find(self, name: str) -> Report:
        if re.match(r"https?://[\w.:-]+(/|$)", name, re.IGNORECASE):
            number = self._number_at(name)
        elif re.fullmatch(r"#?[0-9]{1,12}", name):
            number = int(name.lstrip("#"))
        else:
            return read_report(Path(name))
        github = self._github
        try:
            issue = github.get(_Issue, f"/issues/{number}")
        except GitHubError as error:
            if error.status != 404:
                raise
            raise LoopXError(
                f"{github.repository} has no issue {number}, or it is private and GITHUB_TOKEN "
                "may not read issues."
            ) from None
        if issue.pull_request is not None:
            raise LoopXError(
                f"Number {number} is a pull request. For its diff: loopx fix patch FILE"
            )
        if issue.number != number:
            raise LoopXError(f"Issue {number} has moved to {issue.html_url}.")
        return self._with_comments(issue)

    def labelled(self, label: str) -> list[Callable[[], Report]]:
        """A reader for each open issue that has the label, oldest first."""
        found = self._github.each(_Issue, "/issues", state="open", labels=label)
        issues = {issue.number: issue for issue in found if issue.pull_request is None}
        return [partial(self._with_comments, issues[number]) for number in sorted(issues)]

    def _number_at(self, address: str) -> int:
        url, host = urlsplit(address), web_host(self._settings)
        found = _ISSUE_PATH.fullmatch(url.path)
        ours = (self._github.repository.lower(), self._settings.repository.lower())
        if (
            not found
            or (url.hostname or "").removeprefix("www.") != host
            or found[1].lower() not in ours
        ):
            raise LoopXError(
                f"That is not an issue of {host}/{self._github.repository}, which is "
                "this checkout's repository. Run this in the right one, or give a Markdown file."
            )
        return int(found[2])

    def _with_comments(self, issue: _Issue) -> Report:
        name = f"issue-{issue.number}"
        comments = [
            said
            for said in self._github.each(Comment, f"/issues/{issue.number}/comments")
            if not (said.by_bot or said.text.endswith(MARK) or _is_me_too(said.text))
        ]

        def role(said: Comment) -> str:
            if said.author_association in _MAINTAINERS:
                return "maintainer"
            return "reporter" if said.user and said.user == issue.user else "other"

        require_size(name, "".join(said.text for said in (issue, *comments)))
        parts = [f"# {issue.title}"]
        for said in (issue, *comments):
            # Each by itself, so that an unclosed HTML comment cannot hide those that follow.
            parts += [f"## {said.login} ({role(said)}) wrote", tidy(said.text)]
        return Report(
            name=name,
            title=title_of(issue.title, tidy(issue.text)) or f"Issue {issue.number}",
            text="\n\n".join(parts),
            issue=issue.number,
            closed=issue.state != "open",
            reopened=issue.state_reason == "reopened",
            corrections=tuple(
                tidy(said.text)
                for said in comments
                if role(said) != "other" and _corrects(said.text)
            )[-3:],
        )


def _corrects(comment: str) -> bool:
    """Whether a comment reads as if it took back something that was said before."""
    return bool(_CORRECTION.search(re.sub(r"(?m)^>.*", "", comment[:4000])))


def _is_me_too(text: str) -> bool:
    return len(text) < 60 and bool(_ME_TOO.fullmatch(text))
