"""One turn: what LoopX found, and for the owner its private files."""

from typing import NamedTuple

from loopx_core import NotFound, Turn
from loopx_workspace.logs import Excerpt, excerpt
from loopx_workspace.pages import Pages
from loopx_workspace.tokens import Access
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")


class _File(NamedTuple):
    title: str
    name: str
    is_log: bool


_FILES = {
    "diff": _File("Diff", "diff.patch", False),
    "check": _File("Check output", "check.log", True),
    "activity": _File("Activity", "activity.log", True),
    "brief": _File("Brief", "brief.md", False),
    "output": _File("Raw output", "output.log", True),
}


@pages.get("/p/{project}/turns/{turn}", access=Access.VIEWER)
def show(visit: Visit) -> object:
    state = visit.state
    turn = state.turn(visit.params["turn"])
    shown = visit.query.get("show", "diff" if turn.files_changed else "activity")
    if shown not in _FILES:
        raise NotFound(f"A turn has no {shown!r:.40}. It has: {', '.join(_FILES)}.")
    path = visit.kernel.turn_folder(turn.id) / _FILES[shown].name
    file = excerpt(path, end=_FILES[shown].is_log) if visit.access is Access.OWNER else None
    if shown == "check" and turn.checks and not (file and file.text.strip()):
        file = _recorded_checks(turn)
    return visit.render(
        "turn.html",
        turn=turn,
        todo=state.todo(turn.todo),
        goal=state.goal(turn.goal),
        files=_FILES,
        shown=shown,
        file=file,
    )


def _recorded_checks(turn: Turn) -> Excerpt:
    """A turn has no log of a check whose answer was known, nor one that has expired."""
    runs = (f"$ {run.command}  # on {run.on}\n{run.tail}" for run in turn.checks)
    return Excerpt("\n".join(runs), 0)
