"""Where agents' cells run. Whoever asks can choose the code, and so can the text of a source."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import attrs
from loopx_agent_os import AgentSettings

from loopx_core import Kernel, LoopXError, Sandbox, sandbox_for

_SYSTEM = {"usr", "bin", "sbin", "lib", "lib32", "lib64", "etc", "dev", "proc", "sys", "nix"}
_MAX_MEMORY = 1024
_MAX_DISK = 256
_MAX_PROCESSES = 32
_WITHOUT_ONE = (
    "Or accept that agents can do all that you can: set `unconfined = true` in loopx.toml."
)


class Obstacles(NamedTuple):
    """Why a worker cannot run the owner's agents, and why not those of invited learners."""

    owner: str = ""
    invited: str = ""


class Sandboxes:
    """One for the owner's own places, and one for invited learners and shared rooms."""

    def __init__(self, kernel: Kernel) -> None:
        self.owner, why_not_owner = _attempt(_for_owner, kernel)
        self.invited, why_not_invited = _attempt(_for_class, kernel)
        if why_not_owner:
            why_not_owner += f" {_WITHOUT_ONE}"
        self.obstacles = Obstacles(why_not_owner, why_not_invited)


def _attempt(
    make: Callable[[Kernel], Sandbox | None], kernel: Kernel
) -> tuple[Sandbox | None, str]:
    try:
        return make(kernel), ""
    except LoopXError as error:
        return None, " ".join(str(error).split())


def _for_owner(kernel: Kernel) -> Sandbox | None:
    """The strict sandbox, which here hides the project too. None if the owner has set `unconfined`.

    Raises `LoopXError` where it cannot be had.
    """
    settings = kernel.state().settings()
    if not settings.unconfined:
        settings = attrs.evolve(settings, sandbox=True)
    return sandbox_for(settings, kernel=kernel, hidden=[kernel.root] if kernel.root else [])


def _for_class(kernel: Kernel) -> Sandbox:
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
        private=(Path("/tmp"),),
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
