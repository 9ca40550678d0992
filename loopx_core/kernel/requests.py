"""What `Kernel` does for a caller who ingests, validates, writes or projects."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from attrs import evolve

from loopx_core.kernel.packets import Section, Source, Surface
from loopx_core.kernel.pipeline import Applied, Transition, Vetoed, blame, problems
from loopx_core.kernel.plugins import PluginKind
from loopx_core.kernel.view import State
from loopx_core.state.convert import stored
from loopx_core.state.errors import Forbidden, Problem, Refused
from loopx_core.state.observations import Observation
from loopx_core.state.operations import Note, Operation
from loopx_core.state.redaction import redact, redact_data
from loopx_core.state.values import Evidence, Scope

if TYPE_CHECKING:
    from loopx_core.kernel.handle import Kernel

Change: TypeAlias = (
    Transition
    | Observation
    | Operation
    | Iterable[Operation]
    | Callable[[State], Iterable[Operation]]
)


class Ingested(NamedTuple):
    """What `Kernel.ingest` found. Nothing has been written yet."""

    transition: Transition
    validation_errors: tuple[Problem, ...]

    @property
    def is_valid(self) -> bool:
        return not self.validation_errors


def ingest(kernel: "Kernel", capability: str, source: Source) -> Ingested:
    hooks = kernel.plugins.hooks(capability)
    try:
        observation = hooks.ingest(source, kernel._view(capability, source.goal))
    except Exception as error:
        found = tuple(blame(capability, error))

        def refuse(state: State) -> Iterable[Operation]:
            raise Vetoed(*found)

        return Ingested(Transition(refuse, capability), found)
    errors = validate(kernel.for_capability(capability), observation)
    return Ingested(Transition(observation, capability, observation.scope), errors)


def validate(kernel: "Kernel", observation: Observation) -> tuple[Problem, ...]:
    plugins, layers = kernel.plugins, kernel.state().layers(observation.goal)
    names = set(plugins.enabled(PluginKind.CAPABILITY, layers))
    names |= {kernel.capability}.intersection(plugins.names(PluginKind.CAPABILITY))
    views = {name: kernel._view(name, observation.goal, observation.todo) for name in sorted(names)}
    return tuple(problems(plugins, observation, views))


def apply(kernel: "Kernel", change: Change, key: str, scope: Scope) -> Applied:
    transition = _as_transition(change, kernel.capability, scope)
    try:
        return kernel._transact(lambda pipeline: pipeline.run(transition), transition.scope, key)[1]
    except (Vetoed, Forbidden) as refusal:
        record(kernel, refusal.problems, "", transition.scope)
        raise


def _as_transition(change: Change, capability: str, scope: Scope) -> Transition:
    if isinstance(change, Operation):
        return Transition((change,), capability, scope)
    if isinstance(change, Transition):
        return change if change.capability else evolve(change, capability=capability)
    if isinstance(change, Observation):
        return Transition(change, capability, change.scope)
    return Transition(change if callable(change) else tuple(change), capability, scope)


def record(
    kernel: "Kernel", evidence: Note | Sequence[Problem], key: str, scope: Scope
) -> Evidence:
    if not isinstance(evidence, Note):
        summary = "; ".join(map(str, evidence[:3]))[:1000]
        evidence = Note("change.refused", summary, data=list(evidence[:1000]))
    notes = [evidence]
    _, applied = kernel._transact(
        lambda p: p.apply(notes, kernel.actor, kernel.capability), scope, key
    )
    return applied.evidence[-1]


def project(
    kernel: "Kernel", surface: Surface, goal: str | None, todo: str | None, public: bool
) -> list[Section]:
    sections, plugins, secrets = [], kernel.plugins, kernel.secrets
    for name in plugins.enabled(PluginKind.CAPABILITY, kernel.state().layers(goal)):
        try:
            view = kernel._view(name, goal, todo, public)
            found = plugins.hooks(name).project(Surface(surface), view)
            data = redact_data([stored.unstructure(section) for section in found], secrets)
            sections += [stored.structure(each | {"capability": name}, Section) for each in data]
        except Exception as error:
            cause = redact(str(Refused(*blame(name, error))), secrets)
            if surface != Surface.BRIEF:
                sections.append(Section(name, cause, capability=name))
    return sections
