"""The health of the store, the settings and each plugin in use."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from functools import partial
from typing import NamedTuple

from attrs import evolve

from loopx_core.kernel import sinks
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.packets import Health, HealthPacket
from loopx_core.kernel.plugins import SEAMS, PluginFault, PluginKind, family_of
from loopx_core.kernel.switches import enabled_in, in_use
from loopx_core.kernel.threads import in_own_thread
from loopx_core.kernel.view import State
from loopx_core.state.convert import stored
from loopx_core.state.errors import LoopXError
from loopx_core.state.redaction import redact_data
from loopx_core.state.settings import Layer
from loopx_core.state.values import Goal

PATIENCE = 30.0
"""The seconds that one part may take to answer."""

_STORED = "Remove it: loopx plugins disable {plugin}"


class Probe(NamedTuple):
    """One part to ask. `mend` gives the advice for a part that fails to answer at all."""

    name: str
    ask: Callable[[], HealthPacket | list[HealthPacket] | None]
    mend: Callable[[], str] = str


def answers(kernel: Kernel, probes: Iterable[Probe]) -> list[HealthPacket]:
    """Their packets, redacted. One that raises, hangs or talks nonsense fails alone."""
    return redacted(kernel, [packet for probe in probes for packet in _answer(probe)])


def redacted(kernel: Kernel, packets: Iterable[HealthPacket]) -> list[HealthPacket]:
    found = redact_data([stored.unstructure(packet) for packet in packets], kernel.secrets)
    return [stored.structure(packet, HealthPacket) for packet in found]


def failing(error: BaseException, mend: str = "") -> HealthPacket:
    """An error's first line is its cause, and the rest its advice."""
    text = str(error) if isinstance(error, LoopXError) else f"{type(error).__name__}: {error}"
    cause, _, advice = text.partition("\n")
    return HealthPacket(Health.FAILING, cause, mend or advice)


def _answer(probe: Probe) -> list[HealthPacket]:
    def ask() -> list[HealthPacket]:
        found = probe.ask() or []
        packets = found if isinstance(found, list) else [found]
        return [evolve(packet, status=Health(packet.status)) for packet in packets]

    answer = in_own_thread(f"health/{probe.name}", ask)
    if not wait([answer], PATIENCE).done:
        packets = [failing(LoopXError(f"It gave no answer in {PATIENCE:g} s."), probe.mend())]
    elif error := answer.exception():
        is_advised = isinstance(error, LoopXError) and not isinstance(error, PluginFault)
        packets = [failing(error, "" if is_advised and "\n" in str(error) else probe.mend())]
    else:
        packets = answer.result()
    return [evolve(packet, name=probe.name) for packet in packets]


def store_probe(kernel: Kernel) -> Probe:
    return Probe("store", partial(_store, kernel))


def plugin_probes(kernel: Kernel) -> Iterator[Probe]:
    """One for each plugin that can be switched, and is in use or broken."""
    enabled = in_use(kernel.state(), PluginKind.CAPABILITY)
    for name in kernel.plugins.names(PluginKind.CAPABILITY):
        ask = partial(_capability, kernel, name, name in enabled)
        yield Probe(name, ask, partial(_turn_off, kernel, name))
    for kind in (PluginKind.SINK, PluginKind.TASK, *SEAMS):
        for name in in_use(kernel.state(), kind):
            ask = partial(_seam if kind in SEAMS else _service, kernel, kind, name)
            yield Probe(f"{name} ({kind})", ask, partial(_turn_off, kernel, name))


def _turn_off(kernel: Kernel, plugin: str) -> str:
    """A goal's own switch outranks the project's, so each has to be turned off where it is."""
    state, name = kernel.state(), family_of(plugin)
    commands = [
        f"loopx goal set {goal} --without {name}" if goal else f"loopx plugins disable {name}"
        for goal in enabled_in(state, plugin)
        if goal is None or f"plugins.{name}" in state.goal(goal).settings
    ]
    return "\n".join(f"Mend it, or turn it off: {command}" for command in commands[:10])


