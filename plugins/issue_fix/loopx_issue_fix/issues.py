"""Finds the reports that the owner names: a file, an issue, or all issues with a label."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import attrs
from loopx_github.markup import one_line, plain

from loopx_core import Kernel, LoopXError

from .branches import checkout_of
from .github import GitHub, repository_of, web_host
from .reports import Report, read_report
from .settings import FixSettings

_ISSUE_PATH = re.compile(r"/([^/]+/[^/]+)/(?:issues|pull)/(\d{1,12})/?")


@attrs.frozen
class _User:
    login: str


@attrs.frozen(kw_only=True)
class Said:
    """Text on GitHub, and who wrote it."""

    id: int
    body: str | None = None
    user: _User | None = None
    author_association: str = "NONE"

    @property
    def login(self) -> str:
        return self.user.login if self.user else "ghost"

    @property
    def text(self) -> str:
        return plain(self.body or "")


@attrs.frozen(kw_only=True)
class _Issue(Said):
    number: int
    title: str
    state: str
    html_url: str
    pull_request: dict[str, str | None] | None = None


def find_report(kernel: Kernel, settings: FixSettings, name: str) -> Report:
    url = urlsplit(name) if re.match(r"https?://[\w.:-]+(/|$)", name, re.IGNORECASE) else None
    if not url and not re.fullmatch(r"#?[0-9]{1,12}", name):
        return read_report(Path(name))
    github = _connect(kernel, settings)
    if url:
        found = _ISSUE_PATH.fullmatch(url.path)
        place = ((url.hostname or "").removeprefix("www."), found[1].lower()) if found else None
        if not found or place != (web_host(settings), github.repository.lower()):
            raise LoopXError(
                f"That is not an issue of {web_host(settings)}/{github.repository}, which is "
                "this checkout's repository. Run this in the right one, or give a Markdown file."
            )
        name = found[2]
    number = int(name.lstrip("#"))
    issue = github.get(_Issue, f"/issues/{number}")
    if issue.pull_request is not None:
        raise LoopXError(f"Number {number} is a pull request. For its diff: loopx fix patch FILE")
    if issue.number != number:
        raise LoopXError(f"Issue {number} has moved to {issue.html_url}.")
    return _with_comments(github, issue)


def labelled(kernel: Kernel, settings: FixSettings, label: str) -> list[Report]:
    """The open issues that have the label, oldest first."""
    github = _connect(kernel, settings)
    found = github.each(_Issue, "/issues", state="open", labels=label)
    issues = {issue.number: issue for issue in found if issue.pull_request is None}
    return [_with_comments(github, issues[number]) for number in sorted(issues)]


def _connect(kernel: Kernel, settings: FixSettings) -> GitHub:
    return GitHub(kernel, settings, repository_of(checkout_of(kernel), settings))


def _with_comments(github: GitHub, issue: _Issue) -> Report:
    parts = [f"# {issue.title}"]
    for said in (issue, *github.each(Said, f"/issues/{issue.number}/comments")):
        parts += [f"## {said.login} ({said.author_association.lower()}) wrote", said.text]
    return Report(
        name=f"issue-{issue.number}",
        title=one_line(issue.title),
        text="\n\n".join(parts),
        issue=issue.number,
        closed=issue.state != "open",
    )
