"""The plugin host. A plugin is imported when it is first needed, and its faults stay its own."""

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from loopx_core.kernel.discovery import EntryPoint, entry_points
from loopx_core.kernel.manifest import API_VERSION, Manifest
from loopx_core.state.convert import JSON
from loopx_core.state.errors import LoopXError, NotFound, Refused, did_you_mean
from loopx_core.state.settings import Layer, Settings, resolve
from loopx_core.state.typed import structure

if TYPE_CHECKING:
    from loopx_core.kernel.hooks import Hooks


class PluginKind(StrEnum):
    CAPABILITY = "capability"
    PROVIDER = "provider"
    SINK = "sink"
    TASK = "task"
    STORE = "store"
    COMMAND = "command"

    @property
    def group(self) -> str:
        return "loopx.capabilities" if self is PluginKind.CAPABILITY else f"loopx.{self}s"


SWITCHED = (PluginKind.CAPABILITY, PluginKind.SINK, PluginKind.TASK)
"""The kinds that can be off. The others do nothing until they are named."""

_WITH_MANIFEST = (*SWITCHED, PluginKind.PROVIDER)
_METHODS = {PluginKind.PROVIDER: "run", PluginKind.SINK: "deliver", PluginKind.TASK: "run"}

PRESETS: dict[str, Layer] = {
    "quick": {"max_turns": 10, "turn_timeout": "10m", "todo_turns": 4},
    "overnight": {"max_turns": 200, "max_time": "8h", "test_edits": "defer"},
}


class PluginFault(LoopXError):
    """A plugin cannot be loaded."""


class PluginInfo(NamedTuple):
    name: str
    kind: PluginKind
    distribution: str
    version: str
    enabled: bool


class Plugins:
    """What is installed, and what a program has registered.

    A name such as `lark.board` shares the switch and the table of settings of `lark`.
    """

    def __init__(self) -> None:
        self._loaded: dict[tuple[PluginKind, str], Any] = {}
        self._registered: dict[tuple[PluginKind, str], Any] = {}
        self._hooks: dict[str, Hooks] = {}
        self._names: dict[str, list[str]] = {}
        self._on: dict[tuple[object, ...], list[str]] = {}

    @cached_property
    def _points(self) -> dict[str, dict[str, EntryPoint]]:
        groups: dict[str, dict[str, EntryPoint]] = {}
        for point in entry_points():
            groups.setdefault(point.group, {})[point.name] = point
        return groups

    def entry_points(self, group: str) -> list[EntryPoint]:
        """A group's entry points by name, for a plugin that owns a group such as `loopx.pages`."""
        return list(self._points.get(group, {}).values())

    def register(self, name: str, plugin: object, kind: str = PluginKind.CAPABILITY) -> None:
        """Add a plugin without packaging it. It is on unless a setting turns it off."""
        self._registered[PluginKind(kind), name] = plugin
        self._loaded.pop((PluginKind(kind), name), None)
        self._hooks.pop(name, None)
        self._names.clear()
        self._on.clear()

    def names(self, kind: str) -> list[str]:
        if kind not in self._names:
            registered = (name for of, name in self._registered if of == kind)
            self._names[kind] = sorted({*self._points.get(PluginKind(kind).group, ()), *registered})
        return list(self._names[kind])

    def is_enabled(self, name: str, settings: Settings) -> bool:
        return self._is_on(name, settings.tables.get("plugins", {}).get(_family(name)))

    def _is_on(self, name: str, switch: JSON) -> bool:
        if switch is not None:
            return switch if isinstance(switch, bool) else structure(switch, bool, typed_in=True)
        registered = any(name == other for _, other in self._registered)
        return registered or _family(name) in self._points.get("loopx.defaults", ())

    def enabled(self, kind: str, settings: Settings) -> list[str]:
        """The names that are on, in the order in which their hooks run."""
        return [name for name in self.names(kind) if self.is_enabled(name, settings)]

    def _capabilities_on(self, layers: Iterable[Layer]) -> list[str]:
        """Like `enabled`, for every write: it spares resolving all the other settings."""
        key = tuple(
            item for layer in layers for item in layer.items() if item[0].startswith("plugins.")
        )
        if key not in self._on:
            switches, names = dict(key), self.names(PluginKind.CAPABILITY)
            self._on[key] = [
                n for n in names if self._is_on(n, switches.get(f"plugins.{_family(n)}"))
            ]
        return self._on[key]

    def list_all(self, settings: Settings) -> list[PluginInfo]:
        """Everything installed or registered. Imports none of it."""
        found = []
        for kind in PluginKind:
            for name in self.names(kind):
                point = self._points.get(kind.group, {}).get(name)
                distribution, version, _ = point.distribution() if point else ("", "", "")
                enabled = kind not in SWITCHED or self.is_enabled(name, settings)
                found.append(PluginInfo(name, kind, distribution, version, enabled))
        return found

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
        if kind is PluginKind.CAPABILITY:
            from loopx_core.kernel.hooks import Hooks

            self._hooks[name] = Hooks(name, plugin)
        return plugin

    def hooks(self, capability: str) -> "Hooks":
        if capability not in self._hooks:
            self.load(PluginKind.CAPABILITY, capability)
        return self._hooks[capability]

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

    def _members(self, family: str, kinds: Iterable[PluginKind]) -> list[tuple[PluginKind, str]]:
        everything = [(kind, name) for kind in kinds for name in self.names(kind)]
        if members := [(kind, name) for kind, name in everything if _family(name) == family]:
            return members
        near = did_you_mean(family, {_family(name) for _, name in everything})
        raise Refused(f"No installed plugin takes {family!r}.{near or ' See: loopx plugins list'}")


def _family(name: str) -> str:
    return name.partition(".")[0]
