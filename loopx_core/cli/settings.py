"""The flags that stand for settings, wherever a goal or a todo is made or changed."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from loopx_core.cli.output import open_kernel, warn
from loopx_core.kernel.plugins import SWITCHED
from loopx_core.state.convert import JSON
from loopx_core.state.errors import Refused
from loopx_core.state.settings import NAMES, Layer, Settings, resolve

# flag: (what it takes, help)
_FLAGS = {
    "check": ("CMD", "The command that says whether the work is done."),
    "hidden-check": ("CMD", "A second check, which the agent can neither read nor run."),
    "provider": ("NAME", "The agent to run. With a,b the next takes over at a usage limit."),
    "command": ("CMD", "Any command as the agent. It gets the brief on stdin."),
    "protect": ("GLOB", "More files that the check relies on. Repeatable."),
    "unprotect": ("GLOB", "Files that the agent may change freely. Repeatable."),
    "check-timeout": ("20m", "How long one run of the check may take."),
    "turn-timeout": ("30m", "How long one turn may take."),
    "max-turns": ("N", "Budget of turns: 50, or rolling as in 40/day, or none."),
    "max-tokens": ("N", "Budget of tokens, such as 2M."),
    "max-cost": ("USD", "Budget in dollars."),
    "max-time": ("8h", "Budget of time spent in turns."),
    "hours": ("22:00-07:00", "Start turns only in these local hours."),
    "every": ("1d", "Run the goal again this often, under `run --watch`."),
    "with": ("NAME", "Turn a plugin on. Repeatable."),
    "without": ("NAME", "Turn a plugin off. Repeatable."),
    "preset": ("NAME", "Start from a bundle of settings, such as quick or overnight."),
    "set": ("NAME=VALUE", "Any setting. NAME= with no value removes it. Repeatable."),
}
_REPEATED = ("protect", "unprotect", "with", "without", "set")


def settings_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the flags of `goal add`. The function gets them as `settings`, a layer."""

    @wraps(command)
    def with_settings(**arguments: Any) -> Any:
        names = (*_FLAGS, "no-preflight", "allow-failing")
        flags = {flag: arguments.pop(f"_{flag.replace('-', '_')}") for flag in names}
        return command(settings=_layer(flags), **arguments)

    lenient = "Start even if the check cannot run yet."
    decorated = click.option("--no-preflight", "_no_preflight", is_flag=True, help=lenient)(
        with_settings
    )
    tolerant = "Tests that fail at the start may go on failing."
    decorated = click.option(
        "--allow-failing", "_allow_failing", is_flag=True, default=None, help=tolerant
    )(decorated)
    for flag, (metavar, text) in reversed(_FLAGS.items()):
        name = f"_{flag.replace('-', '_')}"
        option = click.option(
            f"--{flag}", name, metavar=metavar, multiple=flag in _REPEATED, help=text
        )
        decorated = option(decorated)
    return decorated


def _layer(flags: dict[str, Any]) -> Layer:
    if flags["command"] and flags["provider"] and "command" not in flags["provider"].split(","):
        raise click.UsageError("Give --provider or --command, not both.")
    preset, lenient = flags.pop("preset"), flags.pop("no-preflight")
    layer: dict[str, JSON] = dict(open_kernel().plugins.preset(preset)) if preset else {}
    layer |= {f"plugins.{name}": True for name in flags.pop("with")}
    layer |= {f"plugins.{name}": False for name in flags.pop("without")}
    assigned = assignments(flags.pop("set"))
    for flag, value in flags.items():
        if value not in (None, ()):
            layer[flag.replace("-", "_")] = list(value) if flag in _REPEATED else value
    layer |= assigned | ({"preflight": False} if lenient else {})
    try:
        resolve([{name: value for name, value in layer.items() if value is not None}])
    except Refused as error:
        raise click.UsageError(str(error)) from None
    return layer


def assignments(pairs: tuple[str, ...]) -> dict[str, JSON]:
    """`NAME=VALUE` pairs as a layer. A name that is given twice makes a list."""
    values: dict[str, list[JSON]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.UsageError(f"--set takes NAME=VALUE, not {pair!r}.")
        spelled = name.strip().lower().replace("-", "_")
        name = spelled if spelled in NAMES else name.strip()
        is_text = isinstance(getattr(Settings(), name, None), str)
        values.setdefault(name, []).append(value if is_text else _listed(value))
    return {name: given if len(given) > 1 else given[0] or None for name, given in values.items()}


def _listed(value: str) -> JSON:
    """A list as `loopx.toml` has it. Other text, such as `[ -f done ]`, stays as it is."""
    if not re.match(r"""\[\s*["'\]]""", value):
        return value
    import tomllib

    try:
        return tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return value


def point_out_idle_settings(layer: Layer, goal: str) -> None:
    """A setting of a plugin that is off does nothing, which would otherwise go unseen."""
    tables = {name.partition(".")[0] for name in layer if "." in name} - {"plugins"}
    kernel = open_kernel()
    for name in sorted(tables):
        switched = any(name in kernel.plugins.names(kind) for kind in SWITCHED)
        if switched and not kernel.state().is_enabled(name, goal):
            warn(f"{name} is off for this goal. Turn it on: loopx goal set {goal} --with {name}")
