"""A click on Approve or Reject."""

from loopx_core import (
    JSON,
    Actor,
    GateState,
    Kernel,
    LoopXError,
    NotFound,
    Refused,
    ResolveGate,
    Role,
    redact,
    structure,
)
from loopx_lark.cards import ANSWER_FIELD, Choice, gate_card, outcome
from loopx_lark.settings import NAME, lark_settings


def toast(kind: str, text: str) -> JSON:
    return {"toast": {"type": kind, "content": redact(text)[:300]}}


def click(kernel: Kernel, envelope: JSON) -> JSON:
    """Answer the gate if an owner of its project asks. Returns what Lark is to show."""
    try:
        return _decide(kernel, envelope["header"]["event_id"], envelope["event"])
    except NotFound:
        return toast("error", "This LoopX has no such gate. Does another one use the same app?")
    except LoopXError as error:
        return toast("error", str(error))


def _decide(listening: Kernel, event_id: str, event: JSON) -> JSON:
    person, action = event["operator"]["open_id"], event["action"]
    choice = structure(action.get("value"), Choice, origin="The button")
    kernel = listening.for_project(choice.project)
    state = kernel.state(public=True)
    goal = state.gate(choice.gate).goal
    if not state.is_enabled(NAME, goal):
        return toast("error", "Lark is off for this gate, on the machine that listens.")
    if person not in lark_settings(kernel.state(), goal).owners:
        return toast("error", f"Only an owner can decide, and lark.owners does not list {person}.")
    answer = (action.get("form_value") or {}).get(ANSWER_FIELD) or ""
    resolve = ResolveGate(choice.gate, approve=choice.approve, answer=answer, digest=choice.digest)
    owner = kernel.acting_as(Actor(Role.OWNER, f"lark/{person}"))
    try:
        owner.apply_transition(resolve, key=f"click/{event_id}")
        kind = "success"
    except Refused:
        if state.gate(choice.gate).state is GateState.OPEN:
            raise
        kind = "info"
    gate = state.gate(choice.gate)
    card = {"type": "raw", "data": gate_card(state.project, gate)}
    return toast(kind, outcome(gate)) | {"card": card}
