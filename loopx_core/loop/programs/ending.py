"""Ending all that a program started: when its job is over, and when LoopX itself is killed.

A watcher runs this file as a script, so it imports nothing of LoopX.
"""

import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

GRACE = 3.0

# It reads a line with the session, and then one that dismisses it. If its input ends instead,
# LoopX has died. Until then it is only a shell, which costs next to nothing.
_WATCHER = 'read session; read dismissed || exec "$@" $session'


@contextmanager
def ended_with_loopx(mark: str) -> Iterator[Callable[[int], None]]:
    """If LoopX dies in the block, even by SIGKILL, a watcher ends the processes with this mark.

    Yields a function that tells it their session too, since not every system shows their marks.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER, "loopx-watcher", sys.executable, "-P", __file__, mark],
        cwd="/",
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:

        def tell(line: object) -> None:
            assert watcher.stdin is not None
            with suppress(BrokenPipeError):
                watcher.stdin.write(f"{line}\n".encode())

        try:
            yield tell
        finally:
            tell("\n")


def end_marked(mark: str, session: int | None = None, launcher: list[str] | None = None) -> None:
    """End, each by its id, the processes that carry a mark of ours, and their kin.

    `session` is that of a child that we started. Asks first, and kills after three seconds.
    A sandbox's `launcher` is not asked while a program inside it may have last words.
    """
    deadline, pause = time.monotonic() + GRACE, 0.002
    asked: set[psutil.Process] = set()
    while alive := _living(_marked(mark, session) | asked):
        inside = [process for process in alive if not _runs(process, launcher)]
        # Parents first: an agent that saw its command die would pay to ask its model why.
        for process in inside if inside and time.monotonic() <= deadline else alive:
            with suppress(psutil.Error):
                if time.monotonic() > deadline:
                    process.kill()
                elif process not in asked:
                    process.terminate()
                    asked.add(process)
        if time.monotonic() > deadline + GRACE:
            return  # Stuck in the kernel, or another user's by now.
        time.sleep(pause := min(pause * 2, 0.1))


def _runs(process: psutil.Process, argv: list[str] | None) -> bool:
    try:
        return argv is not None and process.cmdline() == argv
    except psutil.Error:
        return False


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
    # A sandbox often leaves a zombie for a moment. It has no children to look for.
    living = set(_living(found))
    return _with_descendants(living) if living else living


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


if __name__ == "__main__":
    end_marked(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None)
