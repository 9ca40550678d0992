"""Running a program so that nothing it starts outlives it."""

import os
import selectors
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from loopx_core.state.values import CANNOT_START
from loopx_core.system.files import MAX_BYTES

MARK = "LOOPX_MARK_"
"""Starts the name of a variable that every process of one job inherits, and is known by."""

_GRACE = 3.0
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
    with subprocess.Popen(
        argv,
        cwd=cwd,
        env={**env, "PWD": str(cwd), mark: "1", own_mark: "1"},
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            end_marked(own_mark, session=process.pid)


def execute(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    mark: str,
    *,
    timeout: float,
    stop: threading.Event,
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
                _signal_program(process.pid, interrupt_with)
                deadline = time.monotonic() + _GRACE
                output.follow(lambda: time.monotonic() > deadline)
            output.drain()
    return Exit(code, time.monotonic() - started, output.tail.decode(errors="replace"))


def _signal_program(pid: int, number: int) -> None:
    """bubblewrap would die of the signal and kill the program, so it goes to the one inside."""
    with suppress(psutil.Error):
        program = psutil.Process(pid)
        while program.name() == "bwrap" and (inside := program.children()):
            program = inside[0]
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


def end_marked(mark: str, session: int | None = None) -> None:
    """End, each by its id, the processes that carry a mark of ours, and their kin.

    `session` is that of a child that we started. Asks first, and kills after three seconds.
    """
    deadline, pause = time.monotonic() + _GRACE, 0.002
    asked: set[psutil.Process] = set()
    while alive := _living(_marked(mark, session) | asked):
        # Parents first: an agent that saw its command die would pay to ask its model why.
        for process in alive:
            with suppress(psutil.Error):
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        if time.monotonic() > deadline + _GRACE:
            return  # Stuck in the kernel, or another user's by now.
        asked.update(alive)
        time.sleep(pause := min(pause * 2, 0.1))


def _living(processes: set[psutil.Process]) -> list[psutil.Process]:
    """Oldest first."""
    starts = {}
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                starts[process] = process.create_time(), process.pid
    return sorted(starts, key=starts.__getitem__)


def _marked(mark: str, session: int | None) -> set[psutil.Process]:
    found, ours = set(), os.getsid(0)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            # Session 0 is the kernel's, and our own holds the shell that started us.
            if (of := os.getsid(pid)) not in (0, ours) and (of == session or _carries(pid, mark)):
                found.add(psutil.Process(pid))
    return _with_descendants(found) if found else found


def _with_descendants(roots: set[psutil.Process]) -> set[psutil.Process]:
    """`Process.children` would read the whole table of processes again for each root."""
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            children[process.ppid()].append(process)
    family = list(roots)
    for parent in family:
        if parent.is_running():  # So its id has been no other's meanwhile.
            family += children.pop(parent.pid, ())
    return set(family)


def _carries(pid: int, mark: str) -> bool:
    if psutil.LINUX:  # Ten times faster than psutil, and this runs twice a turn.
        with open(f"/proc/{pid}/environ", "rb", buffering=0) as file:  # noqa: PTH123
            return f"{mark}=".encode() in file.read()
    return mark in psutil.Process(pid).environ()
