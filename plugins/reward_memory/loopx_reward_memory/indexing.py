"""Keeps each project's index in step with its records, and with the user's."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from loopx_core import JSON, LoopXError, Record, Scope, State

from . import cues
from .capability import NAME, MemorySettings
from .memory import CHAINS, Corpus, Kind, Memory, load, memory_of, places
from .outcomes import weight_of
from .search.index import FORMAT, Entry, Index, Shelf

if TYPE_CHECKING:
    from .search.model import Model

T = TypeVar("T")

#: The place, in the index, of memories that are not recalled.
RETIRED = "retired"

_PAGE = 5000
_MEMORY_KEYS = tuple(f"{kind}/" for kind in Kind)


def with_index(state: State, read: Callable[[Index], T]) -> T:
    """Call `read` on an index that is up to date. One that is lost or damaged is built again."""
    state.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = state.data_dir / f"{state.project.id}-{FORMAT}.db"

    def attempt() -> T:
        with Index.open(path) as index:
            _catch_up(index, state)
            return read(index)

    try:
        try:
            return attempt()
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            path.unlink(missing_ok=True)
            return attempt()
    except sqlite3.Error as error:
        raise LoopXError(f"The index {path} failed: {error}. It is safe to delete.") from None


def embed_new(state: State, goal: str | None) -> None:
    """Index what is new and, with a model, embed it, so that the next turn does not have to."""
    model = model_for(state, goal)

    def embed(index: Index) -> None:
        if model:
            from .search.vectors import Vectors

            Vectors(index, model).catch_up(index.select(places(goal)))

    with_index(state, embed)


def first_documents(state: State, corpus: Corpus, limit: int) -> tuple[list[Memory], int]:
    """The start of a corpus, and how many documents follow, without reading those."""

    def read(index: Index) -> tuple[list[str], int]:
        within = index.select([corpus.place], corpus=corpus.id)
        return index.earliest(within, limit), within.size

    keys, size = with_index(state, read)
    return [memory for key in keys if (memory := load(state, key))], size - len(keys)


def scrub_everywhere(folder: Path, keys: Collection[str]) -> None:
    """Take the user's memories out of every project's index."""
    for path in folder.glob("*.db"):
        try:
            with Index.open(path) as index, index.writing():
                index.remove(keys)
                index.scrub()
        except sqlite3.Error:
            path.unlink(missing_ok=True)


def model_for(state: State, goal: str | None = None, todo: str | None = None) -> "Model | None":
    name = state.settings(goal, todo).table(NAME, MemorySettings).model
    return _model(name) if name else None


@lru_cache(maxsize=1)
def _model(name: str) -> "Model":
    try:
        from .search.model import Model
    except ImportError as error:
        raise LoopXError(
            f"The setting {NAME}.model needs {error.name}. Install the `semantic` extra."
        ) from None
    try:
        return Model(name)
    except Exception as error:  # The hub, the tokenizer and the runtime share no base class.
        cause = str(error).strip().partition("\n")[0]
        raise LoopXError(f"The model {name} cannot be loaded: {cause}") from None


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _catch_up(index: Index, state: State) -> None:
    cursors = _cursors(index, state)
    if cursors and not index.expired(state.now):
        behind = (state.changed_records(seq, scope=c, limit=1) for c, seq in cursors.items())
        if not any(behind):
            return
    # Records are read under the lock, so that a text cannot come back after it was scrubbed.
    with index.writing():
        if (cursors := _cursors(index, state)) is None:
            index.clear()
            cursors = dict.fromkeys(CHAINS, 0)
        weighed: set[str] = set()
        erased = False
        for chain, seq in cursors.items():
            while records := state.changed_records(seq, scope=chain, limit=_PAGE):
                erased |= _apply(index, records)
                weighed.update(_to_weigh(records))
                seq = records[-1].seq
            index.set_note(chain, json.dumps([seq, _signature(state, chain, seq)]))
        for key in weighed:
            if memory := load(state, key):
                index.weigh(key, weight_of(state, memory))
        index.remove(index.expired(state.now))
        if erased:
            index.scrub()


def _cursors(index: Index, state: State) -> dict[Scope, int] | None:
    """How far each chain is indexed. None for an index of another history, as after a restore."""
    cursors = {}
    for chain in CHAINS:
        seq, signature = json.loads(index.note(chain) or "[0, null]")
        if signature != _signature(state, chain, seq):
            return None
        cursors[chain] = seq
    return cursors


def _signature(state: State, chain: Scope, seq: int) -> str:
    found = state.evidence(since=seq - 1, before=seq + 1, scope=chain) if seq else []
    return found[0].signature if found else ""


def _apply(index: Index, records: Sequence[Record]) -> bool:
    """Index these records. True if any memory among them was erased."""
    memories = [record for record in records if record.key.startswith(_MEMORY_KEYS)]
    gone = [record.key for record in memories if record.deleted]
    entries = [_entry(r.key, memory_of(r)) for r in memories if not r.deleted]
    # A note may have moved to another shelf. It is weighed again, and a document is not.
    index.remove([*gone, *(entry.key for entry in entries if entry.shelf.kind != Kind.DOCUMENT)])
    index.put(entries)
    return bool(gone)


def _to_weigh(records: Sequence[Record]) -> Iterator[str]:
    """A note that comes back after it expired, or after the user forgot it, may have a reward."""
    for record in records:
        family, _, rest = record.key.partition("/")
        if family == "reward":
            yield rest
        elif family != Kind.DOCUMENT and record.key.startswith(_MEMORY_KEYS):
            yield record.key


def _entry(key: str, memory: Memory) -> Entry:
    shelf = Shelf(RETIRED if memory.retired else memory.place, memory.kind, memory.corpus_id or "")
    metadata = " ".join([*_values(memory.metadata), memory.about, cues.words_of(memory.cues)])
    marks = tuple(map(cues.term_of, memory.cues))
    return Entry(key, shelf, memory.text, metadata, memory.after, memory.expires_at, marks)


def _values(data: JSON) -> Iterator[str]:
    if isinstance(data, Mapping | list):
        for value in data.values() if isinstance(data, Mapping) else data:
            yield from _values(value)
    elif data is not None:
        yield str(data)
