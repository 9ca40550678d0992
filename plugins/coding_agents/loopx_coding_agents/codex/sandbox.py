"""Keeping Codex's own sandbox inside LoopX's. Where it cannot start, no command would run."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from loopx_coding_agents.failures import CannotStart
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
# With every file writable, Codex needs no namespace. It cuts the network with seccomp alone.
_NETWORK_ONLY = (
    "default_permissions=loopx",
    'permissions.loopx={filesystem={":root"="write"},network={enabled=false}}',
)
_NO_WAY = (
    "Codex's own sandbox cannot start inside LoopX's here, so its commands would have the network. "
    "To allow that, add `-c sandbox_workspace_write.network_access=true` to codex.args. "
    "To use Codex's sandbox alone, set `unconfined = true`."
)


class Nesting(NamedTuple):
    """How to start Codex: its `-c` settings, its variables, and what LoopX must guard for it."""

    settings: tuple[str, ...]
    env: dict[str, str]
    read_only: tuple[Path, ...] = ()


def nesting(request: TurnRequest, program: str, *, network: bool) -> Nesting:
    """`network` says that the owner lets Codex's commands use it."""
    own = Nesting(("sandbox_mode=workspace-write",), dict(request.env))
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
    if not network and sys.platform != "linux":
        raise CannotStart(_NO_WAY)
    request.activity("Codex's sandbox cannot guard files here, so LoopX's does.")
    settings = ("sandbox_mode=danger-full-access",) if network else _NETWORK_ONLY
    return Nesting(settings, own.env, (Path.home(),))


def _trial(request: TurnRequest) -> int:
    argv = [sys.executable, "-I", "-S", "-c", _TRIAL]
    with request.spawn(argv, stderr=subprocess.DEVNULL) as trial:
        return trial.wait()
