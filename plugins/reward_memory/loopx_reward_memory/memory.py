"""What a memory is, and how it is kept in the kernel's records.

    KIND/ID                    a memory that is not a document
    document/CORPUS/DIGEST     a document
    corpus/CORPUS              a corpus
    original/KEY               private: a memory as it was given, if it held a credential
    reward/KEY                 a memory's outcomes in this project

A key stays in the chain after `forget`, so keys are made of digests and never of text.
"""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from enum import StrEnum

import attrs

from loopx_core import (
    JSON,
    DeleteRecord,
    NotFound,
    Operation,
    PutRecord,
    Record,
    Role,
    Scope,
    State,
    Visibility,
    digest_of,
    headline,
    redact,
    redact_data,
)

CHAINS = (Scope.PROJECT, Scope.USER)
#: The longest memory that is not a document, in characters.
LONGEST_NOTE = 4000
_MOST_ORIGINS, _MOST_CUES = 20, 60


class Kind(StrEnum):
    """What a memory is, which decides when it reaches a brief."""

    POLICY = "policy"
    CORRECTION = "correction"
    PREFERENCE = "preference"
    LESSON = "lesson"
    CONTEXT = "context"
    DOCUMENT = "document"


NOTE_KINDS = tuple(kind for kind in Kind if kind is not Kind.DOCUMENT)
#: The kinds that speak for the owner.
OWNERS_KINDS = (Kind.POLICY, Kind.CORRECTION, Kind.PREFERENCE)


class Basis(StrEnum):
    """On whose word a memory rests."""

    OWNER = "owner"
    CHECK = "check"
    PLUGIN = "plugin"
    CLAIM = "claim"


@attrs.frozen
class Origin:
    """One time that a memory was said or learned. `subject` is such as `gate/g1` or `file/X`."""

    label: str
    subject: str = ""
    goal: str | None = None
    todo: str | None = None


