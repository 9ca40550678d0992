"""Who did what, with which proof and at what cost, and what is outstanding."""

from collections import defaultdict
from collections.abc import Iterator

from attrs import frozen

from loopx_core import (
    Metric,
    Proof,
    Section,
    Spend,
    State,
    Surface,
    Todo,
    TodoStatus,
    headline,
    todo_spend,
)
from loopx_team.duties import duty_of, wanted
from loopx_team.members import MEMBERS, Member, out_of_budget, spent
from loopx_team.peers import request_for
from loopx_team.review import REVIEWS, reviews_of
from loopx_team.words import Ruling

_UNFINISHED = (TodoStatus.CLAIMED, TodoStatus.READY, TodoStatus.WAITING, TodoStatus.BLOCKED)


@frozen(kw_only=True)
class Delivery:
    """A finished todo. A review has no `proof`; `note` gives its verdict."""

    todo: str
    goal: str
    title: str
    proof: Proof | None
    note: str
    spent: Spend
    evidence: str


@frozen(kw_only=True)
class MemberResults:
    """`name` is empty for the work that no member did. `reason` names the budget that is spent."""

    name: str
    role: str = ""
    provider: str = ""
    removed: bool = False
    spent: Spend | None = None
    out_of_budget: bool = False
    reason: str = ""
    delivered: tuple[Delivery, ...] = ()


@frozen(kw_only=True)
class Outstanding:
    todo: str
    goal: str
    title: str
    assignee: str
    status: TodoStatus
    label: str
    note: str


@frozen(kw_only=True)
class Results:
    """The last two count the finished and the unfinished todos that were left out."""

    members: tuple[MemberResults, ...]
    outstanding: tuple[Outstanding, ...]
    more_delivered: int
    more_outstanding: int


def results(state: State, goal: str | None = None, *, limit: int | None = 50) -> Results:
    """Every member, with the last `limit` finished todos and the next `limit` unfinished ones."""
    tally, delivered = state.tally(goal and state.goal(goal).id), defaultdict(list)
    finished = state.evidence(kind="todo.done", goal=goal, newest=True, limit=limit)
    # A todo that was sent back has finished twice, and its last time counts.
    latest = {evidence.todo: evidence.id for evidence in reversed(finished) if evidence.todo}
    for id in latest:
        if (todo := state.todo(id)).proof:
            author = next(reversed(duty_of(state, id).authors), "")
            delivered[author].append(_delivery(state, todo, latest[id]))
    members = [
        _member(state, member, goal, delivered[member.name])
        for member in MEMBERS.values(state)
        if not member.removed or spent(state, member.name, goal).turns
    ]
    if delivered[""]:
        members.append(MemberResults(name="", delivered=tuple(delivered[""])))
    unfinished = state.todos(goal, status=_UNFINISHED, limit=limit)
    shown = sum(map(len, delivered.values()))
    return Results(
        members=tuple(members),
        outstanding=tuple(_outstanding(state, todo) for todo in unfinished),
        more_delivered=tally.status[TodoStatus.DONE] - shown if len(finished) == limit else 0,
        more_outstanding=tally.unfinished - len(unfinished),
    )


def _member(state: State, member: Member, goal: str | None, work: list[Delivery]) -> MemberResults:
    short = None if member.removed else out_of_budget(state, member)
    return MemberResults(
        name=member.name,
        role=member.role,
        provider=member.provider,
        removed=member.removed,
        spent=spent(state, member.name, goal),
        out_of_budget=bool(short),
        reason=short.reason if short else "",
        delivered=tuple(work),
    )


def _delivery(state: State, todo: Todo, evidence: str) -> Delivery:
    notes, review = _origin(state, todo), REVIEWS.get(state, todo.id)
    if review and review.verdict is Ruling.CHANGES:
        notes.append(f"asked for changes: {headline(review.findings[0])}")
    elif review:
        notes.append("approved" if review.verdict else "no verdict")
    for last in reviews_of(state, todo)[-1:]:
        approved = last.verdict is Ruling.APPROVE
        notes.append(f"approved by {last.reviewer}" if approved else "not approved in review")
    return Delivery(
        todo=todo.id,
        goal=todo.goal,
        title=headline(todo.title),
        proof=None if review else todo.proof,
        note="; ".join(notes),
        spent=todo_spend(state, todo.id),
        evidence=evidence,
    )


def _origin(state: State, todo: Todo) -> list[str]:
    request = request_for(state, todo.id)
    return [f"for {request.asker}, {request.state.words}"] if request else []


def _outstanding(state: State, todo: Todo) -> Outstanding:
    notes = _origin(state, todo)
    if awaited := [*todo.blocked_by[:5], *(f"gate {gate}" for gate in todo.gates)]:
        notes.append(f"waits for {', '.join(awaited)}")
    elif todo.wait:
        notes.append(headline(todo.wait.reason))
    return Outstanding(
        todo=todo.id,
        goal=todo.goal,
        title=headline(todo.title),
        assignee=(todo.claim and duty_of(state, todo.id).member) or wanted(state, todo),
        status=todo.status,
        label=todo.label,
        note="; ".join(notes),
    )


def sections(surface: Surface, state: State) -> Iterator[Section]:
    """Each member's spend, for the report and the metrics."""
    spends = {m.name: spent(state, m.name, state.goal_id) for m in MEMBERS.values(state)}
    if surface is Surface.REPORT and (worked := [n for n in spends if spends[n].turns]):
        yield Section("Team", "\n".join(f"- {name}: {spends[name]}" for name in worked))
    if surface is Surface.METRICS and spends:
        turns = (
            Metric("member_turns", spend.turns, "Turns that a member has had", {"member": name})
            for name, spend in spends.items()
        )
        yield Section("Team", metrics=tuple(turns))
