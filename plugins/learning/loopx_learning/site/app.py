"""The ASGI application: the learners' routes, each behind a sign-in."""

import logging
from collections import defaultdict
from functools import partial

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from loopx_core import Forbidden, Kernel, LoopXError, NotFound, StoreFault, redact

from ..pages import ROUTES
from ..pages.frame import Handler, Seat
from ..people import signin
from ..people.signin import SignedOut
from ..settings import NAME
from ..spaces import space
from .door import Door
from .guard import Share, guarded
from .live import Live
from .visit import COOKIE, PACKAGE, Visit, page, refusal

_STATUS = ((SignedOut, 401), (Forbidden, 403), (NotFound, 404), (LoopXError, 400))

log = logging.getLogger(__name__)


def application(kernel: Kernel, live: Live) -> ASGIApp:
    handlers = dict.fromkeys((HTTPException, LoopXError, Exception), _on_error)
    return guarded(Starlette(routes=routes(kernel, live), exception_handlers=handlers))


def routes(kernel: Kernel, live: Live) -> list[BaseRoute]:
    shares = defaultdict[str, Share](Share)

    async def learner_of(request: Request) -> str:
        secret = request.cookies.get(COOKIE, "")
        return (await run_in_threadpool(signin.signed_in, kernel, secret)).id

    async def respond(handler: Handler, request: Request) -> Response:
        id = await learner_of(request)
        async with shares[id].turn(request):
            own = space(kernel.for_project(kernel.project_id), id)  # Its settings read afresh.
            visit = Visit(request, own, live.version(id))
            if request.method == "POST":
                await visit.read()
            return await run_in_threadpool(handler, Seat(visit))

    async def events(request: Request) -> Response:
        stream, headers = live.stream(await learner_of(request)), {"x-accel-buffering": "no"}
        return StreamingResponse(stream, headers=headers, media_type="text/event-stream")

    def health(request: Request) -> Response:
        kernel.state().head()
        return PlainTextResponse("ok\n")

    return [
        Route("/healthz", health),
        Route("/events", events),
        *_installable(),
        *Door(kernel).routes,
        *(Route(r.path, partial(respond, r.handler), methods=[r.method]) for r in ROUTES),
    ]


def _installable() -> list[BaseRoute]:
    """The app's files. They hold nothing of anybody's, and browsers fetch some with no cookie."""
    static = PACKAGE / "static"
    return [
        Mount(f"/static/{NAME}", StaticFiles(directory=static)),
        Mount("/static/workspace", StaticFiles(packages=[("loopx_workspace", "static")])),
        # A service worker has a say only over the folder that it is served from.
        Route("/service-worker.js", lambda _: FileResponse(static / "service-worker.js")),
        Route("/offline", lambda _: page("site/offline.html")),
    ]


def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        missing = error.status_code == 404
        return refusal(
            request, error.status_code, "There is no such page." if missing else error.detail
        )
    if isinstance(error, StoreFault):  # It says where the store is.
        log.warning("The store cannot be read: %s", error)
        return refusal(request, 503, "The class's data cannot be reached. Try again in a minute.")
    for kind, status in _STATUS:
        if isinstance(error, kind):
            return refusal(request, status, redact(str(error)))
    return refusal(request, 500, "This page has a fault. Tell the class's owner.")
