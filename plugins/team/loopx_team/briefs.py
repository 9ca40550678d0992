"""What the team adds to a member's brief."""

from collections.abc import Iterator

from loopx_core import Section, State, Todo, fenced, headline
from loopx_team.duties import duty_of
from loopx_team.members import MEMBERS, Member, roster
from loopx_team.peers import Request, RequestState, request_for, requests_of
from loopx_team.records import Shelf
from loopx_team.review import DIFFS, REVIEWS, Review, reviews_of
from loopx_team.settings import ANYONE, team_settings
from loopx_team.words import Ruling

NOTICES = Shelf("notices/", list[str])
"""What was refused of a todo's last turn."""

_ASK = """\
To have a peer do part of this todo, end your turn with
`{"outcome": "progress", "data": {"team": {"ask": [{"to": "NAME or ROLE", "brief": "..."}]}}}`.
The peer does not see your unfinished work. You are resumed with its report."""

_ANSWER = """\
Adopt it by doing the work: the `summary` of your result is your report. Or end your turn with
`{"outcome": "progress", "data": {"team": {"decision": "reject", "reason": "..."}}}`,
or with `"decision": "defer"`, a reason and `"defer_for": "30m"`."""

_JUDGE = """\
Reported work is in your folder. Finishing your todo accepts it, as does `"accept": ["ID"]` under
`data.team`. To send it back, end with the outcome `progress` and
`"send_back": [{"request": "ID", "reason": "..."}]` there."""

_REVIEW = """\
The checks pass. Look for what they cannot catch: a test special-cased in product code, a
requirement left out, a hard-coded result, damage elsewhere. Your edits are not kept. End with
`{"outcome": "done", "data": {"team": {"verdict": "approve"}}}`, or with `"verdict": "changes"`
and `"findings": ["file, fault, and what to do"]`."""


def sections(state: State, todo: Todo) -> Iterator[Section]:
    """The most pressing first, since what does not fit in the brief becomes a file."""
    member = MEMBERS.get(state, duty_of(state, todo.id).member)
    if member:
        role = f", in the role {member.role}" if member.role else ""
        text = f"You are {member.name}{role}. {member.instructions}".strip()
        yield Section("Who you are", text, (f"member/{member.name}",), from_owner=True)
    if notices := NOTICES.get(state, todo.id):
        yield Section("What the team refused", "\n".join(f"- {notice}" for notice in notices))
    if review := REVIEWS.get(state, todo.id):
        yield from _review(state, review)
        return
    if last := _last_objection(state, todo):
        yield Section(f"Findings of {last.reviewer}", last.listed, (f"review/{last.id}",))
    if own := request_for(state, todo.id):
        feedback = [f"It was sent back: {reason}" for reason in own.feedback]
        text = "\n".join([f"{own.asker} asks this todo of you.", *feedback, _ANSWER])
        yield Section("Request", text, (f"request/{own.id}",))
    if made := requests_of(state, todo):
        lines = [_account(state, request) for request in made]
        if any(request.state is RequestState.REPORTED for request in made):
            lines.append(_JUDGE)
        yield Section("Your requests", "\n".join(lines), tuple(f"request/{r.id}" for r in made))
    if peers := _peers(state, todo, member, own, len(made)):
        names = ", ".join(f"{m.name} ({m.role})" if m.role else m.name for m in peers[:12])
        yield Section("Peers", f"{names}.\n{_ASK}")


def _peers(
    state: State, todo: Todo, member: Member | None, own: Request | None, made: int
) -> list[Member]:
    """Whom this todo may still ask."""
    chain, limits = own.chain if own else (), team_settings(state, todo.goal)
    if len(chain) >= limits.max_depth or made >= limits.max_requests:
        return []
    others = (peer for peer in roster(state) if peer != member and peer.name not in chain)
    return [peer for peer in others if peer.answers_to(ANYONE)]


def _account(state: State, request: Request) -> str:
    line = f"- {request.id} to {request.to} ({request.title}): {request.state.words}."
    if request.state not in (RequestState.REPORTED, RequestState.ACCEPTED):
        return f"{line} {request.reason}".rstrip()
    cited = f" Evidence: {', '.join(request.evidence)}." if request.evidence else ""
    return f"{line} Proof: {state.todo(request.id).proof}.{cited}\n  {request.report}".rstrip()


def _last_objection(state: State, todo: Todo) -> Review | None:
    last = next((review for review in reversed(reviews_of(state, todo)) if review.verdict), None)
    return last if last and last.verdict is Ruling.CHANGES else None


def _review(state: State, review: Review) -> Iterator[Section]:
    work = state.todo(review.of)
    by = f" by {' and '.join(review.authors)}" if review.authors else ""
    opening = f"Your folder has the work{by} on {work.id} ({headline(work.title)})."
    yield Section("Review", f"{opening}\n{_REVIEW}", (f"review/{review.id}",))
    if asked := "\n".join(filter(None, (work.detail, *(f"- {c}" for c in work.criteria)))):
        yield Section("What the author was asked", asked)
    if last := _last_objection(state, work):
        yield Section("Findings of the last round", last.listed, (f"review/{last.id}",))
    diff = DIFFS.get(state, review.id) or ""
    whole = f"`git diff {review.base[:12]} {review.commit[:12]}`, up to 256 KiB:"
    yield Section("Diff", f"{whole}\n{fenced(diff, 'diff')}")
