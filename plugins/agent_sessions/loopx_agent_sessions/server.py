"""`loopx mcp`: the tools on the MCP SDK, and the heartbeat that holds the agent's claim."""

import os
import signal
import threading
import time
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
from .keeper import Keeper
from .replies import LIMIT, bounded

_INSTRUCTIONS = (
    "LoopX keeps this project's goal and todos. To work on them: claim, do the work, then done."
)


class SessionServer:
    """Serves the agent that started this process."""

    def __init__(self, agent: str, goal: str | None, keeper: Keeper) -> None:
        self._agent, self._goal, self._keeper, self._process = agent, goal, keeper, identity()
        self._one_call = threading.Lock()
        # An agent that `loopx run` started has a todo already, and reports through its result file.
        self._tools = {} if os.environ.get("LOOPX_TURN") else tools.TOOLS
        self.server: Server[object] = Server(
            "loopx",
            version=version("loopx-agent-sessions"),
            instructions=_INSTRUCTIONS if self._tools else None,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    def run(self) -> None:
        """Serve on standard input and output until the agent hangs up."""

        async def serve() -> None:
            async with stdio_server() as (reader, writer):
                await self.server.run(reader, writer, self.server.create_initialization_options())

        # Python's own handler would wait for a read of standard input, which cannot be cancelled.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if self._tools:
            threading.Thread(target=self._beat, daemon=True).start()
        anyio.run(serve)

    def _beat(self) -> None:
        while True:
            try:
                with self._host() as host:
                    if binding := host.binding:
                        binding.renew()
                    pause = host.kernel.state().settings().lease / 3
            except (LoopXError, OSError) as error:
                warn(f"Error: {error}")
                pause = 10
            time.sleep(pause)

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
            host = Host(kernel, self._agent, self._process, self._goal)
            try:
                yield host
            finally:
                if binding := host.binding:
                    self._keeper.watch(binding.session.id)


def _result(text: str, *, is_error: bool) -> types.CallToolResult:
    sound = text.encode(errors="replace").decode()  # Half a surrogate pair cannot be sent.
    return types.CallToolResult(content=[types.TextContent(text=sound)], is_error=is_error)
