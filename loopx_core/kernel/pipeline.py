"""The road that every change takes: validate, transition, persist, in one transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from attrs import frozen

from loopx_core.kernel.draft import Draft
from loopx_core.kernel.erasing import Erased
from loopx_core.kernel.host import Host
from loopx_core.kernel.open_project import OpenProject
from loopx_core.kernel.plugins import PluginFault, PluginKind
from loopx_core.kernel.view import State
from loopx_core.state import rules
from loopx_core.state.chain import USER, Entry, as_evidence, digest_of
from loopx_core.state.errors import LoopXError, Problem, Refused
from loopx_core.state.observations import ChangeRequested, GateResolved, Observation
from loopx_core.state.operations import (
    CancelTodo,
    ClaimTodo,
    Configure,
    EditGoal,
    EditTodo,
    FinishTodo,
    Note,
    Operation,
    PostponeTodo,
    ReleaseTodo,
    ReopenTodo,
    ResolveGate,
    SetGoalState,
    SteerGoal,
    WithdrawGate,
)
from loopx_core.state.rules import graph
from loopx_core.state.values import LOOP, Actor, Evidence, Gate, Goal, Role, Scope, Todo
from loopx_core.store.protocol import EntryQuery, Reader, StoreFault
from loopx_core.store.retry import patiently
from loopx_core.system.faults import fault_point

T = TypeVar("T")

_MAX_REACTIONS = 100_000
_ON_A_GOAL = (EditGoal, SetGoalState, SteerGoal)
_ON_A_TODO = (CancelTodo, ClaimTodo, EditTodo, FinishTodo, PostponeTodo, ReleaseTodo, ReopenTodo)
_ON_A_GATE = (ResolveGate, WithdrawGate)


@frozen
class Transition:
    """A change to make: operations, or a function of the state, or an observation.

    The function and the hooks run inside the transaction. `capability` is the one that the
    change belongs to; its hooks run even where it is not enabled.
    """

    change: Sequence[Operation] | Callable[[State], Iterable[Operation]] | Observation
    capability: str = ""
    scope: Scope = Scope.PROJECT


class Applied:
    """What a transition wrote. If its key had been used, `repeated`, and what it wrote then."""

    def __init__(
        self,
        chain: str,
        entries: Sequence[Entry],
        repeated: bool = False,
        erased: Erased | None = None,
    ) -> None:
        self.erased = erased
        self._chain, self._entries, self.repeated = chain, entries, repeated

    @property
    def evidence(self) -> list[Evidence]:
        return [as_evidence(self._chain, e) for e in self._entries if e.kind != "project.created"]

    def ids(self, kind: str) -> list[str]:
        """The ids that a kind of evidence was about: `ids("todo.added")` gives the new todos."""
        return [e.subject.partition("/")[2] for e in self._entries if e.kind == kind]


class Vetoed(Refused):
    """A capability found a problem."""


class Crash(Problem):
    """A capability could not give its answer. No change to what it was shown would help."""

    __slots__ = ()


class Pipeline:
    """Runs hooks and rules on one draft."""

    def __init__(self, opened: OpenProject, draft: Draft) -> None:
        self._plugins, self.draft, self._asker = opened.plugins, draft, draft.actor

    def run(self, transition: Transition) -> None:
        change, owner = transition.change, transition.capability
        if isinstance(change, Observation):
            self.observe(change, also=owner)
            return
        operations = tuple(
            change(self.draft.view(owner, self._asker)) if callable(change) else change
        )
        goal, todo = self._about(operations[0]) if operations else (None, None)
        request = ChangeRequested(
            operations=operations, goal=goal, todo=todo, scope=transition.scope, capability=owner
        )
        # Otherwise a capability that is broken could not be switched off.
        names = (
            []
            if all(map(_only_switches, operations))
            else self._enabled(*self._goals(operations), also=owner)
        )
        self._refuse_problems(request, names)
        self.apply(operations, self._asker, owner)
        self._transition(request, names)

    def request(self, operations: Sequence[Operation], actor: Actor) -> None:
        """Run operations down the whole road as somebody else's request."""
        asker, self._asker = self._asker, actor
        try:
            self.run(Transition(operations))
        finally:
            self.draft.actor = self._asker = asker

    def apply(
        self, operations: Iterable[Operation], actor: Actor = LOOP, capability: str = ""
    ) -> None:
        draft = self.draft
        draft.actor, draft.capability = actor, capability
        for operation in operations:
            rules.apply(draft, operation)
        graph.link(draft)
        draft.actor, draft.capability = self._asker, ""

    def observe(self, observation: Observation, also: str = "") -> None:
        """Let every enabled capability veto the observation, then act on it."""
        names = self._enabled(observation.goal, also=also)
        self._refuse_problems(observation, names)
        self._transition(observation, names)

    def announce(self, observation: Observation) -> None:
        """Let capabilities react to what cannot be vetoed. One that fails is noted and undone."""
        for name in self._enabled(observation.goal):
            try:
                with self.draft.attempt():
                    self._transition(observation, [name])
            except Refused as error:
                goal, todo = observation.goal, observation.todo
                self.apply([Note("capability.failed", f"{name}: {error}", goal=goal, todo=todo)])

    def react(self) -> None:
        """Hand on the events that the rules raised, and those that follow from them."""
        for _ in range(_MAX_REACTIONS):
            if not self.draft.events:
                return
            event = self.draft.events.pop(0)
            if isinstance(event, GateResolved):
                self.observe(event, also=event.gate.capability)
            else:
                self.announce(event)
        raise Refused("Capabilities keep reacting to each other. Nothing was changed.")

    def _enabled(self, *goals: str | None, also: str = "") -> list[str]:
        installed = self._plugins.names(PluginKind.CAPABILITY)
        names = {also}.intersection(installed)
        for goal in (goals or (None,)) if installed else ():
            known = (
                goal if goal and self.draft.chain != USER and self.draft.find(Goal, goal) else None
            )
            names.update(self._plugins.enabled(PluginKind.CAPABILITY, self.draft.layers(known)))
        return sorted(names)

    def _goals(self, operations: Sequence[Operation]) -> set[str | None]:
        return {self._about(operation)[0] for operation in operations}

    def _about(self, operation: Operation) -> tuple[str | None, str | None]:
        """The goal and the todo that an operation names, as far as they exist."""
        goal, todo = getattr(operation, "goal", None), getattr(operation, "todo", None)
        if goal or self.draft.chain == USER:
            return goal, todo
        if isinstance(operation, _ON_A_TODO):
            todo = operation.id
        if todo and (found := self.draft.find(Todo, todo)):
            return found.goal, found.id
        if isinstance(operation, _ON_A_GATE) and (gate := self.draft.find(Gate, operation.id)):
            return gate.goal, gate.todo
        if isinstance(operation, _ON_A_GOAL) and self.draft.find(Goal, operation.id):
            return operation.id, None
        return None, None

    def _refuse_problems(self, observation: Observation, names: Sequence[str]) -> None:
        views = {name: self.draft.view(name, self._asker, observation) for name in names}
        if found := problems(self._plugins, observation, views):
            raise Vetoed(*found)

    def _transition(self, observation: Observation, names: Sequence[str]) -> None:
        for name in names:
            try:
                hooks = self._plugins.hooks(name)
                operations = hooks.transition(
                    observation, self.draft.view(name, self._asker, observation)
                )
                if operations:
                    self.apply(operations, Actor(Role.CAPABILITY, name), name)
            except Exception as error:
                self.draft.actor, self.draft.capability = self._asker, ""
                raise Vetoed(*blame(name, error)) from error


def _only_switches(operation: Operation) -> bool:
    if isinstance(operation, EditGoal) and operation.objective is not None:
        return False
    return isinstance(operation, Configure | EditGoal) and all(
        name.startswith("plugins.") for name in operation.settings
    )


def problems(plugins: Host, observation: Observation, views: Mapping[str, State]) -> list[Problem]:
    """What the validators find. One that cannot run is a problem, and is never skipped."""
    found: list[Problem] = []
    for name, view in views.items():
        try:
            found += plugins.hooks(name).validate(observation, view)
        except Exception as error:
            found += blame(name, error)
    return found


def blame(capability: str, error: Exception) -> list[Problem]:
    """A hook's exception as problems. The store's own faults are not the capability's."""
    if isinstance(error, StoreFault):
        raise error
    if isinstance(error, Refused):
        return [Problem(p.message, p.where, capability) for p in error.problems]
    if isinstance(error, LoopXError) and not isinstance(error, PluginFault):
        return [Problem(str(error), "", capability)]
    cause = str(error) if isinstance(error, PluginFault) else _described(capability, error)
    advice = f"Mend it, or turn it off: loopx plugins disable {capability}"
    return [Crash(f"{cause}\n{advice}", "", capability)]


def _described(capability: str, error: Exception) -> str:
    from traceback import extract_tb

    frame = extract_tb(error.__traceback__)[-1]
    place = f"{'/'.join(frame.filename.split('/')[-2:])}:{frame.lineno}"
    return f"The capability {capability} failed at {place}: {type(error).__name__}: {error}"


def transact(
    opened: OpenProject,
    actor: Actor,
    body: Callable[[Pipeline], T],
    *,
    scope: Scope = Scope.PROJECT,
    key: str = "",
) -> tuple[T | None, Applied]:
    """Run `body` in one durable transaction, unless `key` has been used.

    While the store is unreachable this tries again, and finds out from the chain whether a
    commit that got no answer went through.
    """
    chain = USER if scope == Scope.USER else opened.project
    key = key and digest_of(key)
    result, entries, erased = None, list[Entry](), Erased()

    def attempt() -> tuple[T | None, Applied]:
        nonlocal result, entries, erased
        with opened.store.write(chain) as writer:
            if entries and _has(writer, chain, entries[-1]):
                return result, Applied(chain, entries, erased=erased)
            if key and (earlier := _written_with(writer, chain, key)):
                return None, Applied(chain, earlier, repeated=True)
            fault_point("write.begun")
            pipeline = Pipeline(opened, Draft(opened, writer, chain, actor, key))
            result = body(pipeline)
            pipeline.react()
            pipeline.draft.flush()
            entries, erased = pipeline.draft.entries, pipeline.draft.erased
            fault_point("write.flushed")
        fault_point("write.committed")
        return result, Applied(chain, entries, erased=erased)

    return patiently(attempt)


def _has(reader: Reader, chain: str, entry: Entry) -> bool:
    found = reader.entries(chain, EntryQuery(since=entry.seq - 1, limit=1))
    return bool(found) and found[0].signature == entry.signature


def _written_with(reader: Reader, chain: str, key: str) -> list[Entry]:
    entries = reader.entries(chain, EntryQuery(key=key))
    while entries:
        page = reader.entries(chain, EntryQuery(since=entries[-1].seq, limit=len(entries) * 4))
        if not (more := [entry for entry in page if entry.batch == entries[0].batch]):
            break
        entries += more
    return entries
