"""Fitting text into messages. Sizes are bytes as sent: JSON, inside a string of other JSON."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FENCE = re.compile(r" {0,3}(`{3,20}(?=[^`]*$)|~{3,20}).{0,80}")


class _Block(NamedTuple):
    """A paragraph, or code together with its `fence` lines."""

    lines: list[str]
    fence: str = ""


def size(text: str) -> int:
    once = json.dumps(text, ensure_ascii=False)[1:-1]
    return len(json.dumps(once, ensure_ascii=False).encode(errors="replace")) - 2


def clip(text: str, limit: int) -> str:
    """The longest start of `text` that fits."""
    if size(text := text[: limit + 1]) <= limit:
        return text
    return text[: bisect_right(range(len(text)), limit, key=lambda n: size(text[: n + 1]))]


def split(text: str, limit: int) -> list[str]:
    """Parts that end between paragraphs or code blocks, where those fit in one.

    A longer block is cut between lines, and each piece of code gets its own fences.
    """
    pieces = (piece for block in _blocks(text) for piece in _pieces(block, limit))
    return list(_packed(pieces, "\n\n", limit))


def _blocks(text: str) -> Iterator[_Block]:
    block = _Block([])
    for line in re.split(r"\r\n?|\n", text):
        if block.fence:
            block.lines.append(line)
            if _closes(line, block.fence):
                yield block
                block = _Block([])
        elif (opening := _FENCE.fullmatch(line)) or not line.strip():
            if block.lines:
                yield block
            block = _Block([line], opening[1]) if opening else _Block([])
        else:
            block.lines.append(line)
    if block.lines:
        yield block


def _closes(line: str, fence: str) -> bool:
    return line.strip().startswith(fence) and not line.strip().strip(fence[0])


def _pieces(block: _Block, limit: int) -> Iterator[str]:
    lines, before, after = block.lines, "", ""
    if size(whole := "\n".join(lines)) <= limit:
        yield whole
        return
    if block.fence:
        before, after = f"{lines[0]}\n", f"\n{block.fence}"
        lines = lines[1:-1] if _closes(lines[-1], block.fence) else lines[1:]
    room = limit - size(before + after)
    for piece in _packed((cut for line in lines for cut in _cuts(line, room)), "\n", room):
        yield before + piece + after


def _cuts(line: str, limit: int) -> Iterator[str]:
    """A line in lengths that fit, cut after a space where there is one."""
    start = 0
    while start + len(cut := clip(line[start : start + limit], limit)) < len(line):
        cut = cut[: cut.rfind(" ") + 1] or cut
        yield cut
        start += len(cut)
    yield cut


def _packed(pieces: Iterable[str], gap: str, limit: int) -> Iterator[str]:
    held: list[str] = []
    used, gap_size = 0, size(gap)
    for piece in pieces:
        needed = size(piece)
        if held and used + needed > limit:
            yield gap.join(held)
            held, used = [], 0
        held.append(piece)
        used += needed + gap_size
    if held:
        yield gap.join(held)
