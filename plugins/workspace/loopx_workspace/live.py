"""Live updates. One thread watches the store, and each browser hears of it on one stream."""

import asyncio
import json
import logging
import threading
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from loopx_core import Kernel, LoopXError, headline
from loopx_workspace.paths import project_path
from loopx_workspace.tokens import Token, Tokens

_HEARTBEAT = 15.0
_GATES_ANNOUNCED = 20
_PAGES_KEPT = 200
# Threads that draw side by side hand the interpreter over at each query, which slows them all.
# So pages take turns, and only one that takes this many seconds lets the next begin.
_SLOW_PAGE = 0.1

T = TypeVar("T")

log = logging.getLogger(__name__)


class Memo:
    """What pages have in common, worked out by the first that needs it."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._values:
            self._values[key] = compute()
        value: T = self._values[key]
        return value


class Changes:
    """`version` differs once anything was committed. Only `watch` runs off the event loop.

    The updates of open pages after one commit share a `memo`.
    """

    def __init__(self, kernel: Kernel, tokens: Tokens) -> None:
        self._kernel, self._tokens = kernel, tokens
        self.version = kernel.wait_for_change(None, 0)
        self._event, self._welcome = self._describe(self.version), frozenset[Token]()
        self._changed = asyncio.Event()
        self._drawn: dict[Hashable, asyncio.Future[Response]] = {}
        self._drawing, self._threads = asyncio.Lock(), ThreadPoolExecutor(8, "drawing")
        self.memo, self._closed = Memo(), False

    def watch(self, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
        seen = self.version
        while not stop.is_set():
            try:
                if (latest := self._kernel.wait_for_change(seen, 0.05)) != seen:
                    event, welcome = self._describe(latest), frozenset(self._tokens.live())
                    loop.call_soon_threadsafe(self._publish, latest, event, welcome)
                    seen = latest
            except LoopXError as error:
                log.warning("Live updates wait for the store: %s", error)
                stop.wait(5)

    def _describe(self, version: int) -> str:
        """The event for a version. It lists the newest open gates, for desktop notifications."""
        gates = [
            {
                "url": project_path(project.id, "gates", gate.id),
                "project": project.name,
                "question": headline(gate.question, 200),
                "opened_at": gate.opened_at,
            }
            for project in self._kernel.projects()
            for state in [self._kernel.for_project(project.id).state(public=True)]
            for gate in state.waiting_gates(limit=_GATES_ANNOUNCED, newest=True)[0]
        ]
        return f"data: {json.dumps({'version': str(version), 'gates': gates})}\n\n"

    def _publish(self, version: int, event: str, welcome: frozenset[Token]) -> None:
        self.version, self._event, self._welcome, self._drawn = version, event, welcome, {}
        self._changed.set()
        self._changed, self.memo = asyncio.Event(), Memo()

    def close(self) -> None:
        """End every stream, so that the server can stop at once."""
        self._closed = True
        self._changed.set()

    async def stream(self, token: Token, secret: str) -> AsyncIterator[str]:
        """The present version, then each new one, for as long as the token works."""
        yield "retry: 1000\n\n"
        sent = None
        while not self._closed:
            changed, news, sent = self._changed, self._event is not sent, self._event
            # The tokens are read once for each event, and not by each of a hundred streams.
            vouched = news and token in self._welcome
            if not vouched and await run_in_threadpool(self._tokens.find, secret) is None:
                return
            yield sent if news else ": still here\n\n"
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEARTBEAT):
                    await changed.wait()

    async def draw_once(self, key: Hashable, draw: Callable[[], Response]) -> Response:
        """A commit makes every open copy of a page ask for itself. They share one drawing."""

        async def in_turn() -> Response:
            async with self._drawing:
                drawing = asyncio.wrap_future(self._threads.submit(draw))
                await asyncio.wait([drawing], timeout=_SLOW_PAGE)
            return await drawing

        if key not in self._drawn:
            if len(self._drawn) >= _PAGES_KEPT:
                return await in_turn()
            self._drawn[key] = asyncio.ensure_future(in_turn())
        return await asyncio.shield(self._drawn[key])
