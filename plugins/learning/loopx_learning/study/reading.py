"""A file as passages, each of which can say where it stands."""

import re
from collections.abc import Iterator
from pathlib import PurePath

import attrs

from loopx_core import LoopXError, Observation, Refused, headline

from . import pdf

MAX_BYTES = 20 * 1024 * 1024
MAX_CHARS = 4_000_000
MAX_PASSAGES = 20_000
SUFFIXES = (".md", ".markdown", ".txt", ".text", ".pdf")
_PASSAGE_CHARS = 1200
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.+)")
_FENCE = re.compile(r" {0,3}(`{3,}+(?=[^`]*$)|~{3,})")


@attrs.frozen
class Excerpt:
    where: str
    text: str


@attrs.frozen(kw_only=True)
class SourceRead(Observation):
    """`blank_pages` counts the pages of a PDF that hold no text."""

    name: str
    excerpts: tuple[Excerpt, ...]
    blank_pages: int = 0


def read(name: str, data: bytes) -> SourceRead:
    """Raises `Refused`, naming the file, for one that cannot be read whole."""
    name = headline(" ".join(PurePath(name).name.split()), 200).encode(errors="replace").decode()
    suffix, blank = PurePath(name).suffix.lower(), 0
    try:
        if len(data) > MAX_BYTES:
            raise LoopXError("it is larger than the limit of 20 MiB. Split it.")
        if suffix == ".pdf" or data.startswith(b"%PDF-"):
            pages = pdf.pages(data, MAX_CHARS)
            _require_short(sum(map(len, pages)))
            blank = sum(not page.strip() for page in pages)
            excerpts = [
                Excerpt(f"page {number}", text)
                for number, page in enumerate(pages, 1)
                for _, text in _passages(page)
            ]
        elif suffix in (*SUFFIXES, ""):
            excerpts = list(_lines(_text(data), markdown=suffix in (".md", ".markdown")))
        else:
            raise LoopXError("a source is Markdown, text or PDF. Save it as one of those.")
        if not excerpts:
            advice = " A scan needs OCR first." if blank else ""
            raise LoopXError(f"it holds no text.{advice}")
    except LoopXError as cause:
        raise Refused(f"{name} was refused: {cause}") from None
    return SourceRead(name=name, excerpts=tuple(excerpts), blank_pages=blank)


def _text(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LoopXError(f"line {line} is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise LoopXError("it is not UTF-8 text. Save it as UTF-8.")
    _require_short(len(text))
    return re.sub(r"\r\n?", "\n", text)


def _require_short(chars: int) -> None:
    if chars > MAX_CHARS:
        raise LoopXError(f"its text is over the limit of {MAX_CHARS:,} characters. Split it.")


def _lines(text: str, *, markdown: bool) -> Iterator[Excerpt]:
    sections = _sections(text) if markdown else [("", 1, text)]
    count = 0
    for heading, start, body in sections:
        for offset, passage in _passages(body):
            if (count := count + 1) > MAX_PASSAGES:
                raise LoopXError(f"it has over the limit of {MAX_PASSAGES:,} passages. Split it.")
            line = f"line {start + offset}"
            yield Excerpt(f"{heading}, {line}" if heading else line, passage)


def _sections(text: str) -> Iterator[tuple[str, int, str]]:
    """Each heading, the number of its line, and the text from there to the next."""
    lines, heading, start, fence = text.split("\n"), "", 0, ""
    for index, line in enumerate(lines):
        if fence:
            closes = line.strip().startswith(fence) and not line.strip().strip(fence)
            fence = "" if closes else fence
        elif found := _FENCE.match(line):
            fence = found[1]
        elif found := _HEADING.match(line):
            yield heading, start + 1, "\n".join(lines[start:index])
            heading, start = headline(re.sub(r"\s#+$", "", found[1].strip()), 80), index
    yield heading, start + 1, "\n".join(lines[start:])


def _passages(text: str) -> Iterator[tuple[int, str]]:
    """Pieces that end with a paragraph or a sentence if they can, and the lines before each."""
    start = lines = 0
    while start < len(text):
        end = start + _PASSAGE_CHARS
        if end < len(text):
            least = start + _PASSAGE_CHARS // 3
            cuts = (text.rfind(mark, least, end) for mark in ("\n\n", ".\n", ". ", "。", "\n", " "))
            end = next((cut + 1 for cut in cuts if cut >= 0), end)
            if text.endswith("-\n", start, end):  # Not within a word that the line has split.
                end = text.rfind(" ", least, end) + 1 or end
        piece = text[start:end]
        if passage := piece.strip():
            yield lines + piece.count("\n", 0, piece.index(passage[0])), passage
        start, lines = end, lines + piece.count("\n")
