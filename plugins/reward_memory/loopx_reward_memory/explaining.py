"""Why a memory ranks where it does."""

import json

import attrs

from loopx_core import Duration, State

from .api import ranking
from .cues import described
from .history import Reached, ending
from .memory import Basis, Kind, Memory
from .outcomes import reward_of
from .recalling import has_faded
from .search.ranking import Why

_DEPTH, _OUTCOMES, _BRIEFS = 100, 5, 10


@attrs.frozen
class Explanation:
    """`rank` counts from 1, and is None outside the first hundred. `outcomes` are newest first.

    `why` gives the parts of the score in words, so that the ranking stays free to change.
    """

    query: str | None
    rank: int | None
    score: float | None
    why: tuple[str, ...]
    outcomes: tuple[str, ...]


def explain(state: State, memory: Memory, query: str | None) -> Explanation:
    """With no query, it is ranked for its own text: among the memories that are most like it."""
    subject = f"record:{state.capability}/reward/{memory.key}"
    latest = state.evidence(subject=subject, newest=True, limit=_OUTCOMES)
    outcomes = tuple(e.summary for e in latest if e.kind == "record.put" and not e.erased)
    for rank, (hit, why) in enumerate(ranking(state, query or memory.text, _DEPTH, memory.goal), 1):
        if hit.key == memory.key:
            return Explanation(query, rank, why.score, _parts(why), outcomes)
    return Explanation(query, None, None, (), outcomes)


def explanation_text(state: State, memory: Memory, explanation: Explanation) -> str:
    earned = reward_of(state, memory.key)
    lines = [
        f"{memory.kind} {memory.id} ({memory.place}), from {memory.source}",
        "",
        memory.with_paths(memory.text),
        "",
    ]
    lines += _provenance(state, memory)
    if memory.corpus_id:
        lines.append(f"Corpus: {memory.corpus_id}")
    if memory.metadata:
        lines.append(f"Metadata: {json.dumps(memory.metadata, ensure_ascii=False)}")
    if memory.expires_at is not None:
        left = memory.expires_at - state.now
        lines.append(
            f"Expires in {Duration(left)}." if left > 0 else "Expired: nothing recalls it."
        )
    elif memory.kind is Kind.POLICY and not (memory.retired or memory.paths):
        lines.append("A policy is in every brief, whatever its rank.")
    lines.append(
        f"Reward: +{earned.credits} -{earned.debits}, weight {earned.weight:.2f} (untried: 1)"
    )
    lines += [f"  {outcome}" for outcome in explanation.outcomes]
    return "\n".join([*lines, *_rank_lines(explanation)])


def _provenance(state: State, memory: Memory) -> list[str]:
    lines = [memory.retired or has_faded(state, memory), memory.about]
    if memory.basis is Basis.CLAIM:
        lines.append("It is an agent's claim: no check stands behind it.")
    if memory.times > 1:
        lines.append(f"{memory.times} times: {'; '.join(o.label for o in memory.origins)}")
    if memory.cues and memory.kind is not Kind.POLICY:
        lines.append(f"Recalled by its words; {'; '.join(map(described, memory.cues))}")
    if turns := Reached(state).by(memory):
        shown = ", ".join(f"{turn.id} ({ending(turn)})" for turn in turns[:_BRIEFS])
        lines.append(f"Latest briefs: {shown}")
    return [line for line in lines if line]


def _rank_lines(explanation: Explanation) -> list[str]:
    asked = repr(explanation.query) if explanation.query else "its own text"
    if explanation.rank is None:
        return [f"For {asked} it matches nothing, or ranks below {_DEPTH} others."]
    head = f"Rank {explanation.rank} for {asked}, with a score of {explanation.score:.2f}:"
    return [head, *(f"  {part}" for part in explanation.why)]


def _parts(why: Why) -> tuple[str, ...]:
    parts = [
        ("+", why.words, f"its words: {', '.join(why.matched[:12]) or 'none'}"),
        ("+", why.neighbours, "words in the documents around it"),
        ("+", why.meaning, "closeness in meaning"),
        ("x", why.title if why.title != 1 else 0, "words in its title"),
        ("x", why.reward, "reward"),
    ]
    return tuple(f"{sign} {value:.2f}  {label}" for sign, value, label in parts if value)
