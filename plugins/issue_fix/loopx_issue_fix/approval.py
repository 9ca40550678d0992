"""From the gate to the end of the pull request, as pure functions of the state."""

from collections.abc import Iterator

from attrs import evolve
from loopx_github import feedback_todo

from loopx_core import (
    AddTodo,
    Attachment,
    Blocks,
    Gate,
    GateState,
    GoalState,
    OpenGate,
    Operation,
    SetGoalState,
    State,
    WithdrawGate,
    headline,
)

from .account import impact_text, proof_text
from .events import (
    Committed,
    FeedbackReceived,
    FixEvent,
    Offered,
    Published,
    PullEnded,
    Replied,
    RolledBack,
)
from .fixes import Candidate, Fix, FixState, find_fix, save, step
from .settings import NAME, fix_settings


def problems(state: State, event: FixEvent) -> Iterator[str]:
    fix = event.fix
    if (find_fix(state, fix.id) or fix) != fix:
        yield f"Fix {fix.id} changed in the meantime. Try again."
    if isinstance(event, Committed) and not _is_approved(state, event):
        yield f"This patch, on this base, has no approval. See: loopx fix show {fix.id}"


def _is_approved(state: State, event: Committed) -> bool:
    candidate = event.fix.candidate
    if not candidate or (candidate.parent, candidate.tree) != (event.parent, event.tree):
        return False
    return state.approved(event.fix.gate_key, candidate.digest)


def merge_problems(state: State, fix: Fix) -> Iterator[str]:
    """In any other state the goal's work may hold something that no gate has approved."""
    if fix.state not in (FixState.APPROVED, FixState.COMMITTED, FixState.PUBLISHED):
        yield (
            f"Fix {fix.id} is not approved as it stands. See: loopx fix show {fix.id}\n"
            f"To take its work all the same: git merge {state.goal(fix.goal).branch}"
        )


def operations(state: State, event: FixEvent) -> Iterator[Operation]:
    fix = event.fix
    match event:
        case Offered(candidate=Candidate() as candidate):
            yield from _ask(state, event, candidate)
        case Offered():
            yield save(evolve(fix, state=FixState.COMMITTED if fix.tip else FixState.REJECTED))
        case Committed(commit=commit):
            fix = evolve(fix, state=FixState.COMMITTED, tip=commit)
            yield from step(state, fix, "committed", f"{commit[:10]} is on {fix.branch}")
        case Published(pull=pull):
            fix = evolve(fix, state=FixState.PUBLISHED, pull=pull)
            yield from step(state, fix, "published", pull.url)
        case FeedbackReceived():
            yield from _answer(state, event)
        case Replied(reply=reply):
            yield from step(state, evolve(fix, reply=reply), "replied", reply.url)
        case PullEnded(merged=merged):
            ended = evolve(fix, state=FixState.MERGED if merged else FixState.CLOSED)
            yield from _end(state, ended, f"its pull request was {ended.state}")
        case RolledBack(revert=revert):
            undone = evolve(fix, state=FixState.ROLLED_BACK, tip=revert, round=fix.round + 1)
            yield from _end(state, undone, f"{fix.tip[:10]} was rolled back")


def _ask(state: State, event: Offered, candidate: Candidate) -> Iterator[Operation]:
    fix, impact, outgoing = event.fix, candidate.impact, candidate.outgoing
    digest = candidate.digest
    last = state.gate_for(fix.gate_key)
    if last and last.digest == digest and last.resolved_by and not last.withdrawn:
        yield save(evolve(fix, state=_state_after(last)))  # The agent changed nothing since.
        return
    yield from withdraw_gate(state, fix, "There is more to show.")
    fix = evolve(
        fix,
        state=FixState.REVIEW,
        base=fix.base or candidate.parent,
        candidate=candidate,
        gate=state.new_id(Gate),
        branch=fix.branch or fix_settings(state, fix.goal).branch_prefix + fix.id,
        repository=outgoing.route.repository if outgoing else "",
    )
    effect = f"`loopx fix resume` will commit it to the branch {fix.branch}"
    shown = [
        Attachment("Proof", proof_text(candidate), "markdown"),
        Attachment("Impact", impact_text(impact), "markdown"),
    ]
    if outgoing and fix.pull:
        effect += f", push it, and update {fix.pull.url}"
    elif outgoing:
        route = outgoing.route
        effect += f", push it to {route.source}, and open a pull request with this title and body"
        effect += f" into {route.target} of {route.repository}"
        shown += [
            Attachment("Title", outgoing.title),
            Attachment("Body", outgoing.body, "markdown"),
        ]
    question = f"Approve {fix.id}, “{headline(fix.title)}”? "
    if candidate.edited_tests:
        question += "It needs its changes to existing tests. "
    refusal = "Nothing is committed."
    if fix.goal:
        refusal += " With a comment, the agent revises the fix or its account."
    yield OpenGate(
        f"{question}It is {candidate.proof}, and its risk is {impact.risk}.",
        id=fix.gate,
        kind=NAME,
        goal=fix.goal,
        blocks=Blocks.NOTHING,
        key=fix.gate_key,
        digest=digest,
        attachments=(*shown, *filter(None, [event.patch])),
        on_approve=f"{effect}.",
        on_reject=refusal,
        data={"fix": fix.id},
    )
    yield from step(state, fix, "offered", f"waits at gate {fix.gate}")


def _state_after(gate: Gate) -> FixState:
    return FixState.APPROVED if gate.state is GateState.APPROVED else FixState.REJECTED


def answered(state: State, gate: Gate) -> Iterator[Operation]:
    fix = find_fix(state, gate.data["fix"])
    if not fix or fix.gate != gate.id:
        return
    fix = evolve(fix, state=_state_after(gate))
    if fix.state is FixState.REJECTED and fix.goal and gate.answer.strip():
        detail = f"The owner turned the fix down, and said:\n\n{gate.answer}"
        yield AddTodo(fix.goal, "Revise the fix", detail=detail)
        fix = evolve(fix, state=FixState.FIXING)
    yield from step(state, fix, gate.state, f"{gate.state} by {gate.resolved_by}")


def withdraw_gate(state: State, fix: Fix, reason: str) -> Iterator[Operation]:
    if fix.gate and state.gate(fix.gate).state is GateState.OPEN:
        yield WithdrawGate(fix.gate, reason)


def _answer(state: State, event: FeedbackReceived) -> Iterator[Operation]:
    fix = event.fix
    assert fix.goal
    assert fix.pull
    yield from feedback_todo(state, fix.goal, event.items)
    sources = headline(", ".join(dict.fromkeys(item.source for item in event.items)), 200)
    pull = evolve(fix.pull, seen=(*fix.pull.seen, *(item.key for item in event.items)))
    yield from step(state, evolve(fix, state=FixState.FIXING, pull=pull), "feedback", sources)


def _end(state: State, fix: Fix, what: str) -> Iterator[Operation]:
    reason = f"The fix is over: {what}."
    yield from withdraw_gate(state, fix, reason)
    if fix.goal and state.goal(fix.goal).state is GoalState.ACTIVE:
        yield SetGoalState(fix.goal, GoalState.STOPPED, reason)
    yield from step(state, fix, fix.state, what)
