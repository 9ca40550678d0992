"""Joining, signing in and signing out."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from loopx_core import Forbidden, Kernel, Refused

from ..people import signin
from .visit import COOKIE, Visit, page

_MAX_WAITING = 250


class Door:
    """A passphrase is slow to check, on purpose. They take turns, so a crowd slows no room."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._checker, self._waiting = ThreadPoolExecutor(1, "passphrases"), 0

    @property
    def routes(self) -> list[Route]:
        return [
            Route("/join/{secret}", self._join, methods=["GET", "POST"]),
            Route("/sign-in", self._sign_in, methods=["GET", "POST"]),
            Route("/sign-out", self._sign_out, methods=["POST"]),
            Route("/account/passphrase", self._change_passphrase, methods=["POST"]),
        ]

    async def _join(self, request: Request) -> Response:
        kernel, secret = self._kernel, request.path_params["secret"]
        learner = await run_in_threadpool(signin.invited, kernel, secret)
        form = partial(page, "site/join.html", name=learner.name, least=signin.LEAST_PASSPHRASE)
        if request.method != "POST":
            return form(refusal="")
        visit = await self._read(request)
        try:
            session = await self._in_turn(signin.join, secret, visit.form.get("passphrase", ""))
        except Refused as refusal:
            return form(403 if isinstance(refusal, Forbidden) else 400, refusal=str(refusal))
        return _admit(request, visit.redirect("/"), session)

    async def _sign_in(self, request: Request) -> Response:
        if request.method != "POST":
            return page("site/sign_in.html", refusal="", name="")
        visit = await self._read(request)
        name, passphrase = visit.form.get("name", "")[:200], visit.form.get("passphrase", "")
        try:
            session = await self._in_turn(signin.sign_in, name, passphrase)
        except Forbidden as refusal:
            return page("site/sign_in.html", 403, refusal=str(refusal), name=name)
        return _admit(request, visit.redirect("/"), session)

    async def _sign_out(self, request: Request) -> Response:
        await run_in_threadpool(signin.close_session, self._kernel, request.cookies.get(COOKIE, ""))
        response = Visit(request, self._kernel).redirect("/sign-in")
        response.delete_cookie(COOKIE)
        response.headers["clear-site-data"] = '"storage"'  # What was typed and not sent.
        return response

    async def _change_passphrase(self, request: Request) -> Response:
        secret = request.cookies.get(COOKIE, "")
        learner = await run_in_threadpool(signin.signed_in, self._kernel, secret)
        visit = await self._read(request)
        old, new = visit.form.get("old", ""), visit.form.get("new", "")
        session = await self._in_turn(signin.change_passphrase, learner, old, new)
        return _admit(request, visit.back("Changed. Your other devices are signed out."), session)

    async def _read(self, request: Request) -> Visit:
        visit = Visit(request, self._kernel)
        await visit.read()
        return visit

    async def _in_turn(self, check: Callable[..., str], *arguments: object) -> str:
        if self._waiting >= _MAX_WAITING:
            raise HTTPException(429, "Many people are signing in. Try again in a minute.")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._checker.submit(check, self._kernel, *arguments))
        finally:
            self._waiting -= 1


def _admit(request: Request, response: Response, session: str) -> Response:
    # Behind a proxy our own scheme is http, so the browser's Origin says whether there is TLS.
    secure = request.headers.get("origin", "").startswith("https:")
    response.set_cookie(
        COOKIE, session, signin.SESSION_SECONDS, httponly=True, samesite="lax", secure=secure
    )
    return response
