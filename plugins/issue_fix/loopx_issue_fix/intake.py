"""Looks at a report, and at the repository, before any turn is paid for."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from loopx_core import JSON, Kernel, LoopXError, Refused, State, commit_at, git

from . import replies
from .changelog import habit_of
from .events import IssueReported
from .fixes import Reply
from .forms import says_too_little
from .reports import Report
from .work import id_for

_RECENT = "-5000"


def start_all(
    kernel: Kernel, readers: Iterable[Callable[[], Report]], settings: Mapping[str, JSON]
) -> tuple[list[str], list[str]]:
    """Make a goal of each report. Returns the fixes' ids, and why any others were left out."""
    ids, errors = [], list[LoopXError]()
    for read in readers:
        try:
            report = read()
            kernel.apply_transition(take_in(kernel.state(), report, settings))
            ids.append(id_for(kernel.state(), report))
        except LoopXError as error:
            errors.append(error)
    refusals = list(dict.fromkeys(map(str, errors)))
    if not ids:
        raise errors[0] if len(refusals) == 1 else Refused(*refusals)
    return list(dict.fromkeys(ids)), refusals


def take_in(state: State, report: Report, settings: Mapping[str, JSON]) -> IssueReported:
    repo = state.root
    head = commit_at(repo) if repo and (repo / ".git").exists() else ""
    reply: Reply | None = None
    if repo and head and (commit := _closing_commit(repo, head, report)):
        reply = replies.fixed_by(commit)
    elif says_too_little(report):
        reply = replies.too_little()
    changelog = habit_of(repo, head) if repo and head else None
    return IssueReported(report=report, settings=settings, changelog=changelog, reply=reply)


def _closing_commit(repo: Path, head: str, report: Report) -> str:
    """The commit that says it fixes the issue, unless it was reverted or the issue reopened."""
    if report.issue is None or report.reopened:
        return ""
    log = git("log", _RECENT, "-z", "--no-show-signature", "--format=%H %B", head, cwd=repo)
    closes = re.compile(rf"(?i)\b(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?):? #{report.issue}\b")
    for id, _, message in (entry.partition(" ") for entry in log.split("\0")):
        if closes.search(message) and not message.startswith("Revert"):
            return "" if f"This reverts commit {id}" in log else id
    return ""