def _strings(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(given)


def _origins(given: Iterable[Origin | JSON]) -> tuple[Origin, ...]:
    return tuple(each if isinstance(each, Origin) else Origin(**each) for each in given)


@attrs.frozen(kw_only=True)
class Memory:
    """`goal` is set only in the goal's scope.

    A document that is `from_file` has the file as its `source`, and `after` is the key of the
    document before it. The fields from `basis` on are for the other kinds.
    """

    id: str
    kind: Kind = attrs.field(converter=Kind)
    text: str
    source: str
    scope: Scope = attrs.field(default=Scope.PROJECT, converter=Scope)
    goal: str | None = None
    corpus_id: str | None = None
    metadata: Mapping[str, JSON] = attrs.field(factory=dict)
    expires_at: float | None = None
    learned: bool = False
    from_file: bool = False
    todo: str | None = None
    after: str | None = None
    basis: Basis = attrs.field(converter=Basis)
    about: str = ""
    """What the owner was correcting. These may be an agent's words."""
    cues: tuple[str, ...] = attrs.field(default=(), converter=_strings)
    origins: tuple[Origin, ...] = attrs.field(default=(), converter=_origins)
    times: int = 1
    paths: tuple[str, ...] = attrs.field(default=(), converter=_strings)
    """Patterns as in .gitignore. With any, it is only for work on such files."""
    narrowed: bool = False
    """Whether the owner chose to keep it to related work."""
    retired: str = ""
    """Why it is no longer recalled."""

    @basis.default
    def _basis_of_source(self) -> Basis:
        """Format 1 stored none."""
        if self.source.startswith(f"{Role.AGENT}:"):
            return Basis.CLAIM
        return Basis.CHECK if self.learned and self.source.startswith("turn-") else Basis.OWNER

    @property
    def key(self) -> str:
        if self.corpus_id is None:
            return f"{self.kind}/{self.id}"
        return Corpus(self.corpus_id, self.scope, self.goal).key_of(self.id)

    @property
    def chain(self) -> Scope:
        return Scope.USER if self.scope is Scope.USER else Scope.PROJECT

    @property
    def keys(self) -> set[str]:
        """Every key under which a turn may have used it: a correction can become a policy."""
        if self.kind in OWNERS_KINDS:
            return {f"{kind}/{self.id}" for kind in OWNERS_KINDS}
        return {self.key}

    @property
    def place(self) -> str:
        return place_of(self.scope, self.goal)

    def with_paths(self, text: str) -> str:
        """Its text as an agent must read it: with the files that it is kept to."""
        paths = ", ".join(f"`{pattern}`" for pattern in self.paths)
        return f"Only for work on {paths}: {text}" if paths else text

    @staticmethod
    def split_paths(text: str) -> tuple[str, tuple[str, ...]]:
        """Undoes `with_paths`."""
        if kept := re.fullmatch(r"Only for work on ((?:`[^`]+`(?:, )?)+): (.+)", text):
            return kept[2], tuple(re.findall(r"`([^`]+)`", kept[1]))
        return text, ()

    def expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now


@attrs.frozen
class Corpus:
    """Documents that were ingested under one name. `last` is the key of the latest."""

    id: str
    scope: Scope = attrs.field(converter=Scope)
    goal: str | None
    last: str | None = None

    @property
    def key(self) -> str:
        return f"corpus/{self._digest}"

    @property
    def prefix(self) -> str:
        return f"{Kind.DOCUMENT}/{self._digest}/"

    @property
    def place(self) -> str:
        return place_of(self.scope, self.goal)

    def key_of(self, document: str) -> str:
        return self.prefix + digest_of(document)[:20]

    @property
    def _digest(self) -> str:
        return digest_of(f"{self.scope}/{self.goal or ''}/{self.id}")[:16]


def place_of(scope: Scope, goal: str | None) -> str:
    """A scope, with its goal if it has one: `project`, or `goal dates`."""
    return f"goal {goal}" if goal else scope.value


def places(goal: str | None) -> list[str]:
    """The places whose memories a goal sees, the user's first."""
    return [Scope.USER, Scope.PROJECT, *([place_of(Scope.GOAL, goal)] if goal else [])]


def note_id(*parts: str | None) -> str:
    """The id of a memory that is not a document. The same parts give the same memory."""
    return f"m{digest_of(json.dumps(parts))[:10]}"


def free_id(state: State, id: str, taken: Container[str] = ()) -> str:
    """`id`, or another that follows from it if a memory that was since reworded has it."""
    while id in taken or any(load(state, f"{kind}/{id}") for kind in NOTE_KINDS):
        id = note_id(id)
    return id


def one_line(text: str, width: int) -> str:
    """Masked before it is cut: half a credential would no longer look like one."""
    return headline(" ".join(redact(text).split()), width).encode(errors="replace").decode()


def said_again(old: Memory, new: Memory) -> Memory:
    """`old`, with the weight, the origin and the cues of its repeat."""
    return attrs.evolve(
        old,
        times=old.times + 1,
        origins=tuple(dict.fromkeys([*old.origins, *new.origins]))[-_MOST_ORIGINS:],
        cues=tuple(dict.fromkeys([*new.cues, *old.cues]))[:_MOST_CUES],
    )


def memory_of(record: Record) -> Memory:
    return Memory(**record.value)


def load(state: State, key: str) -> Memory | None:
    """The memory with this key, which is the project's or the user's but never both."""
    record = state.record(key) or state.record(key, scope=Scope.USER)
    return memory_of(record) if record else None


def notes(state: State, *kinds: Kind) -> list[Memory]:
    """The memories of these kinds in every scope, oldest first."""
    records = [r for kind in kinds for c in CHAINS for r in state.records(f"{kind}/", scope=c)]
    return [memory_of(record) for record in sorted(records, key=lambda r: (r.at, r.seq))]


def corpora(state: State, id: str | None = None) -> list[Corpus]:
    """Every corpus, or those of one name: there can be one in each scope."""
    found = (Corpus(**r.value) for c in CHAINS for r in state.records("corpus/", scope=c))
    return sorted((c for c in found if id in (None, c.id)), key=lambda corpus: corpus.id)


def documents(state: State, corpus: Corpus) -> list[Memory]:
    """A corpus's documents, in the order in which they were written."""
    records = state.records(corpus.prefix, scope=corpus.scope)
    return [memory_of(record) for record in sorted(records, key=lambda record: record.seq)]


def named(state: State, id: str, corpus_id: str | None = None) -> list[Memory]:
    """The memories with this id: more than one if several corpora use it."""
    keys = [] if corpus_id else [f"{kind}/{id}" for kind in NOTE_KINDS]
    keys += [corpus.key_of(id) for corpus in corpora(state, corpus_id)]
    return [memory for key in keys if (memory := load(state, key))]


def not_found(id: str) -> NotFound:
    return NotFound(f"There is no memory {id!r:.120}. See: loopx memory list")


def masked(memory: Memory) -> Memory:
    text, metadata = redact_data([memory.text, _masked_names(memory.metadata)])
    unchanged = text == memory.text and metadata == memory.metadata
    return memory if unchanged else attrs.evolve(memory, text=text, metadata=metadata)


def keep(
    state: State, memory: Memory, *, goal: str | None = None, lineage: tuple[str, ...] = ()
) -> Iterator[PutRecord]:
    """The writes that store a memory; none if it is stored already.

    Credentials are masked before the write. The kernel would mask them on the way out, but a
    secret that it knows only from the environment may be gone from there by then.
    """
    key, clean = memory.key, masked(memory)
    old = state.record(key, scope=memory.scope)
    if old is None or memory_of(old) != clean:
        summary = f"{memory.kind} {memory.id}"
        yield PutRecord(key, clean, goal=goal or memory.goal, summary=summary, lineage=lineage)
    if clean is not memory:
        given = {"text": memory.text, "metadata": memory.metadata}
        old = state.record(f"original/{key}", scope=memory.scope)
        if old is None or old.value != given:
            yield PutRecord(f"original/{key}", given, visibility=Visibility.PRIVATE)


def rewrite(state: State, old: Memory | None, new: Memory) -> Iterator[Operation]:
    """The writes that put `new` in the place of `old`, whose key differs if its kind does."""
    if old and old.key != new.key:
        yield from erase(state, old.key, old.scope)
    yield from keep(state, new)


def erase(state: State, key: str, scope: Scope) -> Iterator[DeleteRecord]:
    """Destroy every version of a memory's text, and its reward if that is in the same chain."""
    for each in (key, f"original/{key}", f"reward/{key}"):
        if state.record(each, scope=scope):
            yield DeleteRecord(each, erase=True)


def _masked_names(data: JSON, name: str = "") -> JSON:
    """What the kernel trusts in its own values: the names of fields, and a field named `token`."""
    if isinstance(data, dict):
        return {redact(key, ()): _masked_names(value, key) for key, value in data.items()}
    if isinstance(data, list):
        return [_masked_names(value, name) for value in data]
    if name == "token" and isinstance(data, str):
        return redact(f"token={data}", ()).removeprefix("token=")
    return data
