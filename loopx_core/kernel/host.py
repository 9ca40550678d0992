"""The kernel's side of its plugins: which of them are on, and each capability's hooks."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from loopx_core.kernel.plugins import SWITCHED, PluginKind, Plugins, family_of
from loopx_core.state.settings import Layer, Settings
from loopx_core.state.typed import structure

if TYPE_CHECKING:
    from loopx_core.kernel.hooks import Hooks
    from loopx_core.kernel.records import RecordKind


class PluginInfo(NamedTuple):
    name: str
    kind: PluginKind
    distribution: str
    version: str
    enabled: bool


class Host(Plugins):
    """`layers` are the settings of one scope, widest first."""

    def __init__(self) -> None:
        super().__init__()
        self._hooks: dict[str, Hooks] = {}
        self._enabled: dict[tuple[object, ...], list[str]] = {}

    def register(self, name: str, plugin: object, kind: PluginKind) -> None:
        self._registered[kind, name] = plugin
        self._loaded.pop((kind, name), None)
        self._hooks.pop(name, None)
        self._names.clear()
        self._enabled.clear()

    def is_enabled(self, name: str, layers: Iterable[Layer]) -> bool:
        if (switch := _switches(layers).get(f"plugins.{family_of(name)}")) is not None:
            return switch if isinstance(switch, bool) else structure(switch, bool, typed_in=True)
        registered = any(name == other for _, other in self._registered)
        return registered or family_of(name) in self._points.get("loopx.defaults", ())

    def enabled(self, kind: PluginKind, layers: Iterable[Layer]) -> list[str]:
        """The names that are on, in the order in which their hooks run. Every write asks."""
        switches = _switches(layers)
        if (key := (kind, *switches.items())) not in self._enabled:
            self._enabled[key] = [n for n in self.names(kind) if self.is_enabled(n, [switches])]
        return self._enabled[key]

    def enabled_by(self, kind: PluginKind, settings: Settings) -> list[str]:
        """The names that are on under settings that have been resolved already."""
        table = settings.tables.get("plugins", {})
        return self.enabled(kind, [{f"plugins.{name}": on for name, on in table.items()}])

    def listing(self, layers: Iterable[Layer]) -> list[PluginInfo]:
        """Everything installed or registered. Imports none of it."""
        found, switches = [], _switches(layers)
        for kind in PluginKind:
            for name in self.names(kind):
                point = self._points.get(kind.group, {}).get(name)
                distribution, version = point.distribution() if point else ("", "")
                enabled = kind not in SWITCHED or self.is_enabled(name, [switches])
                found.append(PluginInfo(name, kind, distribution, version, enabled))
        return found

    def record_kind(self, family: str, key: str) -> "RecordKind[Any] | None":
        """The kind that a plugin has declared for a key: the one with the longest prefix."""
        kinds = [kind for kind in self._record_kinds(family) if key.startswith(kind.prefix)]
        return max(kinds, key=lambda kind: len(kind.prefix), default=None)

    def has_family(self, family: str) -> bool:
        """Whether records kept under this name are a plugin's, and not just some program's."""
        family = family.partition("@")[0]
        return any(family_of(name) == family for kind in PluginKind for name in self.names(kind))

    def _record_kinds(self, family: str) -> "list[RecordKind[Any]]":
        """Those of its capability, or else of its provider, sinks and tasks."""
        family = family.partition("@")[0]  # A person's records are of the plugin's kinds.
        for kind in (PluginKind.CAPABILITY, PluginKind.PROVIDER, PluginKind.SINK, PluginKind.TASK):
            names = (name for name in self.names(kind) if family_of(name) == family)
            if found := [each for name in names for each in self.manifest(kind, name).records]:
                return found
        return []

    def hooks(self, capability: str) -> "Hooks":
        if capability not in self._hooks:
            self.load(PluginKind.CAPABILITY, capability)
        return self._hooks[capability]

    def _import(self, kind: PluginKind, name: str) -> Any:
        plugin = super()._import(kind, name)
        if kind is PluginKind.CAPABILITY:
            from loopx_core.kernel.hooks import Hooks

            self._hooks[name] = Hooks(name, plugin)
        return plugin


def _switches(layers: Iterable[Layer]) -> Layer:
    return {k: v for layer in layers for k, v in layer.items() if k.startswith("plugins.")}
