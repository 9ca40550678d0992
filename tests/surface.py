"""What the user docs show of LoopX, a line for each thing, and the defaults of stored values.

`python -m tests.surface` pins what is new. With `--break` it also drops what has gone, which
needs an upgrade step in CHANGELOG.md.
"""

import enum
import inspect
import json
import pkgutil
import re
import sys
import tempfile
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

import attrs
import click
from loopx_agent_os import actions
from loopx_agent_sessions import tools
from loopx_workspace import app, site

import loopx_core as lx
from loopx_core.cli import loopx
from tests import replies

LISTING = Path(__file__).with_name("surface.txt")
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def _arguments(name, function):
    """A caller relies on each argument's name, on its position, and on its being optional."""
    parameters = [
        p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")
    ]
    for position, parameter in enumerate(parameters):
        where = f" at {position}" * (parameter.kind in _POSITIONAL)
        yield f"{name}({parameter.name}{'?' * (parameter.default is not parameter.empty)}{where})"


def _members(name, cls):
    if issubclass(cls, enum.Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in cls)
        return
    ours = [base for base in cls.__mro__ if base.__module__.startswith("loopx_")]
    members = {key: value for base in ours for key, value in vars(base).items()}
    for key in {*members, *(key for base in ours for key in inspect.get_annotations(base))}:
        if not key.startswith("_"):
            yield f"{name}.{key}"
            if inspect.isfunction(members.get(key)) or isinstance(
                members.get(key), classmethod | staticmethod
            ):
                yield from _arguments(f"{name}.{key}", getattr(cls, key))
    yield from _defaults(name, cls)
    made_by_us = attrs.has(cls) and any(field.name.startswith("_") for field in attrs.fields(cls))
    if (
        "__init__" in members
        and not made_by_us
        and cls.__name__ not in _NEVER_CONSTRUCTED
        and not getattr(cls, "_is_protocol", False)
    ):
        yield from _arguments(name, cls)


def _defaults(name, cls):
    """Stored values leave out their defaults, so a changed one would change what they mean."""
    stored = cls.__module__ in ("loopx_core.state.values", "loopx_core.state.quota")
    for field in attrs.fields(cls) if stored and attrs.has(cls) else ():
        if (
            isinstance(field.default, str | int | float | tuple | None)
            and field.default is not attrs.NOTHING
        ):
            yield f"{name}.{field.name} = {json.dumps(field.default)}"


# Programs get these from LoopX, and never make one.
_NEVER_CONSTRUCTED = {
    *("Applied", "Bookmarks", "Kernel", "Plugins", "State", "Submission", "Transaction", "Visit"),
    *("GoalReport", "GoalStatus", "Hit", "Report", "Status", "TodoReport", "TrialWorkdir"),
}


def _our_distributions():
    return [d for d in metadata.distributions() if d.name.replace("_", "-").startswith("loopx-")]


def exported():
    """Each name in an `__all__` of the core or a plugin, with its module, and its value."""
    found = {}
    for package in {d.name.replace("-", "_") for d in _our_distributions()}:
        modules = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        # A private module may need an extra that is not installed.
        public = (
            m.name for m in modules if "__all__" in Path(find_spec(m.name).origin).read_text()
        )
        for module in map(import_module, (package, *public)):
            for key in getattr(module, "__all__", ()):
                found[f"{module.__name__}.{key}"] = getattr(module, key)
    return found


def _api():
    for name, value in exported().items():
        yield name
        if inspect.isclass(value):
            yield from _members(name, value)
        elif inspect.isfunction(value):
            yield from _arguments(name, value)


def commands(command=loopx, path="loopx"):
    """Each command, with the words that call it."""
    yield path, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def replying():
    """The commands that take `--json`, as `replies` names them."""
    takes_json = (path for path, c in commands() if any("--json" in p.opts for p in c.params))
    return [path.removeprefix("loopx ") for path in takes_json]


def _command_line():
    for path, command in commands():
        yield path
        arguments = [p for p in command.params if isinstance(p, click.Argument)]
        yield from (
            f"{path} <argument {n}{'?' * (not p.required)}>" for n, p in enumerate(arguments)
        )
        yield from (
            f"{path} {flag}"
            for p in command.params
            if p not in arguments
            for flag in p.opts + p.secondary_opts
        )
        for p in command.params:
            yield from (f"{path} {p.opts[-1]} {choice}" for choice in _choices(p))


