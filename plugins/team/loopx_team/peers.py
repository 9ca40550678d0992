"""Peer work. A request is a todo for the peer, which the asker's todo comes after."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from attrs import evolve, frozen

from loopx_core import (
    AddTodo,
    Attachment,
    Blocks,
    CancelTodo,
    EditTodo,
    Gate,
    GateState,
    GoalState,
    Note,
    OpenGate,
    Operation,
    PostponeTodo,
    Refused,
    ReopenTodo,
    State,
    Todo,
    TodoState,
    Turn,
    digest_of,
    headline,
)
from loopx_team.duties import duty_of
from loopx_team.members import Member, Unavailable, choose, handle
from loopx_team.records import Shelf
from loopx_team.settings import OWNER, team_settings
from loopx_team.words import Ask, Decision, Words

REPORT = "team.report"
"""The kind of gate at which the owner judges work that the owner or the manager asked for."""

MAX_BRIEF = 4000
CIRCULAR = "That would be a circular wait: {names} would wait for {names}."


class RequestState(StrEnum):
    ASKED = "asked"
    ADOPTED = "adopted"
    DEFERRED = "deferred"
    REPORTED = "reported"
    SENT_BACK = "sent_back"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    RETURNED = "returned"
    CANCELLED = "cancelled"

    @property
    def words(self) -> str:
        return self.replace("_", " ")


_FRUITLESS = (RequestState.REJECTED, RequestState.RETURNED, RequestState.CANCELLED)


@frozen(kw_only=True)
class Request:
    """Work asked of a peer. `id` is the peer's todo, and `waiter` the asker's, if it has one.

    `chain` names everyone who waits for it, the asker last. `reason` explains the state,
    `evidence` backs the `report`, and `feedback` has the reasons for which it was sent back.
    """

    id: str
    goal: str
    to: str
    title: str
    chain: tuple[str, ...]
    waiter: str = ""
    digest: str
    state: RequestState = RequestState.ASKED
    reason: str = ""
    report: str = ""
    evidence: tuple[str, ...] = ()
    feedback: tuple[str, ...] = ()

    @property
    def asker(self) -> str:
        return self.chain[-1]

    @property
    def settled(self) -> bool:
        return self.state in (RequestState.ACCEPTED, *_FRUITLESS)


REQUESTS = Shelf("request/", Request)


def request_for(state: State, todo: str) -> Request | None:
    """The request that a todo is. The owner may have finished, cancelled or reopened it."""
    if (request := REQUESTS.get(state, todo)) is None:
        return None
    now, done = state.todo(todo).state, (RequestState.REPORTED, RequestState.ACCEPTED)
    if now is TodoState.DONE:
        return request if request.state in done else evolve(request, state=RequestState.REPORTED)
    if now is TodoState.CANCELLED:
        fruitless = request.state in _FRUITLESS
        return request if fruitless else evolve(request, state=RequestState.CANCELLED, reason="")
    over = request.state in (*done, *_FRUITLESS)
    return evolve(request, state=RequestState.ASKED, reason="") if over else request


def requests_of(state: State, todo: Todo) -> list[Request]:
    """What was asked from this todo."""
    found = (request_for(state, other) for other in todo.after)
    return [request for request in found if request and request.waiter == todo.id]


def pick(state: State, who: str, chain: Sequence[str]) -> Member | Unavailable:
    return choose(state, who, barred=chain, why_barred=CIRCULAR)


def _digest(ask: Ask) -> str:
    return digest_of(f"{handle(ask.to)}\n{' '.join(ask.brief.split())}")


def _open(
    state: State, goal: str, ask: Ask, chain: tuple[str, ...], waiter: Todo | None
) -> tuple[Request, list[Operation]]:
    """Raises `Refused` with the reason for the asker."""
    if not ask.brief.strip() or len(ask.brief) > MAX_BRIEF:
        raise Refused(f"A request needs a brief of 1 to {MAX_BRIEF:,} characters.")
    if state.goal(goal).state is GoalState.ARCHIVED:
        raise Refused(f"Goal {goal} is archived.")
    if len(chain) > (depth := team_settings(state, goal).max_depth):
        raise Refused(f"Requests nest at most {depth} deep (team.max_depth).")
    peer = pick(state, ask.to, chain)
    if isinstance(peer, Unavailable):
        raise Refused(peer.reason)
    request = Request(
        id=state.new_id(Todo),
        goal=goal,
        to=handle(ask.to),
        title=headline(ask.brief),
        chain=chain,
        waiter=waiter.id if waiter else "",
        digest=_digest(ask),
    )
    todo = AddTodo(
        goal,
        request.title,
        id=request.id,
        detail="" if ask.brief.strip() == request.title else ask.brief,
        priority=waiter.priority if waiter else 2,
        assignee=request.to,
        # An agent's words are not the owner's, so the brief may cut them.
        tags=("request",) if chain == (OWNER,) else ("request", "proposed"),
    )
    summary = f"{request.asker} asks {request.to} ({request.id}): {request.title}"
    return request, [todo, *_record(request, summary)]


def _require_room(state: State, goal: str, made: int) -> None:
    if made >= (most := team_settings(state, goal).max_requests):
        raise Refused(f"The limit of {most} requests is reached (team.max_requests).")


def _record(request: Request, summary: str) -> list[Operation]:
    kind, stands = f"team.{request.state}", f"{request.id} is {request.state.words}"
    return [
        REQUESTS.put(request.id, request, summary=stands, goal=request.goal),
        Note(kind, summary, goal=request.goal, todo=request.id, lineage=request.evidence),
    ]


def _move(request: Request, to: RequestState, by: str, reason: str = "") -> list[Operation]:
    summary = f"{request.id} {to.words} by {by}: {headline(reason or request.title, 200)}"
    return _record(evolve(request, state=to, reason=reason), summary)


def ask_from_outside(
    state: State, goal: str, ask: Ask, asker: str, unwritten: Sequence[Request] = ()
) -> tuple[Request, list[Operation]]:
    """A request of the owner's or the manager's. One that is still under way is not repeated.

    `unwritten` are the requests that the same transaction has made so far.
    """
    stored = (r for r in REQUESTS.values(state, goal=goal) if not r.waiter and not r.settled)
    live = [r for old in stored if (r := request_for(state, old.id)) and not r.settled]
    live += [request for request in unwritten if request.goal == goal]
    if same := next((request for request in live if request.digest == _digest(ask)), None):
        return same, []
    if asker != OWNER:
        _require_room(state, goal, sum(request.asker == asker for request in live))
    return _open(state, goal, ask, (asker,), None)


def unfinished_business(state: State, todo: Todo, words: Words) -> str:
    """Why a turn that said these words cannot also finish its todo."""
    made = {request.id: request for request in requests_of(state, todo)}
    if {_digest(ask) for ask in words.ask} - {request.digest for request in made.values()}:
        return "You asked a peer for work, so this todo is not done yet."
    for back in words.send_back:
        if back.request not in made or back.reason not in made[back.request].feedback:
            return f"You sent {headline(back.request)} back, so this todo is not done yet."
    if words.decision in (Decision.DEFER, Decision.REJECT) and REQUESTS.get(state, todo.id):
        return f"You chose to {words.decision} this request, so it is not done."
    return ""


def as_asker(state: State, todo: Todo, name: str, words: Words) -> Iterator[Operation | str]:
    """Act on what a member asks of its peers. Each string is a refusal, for its next brief."""
    made = requests_of(state, todo)
    yield from _judge(todo, name, words, made)
    if todo.finished:
        return
    own, added = REQUESTS.get(state, todo.id), list[Request]()
    chain = (*(own.chain if own else ()), name)
    for ask in words.ask:
        if any(request.digest == _digest(ask) for request in made + added):
            continue
        try:
            _require_room(state, todo.goal, len(made + added))
            request, operations = _open(state, todo.goal, ask, chain, todo)
        except Refused as refusal:
            yield f"Your request to {headline(ask.to, 40)} was not made. {refusal}"
        else:
            added.append(request)
            yield from operations
    if added:
        yield EditTodo(todo.id, after=(*todo.after, *(request.id for request in added)))


def _judge(todo: Todo, name: str, words: Words, made: list[Request]) -> Iterator[Operation | str]:
    """An asker that finishes its todo accepts every report that it has."""
    reported = {request.id: request for request in made if request.state is RequestState.REPORTED}
    for back in () if todo.finished else dict.fromkeys(words.send_back):
        if any(back.request == r.id and back.reason in r.feedback for r in made):
            continue
        if request := reported.pop(back.request, None):
            yield from _send_back(request, name, back.reason)
        else:
            yield f"You cannot send {headline(back.request, 40)} back: you have no such report."
    for request in reported.values():
        if request.id in words.accept or todo.state is TodoState.DONE:
            yield from _move(request, RequestState.ACCEPTED, name)


def _send_back(request: Request, by: str, reason: str) -> list[Operation]:
    marked = evolve(request, feedback=(*request.feedback, reason))
    return [ReopenTodo(request.id), *_move(marked, RequestState.SENT_BACK, by, reason)]


def as_peer(state: State, todo: Todo, turn: Turn, words: Words) -> Iterator[Operation]:
    """Act on what a peer's turn made of its request. Working on it adopts it."""
    request = REQUESTS.get(state, todo.id)
    if request is None or todo.state is TodoState.CANCELLED:
        return
    name = next(reversed(duty_of(state, todo.id).authors), turn.agent)
    if words.decision is Decision.REJECT and not todo.finished:
        yield from give_up(request, RequestState.REJECTED, name, words.reason)
    elif words.decision is Decision.DEFER and not todo.finished:
        if todo.wait is None:
            yield PostponeTodo(todo.id, state.now + words.defer_for, headline(words.reason, 200))
        if (request.state, request.reason) != (RequestState.DEFERRED, words.reason):
            yield from _move(request, RequestState.DEFERRED, name, words.reason)
    else:
        took_it = todo.finished or words.decision or not turn.failure
        if took_it and request.state in (RequestState.ASKED, RequestState.DEFERRED):
            yield from _move(request, RequestState.ADOPTED, name, words.reason)
        if turn.proof:
            yield from _report(state, request, name, turn.summary or todo.progress.handoff.summary)


