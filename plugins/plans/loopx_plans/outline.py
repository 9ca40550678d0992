"""The headings and checkboxes of a Markdown file, found in one pass over its lines.

A CommonMark parser gives no offsets for ticking a box in place, and takes several times longer
than the whole import may. The tests compare this scanner with one.
"""

import re
from collections.abc import Container, Iterator
from textwrap import dedent

import attrs

from loopx_core import LoopXError

from .plan import MAX_DEPTH, MAX_ITEMS, TOO_MANY, Standing, plain

_LINE = re.compile(r"([ \t\xa0>]*)([^\r\n]*)(?:\r\n?|\n|\Z)")
_BULLET = r"(?:[-*+•–]|\d{1,9}[.)])"
# A letter, a date or a link in the brackets is no checkbox.
_BOX = re.compile(_BULLET + r"\s*\[(\s{0,3}(?:[xX]|[^\w\s\]]\ufe0f?)?\s{0,3})\](?![(\[:])\s*(.*)")
# A numbered item, read as a box with no mark.
_NUMBERED = re.compile(r"\d{1,9}[.)]()\s+(.*)")
_LISTED = re.compile(_BULLET + r"\s")
_HEADING = re.compile(r"(#{1,6})(?:\s+(.*)|$)")
_BOLD_LINE = re.compile(r"\*\*([^*]+)\*\*:?$")
_RULE = re.compile(r"=+$|-{2,}$|[-*_][-*_ ]{2,}$")
_FENCE = re.compile(rf"(?:{_BULLET}\s+)?(`{{3,}}(?=[^`]*$)|~{{3,}})")
_CODE_OR_COMMENT = re.compile(r"(`[^`]*`)|<!--(?:(?!<!--).)*?-->")
_FRONT_MATTER = re.compile(
    r"\s*---[ \t]*(?=[\r\n]\s*[\w#\"'])(.*?)[\r\n](?:---|\.\.\.)[ \t]*(?=[\r\n]|\Z)", re.DOTALL
)

_NOT_IN_SCOPE = r"(out of scope|not in scope|non ?goals?|won t do|what (we re|we are) not doing)"
_OUT_OF_SCOPE = re.compile(
    rf"(\d+ )*(explicit(ly)? |(future|deferred)( work)? (and )?)?{_NOT_IN_SCOPE}"
    rf"( (for|in|and|do not|items|future|later|deferred|v\d+|mvp|{_NOT_IN_SCOPE})\b.*)?"
)
# Headings over what is said about the work, as opposed to the work.
_ABOUT_THE_WORK = re.compile(
    r"\b(criteria|definition of done|done when|verification|notes?|risks?|questions|references"
    r"|assumptions|background|context|decisions|alternatives|contents|post completion)\b"
)

_MARKS = {
    **dict.fromkeys(["", "~", "/"], (Standing.OPEN, "")),
    **dict.fromkeys("xX✓✔✅☑", (Standing.DONE, "")),
    "!": (Standing.HELD, "is marked [!]"),
    "-": (Standing.CANCELLED, "is marked [-]"),
}
_BELOW_EVERY_HEADING = 7


@attrs.define(eq=False)
class Section:
    """A heading, and the lines under it that belong to no checkbox."""

    title: str = ""
    level: int = 0
    parent: "Section | None" = None
    line: int = 0
    prose: list[str] = attrs.Factory(list)

    @property
    def is_out_of_scope(self) -> bool:
        return any(_OUT_OF_SCOPE.fullmatch(plain(outer.title[:200])) for outer in self.lineage())

    @property
    def is_commentary(self) -> bool:
        """Whether it is under a heading such as "Success criteria" or "Risks"."""
        titles = (plain(outer.title[:200]) for outer in self.lineage() if outer.level > 1)
        return any(len(title.split()) <= 4 and _ABOUT_THE_WORK.search(title) for title in titles)

    @property
    def is_bold_line(self) -> bool:
        return self.level == _BELOW_EVERY_HEADING

    def lineage(self) -> Iterator["Section"]:
        """This section and those around it, innermost first."""
        section: Section | None = self
        while section is not None:
            yield section
            section = section.parent


