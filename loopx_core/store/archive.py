"""A chain outside its store: export, restore and verification. docs/storage.md has the format."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple, TextIO, get_type_hints

from loopx_core.state.chain import Entry, evidence_id, verified
from loopx_core.state.convert import encode
from loopx_core.state.errors import LoopXError
from loopx_core.store.protocol import Reader, Row, RowQuery, Store
from loopx_core.store.rows import BOOKMARK, journal, replay
from loopx_core.system.files import MAX_BYTES

FORMAT = "loopx-core"
VERSION = 1
_FIRST_LOOK = MAX_BYTES
# Escaping can make a value's 32 MiB seven times as long.
_LONGEST_LINE = 7 * MAX_BYTES
_TYPES = tuple(get_type_hints(Entry).values())


class Verification(NamedTuple):
    """A sound chain: its length, how many payloads are erased or withheld, and its last hash."""

    entries: int
    withheld: int
    signature: str


def line_of(entry: Entry) -> str:
    return encode(entry._asdict()) + "\n"


def export(reader: Reader, chain: str, *, public: bool) -> Iterator[str]:
    header = {"format": FORMAT, "version": VERSION, "chain": chain, "public": public}
    yield encode(header | {"entries": reader.head(chain)[0]}) + "\n"
    for entry in journal(reader, chain):
        yield line_of(entry.public() if public else entry)


def require_known_version(version: object, origin: str) -> None:
    if not isinstance(version, int) or version > VERSION:
        raise LoopXError(f"{origin} has format {version}, newer than this LoopX reads. Upgrade it.")


def lines_of(file: TextIO, origin: str) -> Iterator[str]:
    """A file's lines. One that no entry could fill is refused, without reading the rest of it."""
    number = 0
    while line := file.readline(_FIRST_LOOK):
        number += 1
        if len(line) == _FIRST_LOOK and not line.endswith("\n"):
            is_entry = line.lstrip(" ,").startswith('{"seq"') and "\0" not in line
            rest = file.readline(_LONGEST_LINE) if is_entry else ""
            if not is_entry or len(rest) == _LONGEST_LINE:
                raise LoopXError(f"{origin}:{number}: this line is too long for a LoopX export.")
            line += rest
        yield line


def parse_entries(lines: Iterable[tuple[int, str]], origin: str) -> Iterator[Entry]:
    for number, line in lines:
        if not line.strip():
            continue
        try:
            entry = Entry(**json.loads(line))
            if not all(map(isinstance, entry, _TYPES)):
                raise TypeError
        except (ValueError, TypeError, RecursionError):
            raise LoopXError(f"{origin}:{number}: this line is cut off or damaged.") from None
        yield entry


def parse_export(lines: Iterable[str], origin: str) -> tuple[str, Iterator[Entry]]:
    """The chain's name and its entries. Reading them to the end finds an export cut short."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    # `export --json` writes the same lines as one array.
    numbered = ((n, line.lstrip(",")) for n, line in numbered if line.strip() not in "[]")
    try:
        header = json.loads(next(numbered)[1])
        chain, expected = str(header["chain"]), header["entries"]
        numbers = all(isinstance(n, int) for n in (header["version"], expected))
        if header["format"] != FORMAT or not (chain.isalnum() and numbers):
            raise ValueError
    except (StopIteration, ValueError, TypeError, KeyError, RecursionError):
        raise LoopXError(
            f"{origin} is not a LoopX export in UTF-8. Make one with `loopx export`."
        ) from None
    require_known_version(header.get("version"), origin)

    def entries() -> Iterator[Entry]:
        count = 0
        for entry in parse_entries(numbered, origin):
            count += 1
            yield entry
        if count != expected:
            raise LoopXError(f"{origin} holds {count} of its {expected} entries. Export it again.")

    return chain, entries()


def summarise(chain: str, entries: Iterable[Entry]) -> Verification:
    result = Verification(0, 0, "")
    for entry in verified(chain, entries):
        result = Verification(entry.seq, result.withheld + (entry.payload is None), entry.signature)
    return result


def verify(store: Store, chain: str) -> Verification:
    """Check every signature and payload, and that replaying the journal gives the state."""
    with store.snapshot() as reader:
        result = summarise(chain, journal(reader, chain))
        expected = {_name(row): row for row in replay(journal(reader, chain))}
        for row in _all_rows(reader, chain):
            twin = expected.pop(_name(row), None)
            if not twin or _content(twin) != _content(row):
                raise LoopXError(f"The {row.type} {row.id} is not what the journal says.")
    for type, id in expected:
        raise LoopXError(f"The {type} {id} is in the journal but not in the state.")
    return result


def _name(row: Row) -> tuple[str, str]:
    return row.type, row.id


def _content(row: Row) -> tuple[object, ...]:
    """Without its links, which a store does not give back, and the layout of its JSON."""
    return row.goal, row.state, row.rank, row.seq, json.loads(row.body)


def _all_rows(reader: Reader, chain: str) -> Iterator[Row]:
    for type in set(reader.types(chain)) - {BOOKMARK}:
        last = None
        while page := reader.rows(chain, RowQuery(type, "id", after_id=last, limit=1000)):
            yield from page
            last = page[-1].id


def restore(store: Store, chain: str, entries: Iterable[Entry]) -> int:
    """Add the entries that the store lacks and rebuild the state, all or nothing.

    Returns how many were added. A store whose history differs is left alone.
    """
    incoming, added = verified(chain, entries), 0
    with store.write(chain) as writer:
        erased = []
        for ours, theirs in zip(journal(writer, chain), incoming, strict=False):
            if ours.signature != theirs.signature:
                raise LoopXError(
                    "The store has another history of this project from "
                    f"{evidence_id(chain, ours.seq)} on.\n"
                    "Restore into an empty store: set another LOOPX_HOME or LOOPX_STORE."
                )
        while page := list(islice(incoming, 1000)):
            writer.append(chain, page)
            added += len(page)
            for entry in page:
                if entry.kind == "evidence.erased" and (content := entry.content()):
                    erased += content["data"]
        writer.erase(chain, erased)
        rows = list(replay(journal(writer, chain)))
        kept = set(map(_name, rows))
        for stale in [row for row in _all_rows(writer, chain) if _name(row) not in kept]:
            writer.delete(chain, stale.type, stale.id)
        writer.put(chain, rows)
    return added