def settings_faults(kernel: Kernel, goals: Iterable[Goal]) -> list[HealthPacket]:
    """Each name that no plugin knows, and each bad value in a plugin's table, where it is set."""
    user_file, of_user, project_file, of_project = kernel.state().layers()
    places: list[tuple[str, Layer, str]] = [
        (str(kernel.home / "settings.toml"), user_file, "Correct it in that file."),
        ("your switches", of_user, f"{_STORED} --user"),
        ("loopx.toml", project_file, "Correct it in that file."),
        ("the project's settings", of_project, _STORED),
    ]
    places += [
        (f"goal {goal.id}", goal.settings, f"Remove it: loopx goal set {goal.id} {{unset}}")
        for goal in goals
        if any("." in name for name in goal.settings)
    ]
    return [packet for place in places for packet in _faults_in(kernel, *place)]


def _faults_in(kernel: Kernel, where: str, layer: Layer, mend: str) -> Iterator[HealthPacket]:
    def packet(plugin: str, cause: str) -> HealthPacket:
        names = (n for n in layer if n == f"plugins.{plugin}" or n.startswith(f"{plugin}."))
        advice = mend.format(plugin=plugin, unset=" ".join(f"--set {name}=" for name in names))
        return HealthPacket(Health.FAILING, f"In {where}: {cause}", advice)

    unknown = kernel.plugins.unknown_in(layer)
    for plugin, meant in unknown.items():
        yield packet(plugin, no_such_plugin(plugin, meant))
    for plugin in sorted({family_of(n) for n in layer if "." in n} - {"plugins", *unknown}):
        try:
            kernel.plugins.check_settings(
                {n: v for n, v in layer.items() if family_of(n) == plugin}
            )
        except PluginFault:
            continue  # Its own probe says so.
        except LoopXError as error:
            yield packet(plugin, str(error))


def no_such_plugin(name: str, meant: str) -> str:
    near = f" Did you mean {meant!r}?" if meant else ""
    return f"no installed plugin is named {name!r}, so its settings do nothing.{near}"


def _store(kernel: Kernel) -> HealthPacket:
    entries, files = kernel.state().head()[0], kernel._opened.files
    summary = f"{kernel.store.location}, with {entries:,} entries for this project."
    if files and files.foreign:
        advice = f"{files.foreign} is another program's, and is left alone. Ours is {files.folder}."
        return HealthPacket(Health.WARNING, summary, advice, {"entries": entries})
    return HealthPacket(Health.OK, summary, figures={"entries": entries})


def _capability(kernel: Kernel, name: str, enabled: bool) -> HealthPacket | None:
    try:
        hooks = kernel.plugins.hooks(name)
    except PluginFault as fault:
        if enabled:
            raise
        return HealthPacket(Health.WARNING, str(fault))
    return hooks.health(kernel.for_capability(name).state()) if enabled else None


def provider_health(
    kernel: Kernel,
    name: str,
    goal: str | None = None,
    todo: str | None = None,
    settings: Layer | None = None,
) -> HealthPacket | None:
    """What a provider says of itself for a goal or a todo, with `settings` over theirs."""
    probe = getattr(kernel.plugins.load(PluginKind.PROVIDER, name), "health", None)
    opened, reader = kernel._opened, kernel.store.reader()
    view = State(opened, reader, kernel.actor, name, goal_id=goal, todo_id=todo, overlay=settings)
    packet: HealthPacket | None = probe and probe(view)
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
    kernel.plugins.load(kind, name)
    faults = list(kernel.as_loop().bookmarks().items(f"error/{kind}/{name}/").values())
    if not faults:
        return None
    summary, _, advice = faults[0].partition("\n")
    return HealthPacket(Health.FAILING, summary, advice)
