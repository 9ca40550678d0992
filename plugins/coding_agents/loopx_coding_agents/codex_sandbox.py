"""Keeping Codex's own sandbox inside LoopX's. Where it cannot start, no command would run."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from loopx_core import TurnRequest

_NO_PROC = 3
# What it needs: a user namespace, the right to mount in it, and if possible a /proc of its own.
_TRIAL = f"""\
import ctypes, os
libc, uid = ctypes.CDLL(None), os.getuid()
assert libc.unshare(0x30020000) == 0  # CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS
os.write(os.open("/proc/self/uid_map", os.O_WRONLY), b"%d %d 1" % (uid, uid))
assert libc.mount(None, b"/", None, ctypes.c_ulong(0x84000), None) == 0  # MS_SLAVE | MS_REC
if not os.fork():
    os._exit(libc.mount(b"proc", b"/proc", b"proc", ctypes.c_ulong(14), None) != 0)
os._exit({_NO_PROC} if os.wait()[1] else 0)
"""
_BUNDLED = ("codex-resources/bwrap", "node_modules/@openai/*/vendor/*/codex-resources/bwrap")


class Nesting(NamedTuple):
    """How to start Codex: its `sandbox_mode`, its variables, and what LoopX must guard for it."""

    mode: str
    env: dict[str, str]
    read_only: tuple[Path, ...] = ()


def nesting(request: TurnRequest, program: str) -> Nesting:
    own = Nesting("workspace-write", dict(request.env))
    if not request.sandboxed:
        return own
    code = _trial(request) if sys.platform == "linux" else 1  # Seatbelt does not nest.
    if code == 0:
        return own
    # Root gets no second /proc. Codex can do without, but with bubblewrap 0.12 it does not see
    # that it must. With the bubblewrap that it ships, it does.
    package = Path(program).resolve().parent.parent
    bundled = [path.parent for pattern in _BUNDLED for path in package.glob(pattern)]
    if code == _NO_PROC and bundled:
        path = os.pathsep.join([str(bundled[0]), *os.get_exec_path(own.env)])
        return own._replace(env=own.env | {"PATH": path})
    request.activity("Codex's sandbox cannot start here, so LoopX's takes its place.")
    return Nesting("danger-full-access", own.env, (Path.home(),))


def _trial(request: TurnRequest) -> int:
    argv = [sys.executable, "-I", "-S", "-c", _TRIAL]
    with request.spawn(argv, stderr=subprocess.DEVNULL) as trial:
        return trial.wait()
