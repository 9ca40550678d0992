"""One HTTP request with a deadline, a size limit and retries, for plugins that call a service."""

import json as jsonlib
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from loopx_core.state.convert import JSON
from loopx_core.state.errors import LoopXError
from loopx_core.system.files import MAX_BYTES, parse_json

if TYPE_CHECKING:
    import ssl

    import httpx

_REDIRECTS = 10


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


@cache
def _trust() -> "ssl.SSLContext":
    """The system's certificates, so that a company's own authority is trusted."""
    import ssl

    return ssl.create_default_context()


def _send(
    method: str, url: str, headers: dict[str, str], body: bytes | None, timeout: float
) -> HTTPReply:
    import httpx  # Slow to import, and plugins that may never call a service import this module.

    host, deadline = urlsplit(url).hostname, time.monotonic() + timeout
    # The size limit is on what arrives, so nothing may be unpacked afterwards.
    sent = {"Accept-Encoding": "identity", **headers}
    try:
        with httpx.Client(verify=_trust(), timeout=timeout) as client:
            request = client.build_request(method, url, headers=sent, content=body)
            for _ in range(_REDIRECTS):
                with closing(client.send(request, stream=True)) as response:
                    onward = response.next_request
                    if not (method == "GET" and onward and _origin(onward) == _origin(request)):
                        return _read(response, deadline)
                    request = onward
            raise LoopXError(f"{host} redirects more than {_REDIRECTS} times.")
    except (ValueError, httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError):
        raise LoopXError(f"The address or a header for {host} holds a bad character.") from None
    except (httpx.HTTPError, TimeoutError) as error:
        unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        cause = str(error).rstrip(".") or "timed out"
        raise HTTPUnreachable(f"No answer from {host}: {cause}.", sent=not unsent) from None


def _origin(request: "httpx.Request") -> tuple[str, bytes]:
    return request.url.scheme, request.url.netloc


def _read(response: "httpx.Response", deadline: float) -> HTTPReply:
    received = bytearray()
    for chunk in response.iter_raw():
        received += chunk
        if len(received) > MAX_BYTES:
            host = response.url.host
            raise LoopXError(f"The reply from {host} is larger than the limit of 32 MiB.")
        if time.monotonic() > deadline:
            raise TimeoutError
    return HTTPReply(
        response.status_code, dict(response.headers), bytes(received), str(response.url)
    )