@attrs.define(eq=False)
class Box:
    """A list item that starts with a checkbox."""

    text: str
    mark: str
    """What stands between the brackets."""
    offset: int
    """Where the mark starts in the file's text."""
    line: int
    indent: int
    section: Section
    parent: "Box | None"
    body: list[str] = attrs.Factory(list)
    wrapped: int = 0
    """How many lines of the body go on with the sentence in `text`."""

    def standing(self) -> tuple[Standing, str]:
        mark = self.mark.strip()[:1]
        return _MARKS.get(mark) or (Standing.HELD, f"has the unknown mark [{mark}]")

    def nearest_of(self, boxes: Container["Box"]) -> "Box | None":
        """The innermost of `boxes` that this one is nested in."""
        above = self.parent
        while above is not None and above not in boxes:
            above = above.parent
        return above

    def sentence(self) -> str:
        return " ".join([self.text, *map(str.strip, self.body[: self.wrapped])]).strip()

    def detail(self, skip: int = 0) -> str:
        return dedent("\n".join(self.body[skip:])).strip() if self.body else ""


@attrs.frozen
class Outline:
    """`boxes` are all but those that are `out_of_scope`."""

    text: str
    sections: list[Section]
    boxes: list[Box]
    out_of_scope: list[Box]

    @property
    def title(self) -> str:
        return next((section.title for section in self.sections if section.level == 1), "")


def front_matter(text: str) -> re.Match[str] | None:
    """The YAML block that opens `text`. Two rules with checkboxes between them are not one."""
    match = _FRONT_MATTER.match(text)
    return match if match and not re.search(r"[\r\n][-*+] \[[ xX]\] ", match[1]) else None


def outline(text: str, *, numbered: bool = False) -> Outline:
    """Scan `text`. A fence or comment that is never closed and hides a checkbox is an error.

    With `numbered`, the top-level items of numbered lists take the place of checkboxes.
    """
    header = front_matter(text)
    scanner = _Scanner(numbered)
    for number, line in enumerate(_LINE.finditer(text), 1):
        if header is None or line.start() >= header.end():
            scanner.read(number, line)
    if scanner.hidden and scanner.hidden.hides_box:
        raise LoopXError(
            f"line {scanner.hidden.line}: {scanner.hidden.opener} is never closed, "
            "which hides the checkboxes after it. Close it."
        )
    ruled_out = {section for section in scanner.sections if section.is_out_of_scope}
    boxes = [box for box in scanner.boxes if box.section not in ruled_out]
    others = [box for box in scanner.boxes if box.section in ruled_out]
    return Outline(text, scanner.sections, boxes, others)


@attrs.define
class _Hidden:
    """An open code fence or comment."""

    opener: str
    line: int
    inside: Box | None
    hides_box: bool = False