def _report(state: State, request: Request, name: str, summary: str) -> Iterator[Operation]:
    todo = state.todo(request.id)
    subjects = (f"todo/{todo.id}", f"turn/{todo.progress.last_turn}")
    proofs = (e for s in subjects for e in state.evidence(subject=s, newest=True, limit=1))
    reported = evolve(request, report=summary, evidence=tuple(e.id for e in proofs))
    yield from _move(reported, RequestState.REPORTED, name)
    if not request.waiter:
        cited = ", ".join(reported.evidence)
        yield OpenGate(
            f"{name} reports on {todo.id} ({request.title}). Accept it?",
            kind=REPORT,
            todo=todo.id,
            blocks=Blocks.NOTHING,
            attachments=(Attachment("Report", f"{summary}\n\nProof: {todo.proof} ({cited})."),),
            on_approve="The request is closed.",
            on_reject=f"The todo goes back to {name}, with your answer in its brief.",
        )


def give_up(request: Request, to: RequestState, by: str, reason: str) -> Iterator[Operation]:
    """End a request with no result. Whoever asked goes on, and learns the reason."""
    yield CancelTodo(request.id)
    yield from _move(request, to, by, reason)
    if not request.waiter:
        yield OpenGate(
            f"The request {request.id} ({request.title}) was {to}: {reason}\nLeave it at that?",
            kind=REPORT,
            todo=request.id,
            blocks=Blocks.NOTHING,
            on_approve="The request stays closed.",
            on_reject=f"It goes to {request.to} again, with your answer in the brief.",
        )


def report_answered(state: State, gate: Gate) -> Iterator[Operation]:
    request = request_for(state, gate.todo or "")
    if request is None or not state.todo(request.id).finished:
        return
    if gate.state is GateState.REJECTED:
        yield from _send_back(request, OWNER, gate.answer or "The owner gave no reason.")
    elif request.state is RequestState.REPORTED:
        yield from _move(request, RequestState.ACCEPTED, OWNER, gate.answer)
