"""Kiro's tasks.md: `- [ ] 1. Store`, `- [-] 1.1 Load` and `- [ ]* 1.2 Test it`."""

import re
from collections import defaultdict

from ..outline import Box, Outline
from ..plan import Format, Item, Plan, Standing, distinct, slug
from .checklist import group_of

# Kiro sets the star right after the box. An editor may escape it.
_HEAD = re.compile(r"(?P<star>\\?\*\s+)?(?:(?P<id>\d{1,9}(?:(?:\.\d{1,9})+|(?=\.)))\.?\s+)?")
_REQUIREMENTS = re.compile(r"[-*]\s+[_*]+Requirements:")


def _head(box: Box) -> re.Match[str]:
    head = _HEAD.match(box.text)
    assert head is not None
    return head


def recognises(outline: Outline) -> bool:
    """Whether all top-level items are numbered, or most are and there is a sign of Kiro's."""
    numbered = [bool(_head(box)["id"]) for box in outline.boxes if box.parent is None]
    if 2 * sum(numbered) <= len(numbered):
        return False
    starred = any(_head(box)["star"] for box in outline.boxes)
    return all(numbered) or starred or bool(_REQUIREMENTS.search(outline.text))


def doubt(outline: Outline) -> str:
    """Why a file that is not clearly Kiro's cannot safely be read as a checklist either."""
    for box in outline.boxes:
        if box.mark.strip() == "-" and _head(box)["id"]:
            return f"[-] on line {box.line} means cancelled in a checklist, and in progress in Kiro"
        if _head(box)["star"] and _head(box)["id"]:
            return f"the star on line {box.line} is text in a checklist, and means optional in Kiro"
    return ""


def read(outline: Outline) -> Plan:
    pairs = located(outline)
    title = re.sub(r"(?i)^implementation plan\b[\s:—–-]*", "", outline.title)
    return Plan(Format.KIRO, tuple(item for item, _ in pairs), title, title)


def located(outline: Outline) -> list[tuple[Item, Box]]:
    """Each task with its checkbox. Boxes with no number under a task are its criteria."""
    boxes = [box for box in outline.boxes if box.sentence()]
    ids = {box: head["id"] for box in boxes if (head := _head(box))["id"]}
    unnamed = [box for box in boxes if box not in ids and box.parent is None]
    made = distinct((slug(box.text) or "item" for box in unnamed), ids.values())
    ids |= dict(zip(unnamed, made, strict=True))
    criteria, known = defaultdict(list), set(ids.values())
    for box in boxes:
        if box not in ids:
            criteria[box.nearest_of(ids)].append(box.sentence())
    groups = {section: group_of(section) for section in outline.sections}
    pairs = []
    for box in (box for box in boxes if box in ids):
        by_number, above = ids[box].rpartition(".")[0], box.nearest_of(ids)
        item = Item(
            ids[box],
            box.sentence()[_head(box).end() :] or ids[box],
            f"line {box.line}",
            *groups[box.section].apply_to(*_standing(box)),
            detail=box.detail(skip=box.wrapped),
            criteria=tuple(criteria[box]),
            parent=by_number if by_number in known else ids[above] if above else None,
            named=bool(_head(box)["id"]),
        )
        pairs.append((item, box))
    return pairs


def _standing(box: Box) -> tuple[Standing, str]:
    if box.mark.strip() == "-":
        return Standing.OPEN, ""
    standing, reason = box.standing()
    if _head(box)["star"] and standing is not Standing.DONE:
        return Standing.DEFERRED, "is marked optional"
    return standing, reason
