"""What a subject did in one case: all that the scorer sees."""

import attrs


@attrs.frozen
class Message:
    """Something that an agent said. What the user said is not part of a trace."""

    text: str
    speaker: str = "agent"
    place: str = ""


@attrs.frozen
class ToolUse:
    name: str
    input: str = ""
    output: str = ""
    ok: bool = True


@attrs.frozen
class Citation:
    """`source` names one of the case's files, and `quote` is what the agent says is in it."""

    source: str
    quote: str = ""


@attrs.frozen
class Trace:
    """A field that is None was not observed. A check on it fails; it never passes by default."""

    answer: str = ""
    messages: tuple[Message, ...] = ()
    tools: tuple[ToolUse, ...] | None = None
    retrieved: tuple[str, ...] | None = None
    citations: tuple[Citation, ...] | None = None
    handoffs: tuple[tuple[str, str], ...] | None = None
    done: bool | None = None
    proof: str | None = None
    changed: tuple[str, ...] | None = None
    """The paths that the accepted work added, changed or deleted."""
    gates: tuple[str, ...] | None = None
    """The questions put to the owner."""
    turns: int | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    error: str = ""
    """Why the case could not be run. Every check then fails."""
    unfinished: str = ""
    """Why its goal is not done, with the end of what its check printed."""


def said(trace: Trace) -> tuple[Message, ...]:
    """The messages, and the answer unless it is one of them."""
    if not trace.answer or any(message.text == trace.answer for message in trace.messages):
        return trace.messages
    return (*trace.messages, Message(trace.answer))


def facts(trace: Trace) -> list[tuple[str, str]]:
    """What was observed besides messages and tools, as names and texts."""
    lists = {
        "retrieved": trace.retrieved,
        "citations": [f"{each.source}: {each.quote}" for each in trace.citations or ()],
        "handoffs": [" to ".join(handoff) for handoff in trace.handoffs or ()],
        "changed": trace.changed,
        "gates": trace.gates,
    }
    values = {
        "proof": trace.proof,
        "turns": trace.turns,
        "tokens": trace.tokens,
        "USD": trace.cost_usd,
    }
    facts = [(name, "\n".join(items)) for name, items in lists.items() if items]
    return facts + [(name, str(value)) for name, value in values.items() if value is not None]
