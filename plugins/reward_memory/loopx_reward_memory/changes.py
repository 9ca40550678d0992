"""What can be asked of memory, besides ingesting: who may ask, and what is written."""

from collections.abc import Iterable, Iterator

import attrs

from loopx_core import Operation, Role, Scope, State, redact, structure

from .capability import MemoryChange
from .memory import (
    LONGEST_NOTE,
    OWNERS_KINDS,
    Basis,
    Kind,
    Memory,
    Origin,
    erase,
    free_id,
    keep,
    load,
    masked,
    note_id,
    said_again,
)
from .outcomes import reward_of, store
from .rules.rulebook import Rulebook

_BASES = {Role.OWNER: Basis.OWNER, Role.AGENT: Basis.CLAIM}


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


def text_problems(text: str, kind: Kind) -> Iterator[str]:
    if not text:
        yield "A memory cannot be empty."
    if len(text) > LONGEST_NOTE:
        yield f"A {kind} holds at most {LONGEST_NOTE:,} characters. Ingest longer text."
    if not is_unicode(text):
        yield "This is not valid Unicode text."


@attrs.frozen(kw_only=True)
class Remember(MemoryChange):
    text: str
    kind: Kind
    source: str
    seconds: float | None
    cues: tuple[str, ...] = ()

    def problems(self, state: State) -> Iterator[str]:
        yield from scope_problems(self, state)
        yield from text_problems(self.text, self.kind)
        if not is_unicode(self.source):
            yield "The source is not valid Unicode text."
        if self.seconds is not None and not 0 < self.seconds < 1e9:
            yield "A memory must expire in the future, and within 30 years."
        if self.kind is Kind.DOCUMENT:
            yield "Documents are ingested. See: loopx memory ingest --help"
        elif self.kind in (Kind.POLICY, Kind.CORRECTION) and state.actor.role is not Role.OWNER:
            yield f"Only the owner can write a {self.kind}."
        elif self.kind is Kind.PREFERENCE:
            yield from not_for_agents(state, "state the owner's preference")

    def operations(self, state: State) -> Iterable[Operation]:
        new = self._memory(state)
        if self.kind in OWNERS_KINDS and new.basis is Basis.OWNER:
            book = Rulebook(state, self.scope)
            book.add(new)
            return book.operations()
        old = self.holder(state)
        if old is None:
            return keep(state, attrs.evolve(new, id=free_id(state, new.id)))
        if new.basis is Basis.CLAIM and not old.expired(state.now):
            return ()  # Saying it again must not let an agent take a memory over, or add weight.
        again = attrs.evolve(said_again(old, new), expires_at=new.expires_at)
        if new.basis is not Basis.PLUGIN or old.basis is Basis.CLAIM:
            again = attrs.evolve(again, source=new.source, basis=new.basis)
        return keep(state, attrs.evolve(again, retired="") if new.basis is Basis.OWNER else again)

    def holder(self, state: State) -> Memory | None:
        """The stored memory that says this."""
        new = masked(self._memory(state))
        if self.kind in OWNERS_KINDS and new.basis is Basis.OWNER:
            return Rulebook(state, self.scope).twin_of(new)
        # Format 1 made the id of the text exactly as it was typed.
        for id in (note_id(self.kind, self.scope, self.goal, self.text), new.id):
            while old := load(state, f"{self.kind}/{id}"):
                if _plain(old.text) == _plain(new.text) and old.place == new.place:
                    return old
                id = note_id(id)
        return None

    def _memory(self, state: State) -> Memory:
        basis = _BASES.get(state.actor.role, Basis.PLUGIN)
        named = self.source and basis is not Basis.CLAIM
        source = redact(self.source) if named else str(state.actor)
        return Memory(
            id=note_id(self.kind, self.scope, self.goal, _plain(self.text)),
            kind=self.kind,
            text=self.text,
            source=source,
            scope=self.scope,
            goal=self.goal,
            expires_at=self.seconds and state.now + self.seconds,
            basis=basis,
            cues=self.cues,
            origins=(Origin(source),),
        )


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".!")


@attrs.frozen(kw_only=True)
class Rate(MemoryChange):
    key: str
    helped: bool

    def problems(self, state: State) -> Iterator[str]:
        return not_for_agents(state, "reward a memory")

    def operations(self, state: State) -> Iterator[Operation]:
        earned = reward_of(state, self.key).after(helped=self.helped)
        yield store(self.key, earned, f"{'credit' if self.helped else 'debit'} from {state.actor}")


@attrs.frozen(kw_only=True)
class Forget(MemoryChange):
    keys: tuple[str, ...]

    def problems(self, state: State) -> Iterator[str]:
        if state.actor.role is Role.OWNER:
            return
        owners = (f"{Kind.POLICY}/", f"{Kind.CORRECTION}/")
        if self.scope is Scope.USER or any(key.startswith(owners) for key in self.keys):
            yield "Only the owner can forget a policy, a correction, or a memory of the user's."
        else:
            yield from not_for_agents(state, "forget a memory")

    def operations(self, state: State) -> Iterator[Operation]:
        for key in self.keys:
            yield from erase(state, key, self.scope)
