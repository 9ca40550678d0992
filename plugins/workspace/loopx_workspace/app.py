"""The ASGI application: routes, the roles that they need, and what an error looks like."""

import logging
from collections.abc import Iterator
from functools import partial

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from loopx_core import Forbidden, LoopXError, NotFound, StoreFault, redact
from loopx_workspace import paths, views
from loopx_workspace.guard import MAX_BODY, Guard
from loopx_workspace.hosts import Hosts
from loopx_workspace.live import Memo
from loopx_workspace.pages import Endpoint
from loopx_workspace.site import Site
from loopx_workspace.speech import spoken
from loopx_workspace.tokens import Access
from loopx_workspace.versions import Stale, Unconfirmed
from loopx_workspace.visit import Body, Visit, json_response, read_body, wants_json

_STATUS = {Stale: 409, NotFound: 404, Forbidden: 403, StoreFault: 503, LoopXError: 400}

log = logging.getLogger(__name__)


def application(site: Site, hosts: Hosts) -> ASGIApp:
    def on_http_error(request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        missing = error.status_code == 404
        message = "There is no such page." if missing else error.detail
        request.state.version, request.state.memo = site.changes.version, Memo()
        return _failure(site, request, error.status_code, message)

    app = Starlette(
        routes=list(_routes(site)),
        exception_handlers={HTTPException: on_http_error},
        max_body_size=MAX_BODY,
    )
    return Guard(app, site, hosts)


def _routes(site: Site) -> Iterator[BaseRoute]:
    async def events(request: Request) -> Response:
        stream = site.changes.stream(request.state.token, request.state.secret)
        headers = {"x-accel-buffering": "no"}
        return StreamingResponse(stream, media_type="text/event-stream", headers=headers)

    yield Route("/events", events)
    for name, folder in site.folders.items():
        if (folder / "static").is_dir():
            yield Mount(f"/static/{name}", StaticFiles(directory=folder / "static"))
    for pages in views.ALL:
        for endpoint in pages._endpoints:
            yield _route(site, endpoint, paths.OWN, "")
    for name, pages in site.plugins.items():
        for endpoint in pages._endpoints:
            path = paths.plugin_path("{project}", name, endpoint.path)
            yield _route(site, endpoint._replace(path=path), name, pages.capability)


def _route(site: Site, endpoint: Endpoint, plugin: str, capability: str) -> Route:
    def handle(request: Request, body: Body) -> Response:
        try:
            project = request.path_params.get("project", site.kernel.project_id)
            open_project = partial(site.kernel.for_project, project)
            kernel = request.state.memo.once(("kernel", project), open_project)
            kernel = kernel.acting_as(request.state.token.actor)
            kernel = kernel.for_capability(capability) if capability else kernel
            result = endpoint.handler(Visit(site, request, kernel, plugin, body))
            if request.method == "POST" and "project" in request.path_params:
                kernel.refresh_files()
            return result if isinstance(result, Response) else json_response(result)
        except Unconfirmed as error:
            return json_response({"error": str(error), "agreed": error.agreement}, 428)
        except LoopXError as error:
            status = next(code for kind, code in _STATUS.items() if isinstance(error, kind))
            return _failure(site, request, status, str(error))
        except Exception:
            log.exception("%s %s failed", request.method, endpoint.path)
            return _failure(site, request, 500, "This page has a fault. The server's log has it.")

    async def respond(request: Request) -> Response:
        token = request.state.token
        if not token.role.covers(endpoint.access):
            message = f"This needs the role {endpoint.access}, and your token's is {token.role}."
            raise HTTPException(403, message)
        request.state.version = version = site.changes.version
        draw = partial(handle, request, await read_body(request, MAX_BODY))
        is_update = request.method == "GET" and request.headers.get("loopx-version") == str(version)
        request.state.memo = site.changes.memo if is_update else Memo()
        if is_update:
            return await site.changes.draw_once((str(request.url), token.role, token.name), draw)
        return await run_in_threadpool(draw)

    return Route(endpoint.path, respond, methods=[endpoint.method])


def _failure(site: Site, request: Request, status: int, message: str) -> Response:
    if request.state.token.role is not Access.OWNER:
        # An error may quote a settings file, or say where the store is.
        message = "The store cannot be read." if status == _STATUS[StoreFault] else redact(message)
    if wants_json(request) or status == _STATUS[StoreFault]:  # The frame needs the store.
        reply = {"error": message}
        if not request.scope["path"].startswith("/api/"):
            reply["html"] = spoken(message, request.path_params.get("project", ""))
        return json_response(reply, status)
    visit = Visit(site, request, site.kernel.acting_as(request.state.token.actor), paths.OWN)
    response = visit.render("error.html", status=status, message=message)
    response.status_code = status
    return response
