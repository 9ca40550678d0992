"""Full-text search of code, by tantivy's BM25."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tantivy import (
    Document,
    Filter,
    Index,
    IndexWriter,
    Occur,
    Query,
    SchemaBuilder,
    TextAnalyzerBuilder,
    Tokenizer,
)

_HEAP_BYTES = 50_000_000
_LONGEST = 60

# `parseHTTPHeaders` is the words `pars`, `http` and `header`, and the name `parsehttpheaders`.
_ACRONYM_END = re.compile(r"(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_WORDS = (
    TextAnalyzerBuilder(Tokenizer.regex(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]{2,}|[^\x00-\x7f\W]{1,2}"))
    .filter(Filter.remove_long(_LONGEST))
    .filter(Filter.lowercase())
    .filter(Filter.stemmer("english"))
    .build()
)
_NAMES = (
    TextAnalyzerBuilder(Tokenizer.regex(r"[A-Za-z][A-Za-z0-9_]*[A-Za-z0-9]"))
    .filter(Filter.remove_long(_LONGEST))
    .filter(Filter.lowercase())
    .build()
)
_SCHEMA = (
    SchemaBuilder()
    .add_text_field("key", stored=True, tokenizer_name="raw", index_option="basic")
    .add_text_field("tag", tokenizer_name="raw", index_option="basic")
    .add_text_field("title", tokenizer_name="words", index_option="freq")
    .add_text_field("words", tokenizer_name="words")
    .add_text_field("names", tokenizer_name="names", index_option="freq")
    .build()
)

Scores = dict[str, float]


def words(text: str) -> list[str]:
    """The stems of the words in a text, with identifiers taken apart."""
    return _WORDS.analyze(_ACRONYM_END.sub(" ", text))


def names(text: str) -> list[str]:
    """The whole identifiers in a text, in lower case."""
    return _NAMES.analyze(text)


def document(key: str, title: str, text: str, tag: str = "") -> Document:
    """What is found as `key`: by the words of `title`, by those of `text`, or by exactly `tag`."""
    title, parted = _ACRONYM_END.sub(" ", title), _ACRONYM_END.sub(" ", text)
    return Document(key=key, tag=tag, title=title, words=parted, names=text)


class Collection:
    """Documents that are ranked against each other, kept in `folder` or else in memory."""

    def __init__(self, folder: Path | None = None) -> None:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self._index = Index(_SCHEMA, str(folder) if folder else None)
        self._index.config_reader("manual")
        self._index.register_tokenizer("words", _WORDS)
        self._index.register_tokenizer("names", _NAMES)

    def update(self, removed: Iterable[str], added: Iterable[Document]) -> None:
        """Remove the documents with these keys, then add others, all or nothing."""
        writer: IndexWriter = self._index.writer(_HEAP_BYTES, 1)
        for key in removed:
            writer.delete_documents_by_term("key", key)
        for each in added:
            writer.add_document(each)
        writer.commit()
        writer.wait_merging_threads()
        self._index.reload()

    def matching(self, field: str, terms: Mapping[str, float], limit: int) -> Scores:
        """The best documents for terms of the field `title`, `words` or `names`, with weights."""
        return self._best(
            [
                Query.boost_query(Query.term_query(_SCHEMA, field, term, "freq"), weight)
                for term, weight in terms.items()
            ],
            limit,
        )

    def quoting(self, phrases: Iterable[Sequence[str]], limit: int) -> Scores:
        """The best documents for runs of `words`."""
        return self._best([Query.phrase_query(_SCHEMA, "words", [*run]) for run in phrases], limit)

    def tagged(self, tags: Sequence[str], limit: int) -> list[str]:
        return list(self._best([Query.term_set_query(_SCHEMA, "tag", tags)], limit))

    def _best(self, queries: list[Query], limit: int) -> Scores:
        searcher = self._index.searcher()
        query = Query.boolean_query([(Occur.Should, each) for each in queries])
        hits = searcher.search(query, limit, count=False).hits
        return {searcher.doc(address)["key"][0]: score for score, address in hits}
