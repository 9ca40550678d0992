"""Tick finished items in a plan's own text, and change nothing else."""

import json
import re
from collections.abc import Container, Iterator
from pathlib import Path

import attrs

from loopx_core import LoopXError, read_bytes, write_atomically

from .fields import Fields, field_name
from .formats import prd
from .markdown import LOCATORS
from .outline import outline
from .plan import Format, Item, Standing

_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


@attrs.frozen
class _Edit:
    id: str
    start: int
    end: int
    text: str


def write_back(
    path: Path, read: bytes, format: Format, done: Container[str], *, dry_run: bool
) -> list[str]:
    """Tick the items in `done` in a file that held `read`. Returns those that were not yet."""
    text, ticked = tick(read.decode(), format, done)
    if ticked and not dry_run:
        if read_bytes(path) != read:
            raise LoopXError(f"{path} was edited meanwhile, so nothing was ticked. Try again.")
        write_atomically(path, text)
    return ticked


def tick(text: str, format: Format, done: Container[str]) -> tuple[str, list[str]]:
    """`text` with the items in `done` marked finished, and the ids of those that were not yet.

    `text` has been read as `format`. Of items that share an id, only the first is that todo.
    """
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    text = text[len(mark) :]
    found = _stories(text) if format is Format.PRD else _boxes(text, format)
    edits = [edit for edit in found if edit.id in done]
    pieces, position = [mark], 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]]), list(dict.fromkeys(edit.id for edit in edits))


def _boxes(text: str, format: Format) -> Iterator[_Edit]:
    found = outline(text)
    # Follow the file's own habit: spec-kit's agents write a capital.
    cross = next((box.mark for box in found.boxes if box.mark in ("x", "X")), "x")
    first: dict[str, Item] = {}
    for item, box in LOCATORS[format](found):
        if first.setdefault(item.id, item) is item and item.standing is not Standing.DONE:
            yield _Edit(item.id, box.offset, box.offset + len(box.mark), cross)


def _stories(text: str) -> Iterator[_Edit]:
    top = _members(text, text.index("{"))
    start = next(
        span[0]
        for name in prd.STORIES
        if (span := top.get(field_name(name))) and text[span[0]] == "["
    )
    stories = [(Fields(value, "story"), begin) for value, begin, _ in _values(text, start)]
    seen = set()
    for story, begin in sorted(stories, key=lambda pair: prd.position(pair[0])):
        item = story.required("id")
        if item not in seen and not story.flag("passes"):
            yield _pass(item, text, begin)
        seen.add(item)


def _pass(item: str, text: str, start: int) -> _Edit:
    members = _members(text, start)
    if "passes" in members:
        return _Edit(item, *members["passes"], "true")
    end = max(end for _, end in members.values())
    indent = text[start + 1 : text.index('"', start)]
    return _Edit(item, end, end, f',{indent or " "}"passes": true')


def _members(text: str, start: int) -> dict[str, tuple[int, int]]:
    """Where each value of the object at `start` begins and ends."""
    values = _values(text, start)
    return {
        field_name(str(key)): (begin, end)
        for (key, _, _), (_, begin, end) in zip(values, values, strict=True)
    }


def _values(text: str, start: int) -> Iterator[tuple[object, int, int]]:
    """Each value (in an object, each key too) of the valid JSON container at `start`."""
    end = start + 1
    while (gap := _BETWEEN.match(text, end)) and text[gap.end()] not in "]}":
        value, end = _DECODER.raw_decode(text, gap.end())
        yield value, gap.end(), end
