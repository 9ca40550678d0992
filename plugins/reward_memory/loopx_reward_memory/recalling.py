"""Which memories bear on a task, best first, and why the others that came close do not."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import attrs

from loopx_core import Goal, GoalState, LoopXError, State, is_unmerged

from . import cues
from .cues import Cue
from .indexing import model_for, with_index
from .memory import Basis, Kind, Memory, load, places
from .outcomes import reward_of
from .search.index import Index
from .search.query import Query, search
from .search.ranking import Ranked
from .search.terms import telling_terms
from .task import Task

if TYPE_CHECKING:
    from .search.model import Model

_EFFORT = 500
#: A hit is left out below this share of the best one's relevance.
_RELEVANT = 0.3
#: With a model, a hit this close in meaning is related whatever words it has.
_CLOSE = 0.5
#: The places for preferences and context, and for general lessons, that match nothing.
_RESERVED = 2
#: What a shared cue and a word of the todo's title count for, beside a word that is as rare.
_WEIGHTS = {Cue.FILE: 1.0, Cue.TEST: 2.0, Cue.ERROR: 2.0, Cue.FINDING: 2.0}
_TITLE_WEIGHT = 1.5
_SAME_FAILURE = (Cue.TEST, Cue.ERROR, Cue.FINDING)
_HINTS = (Kind.LESSON, Kind.PREFERENCE, Kind.CONTEXT, Kind.DOCUMENT)


@attrs.frozen
class Verdict:
    """Whether a memory belongs in a brief, and the reason in a sentence."""

    memory: Memory
    wanted: bool
    reason: str

    def refused(self, reason: str) -> "Verdict":
        return Verdict(self.memory, False, reason)


@attrs.frozen
class Recalled:
    corrections: list[Verdict]
    hints: list[Verdict]


def recall_for(state: State, task: Task, limit: int) -> Recalled:
    model = None
    with suppress(LoopXError):  # `health` names it, and the brief goes by words.
        model = model_for(state, task.goal, task.todo)
    return with_index(state, lambda index: _Recall(state, task, index, model, limit).run())


def out_of_reach(state: State, task: Task, memory: Memory) -> str:
    """Why a memory is not for this task, however well it matches. Empty if it may be."""
    if memory.retired:
        return memory.retired
    if memory.expired(state.now):
        return "It has expired."
    if memory.place not in places(task.goal):
        return f"It is kept to {memory.place}."
    if memory.paths and not task.is_within(memory.paths):
        return f"It is kept to {', '.join(memory.paths)}, which this work is not known to touch."
    if any(memory.text.split() == text.split() for text in task.told):
        return "The brief has these words from you already."
    return ""


def has_faded(state: State, memory: Memory) -> str:
    """Why a lesson is recalled only when its own failure comes back. Empty if it has not faded."""
    if memory.kind is not Kind.LESSON:
        return ""
    if reward_of(state, memory.key).faded:
        return "It has faded: it kept being shown without helping."
    files = Cue.FILE.among(memory.cues)
    if not files or not state.root or memory.times > 1:
        return ""
    if any(os.path.lexists(state.root / file) for file in files) or _may_be_unmerged(state, memory):
        return ""
    return f"It has faded: {files[0]} is gone."


def _may_be_unmerged(state: State, memory: Memory) -> bool:
    """The checkout lacks the new files of a goal until that is merged."""
    goals = (state.find(Goal, origin.goal) for origin in memory.origins if origin.goal)
    return any(g.state is not GoalState.DONE or is_unmerged(state, g) for g in goals if g)


def _same_failure(hit: Ranked) -> bool:
    return any(kind.among(hit.why.matched) for kind in _SAME_FAILURE)


class _Recall:
    def __init__(
        self, state: State, task: Task, index: Index, model: "Model | None", limit: int
    ) -> None:
        self._state, self._task, self._index, self._model = state, task, index, model
        self._words = telling_terms(f"{task.text}\n{cues.words_of(task.cues)}")
        weights = {
            kind.of(value): weight
            for kind, weight in _WEIGHTS.items()
            for value in kind.among(task.cues)
        }
        terms = {cues.term_of(cue): cue for cue in weights} | self._words
        by_term = {cues.term_of(cue): weight for cue, weight in weights.items()}
        by_term |= dict.fromkeys(telling_terms(task.text.partition("\n")[0]), _TITLE_WEIGHT)
        self._query = Query(task.text, terms, limit, _EFFORT, by_term)

    def run(self) -> Recalled:
        matched = self._matching(*_HINTS)
        related = [verdict for verdict in matched if verdict.wanted]
        general = [verdict for verdict in self._general() if verdict.wanted]
        standing = self._standing({verdict.memory.key for verdict in related})
        # Reserved places come before the weaker matches, and an agent's claims after all else.
        order = [*related[:1], *standing[:_RESERVED], *related[1:3], *general[:_RESERVED]]
        order += [*related, *standing, *general]
        order.sort(key=lambda verdict: verdict.memory.basis is Basis.CLAIM)
        reasons = {verdict.memory.key: verdict for verdict in related}
        hints: dict[str, Verdict] = {}
        for verdict in [*order, *matched]:
            hints.setdefault(verdict.memory.key, reasons.get(verdict.memory.key, verdict))
        return Recalled(self._matching(Kind.CORRECTION), list(hints.values()))

    def _matching(self, *kinds: Kind) -> list[Verdict]:
        within = self._index.select(places(self._task.goal), kinds)
        hits = search(self._index, self._query, within, self._model)
        judged = [(self._judge(m, hit), hit) for hit in hits if (m := load(self._state, hit.key))]
        # A lesson of the very same failure scores so high that it is no standard for the others.
        usual = [hit.why.relevance for v, hit in judged if v.wanted and not _same_failure(hit)]
        floor = _RELEVANT * max(usual, default=0)
        return [
            verdict.refused(f"{verdict.reason} Others match far better.")
            if verdict.wanted and hit.why.relevance < floor and not _same_failure(hit)
            else verdict
            for verdict, hit in judged
        ]

    def _judge(self, memory: Memory, hit: Ranked) -> Verdict:
        shared = [cue for cue in hit.why.matched if cue in self._task.cues]
        words = [word for word in hit.why.matched if word not in shared]
        parts = [cues.described(cue) for cue in shared[:3]]
        if words:
            parts.append(f"the word{'s' if len(words) > 1 else ''} {', '.join(words[:6])}")
        reason = f"It shares {' and '.join(parts)}." if parts else "It is close in meaning."
        verdict = Verdict(memory, True, reason)
        if not (shared or self._enough(words, hit) or hit.cosine >= _CLOSE):
            return verdict.refused(f"{reason} That is too little.")
        return self._vetted(verdict, same_failure=_same_failure(hit))

    def _enough(self, words: list[str], hit: Ranked) -> bool:
        """The longer both texts are, the more words they share by chance."""
        shorter = min(len(self._words), hit.length)
        return len(words) >= (1 if shorter <= 3 else 2 if shorter <= 24 else 3)

    def _vetted(self, verdict: Verdict, *, same_failure: bool = False) -> Verdict:
        memory, todo = verdict.memory, self._task.todo
        if why := out_of_reach(self._state, self._task, memory):
            return verdict.refused(why)
        sources = {origin.todo for origin in memory.origins} or {memory.todo}
        if todo and sources == {todo}:
            return verdict.refused("It came from this todo, whose brief says more.")
        if not same_failure and (why := has_faded(self._state, memory)):
            return verdict.refused(why)
        return verdict

    def _general(self) -> Iterator[Verdict]:
        """Lessons that do not depend on what the work is about, the weightiest first."""
        within = self._index.select(places(self._task.goal), [Kind.LESSON])
        wanted = [cues.ANY_WORK, *map(Cue.CHECK.of, Cue.CHECK.among(self._task.cues))]
        terms = [cues.term_of(cue) for cue in wanted]
        for key in self._index.weightiest_holding(terms, within, _EFFORT)[: self._query.limit]:
            if memory := load(self._state, key):
                under = "any work" if cues.ANY_WORK in memory.cues else "any work under this check"
                yield self._vetted(Verdict(memory, True, f"It is a mistake that {under} can make."))

    def _standing(self, related: set[str]) -> list[Verdict]:
        state = self._state
        within = self._index.select(places(self._task.goal), [Kind.PREFERENCE, Kind.CONTEXT])
        latest = self._index.latest(within, self._query.limit)
        latest.sort(key=lambda key: (key not in related, -reward_of(state, key).weight))
        found = (memory for key in latest if (memory := load(state, key)))
        verdicts = (Verdict(m, True, f"A {m.kind} is shown when there is room.") for m in found)
        return [verdict for verdict in map(self._vetted, verdicts) if verdict.wanted]
