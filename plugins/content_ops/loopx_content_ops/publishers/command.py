"""Publish through the owner's own shell command. A page's text never becomes part of it."""

import fcntl
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from loopx_core import LoopXError, digest_of, redact, write_atomically

from ..settings import ContentSettings
from ..trees import MAX_FILE_BYTES
from .base import Found, NotSentError, Parcel

_COULD_NOT_START = (126, 127)


class CommandPublisher:
    """`own` is a folder for the lock and for the files that the command is handed."""

    local = False

    def __init__(self, settings: ContentSettings, cwd: Path, own: Path) -> None:
        self._settings, self._cwd, self._own = settings, cwd, own
        self.repeatable = settings.idempotent

    def site(self) -> None:
        return None

    def publish(self, parcel: Parcel) -> str:
        with self._lock() as lock, tempfile.TemporaryDirectory(dir=self._own) as folder:
            for path, data in parcel.contents.items():
                write_atomically(Path(folder, path), data, durable=False)
            page = str(Path(folder, parcel.path))
            facts = {"DIR": folder, "FILE": page, "PATH": parcel.path, "SLUG": parcel.slug}
            facts |= {"TITLE": parcel.title, "HASH": parcel.content_hash, "ID": parcel.key}
            return _last_line(self._run(self._settings.command, facts, lock, page)) or parcel.path

    def read_back(self, paths: Sequence[str], slug: str) -> Found | None:
        if not (command := self._settings.read_command):
            return None
        with self._lock() as lock:
            printed = ((p, self._run(command, {"PATH": p, "SLUG": slug}, lock)) for p in paths)
            return {path: digest_of(data) if data else None for path, data in printed}

    @contextmanager
    def _lock(self) -> Iterator[int]:
        """The command inherits this, so one that outlives a killed LoopX is not run beside."""
        self._own.mkdir(parents=True, exist_ok=True)
        with (self._own / "command.lock").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise NotSentError("an earlier command is still running; try again later") from None
            try:
                yield file.fileno()
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)

    def _run(
        self, command: str, facts: Mapping[str, str], lock: int, stdin: str = os.devnull
    ) -> bytes:
        env = {f"LOOPX_CONTENT_{name}": text.replace("\0", "") for name, text in facts.items()}
        with (
            Path(stdin).open("rb") as source,
            tempfile.TemporaryFile() as output,
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(
                command,
                shell=True,
                cwd=self._cwd,
                env=os.environ | env,
                stdin=source,
                stdout=output,
                stderr=errors,
                pass_fds=[lock],
                start_new_session=True,
            ) as process,
        ):
            try:
                code = process.wait(self._settings.timeout)
            except subprocess.TimeoutExpired:
                raise LoopXError(f"the command took more than {self._settings.timeout}") from None
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
            kept = errors if code else output
            kept.seek(max(0, os.fstat(kept.fileno()).st_size - 2 * MAX_FILE_BYTES))
            printed = kept.read()
        if code:
            error = NotSentError if code in _COULD_NOT_START else LoopXError
            raise error(f"the command exited with {code}: {_last_line(printed)}".rstrip(": "))
        return printed


def _last_line(printed: bytes) -> str:
    return redact(printed.strip().rpartition(b"\n")[2].decode(errors="replace"))[:300]
