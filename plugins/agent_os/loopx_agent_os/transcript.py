"""Reading a stored session whole, including what summaries have replaced."""

import json
from itertools import dropwhile, takewhile
from typing import TypedDict

from loopx_core import Kernel

from .history import ActStatus
from .journal import Journal
from .messages import Message, Role, ToolCall


class ToolUse(TypedDict):
    name: str
    input: str
    output: str
    ok: bool


def tool_uses(kernel: Kernel, session: str, run: str) -> list[ToolUse]:
    """One run's cells, named `ipython`, and the actions that took place, as they ended."""
    later = dropwhile(lambda entry: entry.run != run, Journal(kernel, session).entries())
    uses: list[ToolUse] = []
    calls: dict[str, ToolCall] = {}
    for entry in reversed(list(takewhile(lambda entry: entry.run == run, later))):
        for act in entry.acts:
            if act.status is not ActStatus.WAITING:
                sent, got = (json.dumps(v, ensure_ascii=False) for v in (act.arguments, act.result))
                ok = act.status is ActStatus.DONE
                uses.append(ToolUse(name=act.action, input=sent, output=got, ok=ok))
        for message in entry.messages:
            calls |= {call.id: call for call in message.calls}
            if message.role is Role.TOOL:
                call, ok = calls[message.answers], not message.failed
                uses.append(ToolUse(name=call.name, input=code(call), output=message.text, ok=ok))
    return uses


def messages(kernel: Kernel, session: str) -> list[Message]:
    """Every message, oldest first. A summary stands where it was made."""
    journal = Journal(kernel, session)
    journal.require()
    entries = reversed(list(journal.entries()))
    return [m for e in entries for m in (e.compacted.messages[:1] if e.compacted else e.messages)]


def code(call: ToolCall) -> str:
    return str(json.loads(call.arguments).get("code", ""))
