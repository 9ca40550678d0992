"""Remember, recall, reward and forget, through any handle on the kernel."""

import os
from collections.abc import Iterable, Mapping

import attrs

from loopx_core import JSON, Kernel, LoopXError, Scope, State, structure

from . import cues
from .capability import NAME
from .changes import Rate, Remember, scope_of
from .forgetting import forget_memories, passages_of
from .indexing import model_for, with_index
from .memory import Basis, Kind as Kind, Memory, load, masked, named, not_found, places
from .search.query import Query, search
from .search.ranking import Why
from .search.terms import query_terms

_CONTEXT_SECONDS = 86400
#: How much of a query is read, in characters.
LONGEST_QUERY = 20_000


@attrs.frozen(kw_only=True)
class Hit:
    """A recalled memory. A `score` can be compared only with the others of the same recall.

    `claimed` says that it rests on an agent's word alone.
    """

    id: str
    text: str
    score: float
    kind: Kind
    scope: Scope
    goal: str | None
    source: str
    corpus_id: str | None
    metadata: Mapping[str, JSON]
    claimed: bool


def remember(
    kernel: Kernel,
    text: str,
    *,
    kind: Kind | str = Kind.LESSON,
    scope: Scope | str | None = None,
    goal: str | None = None,
    expires: float | None = None,
    source: str = "",
) -> str:
    """Store a memory and return its id. A repeat adds weight to the memory that is there.

    `scope` is the project's unless there is a `goal`. `expires` is in seconds from now, and is a
    day for working context. `source` is shown in briefs, and defaults to the kernel's actor.
    """
    kind = structure(kind, Kind, origin="kind")
    if expires is None and kind is Kind.CONTEXT:
        expires = _CONTEXT_SECONDS
    change = Remember(
        text=text.strip(),
        kind=kind,
        source=source,
        seconds=expires,
        scope=scope_of(scope, goal),
        goal=goal,
    )
    if kernel.root and change.scope is not Scope.USER:
        files = cues.Cue.FILE.among(cues.named_in(text))
        there = (file for file in files if os.path.lexists(kernel.root / file))
        change = attrs.evolve(change, cues=tuple(map(cues.Cue.FILE.of, there)))
    own = kernel.for_capability(NAME)
    own.apply_transition(change)
    if stored := change.holder(own.state()):
        return stored.id
    raise LoopXError("The memory was forgotten or changed as soon as it was stored.")


def recall(
    kernel: Kernel,
    query: str,
    *,
    corpus_id: str | None = None,
    kind: Kind | str | None = None,
    goal: str | None = None,
    limit: int = 10,
) -> list[Hit]:
    """The best memories of the project, the user and `goal`, best first.

    `query` is plain text, whatever quotes or operators it holds.
    """
    state = kernel.for_capability(NAME).state()
    kinds = [structure(kind, Kind, origin="kind")] if kind else []
    return [
        Hit(
            id=memory.id,
            text=memory.text,
            score=why.score,
            kind=memory.kind,
            scope=memory.scope,
            goal=memory.goal,
            source=memory.source,
            corpus_id=memory.corpus_id,
            metadata=memory.metadata,
            claimed=memory.basis is Basis.CLAIM,
        )
        for memory, why in ranking(state, query, limit, goal, kinds, corpus_id)
    ]


def reward(
    kernel: Kernel, id: str, *, helped: bool = True, corpus_id: str | None = None, key: str = ""
) -> None:
    """Credit a memory, or debit it. A second call with the same `key` does nothing."""
    own = kernel.for_capability(NAME)
    memory = one(own.state(), id, corpus_id)
    own.apply_transition(Rate(key=memory.key, helped=helped), key=key)


def forget(kernel: Kernel, id: str, *, corpus_id: str | None = None) -> int:
    """Destroy a memory, or every passage of the Markdown file `id`. Returns how many went."""
    own = kernel.for_capability(NAME)
    memories = whole(own.state(), id, corpus_id)
    forget_memories(own, memories)
    return len(memories)


def ranking(
    state: State,
    text: str,
    limit: int,
    goal: str | None,
    kinds: Iterable[Kind] = (),
    corpus_id: str | None = None,
) -> list[tuple[Memory, Why]]:
    if limit < 1:
        raise LoopXError("The limit must be 1 or more.")
    goal = goal and state.goal(goal).id
    text = text[:LONGEST_QUERY].encode(errors="replace").decode()
    query, model = Query(text, query_terms(text), limit), model_for(state, goal)
    ranked = with_index(
        state,
        lambda index: search(index, query, index.select(places(goal), [*kinds], corpus_id), model),
    )
    return [(masked(memory), r.why) for r in ranked if (memory := load(state, r.key))]


def one(state: State, id: str, corpus_id: str | None) -> Memory:
    found = named(state, id, corpus_id)
    if not found:
        raise not_found(id)
    if len({memory.corpus_id for memory in found}) > 1:
        choices = ", ".join(sorted({str(memory.corpus_id) for memory in found})[:10])
        raise LoopXError(f"{id!r:.120} is in more than one corpus. Name one: {choices}.")
    return found[0]


def whole(state: State, id: str, corpus_id: str | None) -> list[Memory]:
    """A memory in each scope that has it, and the other passages of its file if it names one."""
    first = one(state, id, corpus_id)
    same = named(state, id, corpus_id)
    return passages_of(state, first) if first.from_file and first.source == id else same
