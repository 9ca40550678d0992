"""The learner's sources, and citations that LoopX has checked against them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import attrs

from loopx_core import (
    Forbidden,
    Kernel,
    NotFound,
    Operation,
    Problem,
    Refused,
    Role,
    State,
    digest_of,
)

from ..shelf import BATCH, Shelf, erase
from ..spaces import LEARNER, holder
from . import reading
from .marking import PUNCTUATION
from .reading import SourceRead

MAX_PASSAGES_KEPT = 40_000
"""In the space of an invited learner or a shared room."""

_LEAST_QUOTE = 10
# A hyphen within a word may be there only because a line ended, so it is not compared.
_BREAK = re.compile(r"\u00ad|(?<=[^\W\d_]{2})[-\u2010](?=\s*[^\W\d_]{2})")


@attrs.frozen(kw_only=True)
class Document:
    id: str
    name: str
    created_at: float
    passages: int
    blank_pages: int = 0


@attrs.frozen
class Passage:
    """Its id is its source's, a dot, and its number."""

    id: str
    source: str
    where: str
    text: str


@attrs.frozen
class Citation:
    """`quote` is in the passage's own spelling."""

    passage: str
    source: str
    where: str
    quote: str


SOURCES = Shelf("source", Document)
PASSAGES = Shelf("passage", Passage)


def add_all(kernel: Kernel, files: Iterable[tuple[str, bytes]]) -> list[Document]:
    """Read every file before any is stored. A refusal names each one that cannot be read."""
    readings, problems = [], list[Problem]()
    for name, data in files:
        try:
            readings.append(reading.read(name, data))
        except Refused as refusal:
            problems += refusal.problems
    if problems and readings:
        raise Refused(*problems, "So none of the files was added.")
    if problems:
        raise Refused(*problems)
    _require_room(kernel.state(), readings)
    for read in readings:
        puts = list(operations(read, kernel.state()))
        for start in range(0, len(puts), BATCH):
            kernel.apply_transition(puts[start : start + BATCH])
    return [SOURCES.get(kernel.state(), _id(read)) for read in readings]


def _require_room(state: State, readings: list[SourceRead]) -> None:
    sizes = {each.id: each.passages for each in SOURCES.all(state)}
    sizes |= {_id(read): len(read.excerpts) for read in readings}
    if holder(state) != LEARNER and sum(sizes.values()) > MAX_PASSAGES_KEPT:
        raise Refused(
            f"That would make more than {MAX_PASSAGES_KEPT:,} passages. Remove a source first."
        )


def receipt(state: State, added: Iterable[Document], began: float = 0) -> str:
    """What to tell the learner of sources that were added, from the time `began`."""
    names, lines = Counter(each.name for each in SOURCES.all(state)), []
    for each in added:
        if each.created_at < began:
            lines.append(f"That text is here already, as {each.name}. Nothing was added.")
            continue
        noun = "passage" if each.passages == 1 else "passages"
        lines.append(f"{each.name}: {each.passages:,} {noun}.")
        if each.blank_pages:
            lines[-1] += f" Pages with no text to search: {each.blank_pages}."
        if names[each.name] > 1:
            lines[-1] += (
                " Another source has this name. If it is outdated, remove it under Sources."
            )
    return "\n".join(lines)


def operations(read: SourceRead, state: State) -> Iterator[Operation]:
    """A source is known by its text, so adding it again changes nothing.

    It is listed last, so it is never seen in part.
    """
    if state.actor.role is Role.AGENT:  # It could then cite its own words as checked.
        raise Forbidden("Only the learner can add a source.")
    if SOURCES.find(state, id := _id(read)):
        return
    count, blank = len(read.excerpts), read.blank_pages
    document = Document(
        id=id, name=read.name, created_at=state.now, passages=count, blank_pages=blank
    )
    for number, each in enumerate(read.excerpts, 1):
        yield PASSAGES.put(Passage(f"{id}.{number}", read.name, each.where, each.text), id, number)
    yield SOURCES.put(document, id)


def remove(kernel: Kernel, id: str) -> None:
    """Erase its text. What messages have quoted of it stays in them."""
    state = kernel.state()
    passages = PASSAGES.items(state, SOURCES.get(state, id).id)
    erase(kernel, [*(PASSAGES.key(id, number) for number in passages), SOURCES.key(id)])


def around(state: State, id: str, reach: int) -> list[Passage]:
    """A passage, with up to `reach` on each side of it."""
    passage(state, id)
    source, _, number = id.partition(".")
    near = range(max(int(number) - reach, 1), int(number) + reach + 1)
    return list(filter(None, (PASSAGES.find(state, source, each) for each in near)))


def passage(state: State, id: str) -> Passage:
    parts = re.fullmatch(r"(\w+)\.([1-9][0-9]{0,8})", id)
    if found := parts and PASSAGES.find(state, parts[1], int(parts[2])):
        return found
    raise NotFound(f"There is no passage {id!r:.60}. Its source may have been removed.")


def cite(state: State, id: str, quote: str) -> Citation:
    found = passage(state, id)
    if len(quote.strip()) < _LEAST_QUOTE:
        raise Refused(f"Quote at least {_LEAST_QUOTE} characters of the passage.")
    if not (span := locate(quote, found.text)):
        raise Refused(f"Passage {id} does not say that. Quote its words exactly, with no gaps.")
    return Citation(id, found.source, found.where, found.text[span])


def locate(quote: str, text: str) -> slice | None:
    """Where a quote stands, whatever its case, spacing, ligatures and style of punctuation."""
    wanted, whole = _letters(quote[: 4 * len(text) + 1]), _letters(text)
    start = "".join(c for c, _ in whole).find("".join(c for c, _ in wanted))
    if start < 0 or not wanted:
        return None
    return slice(whole[start][1], whole[start + len(wanted) - 1][1] + 1)


def _letters(text: str) -> list[tuple[str, int]]:
    """Each character as it is compared, with its position."""
    breaks = {found.start() for found in _BREAK.finditer(text)}
    return [
        (letter, index)
        for index, typed in enumerate(text.translate(PUNCTUATION))
        for letter in unicodedata.normalize("NFD", typed.casefold())
        if not letter.isspace() and index not in breaks
    ]


def _id(read: SourceRead) -> str:
    return "s" + digest_of("\0".join(each.text for each in read.excerpts))[:11]
