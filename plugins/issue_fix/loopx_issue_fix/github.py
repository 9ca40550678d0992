"""GitHub's REST API: the token, paging, conditional requests, rate limits and errors."""

import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode, urlsplit

import cattrs

from loopx_core import (
    JSON,
    HTTPReply,
    Kernel,
    LoopXError,
    digest_of,
    headline,
    http_request,
    parse_json,
    read_text,
    write_atomically,
)

from .branches import remote_url
from .settings import REPOSITORY, FixSettings

T = TypeVar("T")

_PAGE = 100
_MAX_PAGES = 100
_REMOTE = re.compile(rf"(?:\w+://)?(?:[^@/]+@)?([^/:]+)(?::\d+)?[:/]({REPOSITORY}?)(?:\.git)?/?")
_ADVICE = {
    401: "Set GITHUB_TOKEN to a valid token.",
    403: "The token needs to read issues and checks, and to write pull requests.",
    404: "If the repository is private, set GITHUB_TOKEN to a token that can see it.",
}


class GitHubError(LoopXError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def web_host(settings: FixSettings) -> str:
    """The host in the addresses of issues and remotes."""
    return (urlsplit(settings.api_url).hostname or "").removeprefix("api.")


def repository_of(repo: Path, settings: FixSettings) -> str:
    """The `owner/name` of this checkout: the setting, or else what its remote says."""
    if settings.repository:
        return settings.repository
    found = _REMOTE.fullmatch(remote_url(repo, settings.remote))
    if not found or found[1].lower().removeprefix("ssh.") != web_host(settings):
        raise LoopXError(
            f"The remote {settings.remote} is not a repository on {web_host(settings)}. "
            "Set issue_fix.repository to OWNER/NAME, or issue_fix.remote."
        )
    return found[2]


class GitHub:
    """One repository. With a `cache` folder, asking again for what is unchanged costs no quota."""

    def __init__(
        self, kernel: Kernel, settings: FixSettings, repository: str, cache: Path | None = None
    ) -> None:
        self.repository, self._cache, self._marks = repository, cache, kernel.bookmarks()
        self._url = f"{settings.api_url.rstrip('/')}/repos/{repository}"
        self._headers = {
            "Accept": "application/vnd.github+json",
            "User-Agent": "loopx-issue-fix",
            "X-GitHub-Api-Version": "2026-03-10",
        }
        if token := (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", "")).strip():
            self._headers["Authorization"] = f"Bearer {token}"

    @property
    def has_token(self) -> bool:
        return "Authorization" in self._headers

    def get(self, kind: type[T], path: str) -> T:
        return _typed(self._page(self._url + path)[0], kind)

    def each(self, kind: type[T], path: str, within: str = "", **query: str) -> Iterator[T]:
        """Every item of a list, which may be the field `within` of an object."""
        url = f"{self._url}{path}?{urlencode({**query, 'per_page': _PAGE})}"
        for _ in range(_MAX_PAGES):
            data, url = self._page(url, within)
            yield from _typed(data, list[kind])  # type: ignore[valid-type]
            if not url:
                return
        raise LoopXError(f"GitHub's {path} has more than the limit of {_MAX_PAGES} pages.")

    def post(self, kind: type[T], path: str, body: JSON) -> T:
        """Sent once, since GitHub has no idempotency key; and a second after the last write."""
        time.sleep(min(1, max(0, (self._marks.get("wrote_at") or 0) + 1 - time.time())))
        self._marks.set("wrote_at", time.time())
        reply = http_request("POST", self._url + path, headers=self._ready(), json=body)
        return _typed(self._accepted(reply).json(), kind)

    def _page(self, url: str, within: str = "") -> tuple[JSON, str]:
        """Return a reply's data, and the address of the next page."""
        if urlsplit(url)[:2] != urlsplit(self._url)[:2]:
            raise LoopXError("GitHub's next page is on another host, which gets no token.")
        file = self._cache / digest_of(url) if self._cache else None
        etag, kept = parse_json(read_text(file)) if file and file.exists() else ("", None)
        headers = self._ready() | ({"If-None-Match": etag} if etag else {})
        reply = http_request("GET", url, headers=headers, tries=3, retry_after=_when_down)
        if reply.status == 304:
            return kept, ""
        data = self._accepted(reply).json()
        if within and isinstance(data, dict):
            data = data.get(within)
        following = re.search(r'<([^>]+)>;\s*rel="next"', reply.headers.get("link", ""))
        # A full page stays the same when another appears after it, so it is never kept.
        full = following or (isinstance(data, list) and len(data) >= _PAGE)
        if file and not full and "etag" in reply.headers:
            write_atomically(file, json.dumps([reply.headers["etag"], data]))
        return data, following[1] if following else ""

    def _ready(self) -> dict[str, str]:
        """Return the headers, unless GitHub has asked for a pause that is not over."""
        limit = self._marks.get("limit")
        if limit and limit["until"] > time.time():
            raise _limited(limit["until"])
        return self._headers

    def _accepted(self, reply: HTTPReply) -> HTTPReply:
        limit = self._marks.get("limit")
        if reply.ok:
            if limit:
                self._marks.set("limit", None)
            return reply
        strikes = limit["strikes"] if limit else 0
        if until := _limit_ends(reply, strikes):
            self._marks.set("limit", {"until": until, "strikes": strikes + 1})
            raise _limited(until)
        said = "; ".join(re.findall(r'"message":\s*"((?:[^"\\]|\\.)*)"', reply.text[:5000]))
        raise GitHubError(
            f"GitHub answered {reply.status} for {urlsplit(reply.url).path}: "
            f"{headline(said, 300).rstrip('.') or 'no reason given'}. "
            f"{_ADVICE.get(reply.status, '')}".strip(),
            reply.status,
        )


def _when_down(reply: HTTPReply) -> float | None:
    return 0 if reply.status >= 500 else None


def _limit_ends(reply: HTTPReply, strikes: int) -> float | None:
    if reply.status not in (403, 429):
        return None
    if (seconds := reply.headers.get("retry-after", "")).isdecimal():
        return time.time() + int(seconds)
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return int(reset)
    if reply.status == 429 or "secondary rate limit" in reply.text.lower():
        return time.time() + (60 << min(strikes, 6))
    return None


def _limited(until: float) -> LoopXError:
    clock = time.strftime("%H:%M:%S", time.localtime(until))
    return LoopXError(f"GitHub's rate limit is reached. Try again after {clock}.")


def _typed(data: JSON, kind: type[T]) -> T:
    try:
        return cattrs.structure(data, kind)
    except (cattrs.BaseValidationError, TypeError):
        raise LoopXError("That is not a reply of GitHub's API. Check issue_fix.api_url.") from None
