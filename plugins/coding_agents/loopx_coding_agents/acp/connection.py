"""JSON-RPC with a child process, one message a line.

The protocol's own SDK takes two seconds to import, and would start the process outside the turn.
"""

import json
import os
import select
import subprocess
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from loopx_coding_agents.fields import Fields

_LINE_LIMIT = 32 * 1024 * 1024
_TAIL = 16 * 1024
_POLL_MILLISECONDS = 50


class Closed(Exception):
    """The process has ended, and all that it said has been read."""


class Connection:
    """Never blocks for long, whatever the process reads or leaves unread."""

    def __init__(self, process: "subprocess.Popen[bytes]", log: Callable[[bytes], None]) -> None:
        assert process.stdin
        assert process.stdout
        assert process.stderr
        self._process, self._log, self._stdin = process, log, process.stdin
        self._stdout = process.stdout.fileno()
        self._open = {self._stdout, process.stderr.fileno()}
        self._unsent, self._line = bytearray(), bytearray()
        self._lines: deque[bytes] = deque()
        self._reads_after_exit = 32  # More than a pipe holds; a child may be writing still.
        self.stderr = b""
        os.set_blocking(self._stdin.fileno(), False)

    def send(self, **message: object) -> None:
        self._unsent += json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"

    def receive(self) -> Fields | None:
        """The next message, or None if none comes in a moment."""
        if not self._lines:
            ended = self._process.poll() is not None
            self._reads_after_exit -= ended
            if (not self._exchange() and ended) or self._reads_after_exit < 0:
                raise Closed
        return Fields.parse(self._lines.popleft()) if self._lines else None

    def close(self) -> None:
        """Hang up, and give the agent a moment to save its session."""
        self._stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)

    def _exchange(self) -> bool:
        poll = select.poll()
        for pipe in self._open:
            poll.register(pipe, select.POLLIN)
        if self._unsent:
            poll.register(self._stdin, select.POLLOUT)
        ready = [pipe for pipe, _ in poll.poll(_POLL_MILLISECONDS)]
        for pipe in ready:
            if pipe in self._open:
                self._read(pipe)
            else:
                self._write(pipe)
        return bool(ready)

    def _write(self, pipe: int) -> None:
        try:
            del self._unsent[: os.write(pipe, self._unsent)]
        except BrokenPipeError:
            self._unsent.clear()

    def _read(self, pipe: int) -> None:
        if not (chunk := os.read(pipe, 65536)):
            self._open.remove(pipe)
        self._log(chunk)
        if pipe != self._stdout:
            self.stderr = (self.stderr + chunk)[-_TAIL:]
            return
        for part in chunk.splitlines(keepends=True):
            if len(self._line) <= _LINE_LIMIT:
                self._line += part
            if part.endswith(b"\n"):
                self._lines.append(bytes(self._line))
                self._line.clear()
