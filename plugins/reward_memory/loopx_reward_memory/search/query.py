"""One search: FTS5, and a model if there is one, propose candidates for `ranking` to order."""

from itertools import islice
from typing import TYPE_CHECKING

import attrs

from .index import Index, Selection
from .ranking import Ranked, Term, rank, rarity
from .terms import query_terms

if TYPE_CHECKING:
    from .model import Model

#: Of a long query, the first terms are counted and the rarest of those are searched for.
COUNTED_TERMS, SEARCHED_TERMS = 256, 32
#: How many more candidates than were asked for each source proposes.
SPARE_CANDIDATES = 40


def search(
    index: Index, query: str, within: Selection, limit: int, model: "Model | None" = None
) -> list[Ranked]:
    """The best entries for `query`, which is plain text whatever quotes or operators it holds."""
    spelled = dict(islice(query_terms(query).items(), COUNTED_TERMS))
    if not spelled or not within.size:
        return []
    wanted = min(limit, within.size) + SPARE_CANDIDATES
    holders = {term: index.holders(term, within) for term in spelled}
    terms = [Term(t, spelled[t], rarity(holders[t], within.size)) for t in _rarest(holders)]
    rows = index.matching([term.text for term in terms if holders[term.text]], within, wanted)
    mean_length = within.length / within.size or 1
    if model is None:
        return rank(terms, index.neighbourhood(rows), mean_length, None, limit)

    from .vectors import Vectors

    vectors = Vectors(index, model)
    vectors.catch_up(within)
    similar = vectors.similar_terms({term.text: term.spelling for term in terms})
    terms = [attrs.evolve(term, similar=similar.get(term.text, {})) for term in terms]
    rows += index.matching({other for term in terms for other in term.similar}, within, wanted)
    meaning, nearest = vectors.compare(query, within, wanted)
    return rank(terms, index.neighbourhood(rows + nearest), mean_length, meaning, limit)


def _rarest(holders: dict[str, int]) -> list[str]:
    """In the query's order. A term that nothing holds comes last: only a model can use it."""
    kept = sorted(holders, key=lambda term: (not holders[term], holders[term]))[:SEARCHED_TERMS]
    return [term for term in holders if term in kept]
