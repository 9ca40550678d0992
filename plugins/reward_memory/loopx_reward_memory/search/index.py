"""The FTS5 index: a cache of the kernel's records that can be deleted at any time."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import attrs

from .ranking import Candidate
from .terms import content_terms, index_terms

#: In the file's name, so that a change of schema or of terms starts a new index.
FORMAT = 1

# A shelf is one scope, kind and corpus. Its number is the high half of each of its row ids, so
# a search is confined, and a term is counted, without a join.
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS note (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS shelf (
    id INTEGER PRIMARY KEY, scope TEXT NOT NULL, kind TEXT NOT NULL, corpus TEXT NOT NULL,
    size INTEGER NOT NULL DEFAULT 0, length INTEGER NOT NULL DEFAULT 0,
    UNIQUE (scope, kind, corpus)
);
CREATE TABLE IF NOT EXISTS entry (
    id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, after TEXT, expires REAL,
    length INTEGER NOT NULL, asks INTEGER NOT NULL, title TEXT NOT NULL,
    body TEXT NOT NULL, metadata TEXT NOT NULL, text TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS entry_after ON entry (after);
CREATE INDEX IF NOT EXISTS entry_expires ON entry (expires) WHERE expires IS NOT NULL;
CREATE TABLE IF NOT EXISTS reward (id INTEGER PRIMARY KEY, weight REAL NOT NULL);
CREATE TABLE IF NOT EXISTS text_vector (id INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS term_vector (term TEXT PRIMARY KEY, vector BLOB NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS fts USING fts5 (
    body, metadata, content = entry, content_rowid = id, tokenize = ascii
);
CREATE VIRTUAL TABLE IF NOT EXISTS vocabulary USING fts5vocab (fts, row);
PRAGMA user_version = 1;
COMMIT;
"""
_CANDIDATES = """
SELECT id, key, after, length, asks, title, body, metadata, coalesce(weight, 1.0)
FROM entry LEFT JOIN reward USING (id) WHERE {} IN (SELECT value FROM json_each(?))
"""
# A Markdown heading, or a short label as in "warning: ..." or "Ada: ...".
_TITLE = re.compile(r"#{1,6} +(.{1,200})|([^\n:.]{1,40}):\s")


@attrs.frozen
class Shelf:
    scope: str
    kind: str
    corpus: str


@attrs.frozen
class Entry:
    """What the index knows of a memory. `after` is the key of the document before it.

    `marks` are terms that are indexed as they are, beside those of the metadata.
    """

    key: str
    shelf: Shelf
    text: str
    metadata: str = ""
    after: str | None = None
    expires: float | None = None
    marks: tuple[str, ...] = ()


@attrs.frozen
class Selection:
    """The shelves that a search may see, with the number and the total length of their entries."""

    shelves: tuple[int, ...]
    size: int
    length: int

    def holds(self, row: str) -> str:
        """An SQL condition on the column named `row`."""
        return f"{row} >> 32 IN ({', '.join(map(str, self.shelves))})"


