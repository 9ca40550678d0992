"""Markdown checklists, such as Ralph's fix_plan.md."""

import re
from collections import Counter

import attrs

from ..outline import Box, Outline, Section
from ..plan import Format, Item, Plan, Standing, paragraphs, plain, priority_named, slug

_OPTIONAL = {"optional", "future", "future enhancements", "nice to have", "deferred"}
# `**#12**`, `**US-3**` or `**1.2**`, but not a label such as `**Backend**` or `**P1**`.
_ID = re.compile(
    r"\*\*#?(?!P\d\b)((?:[A-Za-z]{1,12}[-_]|[A-Z]{1,4})?\d+(?:[.-]\d+)*[a-z]?)[.:]?\*\*"
    r"\s*(?:[:—–-]\s+)?(?=\S)"
)


@attrs.frozen
class _Group:
    """What the headings above an item say about it."""

    label: str
    priority: int | None
    optional: str


def read(outline: Outline) -> Plan:
    items = tuple(item for item, _ in located(outline))
    return Plan(Format.CHECKLIST, items, name=outline.title, objective=outline.title)


def located(outline: Outline) -> list[tuple[Item, Box]]:
    """Each item with its checkbox. A box with no text is no item."""
    boxes = [box for box in outline.boxes if box.text or box.wrapped]
    groups = {section: _group(section) for section in outline.sections}
    ids = _ids(boxes)
    return [(_item(box, groups[box.section], ids), box) for box in boxes]


def _item(box: Box, group: _Group, ids: dict[Box, str]) -> Item:
    token = _ID.match(box.text)
    standing, reason = box.standing()
    if group.optional and standing in (Standing.OPEN, Standing.HELD):
        standing, reason = Standing.DEFERRED, f"is under the heading {group.optional!r}"
    return Item(
        id=ids[box],
        title=box.text[token.end() :] if token else box.text or box.sentence(),
        where=f"line {box.line}",
        standing=standing,
        reason=reason,
        detail=paragraphs(box.detail(), group.label),
        priority=group.priority,
        parent=ids.get(box.parent) if box.parent else None,
        named=token is not None,
    )


def _ids(boxes: list[Box]) -> dict[Box, str]:
    """The written id of each box, or else one made from its text that no other box has."""
    ids = {box: token[1] for box in boxes if (token := _ID.match(box.text))}
    taken = set(ids.values())
    repeats: Counter[str] = Counter()
    for box in boxes:
        if box not in ids:
            made = stem = slug(box.text) or "item"
            while made in taken:
                repeats[stem] += 1
                made = f"{stem}-{repeats[stem] + 1}"
            taken.add(made)
            ids[box] = made
    return ids


def _group(section: Section) -> _Group:
    titles = [outer.title for outer in section.lineage() if outer.title]
    # A heading that is a bare number counts something; it is no priority.
    priorities = (priority_named(title) for title in titles if not plain(title).isdigit())
    path = " > ".join(outer.title[:200] for outer in [*section.lineage()][::-1] if outer.level > 1)
    return _Group(
        label=f"Section: {path}" if path else "",
        priority=next((priority for priority in priorities if priority is not None), None),
        optional=next((title for title in titles if plain(title) in _OPTIONAL), ""),
    )
