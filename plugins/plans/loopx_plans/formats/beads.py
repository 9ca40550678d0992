"""beads' issues.jsonl: one issue on each line."""

import io
from collections.abc import Iterator

from loopx_core import parse_json

from ..fields import Fields
from ..plan import Format, Item, Plan, Standing, paragraphs, plain, standing_of

_BLOCKING = ("blocks", "conditional blocks", "waits for")


def read(text: str) -> Plan:
    return Plan(Format.BEADS, tuple(map(_item, _issues(text))))


def _issues(text: str) -> Iterator[Fields]:
    # Not `splitlines`, which also splits at separators that JSON allows inside a string.
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            where = f"line {number}"
            issue = Fields(parse_json(line, where), where)
            deleted = issue.text("status").lower() == "tombstone"
            if not deleted and issue.text("_type").lower() != "memory":
                yield issue


def _item(issue: Fields) -> Item:
    links = [_link(Fields(entry, issue.where)) for entry in issue.entries("dependencies")]
    after = tuple(dict.fromkeys(target for kind, target in links if kind in _BLOCKING))
    standing, reason = standing_of(issue.text("status"))
    condition = next((target for kind, target in links if kind == "conditional blocks"), None)
    if condition and standing is Standing.OPEN:
        standing, reason = Standing.HELD, f"is to run only if {condition} fails"
    return Item(
        issue.required("id"),
        issue.required("title"),
        issue.where,
        standing,
        reason,
        detail=paragraphs(issue.text("description"), issue.text("design"), issue.text("notes")),
        criteria=issue.texts("acceptance_criteria"),
        priority=issue.priority(),
        after=after,
        parent=next((target for kind, target in links if kind == "parent child"), None),
    )


def _link(link: Fields) -> tuple[str, str]:
    return plain(link.text("type")) or "blocks", link.required("depends_on_id")
