"""How values map to rows, and how a journal replays into them.

An entry's `data` holds the fields of its subject that changed, with null for one that went back
to its default. Replay merges those, so it needs neither the rules nor any plugin.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from loopx_core.state.chain import Entry
from loopx_core.state.convert import JSON, encode, stored
from loopx_core.state.values import Gate, Goal, Project, Record, Todo, Turn
from loopx_core.store.protocol import EntryQuery, Reader, Row

Value: TypeAlias = Project | Goal | Todo | Gate | Turn | Record
TYPES: dict[type, str] = {cls: cls.__name__.lower() for cls in (Project, Goal, Todo, Gate, Turn)}
BOOKMARK = "bookmark"
"""The one type of row that the journal knows nothing of."""

REVIEW = "review"
"""What a review's row has after its status, where a done todo's has its proof."""

CLASSES: dict[str, Any] = {name: cls for cls, name in TYPES.items()}


def record_type(namespace: str) -> str:
    return f"record:{namespace}"


def links_of(value: Value) -> tuple[str, ...]:
    match value:
        case Todo():
            return value.after
        case Gate():
            named = (("key", value.key), ("todo", value.todo))
            return tuple(f"{label}/{name}" for label, name in named if name)
        case Turn():
            return (f"todo/{value.todo}",)
    return ()


def row_of(type: str, value: Value, body: JSON, seq: int, links: tuple[str, ...] | None) -> Row:
    text = encode(body)
    match value:
        case Todo():
            state = f"done/{value.proof}" if value.proof else str(value.status)
            if value.reviews:
                state = f"{value.status}/{REVIEW}"
            rank = float(value.priority * 2**44 + value.position)
            return Row(type, value.id, value.goal, state, rank, seq, text, links)
        case Record():
            state = "deleted" if value.deleted else value.visibility.value
            return Row(type, value.key, value.goal or "", state, seq, seq, text)
        case Gate():
            return Row(
                type,
                value.id,
                value.goal or "",
                value.state.value,
                value.position,
                seq,
                text,
                links,
            )
        case Turn():
            state = "running" if value.ended_at is None else "ended"
            return Row(type, value.id, value.goal, state, value.started_at, seq, text, links)
        case Goal():
            return Row(type, value.id, "", value.state.value, value.created_at, seq, text)
    return Row(type, value.id, "", "", 0, seq, text)


def changes(old: JSON, new: JSON) -> JSON:
    gone = {name: None for name in old if name not in new}
    return gone | {name: value for name, value in new.items() if old.get(name) != value}


def replay(entries: Iterable[Entry]) -> Iterator[Row]:
    """The rows that a whole journal leads to."""
    bodies: dict[str, tuple[int, str]] = {}
    for entry in entries:
        if not entry.subject:
            continue
        if (content := entry.content()) is None:
            bodies.pop(entry.subject, None)
            continue
        body = content["data"]
        if entry.subject in bodies and not entry.subject.startswith("record:"):
            merged = json.loads(bodies[entry.subject][1]) | body
            body = {name: value for name, value in merged.items() if value is not None}
        bodies[entry.subject] = entry.seq, encode(body)
    for subject, (seq, text) in bodies.items():
        type, body = subject.partition("/")[0], json.loads(text)
        value: Value = stored.structure(body, CLASSES.get(type, Record))
        yield row_of(type, value, body, seq, links_of(value) or None)


def journal(reader: Reader, chain: str, since: int = 0) -> Iterator[Entry]:
    """A chain's entries in order, read a page at a time."""
    while page := reader.entries(chain, EntryQuery(since=since, limit=1000)):
        yield from page
        since = page[-1].seq
