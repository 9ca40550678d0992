"""The variables that an agent or a check gets."""

import os
import shutil
import sys
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.host import Host
from loopx_core.kernel.open_project import WITHHELD
from loopx_core.kernel.plugins import PluginFault, PluginKind
from loopx_core.loop.programs.process import MARK
from loopx_core.state.settings import Settings
from loopx_core.system.git import REPOSITORY_VARIABLES


def agent_environment(kernel: Kernel, settings: Settings) -> dict[str, str]:
    """The owner's environment, without LoopX's own variables and its plugins' secrets."""
    return environment_for(kernel.plugins, settings, getattr(kernel.store, "secrets", ()))


def environment_for(plugins: Host, settings: Settings, also: Iterable[str] = ()) -> dict[str, str]:
    """The same with no store. `also` are globs of more variables to leave out."""
    hidden = [*settings.hide_env, *REPOSITORY_VARIABLES, "LOOPX_*", *also]
    hidden += _secrets(plugins, settings)
    env = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(MARK) or not any(fnmatchcase(name, glob) for glob in hidden)
    }
    if not shutil.which("loopx"):  # An agent or a check may call it. Last, it shadows nothing.
        env["PATH"] = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    return env


def turn_variables(kernel: Kernel, turn: str) -> dict[str, str]:
    """What makes a kernel act as a turn's agent. Where the store is, is not among them."""
    own = {"HOME": str(kernel.home), "PROJECT": kernel.project_id, "TURN": turn, "STORE": WITHHELD}
    return {f"LOOPX_{name}": value for name, value in own.items()}


def _secrets(plugins: Host, settings: Settings) -> list[str]:
    names: list[str] = []
    # A provider's key, or a sink's, is in the environment whether or not this goal uses it.
    always = (PluginKind.PROVIDER, PluginKind.SINK, PluginKind.TASK)
    for kind in (*always, PluginKind.CAPABILITY, PluginKind.VERIFIER):
        for name in plugins.names(kind) if kind in always else plugins.enabled_by(kind, settings):
            with suppress(PluginFault):
                names += plugins.manifest(kind, name).secrets
    return names
