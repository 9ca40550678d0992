"""Finding passages, by BM25. The index is a cache on this machine, made from the store."""

import re
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path

from loopx_core import NotFound, State, file_lock

from .sources import PASSAGES, SOURCES, Passage, passage

_MAX_TERMS = 40
# These scripts put no space between words, so each character is indexed as one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_SPLIT_WORD = re.compile(r"(?<![^\W\d_])([^\W\d_]+)[-\u00ad\u2010] *\n *([^\W\d_]+)")
_FORMAT = 1
_SCHEMA = f"""
DROP TABLE IF EXISTS sources;
DROP TABLE IF EXISTS passages;
CREATE TABLE IF NOT EXISTS sources (id TEXT PRIMARY KEY);
CREATE VIRTUAL TABLE IF NOT EXISTS passages
    USING fts5(id UNINDEXED, text, tokenize = 'porter unicode61 remove_diacritics 2');
PRAGMA user_version = {_FORMAT};
"""


def search(state: State, query: str, limit: int) -> list[Passage]:
    """The best passages that hold any word of the query. Nothing in a query is an operator."""
    # Marks count as letters, which to `\w` they do not: in Hindi or Tamil, vowels are marks.
    kept = (c if unicodedata.category(c)[0] in "LMN" else " " for c in _normal(query[:2000]))
    words = re.findall(f"[{_UNSPACED}]+|[^ {_UNSPACED}]+", "".join(kept))
    terms = list(dict.fromkeys(term for word in words for term in _terms(word)))[:_MAX_TERMS]
    if not terms:
        return []
    match = " OR ".join(f'"{term}"' for term in terms)
    with file_lock(_path(state).with_suffix(".lock")):
        try:
            return _ask(state, match, limit)
        except (sqlite3.DatabaseError, NotFound):  # It is damaged, or holds an erased passage.
            _path(state).unlink()
            return _ask(state, match, limit)


def drop_index(state: State) -> None:
    """So that a removed source leaves no copy. The next search makes it again."""
    with file_lock(_path(state).with_suffix(".lock")):
        _path(state).unlink(missing_ok=True)


def _path(state: State) -> Path:
    return state.data_dir / state.project.id / "passages.sqlite"


def _ask(state: State, match: str, limit: int) -> list[Passage]:
    _path(state).touch(0o600)
    with closing(sqlite3.connect(_path(state))) as index, index:
        index.executescript("PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")
        if index.execute("PRAGMA user_version").fetchone() != (_FORMAT,):
            index.executescript(_SCHEMA)
        _catch_up(state, index)
        query = "SELECT id FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?"
        return [passage(state, id) for (id,) in index.execute(query, (match, limit))]


def _catch_up(state: State, index: sqlite3.Connection) -> None:
    indexed = {id for (id,) in index.execute("SELECT id FROM sources")}
    wanted = {source.id for source in SOURCES.all(state)}
    for id in indexed - wanted:
        index.execute("DELETE FROM passages WHERE id GLOB ?", (f"{id}.*",))
        index.execute("DELETE FROM sources WHERE id = ?", (id,))
    for id in sorted(wanted - indexed):
        rows = ((each.id, _spaced(each.text)) for each in PASSAGES.all(state, id))
        index.executemany("INSERT INTO passages VALUES (?, ?)", rows)
        index.execute("INSERT INTO sources VALUES (?)", (id,))


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _spaced(text: str) -> str:
    """A word that a line's end has split is found whole, and by its parts: it may be two."""
    joined = ("".join(parts) for parts in _SPLIT_WORD.findall(text))
    text = " ".join([text.replace("\u00ad", ""), *joined])
    return re.sub(f"[{_UNSPACED}]", r" \g<0> ", _normal(text))


def _terms(word: str) -> list[str]:
    """A word or, in a script with no spaces, each pair of neighbours."""
    if len(word) == 1 or not re.match(f"[{_UNSPACED}]", word):
        return [word]
    return [" ".join(word[start : start + 2]) for start in range(len(word) - 1)]
