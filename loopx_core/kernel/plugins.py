"""The installed plugins. Each is imported when it is first needed, and its faults stay its own."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import Any

from loopx_core.kernel.discovery import EntryPoint, entry_points
from loopx_core.kernel.manifest import API_VERSION, Manifest
from loopx_core.state.errors import LoopXError, NotFound, Refused, did_you_mean
from loopx_core.state.settings import Layer, resolve
from loopx_core.state.typed import structure


class PluginKind(StrEnum):
    """Each kind has its own entry-point `group`."""

    CAPABILITY = "capability"
    PROVIDER = "provider"
    SINK = "sink"
    TASK = "task"
    STORE = "store"
    COMMAND = "command"
    VERIFIER = "verifier"
    TOOLCHAIN = "toolchain"
    SANDBOX = "sandbox"

    @property
    def group(self) -> str:
        plurals = {"capability": "capabilities", "sandbox": "sandboxes"}
        return f"loopx.{plurals.get(self, f'{self}s')}"


SEAMS = (PluginKind.VERIFIER, PluginKind.TOOLCHAIN, PluginKind.SANDBOX)
"""The kinds that decide whether work can be trusted. One that is on is never skipped."""
SWITCHED = (PluginKind.CAPABILITY, PluginKind.SINK, PluginKind.TASK, *SEAMS)
"""The kinds that can be off. The others do nothing until they are named."""

_WITH_MANIFEST = (*SWITCHED, PluginKind.PROVIDER)
_METHODS = {
    PluginKind.PROVIDER: "run",
    PluginKind.SINK: "deliver",
    PluginKind.TASK: "run",
    PluginKind.VERIFIER: "verify",
    PluginKind.TOOLCHAIN: "prepare",
    PluginKind.SANDBOX: "wrap",
}

PRESETS: dict[str, Layer] = {
    "quick": {"max_turns": 10, "turn_timeout": "10m", "todo_turns": 4},
    "overnight": {"max_turns": 200, "max_time": "8h", "test_edits": "defer"},
}


class PluginFault(LoopXError):
    """A plugin cannot be loaded, or cannot give its answer."""


class Plugins:
    """What is installed, and what a program has registered.

    A name such as `chat.listen` shares the switch and the table of settings of `chat`.
    """

    def __init__(self) -> None:
        self._loaded: dict[tuple[PluginKind, str], Any] = {}
        self._registered: dict[tuple[PluginKind, str], Any] = {}
        self._names: dict[str, list[str]] = {}

    @cached_property
    def _points(self) -> dict[str, dict[str, EntryPoint]]:
        groups: dict[str, dict[str, EntryPoint]] = {}
        for point in entry_points():
            groups.setdefault(point.group, {})[point.name] = point
        return groups

    def entry_points(self, group: str) -> list[EntryPoint]:
        """A group's entry points by name, for a plugin that owns a group `loopx.*`."""
        return list(self._points.get(group, {}).values())

    def names(self, kind: str) -> list[str]:
        if kind not in self._names:
            registered = (name for of, name in self._registered if of == kind)
            self._names[kind] = sorted({*self._points.get(PluginKind(kind).group, ()), *registered})
        return list(self._names[kind])

    def is_loaded(self, kind: PluginKind, name: str) -> bool:
        return (kind, name) in self._loaded

    def load(self, kind: str, name: str) -> Any:
        """The plugin, imported. A class is called with no arguments, unless it is a store."""
        key = PluginKind(kind), name
        if key not in self._loaded:
            if name not in (names := self.names(kind)):
                near = did_you_mean(name, names) or f" Installed: {', '.join(names) or 'none'}."
                raise NotFound(f"No {kind} named {name!r} is installed.{near}")
            try:
                self._loaded[key] = self._import(*key)
            except (Exception, SystemExit) as error:
                cause = (
                    error if isinstance(error, LoopXError) else f"{type(error).__name__}: {error}"
                )
                raise PluginFault(f"The {kind} {name} cannot be loaded: {cause}") from error
        return self._loaded[key]

    def _import(self, kind: PluginKind, name: str) -> Any:
        plugin = self._registered.get((kind, name))
        registered = plugin is not None
        if plugin is None:
            plugin = self._points[kind.group][name].load()
        if isinstance(plugin, type) and kind is not PluginKind.STORE:
            plugin = plugin()
        manifest = getattr(plugin, "manifest", None)
        if kind in _WITH_MANIFEST and not registered and not isinstance(manifest, Manifest):
            raise LoopXError(f"it has no `manifest = Manifest(api_version={API_VERSION})`.")
        if manifest and manifest.api_version != API_VERSION:
            raise LoopXError(f"it is written for API {manifest.api_version}, not {API_VERSION}.")
        if kind in _METHODS and not callable(getattr(plugin, _METHODS[kind], None)):
            raise LoopXError(f"it has no `{_METHODS[kind]}` method.")
        return plugin

    def manifest(self, kind: str, name: str) -> Manifest:
        """A plugin's manifest. Imports the plugin."""
        return getattr(self.load(kind, name), "manifest", None) or Manifest(api_version=API_VERSION)

    def preset(self, name: str) -> Layer:
        """A named bundle of settings: the core's, or a capability's."""
        presets = dict(PRESETS)
        for capability in () if name in presets else self.names(PluginKind.CAPABILITY):
            try:
                presets.update(self.manifest(PluginKind.CAPABILITY, capability).presets)
            except PluginFault:
                continue
        if name not in presets:
            near = did_you_mean(name, presets) or f" There are: {', '.join(presets)}."
            raise NotFound(f"There is no preset {name!r}.{near}")
        return dict(presets[name])

    def check_settings(self, layer: Layer) -> None:
        """Refuse a layer with a bad value, or a name that no installed plugin knows."""
        settings = resolve([{name: value for name, value in layer.items() if value is not None}])
        for provider in settings.providers:
            if provider not in self.names(PluginKind.PROVIDER):
                self.load(PluginKind.PROVIDER, provider)
        for table, values in settings.tables.items():
            if table == "plugins":
                for name, value in values.items():
                    self._members(name, SWITCHED)
                    structure(value, bool, origin=f"plugins.{name}", typed_in=True)
                continue
            manifests = (self.manifest(*member) for member in self._members(table, _WITH_MANIFEST))
            if not (cls := next((m.settings for m in manifests if m.settings), None)):
                raise Refused(f"The plugin {table} has no settings.")
            settings.table(table, cls)

    def unknown_in(self, layer: Layer) -> dict[str, str]:
        """Each plugin that a layer turns on or has a table for, and that is not installed.

        It maps to the installed one that it must be a misspelling of, or to nothing.
        """
        known = {family_of(name) for kind in _WITH_MANIFEST for name in self.names(kind)}
        named = (
            key if table == "plugins" else table
            for table, dot, key in (name.partition(".") for name in layer)
            if dot and (table != "plugins" or layer[f"plugins.{key}"] is not False)
        )
        unknown = [name for name in named if name not in known]
        if not unknown:
            return {}
        from difflib import get_close_matches

        return {name: "".join(get_close_matches(name, known, 1, 0.75)) for name in unknown}

    def _members(self, family: str, kinds: Iterable[PluginKind]) -> list[tuple[PluginKind, str]]:
        everything = [(kind, name) for kind in kinds for name in self.names(kind)]
        if members := [(kind, name) for kind, name in everything if family_of(name) == family]:
            return members
        near = did_you_mean(family, {family_of(name) for _, name in everything})
        if family in self.names(PluginKind.PROVIDER):
            raise Refused(f"{family} is a provider, and has no switch. Use: --provider {family}")
        advice = near or " See: loopx plugins list"
        raise Refused(f"No installed plugin has a switch or settings named {family!r}.{advice}")


def family_of(name: str) -> str:
    """The name under which a plugin is switched, and has its settings and records."""
    return name.partition(".")[0]
