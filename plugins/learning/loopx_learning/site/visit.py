"""One request, as the pages need it."""

import time
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit, urlunsplit

from jinja2 import Environment
from loopx_workspace import Upload, templates_of
from starlette.datastructures import ImmutableMultiDict, UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from loopx_core import Kernel

from ..settings import NAME

COOKIE = "loopx-learner"
PACKAGE = Path(__file__).parents[1]


class Visit:
    """A `pages.frame.Request`, once its body is `read`. `version` is that of the live updates."""

    def __init__(self, request: Request, kernel: Kernel, version: int = 0) -> None:
        self._request, self.kernel, self._version = request, kernel, version
        self.params: Mapping[str, str] = request.path_params
        self.query: ImmutableMultiDict[str, str] = request.query_params
        self.form: ImmutableMultiDict[str, str] = ImmutableMultiDict()
        self.uploads: tuple[Upload, ...] = ()

    async def read(self) -> None:
        async with self._request.form(max_files=20) as form:
            items = form.multi_items()
            texts = ((name, value) for name, value in items if isinstance(value, str))
            self.form = ImmutableMultiDict([(k, text.replace("\r\n", "\n")) for k, text in texts])
            files = ((name, file) for name, file in items if isinstance(file, UploadFile))
            self.uploads = tuple(
                [Upload(k, file.filename, await file.read()) for k, file in files if file.filename]
            )

    def url(self, path: str = "/", **query: object) -> str:
        return _address(path, tuple(query.items()))

    def render(self, template: str, /, **context: object) -> Response:
        return page(template, url=self.url, version=self._version, **context)

    def redirect(self, url: str, notice: str = "") -> Response:
        if wants_json(self._request):
            return JSONResponse({"location": url, "notice": notice})
        return RedirectResponse(url, 303)

    def back(self, notice: str = "") -> Response:
        source = urlsplit(self._request.headers.get("referer", "/"))
        here = "/" + source.path.lstrip("/\\")  # With two slashes, it would name another host.
        return self.redirect(f"{here}?{source.query}" if source.query else here, notice)


@lru_cache(maxsize=4096)
def _address(path: str, query: tuple[tuple[str, object], ...]) -> str:
    given = urlencode([(name, value) for name, value in query if value not in (None, "")])
    return urlunsplit(("", "", quote(path), given, ""))


def page(template: str, status: int = 200, /, **context: object) -> Response:
    frame = {"now": time.time(), "static": lambda name: f"/static/{NAME}/{name}"}
    html = _templates().get_template(f"{NAME}/{template}").render(frame | context)
    return HTMLResponse(html.encode(errors="replace"), status)


def refusal(request: Request, status: int, message: str) -> Response:
    if wants_json(request):
        return JSONResponse({"error": message}, status)
    if status == 401:
        known = COOKIE in request.cookies
        return page("site/sign_in.html", status, refusal=message if known else "", name="")
    return page("site/refusal.html", status, refusal=message)


def wants_json(request: Request) -> bool:
    return request.headers.get("accept", "").startswith("application/json")


@cache
def _templates() -> Environment:
    return templates_of(NAME, PACKAGE)
