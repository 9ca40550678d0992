"""What a project's evidence becomes in the chat: cards for gates, and reports."""

from collections.abc import Callable, Sequence

from loopx_core import JSON, Evidence, GateState, Kernel, report, report_text
from loopx_lark.cards import gate_card, text_card
from loopx_lark.client import client_for
from loopx_lark.outbox import Outbox, parts_done
from loopx_lark.routing import remember_threads
from loopx_lark.settings import NAME, lark_settings

NOTICE = "lark.notice"

_Marks = dict[str, JSON]


def deliver(kernel: Kernel, events: Sequence[Evidence]) -> None:
    """Send what `events` call for. After a failure they all come again, so each is ticked off."""
    marks, state = kernel.bookmarks(), kernel.state()
    client, delivered = client_for(lark_settings(state)), marks.get("delivered") or 0
    for event in events:
        if event.seq > delivered and (send := _SENDERS.get(event.kind)):
            outbox = Outbox(client, lark_settings(state, event.goal).recipient)
            marks.update({**send(kernel, outbox, event), "delivered": event.seq})


def _ask(kernel: Kernel, outbox: Outbox, event: Evidence) -> _Marks:
    state = kernel.state(public=True)
    gate = state.gate(event.subject.partition("/")[2])
    if gate.state is not GateState.OPEN:
        return {}
    card = gate_card(state.project, gate)
    message = outbox.send(event.signature, card, see=f"loopx gate show {gate.id}")
    remember_threads(kernel, [message] if message else [])
    return {f"card/{gate.id}": message}


def _show_outcome(kernel: Kernel, outbox: Outbox, event: Evidence) -> _Marks:
    state = kernel.state(public=True)
    gate = state.gate(event.subject.partition("/")[2])
    if message := kernel.bookmarks().get(f"card/{gate.id}"):
        outbox.update(message, gate_card(state.project, gate))
    return {f"card/{gate.id}": None}


def _report(kernel: Kernel, outbox: Outbox, event: Evidence) -> _Marks:
    def compose() -> tuple[str, str]:
        found = report(kernel, event.goal)
        what = "is done" if event.kind == "goal.done" else "has spent its budget"
        return f"{found.project}: goal {event.goal} {what}", report_text(found)

    see = f"loopx report {event.goal}"
    sent = outbox.send_parts(kernel.bookmarks(), event.signature, compose, see=see)
    remember_threads(kernel, sent)
    return parts_done(event.signature)


def _notice(kernel: Kernel, outbox: Outbox, event: Evidence) -> _Marks:
    if event.capability == NAME and event.summary:
        card = text_card(kernel.state(public=True).project.name, event.summary)
        outbox.send(event.signature, card, see="loopx log")
    return {}


_SENDERS: dict[str, Callable[[Kernel, Outbox, Evidence], _Marks]] = {
    "gate.opened": _ask,
    "gate.approved": _show_outcome,
    "gate.rejected": _show_outcome,
    "gate.withdrawn": _show_outcome,
    "goal.done": _report,
    "quota.spent": _report,
    NOTICE: _notice,
}
