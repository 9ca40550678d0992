"""The server, in threads of its own."""

import asyncio
import socket
import threading
from typing import Self

import uvicorn

from loopx_core import Kernel, LoopXError

from .app import application
from .live import Live


class Server:
    """It listens once it is made, and answers within `with`. The port 0 is any free one."""

    def __init__(self, kernel: Kernel, host: str = "127.0.0.1", port: int = 0) -> None:
        self._live, self._leaving = Live(kernel), threading.Event()
        self._uvicorn = uvicorn.Server(
            uvicorn.Config(
                application(kernel, self._live),
                access_log=False,  # An invitation's address is a secret.
                log_config=None,
                lifespan="off",
                ws="none",
                server_header=False,
                timeout_keep_alive=180,  # A proxy should be the one to close an idle connection.
                timeout_graceful_shutdown=5,
            )
        )
        self._listener = _listening(host, port)
        name = f"[{host}]" if ":" in host else host
        self.url = f"http://{name}:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._leaving.set()
        self._thread.join()

    async def _run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._uvicorn.serve([self._listener]))
            await asyncio.to_thread(self._live.watch, asyncio.get_running_loop(), self._leaving)
            self._uvicorn.should_exit = True
            self._live.close()


def _listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise LoopXError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener
