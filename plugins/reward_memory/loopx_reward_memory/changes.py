"""What can be asked of memory, besides ingesting: who may ask, and what is written."""

from collections.abc import Iterable, Iterator

import attrs

from loopx_core import DeleteRecord, Operation, Role, Scope, State, redact, structure

from .capability import MemoryChange
from .memory import LONGEST_NOTE, Kind, Memory, keep, load, note_id
from .outcomes import settle


def scope_of(scope: Scope | str | None, goal: str | None) -> Scope:
    """The scope that was asked for. Left out, it is the goal's if there is a goal."""
    return structure(scope or (Scope.GOAL if goal else Scope.PROJECT), Scope, origin="scope")


def scope_problems(change: MemoryChange, state: State) -> Iterator[str]:
    if change.scope is Scope.GOAL and change.goal:
        state.goal(change.goal)
    elif change.scope is Scope.GOAL:
        yield "Name the goal that this is for."
    elif change.goal:
        yield f"A memory is for one goal or for the {change.scope}'s scope, not both."
    if change.scope is Scope.USER and state.actor.role is not Role.OWNER:
        yield "Only the owner can write to the user's scope, which every project reads."


def not_for_agents(state: State, what: str) -> Iterator[str]:
    if state.actor.role is Role.AGENT:
        yield f"An agent cannot {what}. Ask the owner."


def is_unicode(text: str) -> bool:
    """False for a lone surrogate, which JSON can spell and no index or terminal can hold."""
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in set(text))


def erase(state: State, key: str, scope: Scope) -> Iterator[DeleteRecord]:
    """Destroy every version of a memory's text, and its reward if that is in the same chain."""
    for each in (key, f"original/{key}", f"reward/{key}"):
        if state.record(each, scope=scope):
            yield DeleteRecord(each, erase=True)


@attrs.frozen(kw_only=True)
class Remember(MemoryChange):
    text: str
    kind: Kind
    source: str
    seconds: float | None

    def id(self) -> str:
        return note_id(self.kind, self.scope, self.goal, self.text)

    def problems(self, state: State) -> Iterator[str]:
        yield from scope_problems(self, state)
        if not self.text:
            yield "A memory cannot be empty."
        if len(self.text) > LONGEST_NOTE:
            yield f"A {self.kind} holds at most {LONGEST_NOTE:,} characters. Ingest longer text."
        if not is_unicode(self.text + self.source):
            yield "This is not valid Unicode text."
        if self.seconds is not None and not 0 < self.seconds < 1e9:
            yield "A memory must expire in the future, and within 30 years."
        if self.kind is Kind.DOCUMENT:
            yield "Documents are ingested. See: loopx memory ingest --help"
        elif self.kind is Kind.POLICY and state.actor.role is not Role.OWNER:
            yield "Only the owner can write a policy."
        elif self.kind is Kind.PREFERENCE:
            yield from not_for_agents(state, "state the owner's preference")

    def operations(self, state: State) -> Iterable[Operation]:
        by_agent = state.actor.role is Role.AGENT
        memory = Memory(
            id=self.id(),
            kind=self.kind,
            text=self.text,
            source=redact(self.source) if self.source and not by_agent else str(state.actor),
            scope=self.scope,
            goal=self.goal,
            expires_at=self.seconds and state.now + self.seconds,
        )
        # Saying it again must not let an agent take over a memory, or cut it short.
        old = load(state, memory.key) if by_agent else None
        if old and not old.expired(state.now):
            return ()
        return keep(state, memory)


@attrs.frozen(kw_only=True)
class Judge(MemoryChange):
    key: str
    helped: bool

    def problems(self, state: State) -> Iterator[str]:
        return not_for_agents(state, "reward a memory")

    def operations(self, state: State) -> Iterator[Operation]:
        yield settle(state, self.key, helped=self.helped, by=str(state.actor))


@attrs.frozen(kw_only=True)
class Forget(MemoryChange):
    keys: tuple[str, ...]

    def problems(self, state: State) -> Iterator[str]:
        if state.actor.role is Role.OWNER:
            return
        if self.scope is Scope.USER or any(k.startswith(f"{Kind.POLICY}/") for k in self.keys):
            yield "Only the owner can forget a policy, or a memory in the user's scope."
        else:
            yield from not_for_agents(state, "forget a memory")

    def operations(self, state: State) -> Iterator[Operation]:
        for key in self.keys:
            yield from erase(state, key, self.scope)
