"""`loopx mcp`: the tools on the MCP SDK, and the heartbeat that holds the agent's claim."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from loopx_core import JSON, Kernel, LoopXError, warn

from . import tools
from .host import Host, identity
from .replies import LIMIT, bounded

_INSTRUCTIONS = (
    "LoopX keeps this project's goal and todos. To work on them: claim, do the work, then done."
)


class SessionServer:
    """Serves the agent that started this process."""

    def __init__(self, agent: str, goal: str | None) -> None:
        self._agent, self._goal, self._process = agent, goal, identity()
        self._one_call = threading.Lock()
        # An agent that `loopx run` started has a todo already, and reports through its result file.
        self._tools = {} if os.environ.get("LOOPX_TURN") else tools.TOOLS

    def run(self) -> None:
        """Serve until the agent hangs up or signals, then end its session."""
        over = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: over.set())
        # A read of standard input cannot be cancelled, so it must not keep the process alive.
        threading.Thread(target=self._serve, args=[over], daemon=True).start()
        pause = 1.0
        while not over.wait(pause):
            pause = self._beat()
        if self._tools:
            with self._host() as host:
                host.leave()

    def _beat(self) -> float:
        """Renew the session's lease. Returns how long until the next time."""
        try:
            with self._host() as host:
                if self._tools and (binding := host.binding):
                    binding.renew()
                return host.kernel.state().settings().lease / 3
        except LoopXError as error:
            warn(f"Error: {error}")
            return 30

    def _serve(self, over: threading.Event) -> None:
        async def serve() -> None:
            server: Server[object] = Server(
                "loopx",
                version=version("loopx-agent-sessions"),
                instructions=_INSTRUCTIONS if self._tools else None,
                on_list_tools=self._list,
                on_call_tool=self._call,
            )
            async with stdio_server() as (reader, writer):
                await server.run(reader, writer, server.create_initialization_options())

        try:
            anyio.run(serve)
        finally:
            over.set()

    async def _list(self, _context: object, _params: object) -> types.ListToolsResult:
        listed = [
            types.Tool(
                name=name,
                description=tool.__doc__,
                input_schema=tools.schema(tool),
                annotations=types.ToolAnnotations(read_only_hint=name in tools.READ_ONLY),
            )
            for name, tool in self._tools.items()
        ]
        return types.ListToolsResult(tools=listed)

    async def _call(self, _: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = await anyio.to_thread.run_sync(self._answer, params.name, params.arguments or {})
        except (LoopXError, OSError) as error:
            return _result(str(error)[:LIMIT], is_error=True)
        return _result(text, is_error=False)

    def _answer(self, name: str, arguments: dict[str, JSON]) -> str:
        if not self._tools:
            raise LoopXError("LoopX started this agent itself. Report through $LOOPX_RESULT.")
        with self._one_call, self._host() as host:
            return bounded(host.kernel, tools.call(host, name, arguments))

    @contextmanager
    def _host(self) -> Iterator[Host]:
        """Opened afresh each time, so that a server which runs for days sees today's settings."""
        with Kernel.open() as kernel:
            yield Host(kernel, self._agent, self._process, self._goal)


def _result(text: str, *, is_error: bool) -> types.CallToolResult:
    sound = text.encode(errors="replace").decode()  # Half a surrogate pair cannot be sent.
    return types.CallToolResult(content=[types.TextContent(text=sound)], is_error=is_error)
