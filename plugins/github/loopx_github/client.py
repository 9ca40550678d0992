"""GitHub's REST API: the token, paging, conditional requests, rate limits and errors."""

import json
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlencode, urljoin, urlsplit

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

from .markup import one_line
from .settings import NAME, TOKEN_VARIABLES

T = TypeVar("T")

_PAGE = 100
_MAX_PAGES = 100
_MAX_REDIRECTS = 3
_VERSION_HEADER = "X-GitHub-Api-Version"
_ADVICE = {
    401: "Set GITHUB_TOKEN to a valid token.",
    403: "The token needs to read issues and checks, and to write pull requests.",
    404: "If the repository is private, set GITHUB_TOKEN to a token that can see it.",
}


class GitHubError(LoopXError):
    """GitHub refused a request, with this HTTP `status`."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class GitHub:
    """One repository, as `OWNER/NAME`. Paths are below `/repos/OWNER/NAME`.

    Replies become instances of the attrs class `kind`, which names only the fields it wants.
    With a `cache` folder, asking again for what is unchanged costs no quota.
    """

    def __init__(
        self, kernel: Kernel, api_url: str, repository: str, cache: Path | None = None
    ) -> None:
        self.repository, self._cache = repository, cache
        # All capabilities spend one token's quota, so they share its pauses.
        self._marks = kernel.for_capability(NAME).bookmarks()
        self._url = f"{api_url.rstrip('/')}/repos/{repository}"
        self._headers = {
            "Accept": "application/vnd.github+json",
            "User-Agent": "loopx-github",
            _VERSION_HEADER: "2026-03-10",
        }
        tokens = (os.environ.get(name, "").strip() for name in TOKEN_VARIABLES)
        if token := next(filter(None, tokens), ""):
            self._headers["Authorization"] = f"Bearer {token}"

    def require_token(self) -> None:
        """Refuse to go on towards a write that could only fail."""
        if "Authorization" not in self._headers:
            raise LoopXError("A pull request needs a token. Set GITHUB_TOKEN.")

    def get(self, kind: type[T], path: str) -> T:
        """Read one object."""
        return _typed(self._page(self._url + path)[0], kind)

    def each(self, kind: type[T], path: str, within: str = "", **query: str) -> Iterator[T]:
        """Read every item of a list, which may be the field `within` of an object."""
        url = f"{self._url}{path}?{urlencode({**query, 'per_page': _PAGE})}"
        for _ in range(_MAX_PAGES):
            data, url = self._page(url, within)
            yield from _typed(data, list[kind])  # type: ignore[valid-type]
            if not url:
                return
        raise LoopXError(f"GitHub's {path} has more than the limit of {_MAX_PAGES} pages.")

    def send(self, kind: type[T], method: str, path: str, body: JSON) -> T:
        """Write once, since GitHub has no idempotency key; and a second after the last write."""
        time.sleep(min(1, max(0, (self._marks.get("wrote_at") or 0) + 1 - time.time())))
        self._marks.set("wrote_at", time.time())
        return _typed(self._accepted(self._request(method, self._url + path, body)).json(), kind)

    def download(self, path: str) -> str:
        """Read a text that GitHub keeps on a storage host, which gets no token."""
        reply = self._request("GET", self._url + path)
        address = reply.headers.get("location", "")
        if reply.status == 302 and urlsplit(address).scheme in (
            "https",
            urlsplit(self._url).scheme,
        ):
            reply = http_request("GET", address, tries=2)
            if not reply.ok:
                raise GitHubError(f"GitHub's storage answered {reply.status}.", reply.status)
        return self._accepted(reply).text

    def _page(self, url: str, within: str = "") -> tuple[JSON, str]:
        """Return a reply's data, and the address of the next page."""
        if not self._is_ours(url):
            raise LoopXError("GitHub's next page is on another host, which gets no token.")
        file = self._cache / digest_of(url) if self._cache else None
        etag, kept = parse_json(read_text(file)) if file and file.exists() else ("", None)
        reply = self._request("GET", url, etag=etag)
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

    def _request(self, method: str, url: str, body: JSON = None, etag: str = "") -> HTTPReply:
        """Ask again where the reply says that nothing was done, and how to do better."""
        if (limit := self._marks.get("limit")) and limit["until"] > time.time():
            raise _limited(limit["until"])
        conditional = {"If-None-Match": etag} if etag else {}
        tries = 3 if method == "GET" else 1
        for _ in range(_MAX_REDIRECTS + 1):
            headers = self._headers | conditional
            reply = http_request(
                method, url, headers=headers, json=body, tries=tries, retry_after=_when_down
            )
            moved = urljoin(url, reply.headers.get("location", ""))
            if reply.status in (307, 308) and self._is_ours(moved):
                url = moved
            elif _refuses_version(reply) and _VERSION_HEADER in headers:
                # An older Enterprise Server. Every field that is read here is in its default.
                del self._headers[_VERSION_HEADER]
            else:
                break
        return reply

    def _is_ours(self, url: str) -> bool:
        return urlsplit(url)[:2] == urlsplit(self._url)[:2]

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
        raise GitHubError(
            f"GitHub answered {reply.status} for {urlsplit(reply.url).path}: "
            f"{headline(one_line(_reason(reply)), 400).rstrip('.') or 'no reason given'}. "
            f"{_ADVICE.get(reply.status, '')}".strip(),
            reply.status,
        )


def _reason(reply: HTTPReply) -> str:
    """A refusal's `message` and `errors`. The latter is a text, or a list of texts or objects."""
    if "location" in reply.headers:
        return "it points to another host, which gets no token"
    try:
        data = reply.json()
    except LoopXError:
        return ""
    if not isinstance(data, dict):
        return ""
    errors = data.get("errors") or []
    parts = [data.get("message")]
    for error in errors if isinstance(errors, list) else [errors]:
        if isinstance(error, dict):
            parts.append(error.get("message") or f"{error.get('field')} is {error.get('code')}")
        else:
            parts.append(error)
    return "; ".join(str(part) for part in parts if part)


def _refuses_version(reply: HTTPReply) -> bool:
    return reply.status == 400 and "version" in reply.text.lower()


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
        raise LoopXError("That is not a reply of GitHub's API. Check github.api_url.") from None
