"""One HTTP request with a deadline, a size limit and retries, for plugins that call a service."""

import http.client
import json as jsonlib
import socket
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from loopx_core.state.convert import JSON
from loopx_core.state.errors import LoopXError
from loopx_core.system.files import MAX_BYTES, parse_json


class HTTPUnreachable(LoopXError):
    """No whole reply came. If the request was `sent`, it may have had its effect all the same."""

    def __init__(self, message: str, *, sent: bool = True) -> None:
        super().__init__(message)
        self.sent = sent


class HTTPReply(NamedTuple):
    """A reply of any status. Header names are in lower case."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    url: str

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    def json(self) -> JSON:
        return parse_json(self.text, f"The reply from {urlsplit(self.url).hostname}")


def _when_busy(reply: HTTPReply) -> float | None:
    if reply.status not in (429, 500, 502, 503, 504):
        return None
    after = reply.headers.get("retry-after", "")
    return float(after) if after.isdecimal() else 0


def http_request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    json: JSON = None,
    body: bytes | None = None,
    timeout: float = 30,
    tries: int = 1,
    retry_after: Callable[[HTTPReply], float | None] = _when_busy,
    backoff: float = 0.5,
    max_wait: float = 60,
) -> HTTPReply:
    """Send a request, and return the last reply whatever its status.

    Give `tries` above 1 only where a repeat is harmless. A lost connection is then tried again,
    and so is a reply for which `retry_after` gives the least wait in seconds (by default 429 and
    5xx, with Retry-After). Pauses double from `backoff`; a reply that asks for more than
    `max_wait` is returned. GET follows redirects, and only within its origin.
    """
    sent = {"User-Agent": "loopx-core", **(headers or {})}
    if json is not None:
        body = jsonlib.dumps(json, ensure_ascii=False).encode(errors="replace")
        sent = {"Content-Type": "application/json; charset=utf-8", **sent}
    if urlsplit(url).scheme not in ("http", "https"):
        raise LoopXError("The address of a service must start with http:// or https://.")
    for attempt in range(tries - 1):
        wait: float | None = 0
        try:
            reply = _send(method, url, sent, body, timeout)
            if (wait := retry_after(reply)) is None or wait > max_wait:
                return reply
        except HTTPUnreachable:
            pass
        time.sleep(max(wait or 0, min(backoff * 2**attempt, max_wait)))
    return _send(method, url, sent, body, timeout)


class _SameOrigin(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, req: urllib.request.Request, *rest: Any) -> Any:
        same = urlsplit(rest[-1])[:2] == urlsplit(req.full_url)[:2]
        return super().redirect_request(req, *rest) if same and req.method == "GET" else None


def _send(
    method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
) -> HTTPReply:
    host, deadline = urlsplit(url).hostname, time.monotonic() + timeout
    try:
        request = urllib.request.Request(url, body, headers, method=method)
        try:
            response = urllib.request.build_opener(_SameOrigin).open(request, timeout=timeout)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            received = bytearray()
            while chunk := response.read1(65536):
                received += chunk
                if len(received) > MAX_BYTES:
                    raise LoopXError(f"The reply from {host} is larger than the limit of 32 MiB.")
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
            if response.length:
                raise ConnectionError("the reply was cut off")
            names = {name.lower(): value for name, value in response.headers.items()}
            return HTTPReply(response.status, names, bytes(received), response.url)
    except (ValueError, http.client.InvalidURL):
        raise LoopXError(f"The address or a header for {host} holds a bad character.") from None
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        unsent = (ConnectionRefusedError, socket.gaierror, ssl.SSLCertVerificationError)
        raise HTTPUnreachable(
            f"No answer from {host}: {cause}.", sent=not isinstance(cause, unsent)
        ) from None
