"""What an agent or a check may see: its environment and, in the sandbox, its files."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from attrs import frozen

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.plugins import PluginFault, PluginKind
from loopx_core.kernel.site import WITHHELD
from loopx_core.loop.programs.process import MARK
from loopx_core.state.errors import LoopXError
from loopx_core.state.settings import Settings
from loopx_core.store.sqlite import SQLiteStore
from loopx_core.system.git import REPOSITORY_VARIABLES

_ISOLATION = ("--die-with-parent", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
_ROOT = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")


def agent_environment(kernel: Kernel, settings: Settings) -> dict[str, str]:
    """The owner's environment, without LoopX's own variables and its plugins' secrets."""
    hidden = [*settings.hide_env, *REPOSITORY_VARIABLES, "LOOPX_*", *_secrets(kernel, settings)]
    env = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(MARK) or not any(fnmatchcase(name, glob) for glob in hidden)
    }
    if not shutil.which("loopx"):  # An agent or a check may call it. Last, it shadows nothing.
        env["PATH"] = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    return env


def turn_variables(kernel: Kernel, turn: str) -> dict[str, str]:
    """What makes `loopx` act as a turn's agent. The URL of a shared store is never among them."""
    own = {"HOME": str(kernel.home), "PROJECT": kernel.project_id, "TURN": turn}
    if not isinstance(kernel.store, SQLiteStore):
        own["STORE"] = WITHHELD
    elif kernel.store.path != kernel.home / "store.db":
        own["STORE"] = f"sqlite://{kernel.store.path}"
    return {f"LOOPX_{name}": value for name, value in own.items()}


def _secrets(kernel: Kernel, settings: Settings) -> list[str]:
    plugins = kernel.plugins
    names = list(getattr(kernel.store, "secrets", ()))
    # A provider's key, or a sink's, is in the environment whether or not this goal uses it.
    always = (PluginKind.PROVIDER, PluginKind.SINK, PluginKind.TASK)
    for kind in (*always, PluginKind.CAPABILITY, PluginKind.VERIFIER):
        for name in plugins.names(kind) if kind in always else plugins.enabled_by(kind, settings):
            with suppress(PluginFault):
                names += plugins.manifest(kind, name).secrets
    return names


@frozen
class Sandbox:
    """A bubblewrap sandbox. The machine is read-only, and `hidden` folders are empty.
    `readable` and `writable` paths show through. Without `network`, not even loopback is shared."""

    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    network: bool = True

    @classmethod
    def around(cls, kernel: Kernel, *writable: Path, readable: Iterable[Path] = ()) -> "Sandbox":
        """A sandbox that cannot read the store. Raises `LoopXError` where none can be had."""
        if fault := _unavailable(shutil.which("bwrap")):
            raise LoopXError(f"The sandbox cannot be had: {fault}\nNothing was run without it.")
        database = Path(kernel.store.location)
        hidden = [kernel.home, *filter(Path.exists, database.parent.glob(f"{database.name}*"))]
        hidden += filter(Path.exists, map(Path, getattr(kernel.store, "secret_files", ())))
        if kernel.root:
            hidden += kernel.root.glob(".loopx*")
        return cls(tuple(hidden), tuple(readable), writable)

    def wrap(self, argv: Sequence[str], cwd: Path, writable: Iterable[Path] = ()) -> list[str]:
        """The command line that runs `argv` inside. Missing paths are skipped."""
        mounts: dict[Path, tuple[str, ...]] = {Path("/tmp"): ("--tmpfs", "/tmp")}
        # The private /tmp would hide a program that is installed there.
        pythons = (f"{prefix}/bin" for prefix in (sys.prefix, sys.base_prefix))
        programs = filter(None, [*os.get_exec_path(), *pythons, shutil.which(argv[0])])
        beneath = [path for path in map(Path, programs) if path.is_relative_to("/tmp")]
        shown = [path.parent if path.parent != Path("/tmp") else path for path in beneath]
        for flag, paths in (("--ro-bind", [*shown, *self.readable]), ("--bind", self.writable)):
            mounts |= _binds(flag, paths)
        mounts |= _binds("--bind", writable)
        for path in map(Path.resolve, self.hidden):
            mounts[path] = (
                ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path))
            )
        # A deeper mount must come later, to show through the one above it.
        ordered = [part for path in sorted(mounts) for part in mounts[path]]
        isolation = _ISOLATION if self.network else (*_ISOLATION, "--unshare-net")
        return ["bwrap", *isolation, *_ROOT, *ordered, "--chdir", str(cwd), "--", *argv]


def _binds(flag: str, paths: Iterable[Path]) -> Mapping[Path, tuple[str, ...]]:
    resolved = (path.expanduser().resolve() for path in paths)
    return {path: (flag, str(path), str(path)) for path in resolved if path.exists()}


@cache
def _unavailable(program: str | None) -> str:
    if program is None:
        return "it needs Linux and bubblewrap (`bwrap`), which is not installed."
    trial = subprocess.run([program, *_ISOLATION, *_ROOT, "true"], capture_output=True, text=True)
    return trial.stderr.strip() or "bwrap failed." if trial.returncode else ""
