"""Publish through the owner's own shell command. A page's text never becomes part of it."""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from loopx_core import LoopXError, digest_of, redact, spawn, write_atomically

from ..parcels import NotSentError, Parcel
from ..settings import ContentSettings
from ..trees import MAX_FILE_BYTES
from .base import Found, Publisher, Receipt

_COULD_NOT_START = (126, 127)


class CommandPublisher(Publisher):
    """`log` is a file of this project's own, for the command's stderr."""

    local = False

    def __init__(self, settings: ContentSettings, cwd: Path, log: Path) -> None:
        self._settings, self._cwd, self._log = settings, cwd, log
        self.repeatable = settings.idempotent

    def publish(self, parcel: Parcel) -> Receipt:
        with tempfile.TemporaryDirectory(prefix="loopx-content-") as folder:
            for path, data in parcel.contents.items():
                write_atomically(Path(folder, path), data, durable=False)
            page = str(Path(folder, parcel.path))
            facts = {"DIR": folder, "FILE": page, "PATH": parcel.path, "SLUG": parcel.slug}
            facts |= {"TITLE": parcel.title, "HASH": parcel.content_hash, "ID": parcel.key}
            return Receipt(
                _last_line(self._run(self._settings.command, facts, page)) or parcel.path
            )

    def read_back(self, paths: Sequence[str], slug: str) -> Found | None:
        if not (command := self._settings.read_command):
            return None
        printed = ((path, self._run(command, {"PATH": path, "SLUG": slug})) for path in paths)
        return {path: digest_of(data) if data else None for path, data in printed}

    def _run(self, command: str, facts: Mapping[str, str], stdin: str = os.devnull) -> bytes:
        own = {f"LOOPX_CONTENT_{name}": text.replace("\0", "") for name, text in facts.items()}
        argv, env, timeout = ["sh", "-c", command], os.environ | own, self._settings.timeout
        with (
            self._locked_log() as log,
            Path(stdin).open("rb") as source,
            tempfile.TemporaryFile() as output,
        ):
            with spawn(
                argv, cwd=self._cwd, env=env, stdin=source, stdout=output, stderr=log
            ) as job:
                try:
                    code = job.wait(timeout)
                except subprocess.TimeoutExpired:
                    raise LoopXError(f"the command took more than {timeout}") from None
            if code:
                error = NotSentError if code in _COULD_NOT_START else LoopXError
                raise error(f"the command exited with {code}: {_last_line(_end(log))}".rstrip(": "))
            return _end(output)

    @contextmanager
    def _locked_log(self) -> Iterator[IO[bytes]]:
        """A command inherits the lock with its stderr, so it keeps it if LoopX is killed."""
        self._log.parent.mkdir(parents=True, exist_ok=True)
        with self._log.open("a+b") as log:
            try:
                fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NotSentError("an earlier command is still running; try again later") from None
            log.truncate(0)
            yield log


def _end(file: IO[bytes]) -> bytes:
    """All of a file that could be one of ours, and the end of a longer one."""
    file.seek(max(0, os.fstat(file.fileno()).st_size - MAX_FILE_BYTES - 1))
    return file.read()


def _last_line(printed: bytes) -> str:
    return redact(printed.strip().rpartition(b"\n")[2].decode(errors="replace"))[:300]