class _Scanner:
    def __init__(self, numbered: bool) -> None:
        self._numbered, self._item = numbered, _NUMBERED if numbered else _BOX
        self.sections = [Section()]
        self.boxes: list[Box] = []
        self.hidden: _Hidden | None = None
        self._open: list[Box] = []
        self._in_sentence = False
        self._underlinable = False

    def read(self, number: int, line: re.Match[str]) -> None:
        margin, text = line[1].expandtabs(4), line[2].rstrip()
        if self.hidden and self._stays_hidden(self.hidden, margin, text):
            return
        in_sentence, underlinable = self._in_sentence, self._underlinable
        self._in_sentence = self._underlinable = False
        if (box := self._item.match(text)) and not (self._numbered and len(margin) > 1):
            self._add_box(box, number, len(margin), line.start(2))
        elif not text:
            self._keep("")
        elif underlinable and text[0] in "=-" and len(set(text)) == 1 and len(text) > 1:
            self._add_section(self.sections[-1].prose.pop(), 1 if text[0] == "=" else 2, number - 1)
        elif in_sentence and _goes_on(text, len(margin) > self._open[-1].indent):
            self._keep(margin + _uncommented(text))
            self._open[-1].wrapped += 1
            self._in_sentence = True
        else:
            self._close(len(margin))
            self._add_block(number, margin, text)

    def _stays_hidden(self, hidden: _Hidden, margin: str, text: str) -> bool:
        if self._item.match(text):
            if hidden.inside and hidden.opener != "<!--" and len(margin) <= hidden.inside.indent:
                self.hidden = None  # A fence ends with the item that holds it.
                return False
            hidden.hides_box = True
        if hidden.opener == "<!--":
            closes = "-->" in text
        else:
            closes = text.startswith(hidden.opener) and not text.strip(hidden.opener[0])
            self._keep(margin + text)
        if closes:
            self.hidden = None
        return True

    def _add_box(self, match: re.Match[str], number: int, indent: int, start: int) -> None:
        # One stray space before a bullet does not nest it.
        self._close(indent - 1)
        if len(self._open) >= MAX_DEPTH:
            raise LoopXError(f"line {number}: lists are nested past the limit of {MAX_DEPTH}.")
        if len(self.boxes) >= MAX_ITEMS:
            raise LoopXError(TOO_MANY)
        parent = self._open[-1] if self._open else None
        text, offset = _uncommented(match[2]), start + match.start(1)
        box = Box(text, match[1], offset, number, indent, self.sections[-1], parent)
        self.boxes.append(box)
        self._open.append(box)
        self._in_sentence = True

    def _add_block(self, number: int, margin: str, text: str) -> None:
        inside = self._open[-1] if self._open else None
        if text.startswith("<!--") and "-->" not in text:
            self.hidden = _Hidden("<!--", number, inside)
        elif fence := _FENCE.match(text):
            self.hidden = _Hidden(fence[1], number, inside)
            self._keep(margin + text)
        elif not inside and (heading := _HEADING.match(text)):
            title = _uncommented(heading[2] or "")
            bare = title.rstrip("#")
            self._add_section(bare if bare.endswith(" ") else title, len(heading[1]), number)
        elif not inside and (bold := _BOLD_LINE.match(text)):
            self._add_section(bold[1], _BELOW_EVERY_HEADING, number)
        elif (
            not (inside or _LISTED.match(text))
            and text.endswith(":")
            and _OUT_OF_SCOPE.fullmatch(plain(text[:200]))
        ):
            self._add_section(text.strip("*_: "), _BELOW_EVERY_HEADING, number)
        elif text := _uncommented(text):
            self._keep(margin + text)
            self._underlinable = not (inside or margin or _LISTED.match(text) or _RULE.match(text))

    def _add_section(self, title: str, level: int, line: int) -> None:
        parent = next(outer for outer in self.sections[-1].lineage() if outer.level < level)
        self.sections.append(Section(title.strip(), level, parent, line))

    def _close(self, indent: int) -> None:
        while self._open and self._open[-1].indent >= indent:
            self._open.pop()

    def _keep(self, line: str) -> None:
        (self._open[-1].body if self._open else self.sections[-1].prose).append(line)


def _goes_on(text: str, indented: bool) -> bool:
    """Whether a line right under an item's sentence is more of that sentence."""
    if text.startswith(("<!--", "|")) or (not indented and text.startswith(("**", "<"))):
        return False
    return not any(block.match(text) for block in (_LISTED, _HEADING, _FENCE, _RULE))


def _uncommented(text: str) -> str:
    if "<!--" not in text:
        return text
    return _CODE_OR_COMMENT.sub(lambda match: match[1] or "", text).strip()
