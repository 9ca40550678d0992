"""Logs that stream to disk and keep their two ends."""

import json
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from loopx_core.state.redaction import MASK

KEPT = 4 * 1024 * 1024


class Log:
    """Keeps the first and last 4 MiB of what it is given, in constant memory.

    The first part is on disk at once, and the last when the log closes. Threads may share it.
    The values of `secrets` are masked, also where one write ends inside a value.
    """

    def __init__(self, path: Path, secrets: Sequence[str] = ()) -> None:
        spellings = (text for secret in secrets for text in (json.dumps(secret)[1:-1], secret))
        self._secrets = [text.encode(errors="replace") for text in dict.fromkeys(spellings)]
        self._held = b""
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
            data = self._held + data
            for secret in self._secrets:
                data = data.replace(secret, MASK.encode())
            cut = min((_start_at_end(data, secret) for secret in self._secrets), default=len(data))
            self._held = data[cut:]
            self._keep(data[:cut])

    def _keep(self, data: bytes) -> None:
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
            self._keep(self._held)
            extra = max(0, self._tail_size - KEPT)
            if left_out := self._dropped + extra:
                self._file.write(f"\n[{left_out:,} bytes left out]\n".encode())
            self._file.write(b"".join(self._tail)[extra:])


def _start_at_end(data: bytes, secret: bytes) -> int:
    """Where the data ends with a first part of the secret. Its length, if it does not."""
    start = max(len(data) - len(secret) + 1, 0)
    while (start := data.find(secret[:1], start)) >= 0:
        if secret.startswith(data[start:]):
            return start
        start += 1
    return len(data)
