"""The JSON API. The README describes it. Objects are those of the commands' `--json`."""

import sys
from collections.abc import Mapping

from attrs import field, frozen
from starlette.responses import Response

from loopx_core import (
    JSON,
    AddGoal,
    AddTodo,
    GateState,
    OpenGate,
    ResolveGate,
    TodoStatus,
    goal_status,
    status,
    structure,
)
from loopx_workspace.pages import Pages
from loopx_workspace.site import all_projects
from loopx_workspace.tokens import Access
from loopx_workspace.views.evidence import filters
from loopx_workspace.visit import Visit, json_response

pages = Pages("loopx_workspace")

_PROJECT = "/api/projects/{project}"
_ROWS, _MOST_ROWS = 50, 1000


@frozen
class _NewGoal:
    objective: str
    id: str = ""
    settings: Mapping[str, JSON] = field(factory=dict)


@frozen
class _NewTodo:
    title: str
    goal: str | None = None
    id: str = ""
    detail: str = ""
    after: tuple[str, ...] = ()
    priority: int = 2
    check: str = ""


@frozen
class _NewGate:
    question: str
    goal: str | None = None
    todo: str | None = None


@frozen
class _Answer:
    approve: bool
    digest: str
    answer: str = ""


def _limit(visit: Visit) -> int:
    return visit.number("limit", _ROWS, _MOST_ROWS)


def _goal(visit: Visit) -> str | None:
    named = visit.query.get("goal")
    return visit.state.goal(named).id if named else None


@pages.get("/api/projects", access=Access.VIEWER)
def projects(visit: Visit) -> object:
    return [{"id": project.id, "name": project.name} for project in all_projects(visit.kernel)]


@pages.get(f"{_PROJECT}/status", access=Access.VIEWER)
def project_status(visit: Visit) -> object:
    return status(visit.kernel, _goal(visit), public=visit.access is not Access.OWNER)


@pages.get(f"{_PROJECT}/goals", access=Access.VIEWER)
def goals(visit: Visit) -> object:
    found = visit.state.goals(limit=_limit(visit), newest=True)
    return [goal_status(visit.state, goal.id) for goal in found]


@pages.get(f"{_PROJECT}/todos", access=Access.VIEWER)
def todos(visit: Visit) -> object:
    asked = [structure(s, TodoStatus, origin="status") for s in visit.query.getlist("status")]
    return visit.state.todos(_goal(visit), status=asked or None, limit=_limit(visit))


@pages.get(f"{_PROJECT}/gates", access=Access.VIEWER)
def gates(visit: Visit) -> object:
    state = structure(visit.query.get("state", "open"), GateState, origin="state")
    return visit.state.gates(_goal(visit), state=state, limit=_limit(visit), newest=True)


@pages.get(f"{_PROJECT}/evidence", access=Access.VIEWER)
def evidence(visit: Visit) -> object:
    wanted = filters(visit)
    return visit.state.evidence(
        kind=wanted.get("kind"),
        goal=_goal(visit),
        subject=wanted.get("subject"),
        since=visit.number("since", 0, sys.maxsize),
        limit=_limit(visit),
    )


@pages.post(f"{_PROJECT}/goals")
def add_goal(visit: Visit) -> Response:
    new = visit.json(_NewGoal)
    added = visit.kernel.apply_transition(AddGoal(new.objective, id=new.id, settings=new.settings))
    return json_response(goal_status(visit.state, added.ids("goal.added")[0]), 201)


@pages.post(f"{_PROJECT}/todos", access=Access.AGENT)
def add_todo(visit: Visit) -> Response:
    new = visit.json(_NewTodo)
    todo = AddTodo(
        visit.state.goal(new.goal).id,
        new.title,
        id=new.id,
        detail=new.detail,
        after=new.after,
        priority=new.priority,
        settings={"check": new.check} if new.check else {},
    )
    added = visit.kernel.apply_transition(todo)
    return json_response(visit.state.todo(added.ids("todo.added")[0]), 201)


@pages.post(f"{_PROJECT}/gates", access=Access.AGENT)
def add_gate(visit: Visit) -> Response:
    new = visit.json(_NewGate)
    opened = visit.kernel.apply_transition(OpenGate(new.question, goal=new.goal, todo=new.todo))
    return json_response(visit.state.gate(opened.ids("gate.opened")[0]), 201)


@pages.post(f"{_PROJECT}/gates/{{gate}}/answer")
def answer_gate(visit: Visit) -> object:
    id, given = visit.params["gate"], visit.json(_Answer)
    visit.kernel.apply_transition(
        ResolveGate(id, approve=given.approve, answer=given.answer, digest=given.digest)
    )
    return visit.state.gate(id)
