"""The web server, in threads of its own."""

import asyncio
import socket
import threading
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from typing import Self

import uvicorn

from loopx_core import Kernel, LoopXError
from loopx_workspace.app import application
from loopx_workspace.hosts import Hosts
from loopx_workspace.pages import Pages
from loopx_workspace.site import Site

DEFAULT_PORT = 8642
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Server:
    """Listens once it is made, and answers within `with`. A `port` of None is the usual one."""

    def __init__(
        self,
        kernel: Kernel,
        host: str,
        port: int | None,
        allow_hosts: Collection[str] = (),
        pages: Mapping[str, Pages] = {},
        secret_names: bool = True,
    ) -> None:
        self.site = Site(kernel, pages)
        name = _EVERYWHERE.get(host, host)
        address = f"[{name}]" if ":" in name else name
        hosts = Hosts(kernel, address, allow_hosts, secret_names=secret_names)
        config = uvicorn.Config(
            application(self.site, hosts),
            access_log=False,  # A login link holds a token.
            log_config=None,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._sockets = _listen(host, port)
        self.url = f"http://{address}:{self._sockets[0].getsockname()[1]}"
        self._stop = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    async def _serve(self) -> None:
        serving = asyncio.create_task(self._server.serve(self._sockets))
        await asyncio.to_thread(self.site.changes.watch, asyncio.get_running_loop(), self._stop)
        self.site.changes.close()
        self._server.should_exit = True
        await serving

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join()


def _listen(host: str, port: int | None) -> list[socket.socket]:
    sockets: list[socket.socket] = []
    with ExitStack() as opened:
        try:
            sockets += [opened.enter_context(_bind(host, DEFAULT_PORT if port is None else port))]
            # A browser tries ::1 first for a name in `.localhost`. No other program may be there.
            if host in ("127.0.0.1", "localhost", "0.0.0.0") and _has_ipv6():
                sockets.append(_bind("::1", sockets[0].getsockname()[1]))
        except OSError as error:
            if port is None or (port == 0 and sockets):  # The port was free on one address only.
                return _listen(host, 0)
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise LoopXError(
                f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
            ) from None
        opened.pop_all()
    return sockets


def _has_ipv6() -> bool:
    try:
        with _bind("::1", 0):
            return True
    except OSError:
        return False


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=1024)
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
