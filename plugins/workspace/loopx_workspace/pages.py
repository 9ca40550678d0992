"""A plugin's pages: what an entry point of the group `loopx.pages` names."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

from loopx_workspace.tokens import Access

if TYPE_CHECKING:
    from loopx_workspace.visit import Visit

Handler: TypeAlias = Callable[["Visit"], object]
H = TypeVar("H", bound=Handler)


class Endpoint(NamedTuple):
    method: str
    path: str
    access: Access
    handler: Handler
    menu: str = ""
    icon: str = ""


class Pages:
    """Routes, with the folders `templates` and `static` of `package`.

    A handler takes a `Visit` and runs in a thread. It returns a Starlette response, or any plain
    or attrs value, which is sent as JSON. With `capability`, the visit's kernel and state are
    that capability's.
    """

    def __init__(self, package: str, *, capability: str = "") -> None:
        self.package, self.capability = package, capability
        self._endpoints: list[Endpoint] = []

    def get(
        self, path: str, *, access: Access = Access.OWNER, menu: str = "", icon: str = "page"
    ) -> Callable[[H], H]:
        """Show a page. It must change nothing. With `menu`, each project's menu links to it."""
        return self._route("GET", path, access, menu, icon)

    def post(self, path: str, *, access: Access = Access.OWNER) -> Callable[[H], H]:
        """Take a form, with or without files, or JSON."""
        return self._route("POST", path, access, "", "")

    def _route(
        self, method: str, path: str, access: Access, menu: str, icon: str
    ) -> Callable[[H], H]:
        if not path.startswith("/") or (menu and "{" in path):
            raise ValueError(f"A path starts with /, and has no parameter if in the menu: {path!r}")

        def add(handler: H) -> H:
            self._endpoints.append(Endpoint(method, path, Access(access), handler, menu, icon))
            return handler

        return add
