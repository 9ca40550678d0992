"""Where the cells of an invited learner or a shared room run. Whoever asks can choose the code."""

import sys
from pathlib import Path

import attrs
from loopx_agent_os import AgentSettings

from loopx_core import Kernel, LoopXError, Sandbox

_SYSTEM = {"usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "dev", "proc", "sys", "nix"}
_MAX_MEMORY = 1024
_MAX_DISK = 256
_MAX_PROCESSES = 32


def sealed(kernel: Kernel) -> Sandbox:
    """It shows the system's programs, Python and the cell's own folder, and has no network.

    Raises `LoopXError` where it cannot be had.
    """
    sandbox = Sandbox.around(kernel)
    python = {Path(prefix).resolve() for prefix in (sys.prefix, sys.base_prefix)}
    tops = (top for top in Path("/").iterdir() if top.name not in _SYSTEM and not top.is_symlink())
    private = {*tops, Path.home(), kernel.root or kernel.home} - {Path("/"), *python}
    sandbox = attrs.evolve(
        sandbox,
        hidden=(*sandbox.hidden, *filter(Path.is_dir, sorted(private))),
        readable=tuple(sorted(python)),
        network=False,
    )
    # Under the others, a cell can still reach the sockets of other learners' kernels.
    if (plugin := sandbox.plugin()) != "bubblewrap":
        raise LoopXError(f"A class needs bubblewrap, and only {plugin} works here.")
    return sandbox


def limited(settings: AgentSettings) -> AgentSettings:
    """The owner's limits or, where none is set, ours. None of the owner's credentials."""
    return attrs.evolve(
        settings,
        max_memory=settings.max_memory or _MAX_MEMORY,
        max_disk=settings.max_disk or _MAX_DISK,
        max_processes=settings.max_processes or _MAX_PROCESSES,
        pass_env=(),
    )
