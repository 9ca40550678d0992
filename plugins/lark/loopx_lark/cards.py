"""Cards. All their text is `plain_text`, in which Lark reads no markup and no mention."""

from attrs import frozen

from loopx_core import JSON, Gate, GateState, Project, headline, unstructure
from loopx_lark.parts import clip

# Lark takes 30 KB for a card. These leave room for its frame.
PART_SIZE = 12_000
_QUESTION_SIZE = 8_000
_ATTACHED_SIZE = 12_000
_LINE_SIZE = 1_000

ANSWER_FIELD = "answer"


@frozen(kw_only=True)
class Choice:
    """What a button sends back. One app serves many projects, so it names its own."""

    project: str
    gate: str
    digest: str
    approve: bool


def text_card(title: str, text: str) -> JSON:
    return _card(title, "blue", [_paragraph(text)])


def gate_card(project: Project, gate: Gate) -> JSON:
    """The question and its buttons or, once it is answered, its outcome."""
    about = ", ".join(filter(None, [gate.goal and f"goal {gate.goal}", gate.todo]))
    attached = "\n\n".join(f"--- {a.name} ---\n{a.text.rstrip()}" for a in gate.attachments)
    question, shown = clip(gate.question, _QUESTION_SIZE), clip(attached, _ATTACHED_SIZE)
    texts = [question, shown]
    whole = (question, shown) == (gate.question, attached)
    if not whole:
        texts.append(
            "This card shows only the start, so you cannot approve it here. "
            f"Read it all: loopx gate show {gate.id}"
        )
    elements = [*map(_paragraph, filter(None, texts)), {"tag": "hr"}]
    if gate.state is GateState.OPEN:
        effects = (f"Approve: {gate.on_approve}", f"Reject: {gate.on_reject}")
        elements += [_paragraph(clip(effect, _LINE_SIZE)) for effect in effects]
        elements.append(_form(project, gate, may_approve=whole))
        verdict, colour = "needs you", "orange"
    else:
        elements.append(_paragraph(clip(f"{outcome(gate)} {gate.answer}".strip(), _LINE_SIZE)))
        verdict = "was withdrawn" if gate.withdrawn else f"was {gate.state}"
        colour = "green" if gate.state is GateState.APPROVED else "grey"
    title = f"{project.name}: gate {gate.id} {verdict}{f' ({about})' if about else ''}"
    return _card(title, colour, elements)


def outcome(gate: Gate) -> str:
    if gate.withdrawn:
        return "Withdrawn: it needs no answer."
    return f"{gate.state.capitalize()} by {gate.resolved_by}."


def _form(project: Project, gate: Gate, *, may_approve: bool) -> JSON:
    def button(label: str, style: str, approve: bool) -> JSON:
        choice = Choice(project=project.id, gate=gate.id, digest=gate.digest, approve=approve)
        element = {
            "tag": "button",
            "name": label.lower(),
            "type": style,
            "text": _plain(label),
            "form_action_type": "submit",
            "behaviors": [{"type": "callback", "value": unstructure(choice)}],
        }
        return {"tag": "column", "width": "auto", "elements": [element]}

    hint = _plain("Your answer, if any. It reaches the next brief.")
    buttons = [button("Reject", "danger", False)]
    if may_approve:
        buttons.insert(0, button("Approve", "primary", True))
    elements = [
        {"tag": "input", "name": ANSWER_FIELD, "width": "fill", "placeholder": hint},
        {"tag": "column_set", "columns": buttons},
        _paragraph("The buttons work while this runs: loopx run --watch"),
    ]
    return {"tag": "form", "name": "gate", "elements": elements}


def _card(title: str, colour: str, elements: list[JSON]) -> JSON:
    return {
        "schema": "2.0",
        "config": {"update_multi": True},
        "header": {"title": _plain(headline(title, 200)), "template": colour},
        "body": {"elements": elements},
    }


def _paragraph(text: str) -> JSON:
    return {"tag": "div", "text": _plain(text)}


def _plain(text: str) -> JSON:
    return {"tag": "plain_text", "content": text}
