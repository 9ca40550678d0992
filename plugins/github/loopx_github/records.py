"""What is kept about a goal's pull request, and the changes to it, as pure functions."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

import attrs

from loopx_core import (
    AddTodo,
    Attachment,
    Blocks,
    Gate,
    GateState,
    Note,
    OpenGate,
    Operation,
    RecordKind,
    State,
    WithdrawGate,
)

from .settings import NAME
from .values import Proposal


class Stage(StrEnum):
    ASKING = "asking"
    APPROVED = "approved"
    REVISING = "revising"
    REJECTED = "rejected"
    OPEN = "open"
    MERGED = "merged"
    CLOSED = "closed"


@attrs.frozen(kw_only=True)
class Wishes:
    """What the owner chose for a pull request. It holds for each later update."""

    title: str = ""
    summary: str = ""
    squash: bool = False


@attrs.frozen(kw_only=True)
class Request:
    """A goal's pull request.

    `proposal` is what `gate` asks about, made from the version `work` of the goal. `sent` is what
    GitHub last got, and `tried` are the proposals approved since then that may have got there in
    part. `seen` has the keys of the feedback that has become todos, and `unread` the kinds of
    feedback that the token may not read.
    """

    goal: str
    stage: Stage
    proposal: Proposal
    work: str
    wishes: Wishes = Wishes()
    gate: str = ""
    sent: Proposal | None = None
    tried: tuple[Proposal, ...] = ()
    number: int | None = None
    url: str = ""
    seen: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()

    @property
    def ended(self) -> bool:
        return self.stage in (Stage.MERGED, Stage.CLOSED)


REQUESTS = RecordKind("pull/", Request)


def find_request(state: State, goal: str | None) -> Request | None:
    return REQUESTS.get(state, goal) if goal else None


def live_requests(state: State) -> list[Request]:
    return [request for request in REQUESTS.all(state).values() if not request.ended]


def save(request: Request) -> Operation:
    summary = f"The pull request of {request.goal}: {request.stage}"
    return REQUESTS.put(request.goal, request, goal=request.goal, summary=summary)


def step(request: Request, event: str, summary: str) -> list[Operation]:
    """Store the request, and note what happened to it as evidence."""
    data = {"url": request.url, "commit": request.proposal.commit}
    return [save(request), Note(f"{NAME}.{event}", summary, data=data, goal=request.goal)]


def withdraw(state: State, request: Request, reason: str) -> Iterator[Operation]:
    if request.gate and state.gate(request.gate).state is GateState.OPEN:
        yield WithdrawGate(request.gate, reason)


def ask(
    state: State, request: Request, shown: Sequence[Attachment], *, rewrites: bool
) -> Iterator[Operation]:
    """Open the gate for the request's proposal."""
    yield from withdraw(state, request, "There is something else to show.")
    proposal, route, gate = request.proposal, request.proposal.route, state.new_id(Gate)
    verb = f"update {request.url}" if request.url else "open a pull request"
    effect = f"`loopx pr {request.goal}` will push it to {route.source} as {proposal.branch}"
    if rewrites:
        effect += ", in place of the commits that LoopX pushed before"
    yield OpenGate(
        f"Push {request.goal}, and {verb} into {route.target} of {route.repository}?",
        id=gate,
        kind=NAME,
        goal=request.goal,
        blocks=Blocks.NOTHING,
        digest=proposal.digest,
        attachments=(
            Attachment("Title", proposal.title),
            Attachment("Body", proposal.body, "markdown"),
            *shown,
        ),
        on_approve=f"{effect}.",
        on_reject="Nothing is pushed. With a comment, the agent revises the work.",
    )
    yield save(attrs.evolve(request, stage=Stage.ASKING, gate=gate))


def answered(state: State, gate: Gate) -> Iterator[Operation]:
    request = find_request(state, gate.goal)
    if not request or request.gate != gate.id:
        return
    if gate.state is GateState.APPROVED:
        yield save(attrs.evolve(request, stage=Stage.APPROVED))
    elif gate.answer.strip():
        detail = f"The owner turned the pull request down, and said:\n\n{gate.answer}"
        yield AddTodo(request.goal, "Revise the work", detail=detail)
        yield save(attrs.evolve(request, stage=Stage.REVISING))
    else:
        yield save(attrs.evolve(request, stage=Stage.REJECTED))
