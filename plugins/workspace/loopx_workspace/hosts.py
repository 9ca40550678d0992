"""The names that the server answers to, and the one under which a browser keeps its token.

A browser sends a cookie to every port of a host, so one for 127.0.0.1 would reach any server that
an agent starts there. So a browser signs in under a name in `.localhost` that nobody can guess.
"""

import re
import secrets
from collections.abc import Collection

from starlette.requests import Request

from loopx_core import Kernel, Scope
from loopx_workspace.tokens import Access

LOOPBACK = ("127.0.0.1", "localhost", "::1")

_SECRET_NAME = re.compile(r"loopx-[0-9a-f]{16}\.localhost")
# These take any name in `.localhost` for loopback. Safari may ask the network, and send it a token.
_KNOWS_LOCALHOST = re.compile(r"Chrome/|Firefox/")


class Hosts:
    """Without `secret_names`, a browser signs in under whatever name it came by."""

    def __init__(self, kernel: Kernel, allowed: Collection[str], *, secret_names: bool) -> None:
        self._allowed = {*LOOPBACK, *(_split(host.lower())[0] for host in allowed)}
        self._marks = kernel.for_capability("workspace").bookmarks(Scope.USER)
        self._secret_names = secret_names

    def allows(self, host: str) -> bool:
        name = _split(host)[0]
        return name in self._allowed or bool(_SECRET_NAME.fullmatch(name))

    def sign_in_elsewhere(self, request: Request, role: Access) -> str | None:
        """The origin at which this browser should sign in, unless it is there already."""
        name, port = _split(request.headers["host"].lower())
        if not (
            self._secret_names
            and request.scope["scheme"] == "http"
            and (name in LOOPBACK or _SECRET_NAME.fullmatch(name))
            and _KNOWS_LOCALHOST.search(request.headers.get("user-agent", ""))
        ):
            return None
        secret = self._name_for(role)
        return None if name == secret else f"http://{secret}:{port or 80}"

    def _name_for(self, role: Access) -> str:
        """It lasts, as an installed app needs. No role's token finds out another role's name."""
        self._marks.replace(f"host/{role}", None, f"loopx-{secrets.token_hex(8)}.localhost")
        return str(self._marks.get(f"host/{role}"))


def cookie_name(request: Request) -> str:
    """Cookies know no ports, so without this two servers on one machine would share one."""
    return f"loopx{_split(request.headers['host'])[1]}"


def _split(host: str) -> tuple[str, str]:
    name, _, port = host.rpartition(":")
    if not (name and port.isdecimal()):
        name, port = host, ""
    return name.removeprefix("[").removesuffix("]"), port
