"""What a project's evidence becomes in the chat: cards for gates, and reports."""

from collections.abc import Sequence

from loopx_core import JSON, Evidence, Gate, GateState, Kernel, report, report_text
from loopx_lark.cards import gate_card, text_card
from loopx_lark.client import client_for
from loopx_lark.outbox import Outbox, parts_done
from loopx_lark.routing import remember_threads
from loopx_lark.settings import NAME, lark_settings

NOTICE = "lark.notice"

_OF_GATES = ("gate.opened", "gate.approved", "gate.rejected", "gate.withdrawn")
_Marks = dict[str, JSON]


def catch_up(kernel: Kernel) -> None:
    """Show the gates that were opened, and the cards that were answered, while Lark was off."""
    state = kernel.state(public=True)
    carded = (state.gate(name.removeprefix("card/")) for name in kernel.bookmarks().items("card/"))
    for gate in [*carded, *state.waiting_gates()[0]]:
        if state.is_enabled(NAME, gate.goal):
            _show(kernel, gate)


def deliver(kernel: Kernel, events: Sequence[Evidence]) -> None:
    """Send what `events` call for. After a failure they all come again, so each is ticked off."""
    client_for(lark_settings(kernel.state()))  # Names what is missing from the set-up.
    marks = kernel.bookmarks()
    delivered = marks.get("delivered") or 0
    for event in events:
        if event.kind in _OF_GATES:
            _show(kernel, kernel.state(public=True).gate(event.subject.partition("/")[2]))
        elif event.seq > delivered and (send := _SENDERS.get(event.kind)):
            sent = send(kernel, outbox_for(kernel, event.goal), event)
            marks.update({**sent, "delivered": event.seq})


def outbox_for(kernel: Kernel, goal: str | None = None) -> Outbox:
    state = kernel.state()
    return Outbox(client_for(lark_settings(state)), lark_settings(state, goal).recipient)


def _show(kernel: Kernel, gate: Gate) -> None:
    """Give an open gate its card, or a card its outcome, unless it has that.

    `card/GATE` is the message's id while the card has buttons, and empty if Lark gave none.
    """
    marks, name = kernel.bookmarks(), f"card/{gate.id}"
    project, message = kernel.state(public=True).project, marks.get(name)
    if gate.state is GateState.OPEN and message is None:
        key, see = f"{project.id}/{gate.id}/{gate.opened_at}", f"loopx gate show {gate.id}"
        message = outbox_for(kernel, gate.goal).send(key, gate_card(project, gate), see=see)
        remember_threads(kernel, [message] if message else [])
        marks.set(name, message or "")
    elif gate.state is not GateState.OPEN and message is not None:
        if message:
            outbox_for(kernel, gate.goal).update(message, gate_card(project, gate))
        marks.set(name, None)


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


_SENDERS = {"goal.done": _report, "quota.spent": _report, NOTICE: _notice}
