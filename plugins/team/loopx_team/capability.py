"""The hooks. They route the loop's events to duties, peers, review and proposals."""

from collections.abc import Iterator

from loopx_core import (
    CancelTodo,
    ChangeRequested,
    EditTodo,
    Gate,
    GateResolved,
    HealthPacket,
    Manifest,
    Note,
    Observation,
    Operation,
    Refused,
    Role,
    Section,
    State,
    Surface,
    Todo,
    TodoState,
    Turn,
    TurnFinished,
    TurnStarting,
    WorkOffered,
    hookimpl,
)
from loopx_team import briefs, duties, peers, proposals, review
from loopx_team.members import CHARGES, MEMBERS, Member, Unavailable, choose
from loopx_team.messages import MESSAGES
from loopx_team.settings import NAME, TeamSettings
from loopx_team.words import Words, words_of


class Team:
    manifest = Manifest(
        api_version=1,
        summary="Named agents that ask each other for work and review it",
        settings=TeamSettings,
        records=(
            MEMBERS,
            CHARGES,
            MESSAGES,
            duties.DUTIES,
            peers.REQUESTS,
            briefs.NOTICES,
            review.REVIEWS,
            review.DIFFS,
        ),
    )

    @hookimpl
    def validate(self, observation: Observation, state: State) -> Iterator[str]:
        ours = isinstance(observation, ChangeRequested) and observation.capability == NAME
        if ours and state.actor.role is Role.AGENT:
            yield "An agent cannot change the team or speak for the owner. Use $LOOPX_RESULT."
        if isinstance(observation, WorkOffered):
            todo, words = state.todo(observation.turn.todo), words_of(observation.turn)
            objection = review.objection(state, todo, observation, words)
            if problem := objection or peers.unfinished_business(state, todo, words):
                yield problem

    @hookimpl
    def transition(self, observation: Observation, state: State) -> Iterator[Operation]:
        match observation:
            case TurnStarting(todo=str(todo)):
                yield from _turn_starting(state, state.todo(todo))
            case WorkOffered(turn=turn):
                yield from review.work_offered(state, state.todo(turn.todo), observation)
            case TurnFinished(turn=turn):
                yield from duties.turn_finished(state, turn)
                yield from _turn_finished(state, state.todo(turn.todo), turn)
            case GateResolved(gate=gate) if gate.capability == NAME:
                yield from _gate_resolved(state, gate)
            case ChangeRequested(operations=operations):
                edits = (op for op in operations if isinstance(op, EditTodo))
                for id in dict.fromkeys(edit.id for edit in edits if edit.assignee is not None):
                    yield from duties.assigned(state, state.todo(id))

    @hookimpl
    def project(self, surface: Surface, state: State) -> Iterator[Section]:
        if surface is Surface.BRIEF and state.todo_id:
            yield from briefs.sections(state, state.todo(state.todo_id))
        elif surface is not Surface.BRIEF:
            from loopx_team.results import sections

            yield from sections(surface, state)

    @hookimpl
    def health(self, state: State) -> HealthPacket:
        from loopx_team.health import team_health

        return team_health(state)


def _gate_resolved(state: State, gate: Gate) -> Iterator[Operation]:
    match gate.kind:
        case duties.UNSTAFFED:
            yield from duties.unstaffed_answered(gate)
        case peers.REPORT:
            yield from peers.report_answered(state, gate)
        case proposals.PROPOSAL:
            yield from proposals.answered(gate)


def _is_abandoned(state: State, todo: str) -> bool:
    """Whether this is a review or a request for a todo that was cancelled, at any remove."""
    reading, request = review.REVIEWS.get(state, todo), peers.REQUESTS.get(state, todo)
    if not (waiter := reading.of if reading else request.waiter if request else ""):
        return False
    return state.todo(waiter).state is TodoState.CANCELLED or _is_abandoned(state, waiter)


def _turn_starting(state: State, todo: Todo) -> Iterator[Operation]:
    if _is_abandoned(state, todo.id):
        yield CancelTodo(todo.id)
        return
    reading, request = review.REVIEWS.get(state, todo.id), peers.request_for(state, todo.id)
    who = duties.wanted(state, todo)
    found: Member | Unavailable | None = None
    if reading:
        found = review.pick(state, who, state.todo(reading.of), reading.authors)
    elif who:
        last = duties.duty_of(state, todo.id).member
        found = choose(
            state,
            who,
            barred=request.chain if request else (),
            why_barred=peers.CIRCULAR,
            running=duties.running(state),
            prefer=lambda member: member.name != last,
        )
    if not isinstance(found, Unavailable):
        yield from duties.staff(state, todo, found)
    elif request:
        yield from peers.give_up(request, peers.RequestState.RETURNED, "the team", found.reason)
    elif reading and not found.until:
        yield from review.call_off(reading)
    else:
        yield duties.hold(todo, found)


def _turn_finished(state: State, todo: Todo, turn: Turn) -> Iterator[Operation]:
    if todo.claim and todo.claim.token != turn.token:
        return  # It lost its claim, and somebody else speaks for the todo now.
    try:
        words, notices = words_of(turn), []
    except Refused as refusal:
        words, notices = Words(), [str(problem) for problem in refusal.problems[:5]]
    if reading := review.REVIEWS.get(state, todo.id):
        yield from review.as_reviewer(state, todo, turn, reading, words)
        if words.ask:
            notices.append("A reviewer cannot ask peers for work.")
    else:
        for step in peers.as_asker(state, todo, duties.worker(state, turn) or turn.agent, words):
            if isinstance(step, str):
                notices.append(step)
            else:
                yield step
        yield from peers.as_peer(state, todo, turn, words)
    told = briefs.NOTICES.get(state, todo.id) or []
    # A turn that broke down may never have read its brief.
    if notices != told and (notices or not turn.failure):
        yield briefs.NOTICES.put(todo.id, notices, goal=todo.goal)
        for notice in notices:
            yield Note("team.refused", notice, goal=todo.goal, todo=todo.id)
