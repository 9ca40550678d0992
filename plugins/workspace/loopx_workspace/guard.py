"""The door. No request reaches a page without a known Host, our own Origin and a live token."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loopx_core import NotFound, StoreFault
from loopx_workspace import paths
from loopx_workspace.cookies import cookie_name
from loopx_workspace.hosts import Hosts, split_host
from loopx_workspace.site import Site
from loopx_workspace.tokens import BROWSER, BROWSER_SECONDS
from loopx_workspace.visit import json_response, wants_json

MAX_BODY = 32 * 1024 * 1024

_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; "
    "object-src 'none'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}

log = logging.getLogger(__name__)


class Guard:
    def __init__(self, app: ASGIApp, site: Site, hosts: Hosts) -> None:
        self._app, self._site, self._hosts = app, site, hosts
        # Unchecked, a burst of requests starts dozens of threads, each with a store connection.
        self._admitting = ThreadPoolExecutor(2, "admitting")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                # A static file is kept, and checked by its ETag. Nothing else is kept.
                headers.setdefault("cache-control", "no-cache" if "etag" in headers else "no-store")
            await send(message)

        try:
            if not (answer := self._screen(request)):
                answer = await asyncio.wrap_future(self._admitting.submit(self._admit, request))
        except StoreFault as fault:  # It says where the store is, and this may be a stranger.
            log.warning("A token cannot be checked: %s", fault)
            answer = _refusal(request, 503, "The store cannot be read. The server's log says why.")
        await (answer or self._app)(scope, receive, send_with_headers)

    def _screen(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if not self._hosts.allows(host):
            advice = "If the name is yours, start the server with --allow-host NAME."
            return _refusal(request, 400, f"This server does not answer to that Host. {advice}")
        # A browser sends our cookie from a page on another port too. Only Origin tells them apart.
        if "origin" in headers or (request.method == "POST" and "authorization" not in headers):
            ours = (f"http://{host}", f"https://{host}")
            if headers.get("origin", "").lower() not in ours:
                advice = "A program sends no Origin, and `Authorization: Bearer TOKEN`."
                return _refusal(request, 403, f"This request's Origin is not this server. {advice}")
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return _refusal(request, 413, "A request can hold at most 32 MiB.")
        return None

    def _admit(self, request: Request) -> Response | None:
        if request.scope["path"] == "/login":
            return self._log_in(request)
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            secret = self._site.cookies.secret_of(request)
        token = self._site.tokens.find(secret := secret.strip())
        if token is None or token.once:
            path = quote(request.scope["path"])
            query = request.scope["query_string"].decode("latin-1")
            return self._ask_for_token(request, f"{path}?{query}" if query else path, failed=False)
        request.state.token, request.state.secret = token, secret
        return None

    def _log_in(self, request: Request) -> Response:
        tokens, query = self._site.tokens, request.query_params
        secret, page = query.get("token", "").strip(), query.get("next", "/")
        if self._hosts.would_expose_cookie(request):
            return self._ask_for_another_browser(request)
        token = tokens.find(secret)
        if token and (origin := self._hosts.sign_in_elsewhere(request, token.role)):
            return RedirectResponse(paths.login_link(origin, secret, page), 303)
        if token and token.once:
            try:
                tokens.revoke(token.id)
                token, secret = tokens.issue(BROWSER, token.role, BROWSER_SECONDS)
            except NotFound:  # Another request came first.
                token = None
        if token is None:
            return self._ask_for_token(request, page, failed=bool(secret))
        response = RedirectResponse(page if paths.is_local(page) else "/", 303)
        response.set_cookie(
            cookie_name(request),
            self._site.cookies.issue(request, secret),
            max_age=BROWSER_SECONDS,
            httponly=True,
            samesite="lax",
            secure=request.scope["scheme"] == "https",
        )
        return response

    def _ask_for_another_browser(self, request: Request) -> Response:
        template = self._site.templates.get_template(f"{paths.OWN}/other_browser.html")
        return HTMLResponse(template.render(name=split_host(request.headers["host"])[0]), 403)

    def _ask_for_token(self, request: Request, page: str, *, failed: bool) -> Response:
        if "text/html" in request.headers.get("accept", ""):
            template = self._site.templates.get_template(f"{paths.OWN}/login.html")
            response: Response = HTMLResponse(template.render(next=page, failed=failed), 401)
            # The policy covers a form's redirects too, and this one's leads to a secret name.
            response.headers["content-security-policy"] = f"{_POLICY} http://*.localhost:*"
        else:
            message = "This needs a token. Open the link that `loopx serve` prints, or see: "
            response = _refusal(request, 401, f"{message}loopx token add --help")
        response.headers["www-authenticate"] = "Bearer"
        return response


def _refusal(request: Request, status: int, message: str) -> Response:
    if wants_json(request):
        return json_response({"error": message}, status)
    return PlainTextResponse(f"{message}\n", status)
