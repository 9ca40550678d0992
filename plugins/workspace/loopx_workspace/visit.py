"""One request, as a page's handler sees it."""

import json
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit, urlunsplit

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from loopx_core import Kernel, LoopXError, State, parse_json, structure, unstructure
from loopx_workspace import paths
from loopx_workspace.tokens import Access
from loopx_workspace.versions import Stale, Unconfirmed, version

if TYPE_CHECKING:
    from loopx_workspace.live import Memo
    from loopx_workspace.site import Site

T = TypeVar("T")


class Upload(NamedTuple):
    """A file from a form. `name` is as the browser gave it: show it, but never use it as a path."""

    field: str
    name: str
    data: bytes


class Body(NamedTuple):
    form: ImmutableMultiDict[str, str] = ImmutableMultiDict()
    uploads: tuple[Upload, ...] = ()
    raw: bytes = b""


_NO_BODY = Body()


class Visit:
    """`kernel` is the project's, and acts as the visitor. `params` are the path's parameters.

    `form` and `query` have `get` and `getlist`. A form's line ends are always a bare newline.
    """

    kernel: Kernel
    access: Access
    params: Mapping[str, str]
    query: ImmutableMultiDict[str, str]
    form: ImmutableMultiDict[str, str]
    uploads: tuple[Upload, ...]

    def __init__(
        self, site: "Site", request: Request, kernel: Kernel, plugin: str, body: Body = _NO_BODY
    ) -> None:
        self._site, self._request, self._plugin, self._raw = site, request, plugin, body.raw
        self.kernel, self.access = kernel, request.state.token.role
        self.params, self.query = request.path_params, request.query_params
        self.form, self.uploads = body.form, body.uploads

    @cached_property
    def state(self) -> State:
        """What this visitor may see: for anyone but the owner, only what is public."""
        return self.kernel.state(public=self.access is not Access.OWNER)

    def _once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A value that the updates of other pages, for visitors of this role, may share."""
        memo: Memo = self._request.state.memo
        return memo.once((key, self.access), compute)

    def json(self, cls: type[T]) -> T:
        """A JSON body as an instance of an attrs class. Raises `Refused`, naming each bad field."""
        try:
            return structure(parse_json(self._raw.decode(), "The body", unique_keys=True), cls)
        except UnicodeDecodeError:
            raise LoopXError("The body is not UTF-8 text.") from None

    def number(self, name: str, default: int, most: int) -> int:
        """A whole number from the query. Raises `LoopXError` unless it is 0 to `most`."""
        text = self.query.get(name, str(default))
        if not (text.isdecimal() and len(text) < 20 and int(text) <= most):
            raise LoopXError(f"{name} must be a whole number from 0 to {most}, not {text!r:.40}.")
        return int(text)

    def require_seen(self, shown: object, what: str) -> None:
        """Refuse the form unless its `seen(...)` was given a value equal to `shown`.

        `what` begins the message, as in "This note". To leave no gap between the look and the
        change, call it in the function that is given to `apply_transition`. A program that sends
        no `seen` has been shown nothing, and is not held to it.
        """
        if self.form.get("seen") not in (None, version(shown)):
            raise Stale(what)

    def require_agreed(self, question: str) -> None:
        """Refuse the form until the visitor has said yes to `question`. The page asks it."""
        if self.form.get("agreed") != version(question):
            raise Unconfirmed(question)

    def url(self, path: str = "/", **query: object) -> str:
        """The address of one of this plugin's routes, in this project."""
        address = paths.plugin_path(self.kernel.project_id, self._plugin, quote(path))
        return paths.with_query(address, query)

    def render(self, template: str, /, **context: object) -> Response:
        """A page from one of this plugin's templates."""
        frame = self._site.frame(self, self._request, self._plugin)
        page = self._site.templates.get_template(f"{self._plugin}/{template}")
        return HTMLResponse(page.render(frame | context).encode(errors="replace"))

    def redirect(self, url: str, notice: str = "") -> Response:
        """After a form, go to `url` and show `notice`. The page that is open updates in place."""
        if wants_json(self._request):
            return json_response({"location": url, "notice": notice})
        return RedirectResponse(url, 303)

    def back(self, notice: str = "") -> Response:
        """After a form, stay on the page that it was sent from."""
        source = urlsplit(self._request.headers.get("referer", "/"))
        page = urlunsplit(("", "", source.path, source.query, ""))
        return self.redirect(page if paths.is_local(page) else "/", notice)


def wants_json(request: Request) -> bool:
    accepted = request.headers.get("accept", "")
    return request.scope["path"].startswith("/api/") or accepted.startswith("application/json")


def json_response(data: object, status: int = 200) -> Response:
    return Response(json.dumps(unstructure(data)), status, media_type="application/json")


async def read_body(request: Request, limit: int) -> Body:
    if request.method != "POST":
        return _NO_BODY
    kind = request.headers.get("content-type", "").lower()
    # `curl -d` calls JSON a form, so the bytes are kept too, unless they may hold files.
    raw = b"" if kind.startswith("multipart/form-data") else await request.body()
    fields, uploads = [], []
    async with request.form(max_part_size=limit) as form:
        for name, value in form.multi_items():
            if isinstance(value, str):
                fields.append((name, value.replace("\r\n", "\n")))
            elif value.filename:  # A file input that was left empty sends a part with no name.
                uploads.append(Upload(name, value.filename, await value.read()))
    return Body(ImmutableMultiDict(fields), tuple(uploads), raw)
