"""Text that is not Markdown, such as an answer, a card or a passage: as written, with its maths."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup, escape

from .maths import DISPLAYED, INLINE, formula

_EXCERPT_CHARS = 160
_SPECIAL = re.compile(
    r"(?P<dollar>\\\$)"
    r"|^```\w*\n(?P<block>.*?)\n```$"
    r"|`(?P<code>[^`\n]+)`"
    r"|(?<![\w*)\]])\*\*(?P<bold>[^\W\d_][^*\n$]*)(?<=\S)\*\*(?![\w*])"
    f"|(?P<displayed>{DISPLAYED.pattern})|(?P<inline>{INLINE.pattern})",
    re.DOTALL | re.MULTILINE,
)


class _Piece(NamedTuple):
    """It has no `html` if it is plain text, which alone can be cut."""

    start: int
    end: int
    html: Markup | None = None


@lru_cache(maxsize=4096)
def written(text: str, *, bold: bool = False) -> Markup:
    """Only formulas and `code` are set. With `bold`, so is `**that**`, as agents write it."""
    pieces = _pieces(text, bold=bold)
    return _kept(Markup().join(p.html or escape(text[p.start : p.end]) for p in pieces))


def marked(text: str, span: slice) -> Markup:
    """As written, with a part of it marked. A formula is marked whole."""
    before, within, after = list[Markup](), list[Markup](), list[Markup]()
    for piece in _pieces(text):
        if piece.html:
            side = before if piece.end <= span.start else after
            (within if span.start < piece.end and piece.start < span.stop else side).append(
                piece.html
            )
            continue
        first, last = (min(max(cut, piece.start), piece.end) for cut in (span.start, span.stop))
        before.append(escape(text[piece.start : first]))
        within.append(escape(text[first:last]))
        after.append(escape(text[last : piece.end]))
    mark = Markup("<mark>{}</mark>").format(Markup().join(within)) if any(within) else Markup()
    return _kept(Markup().join([*before, mark, *after]))


def excerpt(text: str) -> Markup:
    """The start of a message, on one line, with no formula cut."""
    line, shown = " ".join(text[: 20 * _EXCERPT_CHARS].split()), list[Markup]()
    for piece in _pieces(line, bold=True, one_line=True):
        if piece.start >= _EXCERPT_CHARS:
            break
        shown.append(piece.html or escape(line[piece.start : min(piece.end, _EXCERPT_CHARS)]))
    return Markup().join(shown) + ("…" if len(line) > _EXCERPT_CHARS else "")


def _kept(html: Markup) -> Markup:
    return Markup('<span class="written">{}</span>').format(html)


def _pieces(text: str, *, bold: bool = False, one_line: bool = False) -> Iterator[_Piece]:
    start = 0
    for found in _SPECIAL.finditer(text):
        if found["dollar"] or (found["bold"] and not bold):
            continue
        yield _Piece(start, found.start())
        yield _Piece(found.start(), start := found.end(), _set(found, one_line))
    yield _Piece(start, len(text))


def _set(found: re.Match[str], one_line: bool) -> Markup:
    if tex := found["displayed"]:
        return formula(tex[2:-2], inline=one_line)
    if tex := found["inline"]:
        return formula(tex[1:-1] if tex[0] == "$" else tex[2:-2], inline=True)
    if found["bold"]:
        return Markup("<strong>{}</strong>").format(found["bold"])
    if found["code"]:
        return Markup("<code>{}</code>").format(found["code"])
    return Markup('<code class="block">{}</code>').format(found["block"])
