"""The health of the store and of each plugin in use."""

from collections.abc import Callable, Iterator
from functools import partial

from attrs import evolve

from loopx_core.kernel import sinks
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.packets import Health, HealthPacket
from loopx_core.kernel.plugins import SEAMS, PluginFault, PluginKind
from loopx_core.kernel.seams import Seams
from loopx_core.kernel.switches import in_use
from loopx_core.state.convert import stored
from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import redact_data
from loopx_core.state.values import GoalState

_Probe = Callable[[], HealthPacket | None]


def health(kernel: Kernel) -> list[HealthPacket]:
    """One redacted packet for the store, and for each plugin that is in use or broken."""
    packets = (_ask(name, probe) for name, probe in _probes(kernel))
    found = redact_data([stored.unstructure(p) for p in packets if p], kernel._site.secrets)
    return [stored.structure(packet, HealthPacket) for packet in found]


def _ask(name: str, probe: _Probe) -> HealthPacket | None:
    try:
        packet = probe()
        return packet and evolve(packet, name=name)
    except Exception as error:
        cause = error if isinstance(error, LoopXError) else f"{type(error).__name__}: {error}"
        return HealthPacket(
            Health.FAILING, str(cause), "Mend the plugin, or uninstall it.", name=name
        )


def _probes(kernel: Kernel) -> Iterator[tuple[str, _Probe]]:
    yield "store", partial(_store, kernel)
    enabled = in_use(kernel.state(), PluginKind.CAPABILITY)
    for name in kernel.plugins.names(PluginKind.CAPABILITY):
        yield name, partial(_capability, kernel, name, name in enabled)
    for name in kernel.plugins.names(PluginKind.PROVIDER):
        yield name, partial(_provider, kernel, name)
    for kind in (PluginKind.SINK, PluginKind.TASK):
        for name in in_use(kernel.state(), kind):
            yield f"{name} ({kind})", partial(_service, kernel, kind, name)
    for kind in SEAMS:
        for name in in_use(kernel.state(), kind):
            yield f"{name} ({kind})", partial(_seam, kernel, kind, name)


def _store(kernel: Kernel) -> HealthPacket:
    entries, files = kernel.state().head()[0], kernel._site.files
    summary = f"{kernel.store.location}, with {entries:,} entries for this project."
    if files and files.foreign:
        advice = f"{files.foreign} is another program's, and is left alone. Ours is {files.folder}."
        return HealthPacket(Health.WARNING, summary, advice, {"entries": entries})
    return HealthPacket(Health.OK, summary, figures={"entries": entries})


def _capability(kernel: Kernel, name: str, enabled: bool) -> HealthPacket | None:
    try:
        hooks = kernel._site.plugins.hooks(name)
    except PluginFault as fault:
        advice = f"Mend it, or turn it off: loopx plugins disable {name}" if enabled else ""
        return HealthPacket(Health.FAILING if enabled else Health.WARNING, str(fault), advice)
    return hooks.health(kernel.for_capability(name).state()) if enabled else None


def provider_health(
    kernel: Kernel, name: str, goal: str | None = None, todo: str | None = None
) -> HealthPacket | None:
    probe = getattr(kernel.plugins.load(PluginKind.PROVIDER, name), "health", None)
    packet: HealthPacket | None = probe and probe(kernel._view(name, goal, todo))
    return packet


def _provider(kernel: Kernel, name: str) -> HealthPacket | None:
    """A provider that cannot run is a fault only where a goal needs it."""
    state = kernel.state()
    goals = [None, *(goal.id for goal in state.goals(GoalState.ACTIVE))]
    users = [goal for goal in goals if name in state.settings(goal).providers]
    packet = provider_health(kernel, name, users[-1] if users else None)
    if packet and not users and packet.status is not Health.OK:
        return evolve(packet, status=Health.OK, summary=f"Not in use. {packet.summary}")
    return packet


def _service(kernel: Kernel, kind: PluginKind, name: str) -> HealthPacket:
    kernel.plugins.load(kind, name)
    error = kernel.as_loop().bookmarks().get(f"error/{kind}/{name}")
    figures = {"backlog": sinks.backlog(kernel, name)} if kind is PluginKind.SINK else {}
    behind = f"{figures['backlog']:,} events wait. " if figures.get("backlog") else ""
    if error:
        advice = "Nothing is lost: `loopx run` tries again."
        return HealthPacket(
            Health.FAILING, f"{behind}The last try failed: {error}", advice, figures
        )
    advice = "They go out while `loopx run` runs." if behind else ""
    return HealthPacket(Health.OK, behind.strip() or "Up to date.", advice, figures)


def _seam(kernel: Kernel, kind: PluginKind, name: str) -> HealthPacket | None:
    """A verifier, toolchain or sandbox is named only if it cannot load, or last failed."""
    try:
        Seams(kernel.plugins, kernel.state().settings()).load(kind, name)
        faults = list(kernel.as_loop().bookmarks().items(f"error/{kind}/{name}/").values())
    except PluginFault as fault:
        faults = [str(fault)]
    if not faults:
        return None
    summary, _, advice = faults[0].partition("\n")
    return HealthPacket(Health.FAILING, summary, advice)
