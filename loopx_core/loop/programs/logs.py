"""Logs that stream to disk and keep their two ends."""

import threading
from collections import deque
from pathlib import Path
from typing import Self

KEPT = 4 * 1024 * 1024


class Log:
    """Keeps the first and last 4 MiB of what it is given, in constant memory.

    The first part is on disk at once, and the last when the log closes. Threads may share it.
    """

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("ab", buffering=0)
        self._room = KEPT
        self._tail: deque[bytes] = deque()
        self._tail_size = self._dropped = 0
        self._lock = threading.Lock()

    def write(self, data: bytes) -> None:
        with self._lock:
            if self._file.closed:
                return
            first, rest = data[: self._room], data[self._room :]
            if first:
                self._room -= len(first)
                self._file.write(first)
            if rest:
                self._tail.append(rest)
                self._tail_size += len(rest)
                while self._tail_size - len(self._tail[0]) >= KEPT:
                    size = len(self._tail.popleft())
                    self._tail_size -= size
                    self._dropped += size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock, self._file:
            extra = max(0, self._tail_size - KEPT)
            if left_out := self._dropped + extra:
                self._file.write(f"\n[{left_out:,} bytes left out]\n".encode())
            self._file.write(b"".join(self._tail)[extra:])
