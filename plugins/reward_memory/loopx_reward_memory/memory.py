"""What a memory is, and how it is kept in the kernel's records.

    KIND/ID                    a memory that is not a document
    document/CORPUS/DIGEST     a document
    corpus/CORPUS              a corpus
    original/KEY               private: a memory as it was given, if it held a credential
    reward/KEY                 a memory's outcomes in this project

A key stays in the chain after `forget`, so keys are made of digests and never of text.
"""

import json
from collections.abc import Iterator, Mapping
from enum import StrEnum

import attrs

from loopx_core import (
    JSON,
    NotFound,
    PutRecord,
    Record,
    Scope,
    State,
    Visibility,
    digest_of,
    redact,
    redact_data,
)

CHAINS = (Scope.PROJECT, Scope.USER)
#: The longest memory that is not a document, in characters.
LONGEST_NOTE = 4000


class Kind(StrEnum):
    """What a memory is, which decides when it reaches a brief."""

    POLICY = "policy"
    PREFERENCE = "preference"
    LESSON = "lesson"
    CONTEXT = "context"
    DOCUMENT = "document"


NOTE_KINDS = tuple(kind for kind in Kind if kind is not Kind.DOCUMENT)


@attrs.frozen(kw_only=True)
class Memory:
    """`goal` is set only in the goal's scope.

    A lesson that was `learned` from the loop has the `todo` that it came from. A document that
    is `from_file` has the file as its `source`. `after` is the key of the document before it.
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

    @property
    def key(self) -> str:
        if self.corpus_id is None:
            return f"{self.kind}/{self.id}"
        return Corpus(self.corpus_id, self.scope, self.goal).key_of(self.id)

    @property
    def place(self) -> str:
        return place_of(self.scope, self.goal)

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


def _masked_names(data: JSON, name: str = "") -> JSON:
    """What the kernel trusts in its own values: the names of fields, and a field named `token`."""
    if isinstance(data, dict):
        return {redact(key, ()): _masked_names(value, key) for key, value in data.items()}
    if isinstance(data, list):
        return [_masked_names(value, name) for value in data]
    if name == "token" and isinstance(data, str):
        return redact(f"token={data}", ()).removeprefix("token=")
    return data
