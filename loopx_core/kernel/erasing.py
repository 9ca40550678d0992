"""Carrying an erasure on to the turns' logs and briefs on this machine."""

import json
import mmap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from attrs import frozen

from loopx_core.state.convert import JSON
from loopx_core.state.redaction import find_credentials
from loopx_core.system.files import remove

_ANCHOR = 24
_SHORTEST = 8
_MARK = b"[erased]"
# These hold LoopX's own names for things, which every log is full of.
_LABELS = frozenset({"id", "goal", "todo", "key", "kind", "state", "visibility", "token", "agent"})


@frozen
class Erased:
    """What a transaction has erased: some lines of text, and some whole turns."""

    texts: frozenset[str] = frozenset()
    turns: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.texts or self.turns)


def texts_in(data: JSON) -> set[str]:
    """The lines of text in some data, and the credentials in those."""
    if isinstance(data, str):
        lines = [line.strip() for line in data.splitlines()]
        lines += [data[each.start : each.end] for each in find_credentials(data)]
        return {line for line in lines if len(line) >= _SHORTEST and not _is_a_word(line)}
    if isinstance(data, dict):
        data = [value for name, value in data.items() if name not in _LABELS]
    if isinstance(data, list | tuple):
        return {text for item in data for text in texts_in(item)}
    return set()


def _is_a_word(text: str) -> bool:
    return len(text) <= 12 and text.isascii() and text.isalpha()


def scrub(projects: Iterable[Path], erased: Erased) -> None:
    """Remove the files of the erased turns, and blot the texts out of those of all others."""
    found = {spelling for text in erased.texts for spelling in _spellings(text)}
    spellings = sorted(found, key=len, reverse=True)
    for project in projects:
        for turn in erased.turns:
            remove(project / "turns" / turn)
        for path in project.glob("turns/*/*") if spellings else ():
            # In place, and to the same length, since a running turn may be adding to the file.
            with (
                suppress(FileNotFoundError, IsADirectoryError, ValueError),  # Or else it is empty.
                path.open("r+b") as file,
                mmap.mmap(file.fileno(), 0) as content,
            ):
                for spelling in spellings:
                    _blot(content, spelling)


def _spellings(text: str) -> Iterator[bytes]:
    """As it is, as a brief has it on one line, and as an agent's stream of JSON has it."""
    yield text.encode(errors="replace")
    yield " ".join(text.split()).encode(errors="replace")
    for only_ascii in (True, False):
        yield json.dumps(text, ensure_ascii=only_ascii)[1:-1].encode(errors="replace")


def _blot(content: mmap.mmap, text: bytes) -> None:
    """Each copy of the text, and each start of it, for a brief cuts what is long."""
    start = 0
    while (start := content.find(text[:_ANCHOR], start)) >= 0:
        pairs = zip(content[start : start + len(text)], text, strict=False)
        same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
        size = len(text[:same].decode(errors="ignore").encode())
        content[start : start + size] = _MARK.ljust(size)[:size]
        start += max(size, 1)
