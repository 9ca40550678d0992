"""The output of `gh issue list --json number,title,body,state,labels`."""

from ..fields import Fields
from ..plan import Format, Item, Plan, Standing, paragraphs, plain, priority_named, standing_of

_DEFAULT_LIMIT = 30


def read(entries: list[object]) -> Plan:
    issues = [Fields(entry, f"entry {number}") for number, entry in enumerate(entries, 1)]
    notes = []
    if len(issues) == _DEFAULT_LIMIT:
        notes.append("gh lists 30 issues unless given --limit, so there may be more.")
    if any(issue.get("state", "closed") is None for issue in issues):
        notes.append("Issues with no `state` field were taken as open.")
    return Plan(Format.GITHUB, tuple(map(_item, issues)), name="issues", notes=tuple(notes))


def _item(issue: Fields) -> Item:
    labels = [
        label if isinstance(label, str) else Fields(label, issue.where).required("name")
        for label in issue.entries("labels")
    ]
    priorities = (priority_named(label) for label in labels if not plain(label).isdigit())
    return Item(
        issue.required("number"),
        issue.required("title"),
        issue.where,
        *_standing(issue),
        detail=paragraphs(
            issue.text("body"), f"Labels: {', '.join(labels)}" if labels else "", issue.text("url")
        ),
        priority=min((priority for priority in priorities if priority is not None), default=None),
    )


def _standing(issue: Fields) -> tuple[Standing, str]:
    standing, reason = standing_of("closed" if issue.flag("closed") else issue.text("state"))
    why = plain(issue.text("stateReason"))
    if standing is Standing.DONE and why in ("not planned", "duplicate"):
        return Standing.CANCELLED, f"was closed as {why}"
    return standing, reason
