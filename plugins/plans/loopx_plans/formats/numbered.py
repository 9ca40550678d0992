"""A numbered list with no checkboxes: one open todo for each top-level item."""

import re

import attrs

from ..outline import Box, Outline
from ..plan import Format, Plan, Standing, left_out, plain
from . import checklist

_PART = re.compile(r"(phase|step|stage|part|milestone|week|day|sprint)\b")
_STRUCK = re.compile(r"~~.+~~")
_TICKED = ("✅", "✔", "✓")
_FIRST = re.compile(r"(?<!\d)1[.)]\Z")


def _work(outline: Outline) -> list[Box]:
    """The items that are not under a heading such as "Risks"."""
    return [box for box in outline.boxes if not box.section.is_commentary]


def recognises(outline: Outline) -> bool:
    return bool(_work(outline))


def doubt(outline: Outline) -> str:
    """Why it is not clear which of several lists is the plan."""
    starts = dict.fromkeys(
        box.section
        for box in _work(outline)
        if _FIRST.search(outline.text[max(box.offset - 3, 0) : box.offset])
    )
    parts = all(any(_PART.match(plain(s.title)) for s in each.lineage()) for each in starts)
    if len(starts) < 2 or parts:
        return ""
    titles = ", ".join(repr(section.title[:40] or "no heading") for section in list(starts)[:5])
    return f"it has several numbered lists, under {titles}, and not all need be work"


def read(outline: Outline) -> Plan:
    work = _work(outline)
    items = []
    for item, box in checklist.located(attrs.evolve(outline, boxes=work)):
        if box.text.startswith(_TICKED) or box.text.endswith(_TICKED):
            items.append(attrs.evolve(item, standing=Standing.DONE, reason=""))
        elif _STRUCK.match(box.text):
            items.append(attrs.evolve(item, standing=Standing.HELD, reason="is struck out"))
        else:
            items.append(item)
    others = [box.line for box in outline.boxes if box.section.is_commentary]
    notes = left_out("numbered items", others, "whose heading says that they are about the work")
    return Plan(Format.NUMBERED, tuple(items), outline.title, outline.title, notes=notes)
