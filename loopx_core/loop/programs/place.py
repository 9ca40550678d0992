"""Where a job's programs run."""

import os
import shutil
import subprocess
import threading
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from attrs import evolve, frozen

from loopx_core.loop.programs.process import MARK, Exit, Wrapped, execute, spawned
from loopx_core.loop.programs.sandbox import Sandbox
from loopx_core.state.errors import LoopXError


@frozen
class Place:
    """A folder, an environment and perhaps a sandbox. Its processes all carry `mark`."""

    folder: Path
    env: Mapping[str, str]
    sandbox: Sandbox | None
    mark: str
    stop: threading.Event

    def without(self, folders: Collection[Path]) -> "Place":
        """This place, with no right to write to these folders that its sandbox names."""
        if not (self.sandbox and folders):
            return self
        writable = tuple(path for path in self.sandbox.writable if path not in folders)
        readable = (*self.sandbox.readable, *set(folders).difference(self.sandbox.private))
        return evolve(self, sandbox=evolve(self.sandbox, writable=writable, readable=readable))

    def confine(self, argv: Sequence[str], writable: Iterable[Path] = ()) -> list[str]:
        if "/" not in argv[0] and not shutil.which(argv[0], path=self.env.get("PATH")):
            raise LoopXError(f"{argv[0]} is not installed, or not on the PATH.")
        return Wrapped(self.sandbox.wrap(argv, self.folder, writable)) if self.sandbox else [*argv]

    def shell(self, command: str, timeout: float, on_output: Callable[[bytes], None]) -> Exit:
        return self.run(["/bin/sh", "-c", command], timeout, on_output)

    def run(self, argv: Sequence[str], timeout: float, on_output: Callable[[bytes], None]) -> Exit:
        return execute(
            self.confine(argv),
            self.folder,
            self.env,
            self.mark,
            timeout=timeout,
            stop=self.stop,
            on_output=on_output,
        )


def spawn(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    sandbox: Sandbox | None = None,
    writable: Iterable[Path] = (),
    stdin: int | IO[bytes] = subprocess.PIPE,
    stdout: int | IO[bytes] = subprocess.PIPE,
    stderr: int | IO[bytes] = subprocess.PIPE,
) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    """Start a program outside any turn. It and all that it started end with the block."""
    argv = Wrapped(sandbox.wrap(argv, cwd, writable)) if sandbox else argv
    return spawned(
        argv, cwd, env, f"{MARK}{os.getpid()}", stdin=stdin, stdout=stdout, stderr=stderr
    )