def _choices(parameter):
    choices = getattr(parameter.type, "choices", ())
    return [parameter.type.normalize_choice(choice, None) for choice in choices]


def _tools():
    for name, tool in tools.TOOLS.items():
        yield f"tool {name}"
        yield from _arguments(f"tool {name}", tool)


def _plugins():
    plugins = lx.Plugins()
    for kind in ("capability", "provider", "sink", "task", "verifier", "toolchain", "sandbox"):
        for name in plugins.names(kind):
            manifest = plugins.manifest(kind, name)
            fields = attrs.fields_dict(manifest.settings) if manifest.settings else ()
            yield from (f"setting {name.partition('.')[0]}.{key}" for key in fields)
            yield from (f"preset {preset}" for preset in manifest.presets)
            yield from (f"secret {variable}" for variable in manifest.secrets)
    for point in plugins.entry_points("loopx.agent_os.actions"):
        yield from (f"action {action.name}" for action in actions._load(point))


def everything():
    points = (point for d in _our_distributions() for point in d.entry_points)
    lines = {*_api(), *(f"entry point {point.group} {point.name}" for point in points)}
    return lines | {*_command_line(), *_plugins(), *_routes(), *_tools()}


def code_in_docs(root=LISTING.parents[1]):
    """All that the user docs set as code: in a fenced block, or between backticks.

    The tutorial's code is another project's, and so promises nothing.
    """
    pages = [root / "README.md", *root.glob("docs/*.md"), *root.glob("plugins/*/*.md")]
    texts = (page.read_text() for page in pages if page.name != "tutorial.md")
    return "\n".join(code for text in texts for code in re.findall(r"(?s)```.*?```|`.*?`", text))


def shown(lines, code):
    """Those of the lines whose every name the docs show. A stored value is always a promise."""
    words = set(re.findall(r"\w+", code)) | set(re.findall(r"-*\w[\w-]*", code))

    def is_shown(line):
        if " = " in line:
            return line.startswith("loopx_core.") or line.split(".")[-2] in words
        if line.startswith("route "):
            # The workspace's routes for one project are shown without that prefix.
            path = line.split()[-1].removeprefix("/p/{project}")
            parts = re.split(r"\{.*?\}", path)
            return re.search(r"[^/\s`]+".join(map(re.escape, parts)) + r"(?![\w/-])", code)
        if line.startswith("entry point "):
            return line.split()[-1].partition(".")[0] in words
        # Docs import a name from its package, and need not spell the two together.
        # An argument that a caller must give is part of whatever takes it.
        unsaid = r"^(setting|preset|secret|action|tool) |^loopx_\w+\.|<argument.*|\([^?]*\)| at \d+"
        named = re.sub(unsaid, "", line)
        return words.issuperset(re.findall(r"-*\w[\w-]*", named))

    return set(filter(is_shown, lines))


def surface():
    return shown(everything(), code_in_docs())


def _routes():
    with tempfile.TemporaryDirectory() as folder, lx.Kernel.open(folder, home=folder) as kernel:
        for route in app._routes(site.Site(kernel, {})):
            methods = set(getattr(route, "methods", ())) - {"HEAD"}
            yield from (f"route {method} {route.path}" for method in methods)


def breaks(pinned, found):
    """What has gone, and each new argument that a caller of something old would have to give."""
    gone = pinned - found - {line.replace("?", "") for line in found}
    new = (line for line in found - pinned if "?" not in line)
    owners = ((line, re.match(r"(.+?)(\(| <argument)", line)) for line in new)
    return sorted(gone | {line for line, owner in owners if owner and owner[1] in pinned})


if __name__ == "__main__":
    pinned, found = set(LISTING.read_text().splitlines()), everything()
    if (broken := breaks(pinned, found)) and "--break" not in sys.argv:
        sys.exit("\n".join(["These would break a program that follows the docs:", *broken]))
    LISTING.write_text("\n".join(sorted(surface() | (pinned & found))) + "\n")
    replies.write({name: set() for name in replying()} | replies.pinned())
