"""Goals that the manager proposes. Each is a gate, and only the owner's approval adds it."""

from collections.abc import Iterator

from attrs import frozen

from loopx_core import (
    AddGoal,
    Attachment,
    Gate,
    GateState,
    OpenGate,
    Operation,
    Refused,
    State,
    digest_of,
    headline,
    structure,
)
from loopx_team.members import Unavailable, handle, named

PROPOSAL = "team.proposal"


@frozen(kw_only=True)
class Proposal:
    objective: str
    check: str = ""
    assignee: str = ""


def propose(state: State, proposal: Proposal) -> tuple[str, list[Operation]]:
    """What to tell the owner, and the gate to open. The same proposal is made only once."""
    if not proposal.objective.strip() or "\0" in proposal.check:
        raise Refused("A goal needs an objective, and a check with no NUL character.")
    if proposal.assignee and isinstance(found := named(state, proposal.assignee), Unavailable):
        raise Refused(found.reason)
    digest = digest_of(repr((proposal.objective, proposal.check, proposal.assignee)))
    title, key = headline(proposal.objective), f"{PROPOSAL}/{digest}"
    if (earlier := state.gate_for(key)) and not earlier.withdrawn:
        return (
            f'The goal "{title}" was proposed before, and gate {earlier.id} is {earlier.state}.',
            [],
        )
    shown = {
        "Objective": proposal.objective,
        "Check, which runs in a shell": proposal.check,
        "Assignee": proposal.assignee,
    }
    gate = OpenGate(
        f"The manager proposes a goal: {title}",
        id=state.new_id(Gate),
        kind=PROPOSAL,
        key=key,
        digest=digest,
        attachments=tuple(Attachment(name, text) for name, text in shown.items() if text),
        on_approve="The goal is added, and the next `loopx run` works on it.",
        on_reject="Nothing is added.",
        data=proposal,
    )
    return f'Proposed the goal "{title}". To confirm it, see: loopx gate show {gate.id}', [gate]


def answered(gate: Gate) -> Iterator[Operation]:
    if gate.state is GateState.APPROVED:
        proposal = structure(gate.data, Proposal)
        settings = {"check": proposal.check, "team.assignee": handle(proposal.assignee)}
        yield AddGoal(proposal.objective, settings={k: v for k, v in settings.items() if v})
