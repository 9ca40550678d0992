"""One search: FTS5, and a model if there is one, propose candidates for `ranking` to order."""

from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING

import attrs

from .index import Index, Selection
from .ranking import Ranked, Term, rank, rarity

if TYPE_CHECKING:
    from .model import Model

#: Of a long query, the first terms are counted and the rarest of those are searched for.
COUNTED_TERMS, SEARCHED_TERMS = 256, 32
#: How many more candidates than were asked for each source proposes.
SPARE_CANDIDATES = 40


@attrs.frozen
class Query:
    """`terms` maps each term to a word that spells it. `text` is what a model reads.

    With `effort`, no more entries than that are read for any term. A term that so many hold
    still counts towards a score, but proposes only the latest entries. `weights` has the factor
    on each term that counts for more or less than its rarity.
    """

    text: str
    terms: Mapping[str, str]
    limit: int
    effort: int | None = None
    weights: Mapping[str, float] = attrs.field(factory=dict)


def search(index: Index, query: Query, within: Selection, model: "Model | None") -> list[Ranked]:
    """The best entries, best first."""
    if not query.terms or not within.size:
        return []
    wanted = min(query.limit, within.size) + SPARE_CANDIDATES
    effort = query.effort or within.size + 1
    holders = {t: index.holders(t, within, effort) for t in islice(query.terms, COUNTED_TERMS)}
    terms = [
        Term(t, query.terms[t], rarity(holders[t], within.size) * query.weights.get(t, 1))
        for t in _rarest(holders)
    ]
    rows = index.matching([t.text for t in terms if 0 < holders[t.text] < effort], within, wanted)
    if common := [term.text for term in terms if holders[term.text] == effort]:
        rows += index.latest_holding(common[:2], within, query.limit)
    mean_length = within.length / within.size or 1
    if model is None:
        return rank(terms, index.neighbourhood(rows), mean_length, None, query.limit)

    from .vectors import Vectors

    vectors = Vectors(index, model)
    vectors.catch_up(within)
    similar = vectors.similar_terms({term.text: term.spelling for term in terms})
    terms = [attrs.evolve(term, similar=similar.get(term.text, {})) for term in terms]
    rows += index.matching({other for term in terms for other in term.similar}, within, wanted)
    meaning, nearest = vectors.compare(query.text, within, wanted)
    return rank(terms, index.neighbourhood(rows + nearest), mean_length, meaning, query.limit)


def _rarest(holders: dict[str, int]) -> list[str]:
    """In the query's order. A term that nothing holds comes last: only a model can use it."""
    kept = sorted(holders, key=lambda term: (not holders[term], holders[term]))[:SEARCHED_TERMS]
    return [term for term in holders if term in kept]
