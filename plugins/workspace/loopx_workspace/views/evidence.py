"""The chain of evidence, and where one piece of it came from."""

import json
import sys
from contextlib import suppress

from loopx_core import Evidence, LoopXError, NotFound, State
from loopx_workspace.pages import Pages
from loopx_workspace.tokens import Access
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")

_ROWS, _ANCESTORS, _CHARACTERS = 50, 12, 100_000


def filters(visit: Visit) -> dict[str, str]:
    asked = {name: visit.query.get(name, "").strip() for name in ("kind", "goal", "subject")}
    if not all(value.isprintable() for value in asked.values()):
        raise LoopXError("A filter cannot hold control characters.")
    return {name: value for name, value in asked.items() if value}


@pages.get("/p/{project}/evidence", access=Access.VIEWER)
def listing(visit: Visit) -> object:
    wanted = filters(visit)
    found = visit.state.evidence(
        kind=wanted.get("kind"),
        goal=wanted.get("goal"),
        subject=wanted.get("subject"),
        before=visit.number("before", sys.maxsize, sys.maxsize),
        newest=True,
        limit=_ROWS + 1,
    )
    return visit.render(
        "evidence_list.html",
        found=found[:_ROWS],
        filters=wanted,
        older=found[_ROWS - 1].seq if len(found) > _ROWS else None,
        head=visit.state.head(),
    )


@pages.get("/p/{project}/evidence/{id}", access=Access.VIEWER)
def show(visit: Visit) -> object:
    evidence = visit.state.evidence_by_id(visit.params["id"])
    ancestors, further = _ancestors(visit.state, evidence)
    data = json.dumps(evidence.data, indent=2, ensure_ascii=False) if evidence.data else ""
    return visit.render(
        "evidence.html",
        evidence=evidence,
        ancestors=ancestors,
        further=further,
        data=data[:_CHARACTERS],
        cut=len(data) > _CHARACTERS,
    )


def _ancestors(state: State, evidence: Evidence) -> tuple[list[Evidence], bool]:
    """The nearest evidence that this came from and the visitor may see, and whether it goes on."""
    seen, queue, found = {evidence.id}, list(evidence.lineage), []
    for _ in range(_ANCESTORS):
        queue = [id for id in queue if id not in seen]
        if not queue:
            break
        seen.add(id := queue.pop(0))
        with suppress(NotFound):
            found.append(state.evidence_by_id(id))
            queue += found[-1].lineage
    return sorted(found, key=lambda e: (-e.at, -e.seq)), not seen.issuperset(queue)
