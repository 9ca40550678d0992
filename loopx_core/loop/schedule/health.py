"""Health: what `run` would ask before a turn, asked for every goal that can get one.

Nothing is written, and no agent or check is started. What only starting one can show is taken
from the last run: its gate, its refusal, or its last turn.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from attrs import evolve

from loopx_core.kernel import health as parts
from loopx_core.kernel.decision import goals_that_can_run
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.health import Probe, answers, failing, provider_health
from loopx_core.kernel.packets import Health, HealthPacket
from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.settings_files import read_layer
from loopx_core.kernel.view import State
from loopx_core.loop.agent.run import only_provider
from loopx_core.loop.programs.levels import sandbox_for
from loopx_core.loop.programs.lookup import Lookup
from loopx_core.loop.schedule.start import last_refusals
from loopx_core.state.errors import LoopXError, Refused
from loopx_core.state.settings import Layer, Settings, resolve
from loopx_core.state.values import SETUP, FailureKind, GateState, Goal, TodoStatus
from loopx_core.state.wording import some_of
from loopx_core.system.checkout import Checkout

_GOALS_NAMED = 20
_LATEST_TURNS = 20


class _Live(NamedTuple):
    goal: Goal
    settings: Settings


def health(kernel: Kernel) -> list[HealthPacket]:
    """Redacted packets: for the store, each plugin in use, and whatever keeps a goal from running.

    It raises for no broken part.
    """
    packets = answers(kernel, [parts.store_probe(kernel)])
    try:
        live = _live_goals(kernel.state())
        probes = [
            Probe("settings", partial(parts.settings_faults, kernel, [each.goal for each in live])),
            *parts.plugin_probes(kernel),
            *_provider_probes(kernel, live),
            Probe("repository", partial(_repository, kernel, live)),
            Probe("sandbox", partial(_confinement, kernel, live)),
        ]
        return packets + answers(kernel, probes) + _about_goals(kernel, live)
    except LoopXError as error:
        return packets + parts.redacted(kernel, [unopened(error)])


def unopened(error: LoopXError) -> HealthPacket:
    """For a project whose settings or store cannot be read, so that nothing else can be asked."""
    if isinstance(error, Refused):
        advice = "Correct it. Until then nothing can run, and nothing else can be looked at."
        return HealthPacket(Health.FAILING, str(error), advice, name="settings")
    return evolve(failing(error), name="store")


def agent_health(state: State, settings: Layer) -> HealthPacket | None:
    """What keeps the agent from starting that `settings` name, over the project's. None if nothing.

    It is for the `health` hook of a capability that gives todos agents of its own.
    """
    return _agent_fault(Kernel.behind(state).as_loop(), None, settings)


def _agent_fault(kernel: Kernel, goal: str | None, settings: Layer) -> HealthPacket | None:
    try:
        chosen = resolve([*kernel.state().layers(goal), settings])
        for name in chosen.providers:
            packet = provider_health(kernel, name, goal, settings=settings)
            if packet and packet.status is not Health.OK:
                return packet
    except LoopXError as error:
        return failing(error)
    fault = kernel.root and _command_fault(Lookup(kernel.root), chosen, in_git=True)
    return HealthPacket(Health.FAILING, fault) if fault else None


def _live_goals(state: State) -> list[_Live]:
    shared, widest = state.layers(), state.settings()
    return [_Live(goal, _settings(widest, shared, goal)) for goal in goals_that_can_run(state)]


def _settings(widest: Settings, shared: list[Layer], goal: Goal) -> Settings:
    return resolve([*shared, goal.settings], f"Goal {goal.id}") if goal.settings else widest


def _provider_probes(kernel: Kernel, live: Sequence[_Live]) -> Iterator[Probe]:
    users: dict[str, list[_Live]] = {name: [] for name in kernel.plugins.names(PluginKind.PROVIDER)}
    for each in live:
        for name in each.settings.providers:
            users.setdefault(name, []).append(each)
    for name in kernel.state().settings().providers:
        users.setdefault(name, [])
    for name, its_users in users.items():
        mend = partial(_choose_another, kernel, name, its_users)
        yield Probe(name, partial(_provider, kernel, name, its_users), mend)


def _choose_another(kernel: Kernel, name: str, users: Sequence[_Live]) -> str:
    own = [each.goal.id for each in users if "provider" in each.goal.settings]
    steps = [f"Choose another: loopx goal set {id} --provider NAME" for id in own[:_GOALS_NAMED]]
    if name in kernel.state().settings().providers:
        is_projects = kernel.root and "provider" in read_layer(kernel.root / "loopx.toml")
        file = "loopx.toml" if is_projects else kernel.home / "settings.toml"
        steps.append(f"Correct `provider` in {file}.")
    return "\n".join(steps) or "Mend the plugin, or uninstall it."


def _provider(kernel: Kernel, name: str, users: Sequence[_Live]) -> list[HealthPacket]:
    """A provider that cannot run is a fault only where a goal, or the project, names it."""
    if not users:
        packet = provider_health(kernel, name)
        is_named = name in kernel.state().settings().providers
        if packet and packet.status is not Health.OK and not is_named:
            packet = evolve(packet, status=Health.OK, summary=f"No goal uses it: {packet.summary}")
        return [packet] if packet else []
    alike: dict[str, list[str]] = {}
    for goal, settings in users:
        alike.setdefault(repr(settings.tables.get(name)), []).append(goal.id)
    asked = [(provider_health(kernel, name, ids[0]), ids) for ids in alike.values()]
    faults = [
        evolve(packet, advice=f"{packet.advice}\nIt is needed by {_named(ids)}.".strip())
        for packet, ids in asked
        if packet and packet.status is not Health.OK
    ]
    return faults or _refused_key(kernel.state(), name) or [p for p, _ in asked[:1] if p]


def _refused_key(state: State, provider: str) -> list[HealthPacket]:
    """No provider can tell whether its key is good without spending, so its last turn does."""
    for evidence in state.evidence(kind="turn.finished", newest=True, limit=_LATEST_TURNS):
        turn = state.turn(evidence.subject.removeprefix("turn/"))
        if turn.provider == provider:
            if turn.failure is not FailureKind.AUTH:
                break
            summary = f"Its key was refused on its last turn. {turn.reason}"
            advice = "Sign in again, or set a key that works. The next turn will show if it does."
            return [HealthPacket(Health.WARNING, summary, advice)]
    return []


def _named(goals: Sequence[str]) -> str:
    return f"{'goal' if len(goals) == 1 else 'goals'} {some_of(goals)}"


def _repository(kernel: Kernel, live: Sequence[_Live]) -> None:
    if live and kernel.root:
        Checkout(kernel.root).require_filters()


def _confinement(kernel: Kernel, live: Sequence[_Live]) -> list[HealthPacket]:
    if not live:  # Nothing needs a sandbox yet, but a newcomer wants to know that there is one.
        packet = _confinement_of(kernel, kernel.state().settings(), "new goals")
        return [
            evolve(packet, status=Health.WARNING) if packet.status is Health.FAILING else packet
        ]
    alike: dict[tuple[object, ...], list[_Live]] = {}
    for each in live:
        asks = each.settings.unconfined, each.settings.sandbox, each.settings.sandbox_network
        alike.setdefault((*asks, repr(each.settings.tables.get("plugins"))), []).append(each)
    packets = (
        _confinement_of(kernel, group[0].settings, _named([each.goal.id for each in group]))
        for group in alike.values()
    )
    return list({packet.summary: packet for packet in packets}.values())


def _confinement_of(kernel: Kernel, settings: Settings, goals: str) -> HealthPacket:
    try:
        sandbox = sandbox_for(settings, kernel=kernel)
    except LoopXError as error:
        packet = failing(error)
        return evolve(packet, summary=f"For {goals}: {packet.summary}")
    if sandbox is None:
        summary = f"The agents of {goals} can do all that you can."
        return HealthPacket(Health.WARNING, summary, "Remove the setting `unconfined`.")
    return HealthPacket(Health.OK, f"Agents and checks are confined by {sandbox.plugin()}.")


def _about_goals(kernel: Kernel, live: Sequence[_Live]) -> list[HealthPacket]:
    faults = sorted(_goal_faults(kernel, live), key=lambda packet: packet.status != Health.FAILING)
    if rest := faults[_GOALS_NAMED:]:
        summary = f"There are {len(rest):,} more faults of goals."
        advice = "They show once those above are mended."
        faults[_GOALS_NAMED:] = [HealthPacket(rest[0].status, summary, advice, name="goals")]
    return parts.redacted(kernel, faults)


def _goal_faults(kernel: Kernel, live: Sequence[_Live]) -> Iterator[HealthPacket]:
    state, lookup = kernel.state(), Lookup(kernel.root) if kernel.root else None
    gates = {g.goal: g for g in state.gates(state=GateState.OPEN) if g.kind == SETUP}
    refusals = last_refusals(kernel)
    for goal, settings in live:
        found = list(_missing_programs(lookup, goal, settings)) if lookup else []
        found += _next_todos_faults(kernel, state, lookup, goal)
        if (gate := gates.get(goal.id)) and not found:
            cause, _, advice = gate.question.partition("\n")
            advice += f"\nOnce that is mended, let it try again: loopx gate approve {gate.id}"
            found.append(HealthPacket(Health.FAILING, cause, advice.strip()))
        elif (refusal := refusals.get(goal.id)) and not found:
            cause, _, advice = refusal.partition("\n")
            advice += f"\nOnce that is mended, start it again: loopx run {goal.id}"
            summary = f"Its last run could not start. {cause}"
            found.append(HealthPacket(Health.WARNING, summary, advice.strip()))
        yield from (evolve(packet, name=f"goal {goal.id}") for packet in found)
    yield from _without_agent(kernel, live)


def _missing_programs(lookup: Lookup, goal: Goal, settings: Settings) -> Iterator[HealthPacket]:
    in_git = not goal.unmerged  # Work that has landed may have added a file.
    mend = f"Install or commit it, or correct the {{0}}: loopx goal set {goal.id} --{{0}} CMD"
    if fault := _command_fault(lookup, settings, in_git=in_git):
        yield HealthPacket(Health.FAILING, fault, mend.format("command"))
    if settings.preflight and (fault := _look_up(lookup, settings.check, settings, in_git)):
        yield HealthPacket(Health.FAILING, f"The check cannot start: {fault}", mend.format("check"))


def _next_todos_faults(
    kernel: Kernel, state: State, lookup: Lookup | None, goal: Goal
) -> Iterator[HealthPacket]:
    """A todo may have an agent and a check of its own. Its work may add the check's files."""
    for todo in state.todos(goal.id, status=TodoStatus.READY, limit=1):
        if not todo.settings:
            return
        settings, mend = state.settings(goal.id, todo.id), f"Correct it: loopx todo set {todo.id}"
        if lookup and (fault := _look_up(lookup, todo.check, settings, in_git=False)):
            summary = f"The check of {todo.id} cannot start: {fault}"
            yield HealthPacket(Health.FAILING, summary, f"{mend} --check CMD")
        own = next((name for name in ("provider", "command") if name in todo.settings), "")
        if own and not todo.assignee:  # An assignee's agent is its capability's to ask about.
            ask = partial(_agent_fault, kernel, goal.id, todo.settings)
            for packet in answers(kernel, [Probe(todo.id, ask)]):
                advice = f"{packet.advice}\n{mend} --set {own}={own.upper()}".strip()
                yield evolve(packet, summary=f"{todo.id}: {packet.summary}", advice=advice)


def _command_fault(lookup: Lookup, settings: Settings, *, in_git: bool) -> str:
    if "command" not in settings.providers:
        return ""
    fault = (
        _look_up(lookup, settings.command, settings, in_git) if settings.command else "none is set."
    )
    return fault and f"The agent's command cannot start: {fault}"


def _look_up(lookup: Lookup, command: str, settings: Settings, in_git: bool) -> str:
    if settings.setup:  # It may install anything.
        return ""
    return lookup.fault(
        command, brought=None if settings.in_place else settings.copy, in_git=in_git
    )


def _without_agent(kernel: Kernel, live: Sequence[_Live]) -> Iterator[HealthPacket]:
    """Only a warning: their todos may name agents of their own, or be done outside the loop."""
    lacking = [
        each
        for each in live
        if not (each.settings.providers or each.goal.spent.turns)
        and not any("assignee" in table for table in each.settings.tables.values())
    ]
    if not lacking:
        return
    try:
        only_provider(kernel, lacking[0].settings)
    except Exception as error:
        ids = [each.goal.id for each in lacking]
        packet = failing(LoopXError(str(error).replace("goal set", f"goal set {ids[0]}")))
        yield evolve(packet, status=Health.WARNING, name=_named(ids))
