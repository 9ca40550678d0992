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
    "hidden-check": ("CMD", "A second check, which the agent cannot read or run."),
    "allow-failing": (None, "Tests that fail at the start may go on failing."),
    "provider": ("NAME", "The agent. Or a,b: b takes over at a usage limit."),
    "command": ("CMD", "Any command as the agent. It gets the brief on stdin."),
    "max-turns": ("N", "Budget of turns, such as 50, 40/day or none."),
    "max-tokens": ("N", "Budget of tokens, such as 2M."),
    "max-cost": ("USD", "Budget in dollars."),
    "max-time": ("8h", "Budget of time spent in turns."),
    "protect": ("GLOB", "More files that the check relies on. Repeatable."),
    "unprotect": ("GLOB", "Files that the agent may change freely. Repeatable."),
    "check-timeout": ("20m", "How long one run of the check may take."),
    "turn-timeout": ("30m", "How long one turn may take."),
    "hours": ("22:00-07:00", "Start turns only in these local hours."),
    "every": ("1d", "Run the goal again this often, under `run --watch`."),
    "no-preflight": (None, "Start even if the check cannot run yet."),
    "with": ("NAME", "Turn a plugin on. Repeatable."),
    "without": ("NAME", "Turn a plugin off. Repeatable."),
    "preset": ("NAME", "A bundle of settings, such as quick or overnight."),
    "set": ("NAME=VALUE", "Any setting. NAME= alone removes it. Repeatable."),
}
_REPEATED = ("protect", "unprotect", "with", "without", "set")
_EVERYDAY = ("check", "provider", "command", "max-turns", "max-cost", "set")
_AND_THE_REST = "The other flags of `loopx goal set` work here too."


def settings_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the flags of `goal add`. The function gets them as `settings`, a layer.

    The command's help lists the everyday ones, and says where to find the rest.
    """
    return _with_flags(command, brief=True)


def goal_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """As `settings_options`, with every flag in the help."""
    return _with_flags(command, brief=False)


def _with_flags(command: Callable[..., Any], *, brief: bool) -> Callable[..., Any]:
    names = {flag: f"_{flag.replace('-', '_')}" for flag in _FLAGS}

    @wraps(command)
    def with_settings(**arguments: Any) -> Any:
        flags = {flag: arguments.pop(name) for flag, name in names.items()}
        return command(settings=_layer(flags), **arguments)

    decorated: Callable[..., Any] = with_settings
    for flag, (metavar, text) in reversed(_FLAGS.items()):
        if brief and flag == "set":
            text = f"Any setting. Repeatable. {_AND_THE_REST}"
        kind: dict[str, Any] = {"metavar": metavar, "multiple": flag in _REPEATED}
        if metavar is None:
            kind = {"is_flag": True, "default": None}
        hidden = brief and flag not in _EVERYDAY
        option = click.option(f"--{flag}", names[flag], help=text, hidden=hidden, **kind)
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
    refuse_joined_patterns(layer)
    try:
        resolve([{name: value for name, value in layer.items() if value is not None}])
    except Refused as error:
        raise click.UsageError(str(error)) from None
    return layer


def refuse_joined_patterns(layer: Layer) -> None:
    """`--protect a,b` would be one pattern that matches nothing, and so protect nothing."""
    for name in ("protect", "unprotect"):
        given = layer.get(name) or ()
        for pattern in [given] if isinstance(given, str) else given:
            if re.search(r"(?<!\\),", re.sub(r"\[.*?\]", "", str(pattern))):
                raise click.UsageError(
                    f"--{name} takes one pattern, not {pattern!r:.60}. Repeat it for more, and "
                    "write a comma in a file's name as \\,"
                )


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


def with_plugins_on(layer: Layer, goal: str | None = None) -> Layer:
    """Who sets a plugin's setting wants that plugin, unless they have switched it off."""
    state = open_kernel().state()
    chosen = {name for each in [*state.layers(goal), layer] for name in each}
    off = (name for name in _plugins_set_by(layer) if not state.is_enabled(name, goal))
    return {**layer, **{f"plugins.{name}": True for name in off if f"plugins.{name}" not in chosen}}


def _plugins_set_by(layer: Layer) -> list[str]:
    """Those that have a switch."""
    plugins = open_kernel().plugins
    given = (name for name, value in layer.items() if "." in name and value is not None)
    switched = {name for kind in SWITCHED for name in plugins.names(kind)}
    return sorted(switched.intersection(name.partition(".")[0] for name in given))


def point_out_idle_settings(layer: Layer, goal: str) -> None:
    """A setting of a plugin that is off does nothing, which would otherwise go unseen."""
    for name in _plugins_set_by(layer):
        if not open_kernel().state().is_enabled(name, goal):
            warn(f"{name} is off for this goal. Turn it on: loopx goal set {goal} --with {name}")
