"""What a case takes from the owner's project: its agent, and what confines that agent."""

from collections.abc import Mapping
from pathlib import Path

from loopx_core import JSON, Forbidden, Kernel, PluginKind, open_kernel

_REPLACED = ("provider", "command", "sandbox", "sandbox_network", "unconfined")


def with_inherited(flags: Mapping[str, JSON]) -> dict[str, JSON]:
    """The settings of the command line, over those that the project gives its own agent."""
    try:
        kernel = open_kernel()
    except Forbidden:  # A confined check cannot reach the store.
        return dict(flags)
    settings: dict[str, JSON] = {}
    for layer in (*_layers(kernel), flags):
        if "command" in layer:
            settings.pop("provider", None)
        settings.update(layer)
    for name, values in _lists(kernel, strict=bool(settings.get("sandbox"))).items():
        given = flags.get(name, [])
        if values:
            settings[name] = [*values, *([given] if isinstance(given, str) else given)]
    return settings


def _layers(kernel: Kernel) -> list[dict[str, JSON]]:
    names = {*_REPLACED, *kernel.plugins.names(PluginKind.PROVIDER)}
    switches = {f"plugins.{name}" for name in kernel.plugins.names(PluginKind.SANDBOX)}
    return [
        {
            key: value
            for key, value in layer.items()
            if key.split(".")[0] in names or key in switches
        }
        for layer in kernel.state().layers()
    ]


def _lists(kernel: Kernel, *, strict: bool) -> dict[str, list[str]]:
    """The settings that a flag adds to. A path is made absolute, since a case has another root."""
    settings, root = kernel.state().settings(), kernel.root or Path.cwd()
    read, write = (
        [str(root / Path(path).expanduser()) for path in paths]
        for paths in (settings.sandbox_read, settings.sandbox_write)
    )
    if kernel.root and not strict:  # Or else the agent could write there, and edit the baseline.
        read.append(str(kernel.root))
    return {"hide_env": list(settings.hide_env), "sandbox_read": read, "sandbox_write": write}
