"""Scores candidates: BM25 over a document, its metadata and its neighbours. Pure."""

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs

SATURATION = 1.2
LENGTH_NORMALISATION = 0.3
METADATA_WEIGHT = 2.0
TITLE_BONUS = 0.4
#: What a match counts for, one and two places away. An answer leans on the question before it.
BEFORE, AFTER, QUESTION_BEFORE = (0.3, 0.3), (0.25, 0.15), 0.7
#: With a model: the share of the score that meaning decides, the discount on a neighbour's
#: meaning, and the cosine at which a document is a hit although it shares no word with the query.
MEANING_SHARE, NEARBY_MEANING, CLOSE_IN_MEANING = 0.3, 0.5, 0.3


@attrs.frozen
class Term:
    """A query term, how rare it is, and the terms that stand in for it at a discount."""

    text: str
    spelling: str
    rarity: float
    similar: Mapping[str, float] = attrs.field(factory=dict)


@attrs.frozen
class Candidate:
    """An indexed document. `body` and `metadata` are terms, each with a space on either side."""

    row: int
    key: str
    after: str | None
    length: int
    asks: bool
    title: str
    body: str
    metadata: str
    reward: float


@attrs.frozen
class Meaning:
    """The cosine between the query and each candidate, and its mean over all that was searched."""

    cosines: Mapping[int, float]
    mean: float


@attrs.frozen
class Why:
    """The parts of a score, which is `(words + neighbours + meaning) * title * reward`."""

    matched: tuple[str, ...]
    words: float
    neighbours: float
    meaning: float
    title: float
    reward: float

    @property
    def relevance(self) -> float:
        """From 0 to 1, where 1 is the best match for the query."""
        return self.words + self.neighbours + self.meaning

    @property
    def score(self) -> float:
        return self.relevance * self.title * self.reward


@attrs.frozen
class Ranked:
    """`length` counts the entry's terms. `cosine` is 0 when there is no model."""

    key: str
    why: Why
    length: int
    cosine: float


def rarity(holders: int, documents: int) -> float:
    """Inverse document frequency. Unlike FTS5's, it stays useful among a handful of documents."""
    return math.log(1 + (documents - holders + 0.5) / (holders + 0.5))


def rank(
    terms: Sequence[Term],
    candidates: Sequence[Candidate],
    mean_length: float,
    meaning: Meaning | None,
    limit: int,
) -> list[Ranked]:
    """The best candidates first, older ones first among equals.

    Neighbours only lift a document that matches in its own right.
    """
    chain = _Chain(candidates)
    counts = {c.row: _counts(terms, c, mean_length) for c in candidates}
    own = {c.row: _with_metadata(terms, c, counts[c.row]) for c in candidates}
    close = meaning.cosines if meaning else {}
    hits = [c for c in candidates if own[c.row] or close.get(c.row, 0) >= CLOSE_IN_MEANING]
    lexical = {c.row: _bm25(terms, _pooled(own[c.row], chain.around(c), counts)) for c in hits}
    semantic = _scaled({c.row: _closeness(c, chain, meaning) for c in hits}, MEANING_SHARE)
    scale = (1 - MEANING_SHARE if meaning else 1) / (max(lexical.values(), default=0) or 1)
    asked = {term.text for term in terms}

    def order(c: Candidate) -> tuple[float, int]:
        relevance = lexical[c.row] * scale + semantic[c.row]
        return -relevance * _title(c, asked) * c.reward, c.row

    def explained(c: Candidate) -> Ranked:
        words = _bm25(terms, own[c.row]) * scale
        matched = tuple(t.spelling for t in terms if f" {t.text} " in c.body + c.metadata)
        nearby = lexical[c.row] * scale - words
        why = Why(matched, words, nearby, semantic[c.row], _title(c, asked), c.reward)
        return Ranked(c.key, why, c.length, close.get(c.row, 0.0))

    return [explained(c) for c in sorted(hits, key=order)[:limit]]


#: How often each query term, by its position in the query, occurs in a document.
_Counts = dict[int, float]


class _Chain:
    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._by_key: dict[str | None, Candidate] = {c.key: c for c in candidates}
        self._following = {c.after: c for c in candidates}

    def around(self, candidate: Candidate) -> Iterator[tuple[int, float]]:
        """The row of each neighbour, and what a match there counts for."""
        if before := self._by_key.get(candidate.after):
            yield before.row, QUESTION_BEFORE if before.asks else BEFORE[0]
            if before := self._by_key.get(before.after):
                yield before.row, BEFORE[1]
        if after := self._following.get(candidate.key):
            yield after.row, AFTER[0]
            if after := self._following.get(after.key):
                yield after.row, AFTER[1]


def _counts(terms: Sequence[Term], candidate: Candidate, mean_length: float) -> _Counts:
    norm = 1 - LENGTH_NORMALISATION + LENGTH_NORMALISATION * candidate.length / mean_length
    words = candidate.body.split()
    present = set(words)
    counts: _Counts = {}
    for position, term in enumerate(terms):
        if term.text in present:
            counts[position] = words.count(term.text) / norm
        elif term.similar and (stand_ins := present.intersection(term.similar)):
            counts[position] = max(term.similar[other] for other in stand_ins) / norm
    return counts


def _with_metadata(terms: Sequence[Term], candidate: Candidate, counts: _Counts) -> _Counts:
    return counts | {
        position: counts.get(position, 0) + METADATA_WEIGHT
        for position, term in enumerate(terms)
        if f" {term.text} " in candidate.metadata
    }


def _pooled(
    own: _Counts, neighbours: Iterator[tuple[int, float]], counts: Mapping[int, _Counts]
) -> _Counts:
    pooled = own.copy()
    for row, weight in neighbours:
        for position, count in counts[row].items():
            pooled[position] = pooled.get(position, 0) + weight * count
    return pooled


def _bm25(terms: Sequence[Term], counts: _Counts) -> float:
    return sum(terms[at].rarity * count / (count + SATURATION) for at, count in counts.items())


def _closeness(candidate: Candidate, chain: _Chain, meaning: Meaning | None) -> float:
    if meaning is None:
        return 0.0
    rows = [(candidate.row, 1.0), *((r, w * NEARBY_MEANING) for r, w in chain.around(candidate))]
    return sum(w * (meaning.cosines.get(row, meaning.mean) - meaning.mean) for row, w in rows)


def _scaled(scores: Mapping[int, float], top: float) -> dict[int, float]:
    best = max(scores.values(), default=0)
    return {row: top * score / best if score > 0 else 0.0 for row, score in scores.items()}


def _title(candidate: Candidate, asked: set[str]) -> float:
    title = candidate.title.split()
    return 1 + TITLE_BONUS * len(asked.intersection(title)) / len(title) if title else 1.0
