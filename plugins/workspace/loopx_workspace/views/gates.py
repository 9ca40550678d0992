"""A gate, and its answer."""

from starlette.responses import PlainTextResponse

from loopx_core import Gate, LoopXError, NotFound, Refused, ResolveGate, State, Todo, Turn
from loopx_workspace.markup import visible
from loopx_workspace.pages import Pages
from loopx_workspace.paths import project_path
from loopx_workspace.review import pull_requests
from loopx_workspace.speech import spoken
from loopx_workspace.tokens import Access
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")


@pages.get("/p/{project}/gates/{gate}", access=Access.VIEWER)
def show(visit: Visit) -> object:
    state = visit.state
    gate = state.gate(visit.params["gate"])
    todo = state.find(Todo, gate.todo) if gate.todo else None
    latest = state.gate_for(gate.key) if gate.withdrawn and gate.key else None
    waiting = (other for other in state.waiting_gates(limit=2)[0] if other.id != gate.id)
    return visit.render(
        "gate.html",
        gate=gate,
        goal=state.goal(gate.goal) if gate.goal else None,
        todo=todo,
        turn=_turn_before(state, gate),
        successor=latest if latest and latest.id != gate.id else None,
        following=next(waiting, None),
    )


def _turn_before(state: State, gate: Gate) -> Turn | None:
    """The turn that the gate is about: its todo's latest when it opened, whatever came after."""
    turns = state.turns(todo=gate.todo) if gate.todo else []
    return next((turn for turn in turns if turn.started_at <= gate.opened_at), None)


@pages.post("/p/{project}/gates/{gate}")
def answer(visit: Visit) -> object:
    id, form = visit.params["gate"], visit.form
    if "digest" not in form:
        raise Refused("This form does not say what it showed. Open the gate again.")
    if (verdict := form.get("verdict")) not in ("approve", "reject"):
        raise LoopXError("Choose Approve or Reject.")
    approve, comment = verdict == "approve", form.get("answer", "").strip()
    visit.kernel.apply_transition(
        ResolveGate(id, approve=approve, answer=comment, digest=form["digest"])
    )
    gate = visit.state.gate(id)
    if request := pull_requests.send_if_approved(visit.kernel, gate):
        review = project_path(visit.kernel.project_id, "goals", request.goal, "review")
        return visit.redirect(
            review, f"Gate {id} is approved. The pull request is {request.stage}."
        )
    effect = spoken(gate.on_approve if approve else gate.on_reject).striptags()
    return visit.back(f"Gate {id} is {gate.state}. {effect}")


@pages.get("/p/{project}/gates/{gate}/attachments/{number:int}", access=Access.VIEWER)
def attachment(visit: Visit) -> object:
    """All of an attachment as it was written, however long, with nothing rendered away."""
    gate, number = visit.state.gate(visit.params["gate"]), int(visit.params["number"])
    if not 1 <= number <= len(gate.attachments):
        raise NotFound(f"Gate {gate.id} has no attachment {number}.")
    return PlainTextResponse(visible(gate.attachments[number - 1].text).encode(errors="replace"))
