"""Ends a session when its MCP server is gone, however that went."""

import subprocess
import sys
import threading
from contextlib import ExitStack

_ONCE_STDIN_CLOSES = ("sh", "-c", 'read -r _; exec "$@"', "sh")


class Keeper(ExitStack):
    """An agent that quits kills its servers sooner than they could take a snapshot.

    So each session has a small process apart, which ends it once this one's pipe closes.
    """

    def __init__(self) -> None:
        super().__init__()
        self._watched: set[str] = set()
        self._lock = threading.Lock()

    def watch(self, id: str) -> None:
        with self._lock:
            if id not in self._watched:
                self._watched.add(id)
                end = (sys.executable, "-P", "-m", "loopx_core", "session", "end", id)
                watcher = subprocess.Popen(
                    [*_ONCE_STDIN_CLOSES, *end],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
                self.enter_context(watcher)
