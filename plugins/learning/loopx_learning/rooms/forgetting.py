"""Agents forget a message that the owner has erased with `loopx erase`."""

from loopx_agent_os import Conversations

from loopx_core import Kernel

from ..shelf import erase
from . import messages, sessions
from .messages import MESSAGES


def forget_erased(kernel: Kernel, place: str) -> None:
    """Erase the place's conversations if one of its messages has gone since the last look.

    Its agents then read the latest messages afresh. Only whoever has claimed the place's reply may
    call this.
    """
    state, name = kernel.state(), f"erasures/{place}"
    seen = state.bookmark(name) or {"seq": 0, "messages": 0}
    latest = state.evidence(kind="evidence.erased", newest=True, limit=1)
    if not latest or latest[0].seq == seen["seq"]:
        return
    written = MESSAGES.next_number(state, place) - 1
    gone = written - sum(message.number <= written for message in MESSAGES.all(state, place))
    if gone != seen["messages"]:
        for id in sessions.stored(kernel, place):
            Conversations(kernel).erase(id)
        erase(kernel, messages.marks_of_agents(state, place))
    kernel.bookmarks().set(name, {"seq": latest[0].seq, "messages": gone})
