"""What every page shares: who is asking, and whose things the address names."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property, partial
from typing import NamedTuple, Protocol

from loopx_workspace import Pages, Upload
from starlette.datastructures import ImmutableMultiDict
from starlette.responses import Response

from loopx_core import Kernel, LoopXError, State

from ..people import learners
from ..rooms import places
from ..rooms.messages import in_order
from ..rooms.places import Place
from ..settings import NAME
from ..spaces import LEARNER, holder, is_learner
from .prose import code, prose
from .written import excerpt, written

pages = Pages("loopx_learning", capability=NAME)
"""The owner's, in the workspace."""


class Request(Protocol):
    """The part of the workspace's `Visit` that the learners' own server has too."""

    kernel: Kernel
    params: Mapping[str, str]
    query: ImmutableMultiDict[str, str]
    form: ImmutableMultiDict[str, str]
    uploads: tuple[Upload, ...]

    def url(self, path: str = "/", **query: object) -> str: ...
    def render(self, template: str, /, **context: object) -> Response: ...
    def redirect(self, url: str, notice: str = "") -> Response: ...
    def back(self, notice: str = "") -> Response: ...


class Seat:
    """One request of one learner's. `kernel` and `state` are those of their own space.

    The only way to another space is `room`, and that only to a room that they are in.
    """

    def __init__(self, request: Request) -> None:
        self._request, self.kernel, self.me = request, request.kernel, holder(request.kernel)
        self.params, self.query = request.params, request.query
        self.form, self.uploads = request.form, request.uploads
        self.url, self.redirect, self.back = request.url, request.redirect, request.back
        self.name_of = cache(partial(learners.name_of, self.kernel))

    @cached_property
    def state(self) -> State:
        return self.kernel.state()

    @cached_property
    def everywhere(self) -> dict[str, Place]:
        return places.everywhere(self.kernel)

    @cached_property
    def place(self) -> Place:
        return places.among(self.everywhere, self.params.get("place", places.STUDY_ROOM.id))

    @cached_property
    def shared(self) -> Place | None:
        """The shared room that the address is in, if it is in one."""
        return self.place if "place" in self.params and self.place.shared else None

    @cached_property
    def room(self) -> Kernel:
        """The space with the messages, notes and sources at this address."""
        return places.space_of(self.kernel, self.shared) if self.shared else self.kernel

    def within(self, path: str, **query: object) -> str:
        """The address of something else in that space."""
        return self.url(f"/rooms/{self.shared.id}{path}" if self.shared else path, **query)

    def render(self, template: str, **values: object) -> Response:
        return self._request.render(
            template,
            seat=self,
            invited=self.me != LEARNER,
            is_learner=is_learner,
            prose=prose,
            code=code,
            written=written,
            excerpt=excerpt,
            in_order=in_order,
            **values,
        )


Handler = Callable[[Seat], Response]


class Route(NamedTuple):
    method: str
    path: str
    handler: Handler


ROUTES: list[Route] = []
"""Those that every learner has."""


def route(
    method: str, path: str, *, in_rooms: bool = False, menu: str = "", owners: bool = False
) -> Callable[[Handler], Handler]:
    """With `in_rooms`, it is also served under each shared room, on that room's things.

    With `owners`, the learners' server does not have it at all.
    """

    def add(handler: Handler) -> Handler:
        for each in [path, f"/rooms/{{place}}{path}"] if in_rooms else [path]:
            in_workspace = (
                pages.get(each, menu=menu, icon="book") if method == "GET" else pages.post(each)
            )
            in_workspace(lambda visit: handler(Seat(visit)))
            if not owners:
                ROUTES.append(Route(method, each, handler))
        return handler

    return add


get, post = partial(route, "GET"), partial(route, "POST")


def whole(text: str | None) -> int:
    """A number from a path or a form. None given is 0."""
    if text and not (text.isascii() and text.isdecimal() and len(text) < 16):
        raise LoopXError(f"Expected a whole number, not {text!r:.40}.")
    return int(text or 0)


def saved(changed: bool) -> str:
    return "Saved." if changed else "Nothing was changed: it was like that already."
