"""beads' issues.jsonl: one issue on each line."""

import io
from collections.abc import Iterator

from loopx_core import parse_json

from ..fields import Fields
from ..plan import Format, Item, Plan, Standing, paragraphs, plain, standing_of

_BLOCKING = ("blocks", "conditional blocks", "waits for")


def read(text: str) -> Plan:
    # Not `splitlines`, which also splits at separators that JSON allows inside a string.
    lines = ((f"line {n}", line) for n, line in enumerate(io.StringIO(text, newline=None), 1))
    return _plan(
        Fields(parse_json(line, where, unique_keys=True), where)
        for where, line in lines
        if line.strip()
    )


def read_array(entries: list[object]) -> Plan:
    """The same issues as one JSON array."""
    return _plan(Fields(entry, f"entry {number}") for number, entry in enumerate(entries, 1))


def _plan(issues: Iterator[Fields]) -> Plan:
    return Plan(Format.BEADS, tuple(_item(issue) for issue in issues if _is_live(issue)))


def _is_live(issue: Fields) -> bool:
    return issue.text("status").lower() != "tombstone" and issue.text("_type").lower() != "memory"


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
