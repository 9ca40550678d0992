"""The names that the server answers to, and the one under which a browser keeps its token.

A browser sends a cookie to every port of a host, so one for 127.0.0.1 would reach any server that
an agent starts there. So a browser signs in under a name in `.localhost` that nobody can guess.
"""

import re
import secrets
from collections.abc import Collection

from starlette.requests import Request

from loopx_core import Kernel, Scope
from loopx_workspace.paths import OWN
from loopx_workspace.tokens import Access

LOOPBACK = ("127.0.0.1", "localhost", "::1")

_SECRET_NAME = re.compile(r"loopx-[0-9a-f]{16}\.localhost")
# These take any name in `.localhost` for loopback. Safari may ask the network, and send it a token.
_KNOWS_LOCALHOST = re.compile(r"Chrome/|Firefox/")


class Hosts:
    """The names of one server.

    A browser that cannot move to a secret name signs in on loopback only under a name that is
    `allowed`. Without `secret_names`, any browser signs in under whatever name it came by.
    """

    def __init__(
        self, kernel: Kernel, address: str, allowed: Collection[str], *, secret_names: bool
    ) -> None:
        self._own = {*LOOPBACK, split_host(address)[0]}
        self._allowed = {split_host(host)[0] for host in allowed}
        self._marks = kernel.for_capability(OWN).bookmarks(Scope.USER)
        self._secret_names = secret_names

    def allows(self, host: str) -> bool:
        name = split_host(host)[0]
        return name in self._own or name in self._allowed or bool(_SECRET_NAME.fullmatch(name))

    def sign_in_elsewhere(self, request: Request, role: Access) -> str | None:
        """The origin at which this browser should sign in, unless it is there already."""
        if not (self._shares_cookies(request) and _KNOWS_LOCALHOST.search(_browser(request))):
            return None
        name, port = split_host(request.headers["host"])
        secret = self._name_for(role)
        return None if name == secret else f"http://{secret}:{port or 80}"

    def would_expose_cookie(self, request: Request) -> bool:
        """Whether this browser would show its cookie to other servers, with no leave to do so."""
        browser, name = _browser(request), split_host(request.headers["host"])[0]
        cannot_move = browser.startswith("Mozilla/") and not _KNOWS_LOCALHOST.search(browser)
        return self._shares_cookies(request) and cannot_move and name not in self._allowed

    def _shares_cookies(self, request: Request) -> bool:
        return self._secret_names and request.scope["scheme"] == "http" and is_loopback(request)

    def _name_for(self, role: Access) -> str:
        """It lasts, as an installed app needs. No role's token finds out another role's name."""
        self._marks.replace(f"host/{role}", None, f"loopx-{secrets.token_hex(8)}.localhost")
        return str(self._marks.get(f"host/{role}"))


def is_loopback(request: Request) -> bool:
    """Whether the browser takes this server to be on its own machine."""
    name = split_host(request.headers["host"])[0]
    return name in LOOPBACK or bool(_SECRET_NAME.fullmatch(name))


def split_host(host: str) -> tuple[str, str]:
    """The name, in lower case and without brackets, and the port."""
    name, _, port = host.rpartition(":")
    if not (name and port.isdecimal()):
        name, port = host, ""
    return name.lower().removeprefix("[").removesuffix("]"), port


def _browser(request: Request) -> str:
    return request.headers.get("user-agent", "")
