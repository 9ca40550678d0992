"""Running a program so that nothing it starts outlives it."""

import os
import selectors
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, Protocol

import psutil

from loopx_core.loop.programs.ending import GRACE, end_marked, ended_with_loopx
from loopx_core.state.values import CANNOT_START
from loopx_core.system.files import MAX_BYTES

MARK = "LOOPX_MARK_"
"""Starts the name of a variable that every process of one job inherits, and is known by."""

_TAIL = 16 * 1024


class Exit(NamedTuple):
    """How a program ended. It has no `code` if it ran out of time or was told to stop.

    `tail` is the end of its output; when lines are handed on, the end of its stderr alone.
    """

    code: int | None
    seconds: float
    tail: str

    @property
    def started(self) -> bool:
        """False if a shell could not find or start its command."""
        return self.code not in CANNOT_START


class Signal(Protocol):
    """Says when to stop, as a `threading.Event` does."""

    def is_set(self) -> bool: ...


class Wrapped(list[str]):
    """A command line that starts a sandbox's launcher, which starts the program.

    A launcher that stays around the program would die of a signal, and take the program along.
    So signals pass over the processes that still have this command line.
    """


@contextmanager
def spawned(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    mark: str,
    *,
    stdin: int | IO[bytes],
    stdout: int | IO[bytes],
    stderr: int | IO[bytes],
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start a program in a session of its own. It and all that it started end with the block."""
    own_mark = f"{mark}_{os.urandom(4).hex()}"
    with (
        ended_with_loopx(own_mark) as watch,
        subprocess.Popen(
            argv,
            cwd=cwd,
            env={**env, "PWD": str(cwd), mark: "1", own_mark: "1"},
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        ) as process,
    ):
        try:
            watch(process.pid)
            yield process
        finally:
            end_marked(own_mark, process.pid, launcher=argv if isinstance(argv, Wrapped) else None)


def execute(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    mark: str,
    *,
    timeout: float,
    stop: Signal,
    on_output: Callable[[bytes], None],
    on_line: Callable[[bytes], None] | None = None,
    stdin: str = "",
    interrupt_with: int | None = None,
) -> Exit:
    """Run a program to its end, to the timeout, or until `stop` is set."""
    started = time.monotonic()
    # A file, unlike a pipe, cannot block on a program that never reads it.
    with tempfile.TemporaryFile() as source, selectors.DefaultSelector() as selector:
        source.write(stdin.encode(errors="replace"))
        source.seek(0)
        errors = subprocess.PIPE if on_line else subprocess.STDOUT
        streams = {"stdin": source, "stdout": subprocess.PIPE, "stderr": errors}
        with spawned(argv, cwd, env, mark, **streams) as process:  # type: ignore[arg-type]
            output = _Output(process, selector, on_output, on_line)
            output.follow(lambda: stop.is_set() or time.monotonic() > started + timeout)
            code = process.poll()
            if code is None and interrupt_with:
                _signal_program(process.pid, argv, interrupt_with)
                deadline = time.monotonic() + GRACE
                output.follow(lambda: time.monotonic() > deadline)
            output.drain()
    return Exit(code, time.monotonic() - started, output.tail.decode(errors="replace"))


def _signal_program(pid: int, argv: Sequence[str], number: int) -> None:
    with suppress(psutil.Error):
        program = psutil.Process(pid)
        while isinstance(argv, Wrapped) and program.cmdline() == argv and program.children():
            program = min(program.children(), key=psutil.Process.create_time)
        program.send_signal(number)


class _Output:
    """Reads a process's pipes without ever waiting for a child that holds them open."""

    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        selector: selectors.BaseSelector,
        on_output: Callable[[bytes], None],
        on_line: Callable[[bytes], None] | None,
    ) -> None:
        self._process, self._selector = process, selector
        self._on_output, self._on_line = on_output, on_line
        self._line = bytearray()
        self.tail = b""
        for pipe in filter(None, (process.stdout, process.stderr)):
            selector.register(pipe, selectors.EVENT_READ)

    def follow(self, give_up: Callable[[], bool]) -> None:
        while self._process.poll() is None and not give_up():
            if self._selector.get_map():
                self._read(0.05)
            else:
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(0.05)

    def drain(self) -> None:
        for _ in range(32):  # More than a pipe holds; a child may be writing still.
            if not self._read(0):
                break
        if self._line:
            self._split(b"\n")

    def _read(self, timeout: float) -> bool:
        ready = self._selector.select(timeout)
        for key, _ in ready:
            if not (chunk := os.read(key.fd, 65536)):
                self._selector.unregister(key.fileobj)
                continue
            self._on_output(chunk)
            if self._on_line and key.fileobj is self._process.stdout:
                self._split(chunk)
            else:
                self.tail = (self.tail + chunk)[-_TAIL:]
        return bool(ready)

    def _split(self, chunk: bytes) -> None:
        assert self._on_line is not None
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            if len(self._line) <= MAX_BYTES:
                self._on_line(bytes(self._line) + end)
            self._line.clear()
        if len(self._line) <= MAX_BYTES:
            self._line += rest
