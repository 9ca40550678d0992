"""Holds an IPython kernel, and all that it starts, to the settings' limits."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from .settings import AgentSettings

MIB = 1024 * 1024
_BUSY_SECONDS = 0.25
_IDLE_LOOKS = 20


class Watchdog:
    """Within `with`, ends the kernel once it is over a limit. `cause` then says which.

    The system caps each process and each file. This adds them up, between cells too.
    """

    def __init__(self, pid: int, home: Path, settings: AgentSettings) -> None:
        self._kernel, self._home, self._settings = psutil.Process(pid), home, settings
        # A folder that is over its limit already can still be cleared by a cell.
        self._room = max(settings.max_disk * MIB, _size(home)) if settings.max_disk else 0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="agent-os-limits", daemon=True)
        self.busy = False
        self.cause = ""

    def __enter__(self) -> Self:
        if self._settings.limited:
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()

    def _watch(self) -> None:
        skipped = 0
        with suppress(psutil.NoSuchProcess):
            while not self.cause and not self._closed.wait(_BUSY_SECONDS):
                skipped = 0 if self.busy else (skipped + 1) % _IDLE_LOOKS
                if not skipped:
                    self._look()

    def _look(self) -> None:
        family = [self._kernel, *self._kernel.children(recursive=True)]
        if cause := self._excess(family):
            self.cause = cause
            for process in family:
                with suppress(psutil.Error):
                    process.kill()

    def _excess(self, family: list[psutil.Process]) -> str:
        settings = self._settings
        if settings.max_processes and len(family) > settings.max_processes:
            return f"{settings.max_processes} processes"
        if settings.max_memory and sum(map(_memory, family)) > settings.max_memory * MIB:
            return f"{settings.max_memory} MiB of memory"
        if self._room and _size(self._home) > self._room:
            return f"{settings.max_disk} MiB of files"
        return ""


def _memory(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def _size(folder: Path) -> int:
    """Each file counts as at least one block, so that a million empty ones are not free."""
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(OSError):
                total += max(Path(parent, name).lstat().st_size, 4096)
    return total
