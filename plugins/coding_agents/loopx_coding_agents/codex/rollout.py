"""The file in which Codex records a session. It is the only place with each request's usage."""

import glob
from contextlib import suppress
from pathlib import Path

from loopx_coding_agents.fields import Fields

TOKENS = ("input_tokens", "output_tokens")  # Cached and reasoning tokens are parts of these.


class Rollout:
    """Codex's own record of a session, with the usage of each request.

    Its stdout gives usage only when a turn ends well, as a total that leaves out the last
    request of an interrupted turn.
    """

    _LINE_LIMIT = 1024 * 1024

    def __init__(self, home: Path) -> None:
        self._sessions = home / "sessions"
        self._path: Path | None = None
        self._offset = 0
        self._total: float | None = None

    def total(self, session: str) -> float | None:
        """The session's tokens so far. Reads only what was added since the last call."""
        if session and not self._path:
            found = self._sessions.glob(f"*/*/*/rollout-*-{glob.escape(session)}.jsonl")
            self._path = next(filter(Path.is_file, found), None)
        if self._path:
            with suppress(OSError), self._path.open("rb") as file:
                file.seek(self._offset)
                while line := file.readline(self._LINE_LIMIT):
                    if line.endswith(b"\n"):  # Or else it is still being written, or is too long.
                        self._offset = file.tell()
                        self._read(line)
        return self._total

    def _read(self, line: bytes) -> None:
        if b'"token_usage_record"' in line:
            tokens = Fields.parse(line)["payload"]["usage"].total(*TOKENS)
            self._total = self._total if tokens is None else (self._total or 0) + tokens
