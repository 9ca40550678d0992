"""Ralph's prd.json."""

import math
import re

from ..fields import Fields
from ..plan import Format, Item, Plan, Standing, paragraphs

STORIES = ("userStories", "stories")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")


def read(document: Fields) -> Plan:
    entries = enumerate(document.entries(*STORIES), 1)
    stories = [Fields(entry, f"story {number}") for number, entry in entries]
    name = document.text("project") or document.text("name") or document.text("title")
    return Plan(
        Format.PRD,
        tuple(_item(story) for story in sorted(stories, key=position)),
        name=name,
        objective=document.text("description") or name,
    )


def position(story: Fields) -> float:
    """`priority` is a place in the queue, not an urgency. Stories without one come last."""
    text = story.text("priority")
    if not text:
        return math.inf
    number = text.upper().removeprefix("P")
    return float(number) if _NUMBER.fullmatch(number) else story.priority() or 0


def _item(story: Fields) -> Item:
    return Item(
        id=story.required("id"),
        title=story.required("title"),
        where=story.where,
        standing=Standing.DONE if story.flag("passes") else Standing.OPEN,
        detail=paragraphs(story.text("description"), story.text("notes")),
        criteria=story.texts("acceptanceCriteria"),
        after=tuple(dict.fromkeys(story.texts("dependsOn") + story.texts("dependencies"))),
    )
