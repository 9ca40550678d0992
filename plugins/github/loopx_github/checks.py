"""The red checks of a commit, with their logs."""

import re
from collections.abc import Container, Iterator

import attrs

from loopx_core import LoopXError

from .client import GitHub, GitHubError
from .markup import plain
from .values import Feedback

# A run that was cancelled, or that waits for a person, is nothing that an agent can mend.
_RED = ("failure", "timed_out", "error")
_LOG_CHARS = 12_000
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)


@attrs.frozen
class _Output:
    title: str | None = None
    summary: str | None = None
    text: str | None = None


@attrs.frozen
class _App:
    slug: str = ""


@attrs.frozen
class _Run:
    """A check run, or a job of GitHub Actions. A job has the id of its check run."""

    id: int
    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None
    output: _Output = _Output()
    app: _App | None = None


@attrs.frozen
class _Status:
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


def red_runs(github: GitHub, sha: str, seen: Container[str]) -> Iterator[Feedback]:
    for run, has_log in _runs(github, sha):
        if run.conclusion in _RED and _key(sha, run.name) not in seen:
            log = _log(github, run.id) if has_log else ""
            yield _red(sha, run.name, run.conclusion, run.html_url, log, *attrs.astuple(run.output))


def red_statuses(github: GitHub, sha: str) -> Iterator[Feedback]:
    for status in github.each(_Status, f"/commits/{sha}/status", "statuses"):
        if status.state in _RED:
            yield _red(sha, status.context, status.state, status.target_url, status.description)


def _runs(github: GitHub, sha: str) -> Iterator[tuple[_Run, bool]]:
    """Each run, and whether it has a log. A fine-grained token may see only those of Actions."""
    try:
        for run in github.each(_Run, f"/commits/{sha}/check-runs", "check_runs"):
            yield run, run.app == _App("github-actions")
    except GitHubError as error:
        if error.status != 403:
            raise
        for workflow in github.each(_Run, "/actions/runs", "workflow_runs", head_sha=sha):
            for job in github.each(_Run, f"/actions/runs/{workflow.id}/jobs", "jobs"):
                yield job, True


def _log(github: GitHub, job: int) -> str:
    """The lines up to the job's first error. What follows that is mostly cleaning up."""
    try:
        text = github.download(f"/actions/jobs/{job}/logs")
    except LoopXError as error:
        return f"Its log could not be read. {error}"
    text = _TIMESTAMP.sub("", plain(text))
    if failed := re.search(r"^##\[error\]Process completed.*", text, re.MULTILINE):
        text = text[: failed.end()]
    if len(text) > _LOG_CHARS:
        text = "…\n" + text[-_LOG_CHARS:].split("\n", 1)[-1]
    return f"The end of its log:\n{text}"


def _key(sha: str, name: str | None) -> str:
    return f"check/{sha[:12]}/{name}"


def _red(sha: str, name: str | None, *lines: str | None) -> Feedback:
    return Feedback(_key(sha, name), f"the check {name}", plain("\n".join(filter(None, lines))))
