"""Runs `loopx` commands and kills them, in a process of its own that has no threads.

Each command is a fork of that process, which has made its imports. So kills fall in work and not
in start-up. Whatever a command leaves running becomes this process's child, and so is found.
"""

import ctypes
import gc
import os
import pkgutil
import select
import signal
import sys
import time
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import psutil
from attrs import frozen

import loopx_core
from benchmarks.harness import scratch_project
from loopx_core.__main__ import main

_SET_CHILD_SUBREAPER = 36
_PATIENCE = 30.0


@frozen
class Ending:
    """How a command ended. Its `code` is -9 only if a SIGKILL found it alive."""

    code: int
    seconds: float
    output: str


def prepare() -> None:
    """Adopt orphans, and do once the imports and compiling that each command would repeat."""
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    for package in ("loopx_core.cli", "loopx_core.loop", "loopx_github", "loopx_improve"):
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            with suppress(ImportError):  # A page needs the workspace, which no command does.
                import_module(module.name)
    settings = {"command": "touch work", "check": "test -f work"}
    with scratch_project() as project, project.kernel() as kernel:
        kernel.apply_transition(loopx_core.AddGoal("g", settings=settings))
        loopx_core.run(kernel)
        loopx_core.report(kernel)
    gc.collect()
    gc.freeze()


def run(arguments: Sequence[str], folder: Path, env: Mapping[str, str], limit: float) -> Ending:
    """Run a command, and kill it by its id if it is still running after `limit` seconds."""
    output, started = folder.with_name("output"), time.monotonic()
    output.unlink(missing_ok=True)
    file = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    if not (pid := os.fork()):
        _become_command(arguments, folder, env, file)
    process = os.pidfd_open(pid)
    if not select.select([process], [], [], limit)[0]:
        os.kill(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    os.close(process)
    os.close(file)
    return Ending(code, time.monotonic() - started, output.read_text())


def _become_command(
    arguments: Sequence[str], folder: Path, env: Mapping[str, str], output: int
) -> NoReturn:
    code = 70
    try:
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(env)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.argv = ["loopx", *arguments]
        code = main() or 0
        sys.stdout.flush()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def survivors() -> list[str]:
    """Wait for all that the commands have started to end. Ends and returns what will not."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        try:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.005)
        except ChildProcessError:
            return []
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found.append(" ".join(process.cmdline()))
            process.kill()
    return found
