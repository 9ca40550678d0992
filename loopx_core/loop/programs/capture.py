"""Running a program for all that it prints."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress

from attrs import frozen

from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.process import spawned
from loopx_core.state.errors import LoopXError
from loopx_core.system.files import MAX_BYTES


@frozen
class Output:
    """What a program has printed, and its exit code."""

    code: int
    stdout: str
    stderr: str


def capture(place: Place, argv: Sequence[str], timeout: float) -> Output:
    """Raises `LoopXError` if it is not installed, runs out of time, or prints over 32 MiB."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:

        def has_flooded() -> bool:
            return any(os.fstat(file.fileno()).st_size > MAX_BYTES for file in (stdout, stderr))

        deadline = time.monotonic() + timeout
        with spawned(
            place.confine(argv),
            place.folder,
            place.env,
            place.mark,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        ) as process:
            while process.poll() is None and not (place.stop.is_set() or has_flooded()):
                if time.monotonic() > deadline:
                    raise LoopXError(f"{argv[0]} did not end in {timeout:g} s.")
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
        if has_flooded():
            raise LoopXError(f"{argv[0]} printed more than the limit of 32 MiB.")
        stdout.seek(0)
        stderr.seek(0)
        texts = (file.read().decode(errors="replace") for file in (stdout, stderr))
        return Output(process.returncode, *texts)
