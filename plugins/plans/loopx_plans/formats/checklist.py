"""Markdown checklists, such as Ralph's fix_plan.md."""

import re

import attrs

from ..outline import Box, Outline, Section
from ..plan import Format, Item, Plan, Standing, distinct, paragraphs, plain, priority_named, slug

_OPTIONAL = {"optional", "future", "future enhancements", "nice to have", "deferred"}
# `**#12**`, `**US-3**` or `**1.2**`, but not a label such as `**Backend**` or `**P1**`.
_ID = re.compile(
    r"\*\*#?(?!P\d\b)((?:[A-Za-z]{1,12}[-_]|[A-Z]{1,4})?\d+(?:[.-]\d+)*[a-z]?)[.:]?\*\*"
    r"\s*(?:[:—–-]\s+)?(?=\S)"
)


@attrs.frozen
class Group:
    """What the headings above an item say about it."""

    label: str
    priority: int | None
    optional: str

    def apply_to(self, standing: Standing, reason: str) -> tuple[Standing, str]:
        if self.optional and standing in (Standing.OPEN, Standing.HELD):
            return Standing.DEFERRED, f"is under the heading {self.optional!r}"
        return standing, reason


def read(outline: Outline) -> Plan:
    items = tuple(item for item, _ in located(outline))
    return Plan(Format.CHECKLIST, items, name=outline.title, objective=outline.title)


def located(outline: Outline) -> list[tuple[Item, Box]]:
    """Each item with its checkbox. A box with no text is no item."""
    boxes = [box for box in outline.boxes if box.text or box.wrapped]
    groups = {section: group_of(section) for section in outline.sections}
    ids = _ids(boxes)
    return [(_item(box, groups[box.section], ids), box) for box in boxes]


def _item(box: Box, group: Group, ids: dict[Box, str]) -> Item:
    token = _ID.match(box.text)
    standing, reason = group.apply_to(*box.standing())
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
    unnamed = [box for box in boxes if box not in ids]
    made = distinct((slug(box.text) or "item" for box in unnamed), ids.values())
    return ids | dict(zip(unnamed, made, strict=True))


def group_of(section: Section) -> Group:
    titles = [outer.title for outer in section.lineage() if outer.title]
    # A heading that is a bare number counts something; it is no priority.
    priorities = (priority_named(title) for title in titles if not plain(title).isdigit())
    path = " > ".join(outer.title[:200] for outer in [*section.lineage()][::-1] if outer.level > 1)
    return Group(
        label=f"Section: {path}" if path else "",
        priority=next((priority for priority in priorities if priority is not None), None),
        optional=next((title for title in titles if plain(title) in _OPTIONAL), ""),
    )