class Index:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Index"]:
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=120, isolation_level=None)) as db:
            # With a rollback journal, and not WAL, no second file keeps a forgotten text.
            db.execute("PRAGMA secure_delete = ON")
            if db.execute("PRAGMA user_version").fetchone() == (0,):
                db.executescript(_SCHEMA)
            yield cls(db)

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def note(self, name: str) -> str | None:
        row = self.db.execute("SELECT value FROM note WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_note(self, name: str, value: str) -> None:
        self.db.execute("REPLACE INTO note VALUES (?, ?)", (name, value))

    def put(self, entries: Collection[Entry]) -> None:
        """Add or replace entries, whose keys must differ. A replaced one keeps its reward."""
        rows = self._rows(entry.key for entry in entries)
        shelves = {s: self._last_row(s) for s in dict.fromkeys(e.shelf for e in entries)}
        self._unlist(rows.values())
        for entry in entries:
            if entry.key not in rows:
                rows[entry.key] = shelves[entry.shelf] = shelves[entry.shelf] + 1
        self.db.executemany(
            "INSERT INTO entry VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (_columns(rows[entry.key], entry) for entry in entries),
        )
        added = json.dumps(sorted(rows.values()))
        self.db.execute(
            "INSERT INTO fts (rowid, body, metadata) SELECT id, body, metadata FROM entry"
            " WHERE id IN (SELECT value FROM json_each(?))",
            (added,),
        )
        self._tally(added, 1)

    def remove(self, keys: Iterable[str]) -> None:
        rows = self._rows(keys).values()
        self._unlist(rows)
        self.db.executemany("DELETE FROM reward WHERE id = ?", ((row,) for row in rows))

    def expired(self, now: float) -> list[str]:
        return [
            key for (key,) in self.db.execute("SELECT key FROM entry WHERE expires <= ?", (now,))
        ]

    def weigh(self, key: str, weight: float) -> None:
        self.db.execute("REPLACE INTO reward SELECT id, ? FROM entry WHERE key = ?", (weight, key))

    def clear(self) -> None:
        for table in ("note", "shelf", "entry", "reward", "text_vector"):
            self.db.execute(f"DELETE FROM {table}")
        self.scrub()

    def scrub(self) -> None:
        """Drop every trace of removed entries: FTS5 only marks their terms as deleted."""
        self.db.execute("INSERT INTO fts (fts) VALUES ('rebuild')")
        self.db.execute("DELETE FROM term_vector WHERE term NOT IN (SELECT term FROM vocabulary)")

    def scopes(self) -> list[str]:
        return [scope for (scope,) in self.db.execute("SELECT DISTINCT scope FROM shelf")]

    def select(
        self, scopes: Collection[str], kinds: Collection[str] = (), corpus: str | None = None
    ) -> Selection:
        """The shelves of these scopes, narrowed to some kinds or one corpus if given."""
        rows = self.db.execute(
            "SELECT id, size, length, kind, corpus FROM shelf"
            " WHERE size AND scope IN (SELECT value FROM json_each(?))",
            (json.dumps(list(scopes)),),
        )
        kept = [r for r in rows if (not kinds or r[3] in kinds) and corpus in (None, r[4])]
        return Selection(
            tuple(r[0] for r in kept), sum(r[1] for r in kept), sum(r[2] for r in kept)
        )

    def holders(self, term: str, within: Selection, at_most: int) -> int:
        """How many entries hold the term."""
        rows = f"SELECT 1 FROM fts WHERE fts MATCH ? AND {within.holds('rowid')} LIMIT ?"
        counted = self.db.execute(f"SELECT count(*) FROM ({rows})", (_phrase(term), at_most))
        return int(counted.fetchone()[0])

    def latest_holding(self, terms: Collection[str], within: Selection, limit: int) -> list[int]:
        """On each shelf, the last rows that hold every term. Stops reading once it has them."""
        sql = (
            "SELECT rowid FROM fts WHERE fts MATCH ? AND rowid BETWEEN ? AND ?"
            " ORDER BY rowid DESC LIMIT ?"
        )
        every = " AND ".join(map(_phrase, terms))
        return [
            row
            for shelf in within.shelves
            for (row,) in self.db.execute(sql, (every, *_span(shelf), limit))
        ]

    def weightiest_holding(
        self, terms: Collection[str], within: Selection, effort: int
    ) -> list[str]:
        """The keys of the last `effort` entries that hold any term, weightiest first."""
        rows = self.db.execute(
            "SELECT key FROM entry LEFT JOIN reward USING (id) WHERE id IN ("
            f" SELECT rowid FROM fts WHERE fts MATCH ? AND {within.holds('rowid')}"
            " ORDER BY rowid DESC LIMIT ?"
            ") ORDER BY coalesce(weight, 1) DESC, id DESC",
            (" OR ".join(map(_phrase, terms)), effort),
        )
        return [key for (key,) in rows]

    def latest(self, within: Selection, limit: int) -> list[str]:
        """The keys of the last entries on each shelf."""
        return self._keys(within, "DESC", limit)

    def earliest(self, within: Selection, limit: int) -> list[str]:
        return self._keys(within, "ASC", limit)

    def _keys(self, within: Selection, order: str, limit: int) -> list[str]:
        sql = f"SELECT key FROM entry WHERE id BETWEEN ? AND ? ORDER BY id {order} LIMIT ?"
        pages = (self.db.execute(sql, (*_span(shelf), limit)) for shelf in within.shelves)
        return [key for page in pages for (key,) in page]

    def matching(self, terms: Collection[str], within: Selection, limit: int) -> list[int]:
        """The rows that FTS5's own BM25, times the reward, puts first."""
        if not terms:
            return []
        rows = self.db.execute(
            "SELECT fts.rowid FROM fts LEFT JOIN reward ON reward.id = fts.rowid"
            f" WHERE fts MATCH ? AND {within.holds('fts.rowid')}"
            " ORDER BY bm25(fts) * coalesce(weight, 1), fts.rowid LIMIT ?",
            (" OR ".join(map(_phrase, terms)), limit),
        )
        return [row for (row,) in rows]

    def neighbourhood(self, rows: Iterable[int]) -> list[Candidate]:
        """These entries, and those up to two places before or after them."""
        earlier = later = self._candidates("id", rows)
        found = {c.key: c for c in earlier}
        for _ in range(2):
            earlier = self._candidates("key", {c.after for c in earlier if c.after not in found})
            later = self._candidates("after", {c.key for c in later})
            found.update((c.key, c) for c in (*earlier, *later))
        return list(found.values())

    def _candidates(self, column: str, values: Iterable[int | str | None]) -> list[Candidate]:
        rows = self.db.execute(_CANDIDATES.format(column), (json.dumps(list(values)),))
        return [Candidate(*row) for row in rows]

    def _rows(self, keys: Iterable[str]) -> dict[str, int]:
        sql = "SELECT key, id FROM entry WHERE key IN (SELECT value FROM json_each(?))"
        return dict(self.db.execute(sql, (json.dumps(list(keys)),)))

    def _last_row(self, shelf: Shelf) -> int:
        (number,) = self.db.execute(
            "INSERT INTO shelf (scope, kind, corpus) VALUES (?, ?, ?)"
            " ON CONFLICT DO UPDATE SET size = size RETURNING id",
            attrs.astuple(shelf),
        ).fetchall()[0]
        first, last = _span(number)
        sql = "SELECT max(id) FROM entry WHERE id BETWEEN ? AND ?"
        return int(self.db.execute(sql, (first, last)).fetchone()[0] or first)

    def _unlist(self, rows: Iterable[int]) -> None:
        gone = json.dumps(sorted(rows))
        self._tally(gone, -1)
        for statement in (
            "INSERT INTO fts (fts, rowid, body, metadata)"
            " SELECT 'delete', id, body, metadata FROM entry",
            "DELETE FROM text_vector",
            "DELETE FROM entry",
        ):
            self.db.execute(f"{statement} WHERE id IN (SELECT value FROM json_each(?))", (gone,))

    def _tally(self, rows: str, sign: int) -> None:
        self.db.execute(
            "UPDATE shelf SET size = size + :sign * n, length = length + :sign * total FROM ("
            " SELECT id >> 32 AS number, count(*) AS n, sum(length) AS total FROM entry"
            " WHERE id IN (SELECT value FROM json_each(:rows)) GROUP BY 1"
            ") WHERE id = number",
            {"sign": sign, "rows": rows},
        )


def _columns(row: int, entry: Entry) -> tuple[str | float | None, ...]:
    body = index_terms(entry.text)
    title = _TITLE.match(entry.text)
    return (
        row,
        entry.key,
        entry.after,
        entry.expires,
        len(body),
        "?" in entry.text or "？" in entry.text,
        " ".join(content_terms(title[0])) if title else "",
        f" {' '.join(body)} ",
        f" {' '.join([*index_terms(entry.metadata), *entry.marks])} ",
        entry.text,
    )


def _span(shelf: int) -> tuple[int, int]:
    return shelf << 32, (shelf << 32) + 0xFFFFFFFF


def _phrase(term: str) -> str:
    # A term holds only letters and digits, and in quotes none is an operator.
    return f'"{term}"'
