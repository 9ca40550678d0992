"""Embeddings of the indexed texts and of their words, kept in the index's own file."""

from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from .index import Index, Selection
from .model import Model
from .ranking import Meaning
from .terms import content_terms, is_plain_word

#: A word stands in for a query word from this cosine up, and counts for at most this much.
SIMILAR_FROM, SIMILAR_WEIGHT = 0.5, 0.7
MOST_SIMILAR = 24
_EMBEDDED_AT_ONCE, _COMPARED_AT_ONCE = 256, 4096


@attrs.frozen
class Vectors:
    _index: Index
    _model: Model

    def catch_up(self, within: Selection) -> None:
        """Embed what is new, committing as it goes, so that an interrupted run loses little."""
        db = self._index.db
        if self._index.note("model") != self._model.name:
            with self._index.writing():
                db.execute("DELETE FROM text_vector")
                db.execute("DELETE FROM term_vector")
                self._index.set_note("model", self._model.name)
        last = 0
        while texts := dict(
            db.execute(
                f"SELECT id, text FROM entry WHERE id > ? AND {within.holds('id')}"
                " AND id NOT IN (SELECT id FROM text_vector) ORDER BY id LIMIT ?",
                (last, _EMBEDDED_AT_ONCE),
            )
        ):
            self._embed(texts)
            last = max(texts)

    def similar_terms(self, spelled: Mapping[str, str]) -> dict[str, dict[str, float]]:
        """For each query term, the indexed terms close to it in meaning, and what they count."""
        plain = {term: word for term, word in spelled.items() if is_plain_word(word)}
        if not plain:
            return {}
        asked = self._model.embed(list(plain.values()))
        found: dict[str, list[tuple[float, str]]] = {term: [] for term in plain}
        for others, cosines in self._cosines("SELECT term, vector FROM term_vector", asked):
            for close, column in zip(found.values(), cosines.T, strict=True):
                close += [(column[at], others[at]) for at in np.flatnonzero(column > SIMILAR_FROM)]
        return {
            term: {
                other: SIMILAR_WEIGHT * float(cosine - SIMILAR_FROM) / (1 - SIMILAR_FROM)
                for cosine, other in sorted(close, reverse=True)[:MOST_SIMILAR]
                if other != term
            }
            for term, close in found.items()
        }

    def compare(self, query: str, within: Selection, limit: int) -> tuple[Meaning, list[int]]:
        """How close each entry is to the query, and the rows of the closest."""
        sql = f"SELECT id, vector FROM text_vector WHERE {within.holds('id')}"
        cosines: dict[int, float] = {}
        for rows, block in self._cosines(sql, self._model.embed([query])):
            cosines.update(zip(rows, block[:, 0].tolist(), strict=True))
        nearest = sorted(cosines, key=cosines.__getitem__, reverse=True)[:limit]
        # The added zero keeps a lone entry, or a few alike, above their own mean.
        return Meaning(cosines, sum(cosines.values()) / (len(cosines) + 1)), nearest

    def _embed(self, texts: Mapping[int, str]) -> None:
        db = self._index.db
        words = {
            term: word
            for text in texts.values()
            for term, word in content_terms(text).items()
            if is_plain_word(word)
            and not db.execute("SELECT 1 FROM term_vector WHERE term = ?", (term,)).fetchone()
        }
        vectors = self._model.embed([*texts.values(), *words.values()])
        # Only a vector's direction matters, and a byte for each dimension keeps that.
        packed = [np.rint(v * 127 / np.abs(v).max()).astype(np.int8).tobytes() for v in vectors]
        # An entry may have been changed or forgotten while the model ran.
        with self._index.writing():
            db.executemany(
                "REPLACE INTO text_vector SELECT id, ?3 FROM entry WHERE id = ?1 AND text = ?2",
                zip(texts, texts.values(), packed, strict=False),
            )
            db.executemany(
                "REPLACE INTO term_vector SELECT term, ?2 FROM vocabulary WHERE term = ?1",
                zip(words, packed[len(texts) :], strict=True),
            )

    def _cosines(
        self, sql: str, asked: NDArray[np.float32]
    ) -> Iterator[tuple[tuple[Any, ...], NDArray[np.float32]]]:
        cursor = self._index.db.execute(sql)
        while block := cursor.fetchmany(_COMPARED_AT_ONCE):
            names, packed = zip(*block, strict=True)
            vectors = np.frombuffer(b"".join(packed), np.int8).reshape(len(names), -1)
            wide = vectors.astype(np.float32)
            yield names, wide @ asked.T / np.sqrt(np.einsum("ij,ij->i", wide, wide))[:, None]
