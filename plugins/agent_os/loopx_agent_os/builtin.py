"""The actions that come with Agent OS."""

from collections.abc import Mapping
from typing import TypedDict

from loopx_core import JSON, AddTodo, LoopXError, Note, OpenGate, Outcome

from .actions import Call, action

_MOST = 200


class TodoRow(TypedDict):
    id: str
    title: str
    status: str
    after: list[str]


class EvidenceRow(TypedDict):
    id: str
    kind: str
    summary: str


def _goal(call: Call) -> str:
    return call.kernel.state().goal(call.goal).id


@action("todos.list")
def list_todos(call: Call) -> list[TodoRow]:
    """The goal's first 200 todos, in the order in which they run."""
    found = call.kernel.state(public=True).todos(_goal(call), limit=_MOST)
    return [TodoRow(id=t.id, title=t.title, status=t.status, after=list(t.after)) for t in found]


@action("todos.add")
def add_todo(
    call: Call, title: str, detail: str = "", after: tuple[str, ...] = (), priority: int = 2
) -> str:
    """Add a todo for a later turn, and return its id. Priority 0 runs first and 4 last."""
    addition = AddTodo(_goal(call), title, detail=detail, after=after, priority=priority)
    return call.kernel.apply_transition(addition, key=call.key).ids("todo.added")[0]


@action("evidence.list")
def list_evidence(call: Call, kind: str | None = None, limit: int = 20) -> list[EvidenceRow]:
    """The latest public evidence, newest first. Your own notes have the kind 'agent.note'."""
    if not 1 <= limit <= _MOST:
        raise LoopXError(f"limit: must be 1 to {_MOST}.")
    state = call.kernel.state(public=True)
    found = state.evidence(kind=kind, goal=call.goal, newest=True, limit=limit)
    return [EvidenceRow(id=each.id, kind=each.kind, summary=each.summary) for each in found]


@action("evidence.add")
def add_evidence(call: Call, summary: str, data: JSON = None) -> str:
    """Record a finding for the owner and for later turns, and return its id."""
    finding = Note("agent.note", summary, data=data, goal=call.goal, todo=call.todo)
    return call.kernel.record_evidence(finding, key=call.key).id


@action("ask", gate=lambda question: OpenGate(question))
def ask(call: Call, question: str) -> None:
    """Put a question to the owner, when you cannot go on without. You resume with the answer."""


@action("report", ends_run=True)
def report(
    call: Call,
    outcome: Outcome,
    summary: str,
    next: str = "",
    tried: tuple[str, ...] = (),
    decisions: tuple[str, ...] = (),
    question: str = "",
    wait_seconds: float | None = None,
    wait_for: str = "",
    data: Mapping[str, JSON] | None = None,
) -> None:
    """Report the turn's result, in place of a result file. LoopX then runs the check itself."""


TODOS = (list_todos, add_todo)
EVIDENCE = (list_evidence, add_evidence)
