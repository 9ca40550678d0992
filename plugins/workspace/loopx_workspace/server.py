"""The web server, in threads of its own."""

import asyncio
import socket
import threading
from collections.abc import Collection, Mapping
from typing import Self

import uvicorn

from loopx_core import Kernel, LoopXError
from loopx_workspace.app import application
from loopx_workspace.pages import Pages
from loopx_workspace.paths import with_query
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
    ) -> None:
        self.site = Site(kernel, pages)
        config = uvicorn.Config(
            application(self.site, [host, *allow_hosts]),
            access_log=False,  # A login link holds a token.
            log_config=None,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._socket = _listen(host, port)
        name = _EVERYWHERE.get(host, host)
        self.url = f"http://{f'[{name}]' if ':' in name else name}:{self._socket.getsockname()[1]}"
        self._stop = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def login_link(self, secret: str, page: str = "/") -> str:
        query = {"token": secret, "next": None if page == "/" else page}
        return with_query(f"{self.url}/login", query)

    async def _serve(self) -> None:
        serving = asyncio.create_task(self._server.serve([self._socket]))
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


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, DEFAULT_PORT if port is None else port), family=family, backlog=1024
        )
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise LoopXError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None
    # Connections inherit this. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
