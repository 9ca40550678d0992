"""The preview that a gate shows in the workspace. Only the workspace imports this."""

import threading

from loopx_workspace import Pages, Visit
from starlette.responses import HTMLResponse

from loopx_core import NotFound

from . import drafting, revisions
from .building.packing import POLICY
from .previewing import preview_of
from .settings import NAME

pages = Pages("loopx_content_ops", capability=NAME)

# `sandbox` gives the page an origin of its own and no script, even when it is opened by itself.
_HEADERS = {"content-security-policy": f"sandbox; {POLICY}; frame-ancestors 'self'"}
_KEPT = 4
_previews: dict[tuple[str, str, str], str] = {}
_building = threading.Lock()


@pages.get("/preview/{digest}/{id:path}")
def preview(visit: Visit) -> object:
    """Of the revision that a gate is about, whatever has become of the draft since."""
    state, id, digest = visit.kernel.state(), visit.params["id"], visit.params["digest"]
    every = [revisions.require(state, id), *revisions.superseded(state, id)]
    revision = next((each for each in every if each.content.hash == digest), None)
    if revision is None or not revisions.has_blob(state, revision.content.page):
        raise NotFound(f"{id} has no such revision, or its text was erased.")
    key = (visit.kernel.project_id, revision.gate, digest)
    with _building:
        if key not in _previews:
            examiner = drafting.examiner(visit.kernel, revision.goal)
            _previews[key] = preview_of(examiner, examiner.case_of(revision))
            for old in list(_previews)[:-_KEPT]:
                del _previews[old]
        return HTMLResponse(_previews[key], headers=_HEADERS)
