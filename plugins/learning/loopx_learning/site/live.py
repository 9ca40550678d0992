"""Live updates. A change wakes only the learners who can see it."""

import asyncio
import json
import logging
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress

from loopx_core import Kernel, LoopXError

from ..feed import Changed, Feed
from ..people.learners import LEARNERS
from ..rooms import places
from ..rooms.messages import READ
from ..rooms.places import ROOMS
from ..spaces import REGISTER, is_learner, register

_HEARTBEAT = 15.0
_MAX_STREAMS = 10
_NEVER_NEWS = {"charge", "spent", "passage", "plot"}
"""Shelves whose changes are followed by another, such as a message's, which wakes the page."""

log = logging.getLogger(__name__)


class _Stream:
    def __init__(self) -> None:
        self.news, self.over = asyncio.Event(), False

    def end(self) -> None:
        self.over = True
        self.news.set()


class Live:
    """Only `watch` runs off the event loop. A stream carries numbers, and nothing that was said."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._feed = kernel, Feed(kernel)
        self._first = self._feed.seq
        self._rooms = {room.id: room.learners for room in places.shared(kernel)}
        self._versions: dict[str, int] = {}
        self._streams: defaultdict[str, list[_Stream]] = defaultdict(list)

    def version(self, learner: str) -> int:
        """It differs once anything has changed that this learner can see."""
        return self._versions.get(learner, self._first)

    def watch(self, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
        heard = None
        while not stop.is_set():
            try:
                if (latest := self._kernel.wait_for_change(heard, 0.2)) != heard:
                    for changed in self._feed.news():
                        loop.call_soon_threadsafe(self._tell, self._audience(changed), changed)
                    heard = latest
            except LoopXError as error:
                log.warning("Live updates wait for the store: %s", error)
                stop.wait(5)

    def _audience(self, changed: Changed) -> Iterable[str]:
        if changed.space == REGISTER:
            if changed.shelf != ROOMS.name:
                return [changed.key] if changed.shelf == LEARNERS.name else []
            room = ROOMS.find(register(self._kernel).state(), changed.key)
            before, now = self._rooms.get(changed.key, ()), room.learners if room else ()
            self._rooms[changed.key] = now
            return {*before, *now}
        if changed.shelf in _NEVER_NEWS:
            return []
        if changed.shelf == READ.name:
            return [changed.key.rpartition("/")[2]]
        return [changed.space] if is_learner(changed.space) else self._rooms.get(changed.space, ())

    def _tell(self, learners: Iterable[str], changed: Changed) -> None:
        for learner in learners:
            self._versions[learner] = changed.seq
            for stream in self._streams.get(learner, ()):
                stream.news.set()
                if (changed.space, changed.shelf) == (REGISTER, LEARNERS.name):
                    stream.end()  # The browser comes back, and has to show its sign-in again.

    def close(self) -> None:
        for streams in self._streams.values():
            for stream in streams:
                stream.end()

    async def stream(self, learner: str) -> AsyncIterator[str]:
        """In the form that the workspace's script reads."""
        streams, stream, sent = self._streams[learner], _Stream(), None
        streams.append(stream)
        for oldest in streams[:-_MAX_STREAMS]:
            oldest.end()
        try:
            yield "retry: 1000\n\n"
            while not stream.over:
                stream.news.clear()
                if (version := self.version(learner)) == sent:
                    yield ": still here\n\n"
                else:
                    sent = version
                    yield f"data: {json.dumps({'version': str(version), 'gates': []})}\n\n"
                with suppress(TimeoutError):
                    async with asyncio.timeout(_HEARTBEAT):
                        await stream.news.wait()
        finally:
            streams.remove(stream)
