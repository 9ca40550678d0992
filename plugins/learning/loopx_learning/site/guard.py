"""What holds for every request, and each learner's share of the server."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .visit import refusal

_MIB = 1024 * 1024
_MAX_FORM = 1
_MAX_UPLOAD = 32
_AT_ONCE = 3
_FORMS_PER_MINUTE = 240
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        "base-uri 'none'; object-src 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def guarded(app: ASGIApp) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        await (_objection(Request(scope)) or app)(scope, receive, answer)

    return guard


def is_upload(request: Request) -> bool:
    return request.method == "POST" and request.scope["path"].endswith("/sources")


def _objection(request: Request) -> Response | None:
    """Decided from the headers alone, so a refused body is never read."""
    if request.method in ("GET", "HEAD"):
        return None
    headers = request.headers
    if headers.get("origin", "").partition("://")[2].lower() != headers.get("host", "-").lower():
        return refusal(request, 403, "This form was not sent from one of this site's pages.")
    if "transfer-encoding" in headers:
        return refusal(request, 411, "A form has to state its length.")
    most, what = (_MAX_UPLOAD, "An upload") if is_upload(request) else (_MAX_FORM, "A form")
    if int(headers.get("content-length", 0)) > most * _MIB:
        return refusal(request, 413, f"{what} can hold at most {most} MiB. Nothing was added.")
    return None


class Share:
    """One learner's part of one web process. Whoever asks for more waits, or is refused, alone."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._uploading = False
        self._posted = deque[float](maxlen=_FORMS_PER_MINUTE)

    @asynccontextmanager
    async def turn(self, request: Request) -> AsyncIterator[None]:
        if request.method == "POST":
            self._count_form()
        if upload := is_upload(request):
            if self._uploading:
                raise HTTPException(429, "Your last upload is still being read. Wait for it.")
            self._uploading = True
        try:
            async with self._places:
                yield
        finally:
            if upload:
                self._uploading = False

    def _count_form(self) -> None:
        now = time.monotonic()
        if len(self._posted) == self._posted.maxlen and self._posted[0] > now - 60:
            raise HTTPException(429, f"That is over {_FORMS_PER_MINUTE} forms in a minute. Wait.")
        self._posted.append(now)
