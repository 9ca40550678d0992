"""Review. Offered work waits for a todo that does not land, in which another member reads it."""

from collections.abc import Iterator

from attrs import evolve, frozen

from loopx_core import (
    AddTodo,
    Attachment,
    CancelTodo,
    EditTodo,
    FinishTodo,
    GateState,
    Note,
    OpenGate,
    Operation,
    State,
    Todo,
    Turn,
    Visibility,
    WorkOffered,
    headline,
)
from loopx_team.duties import duty_of, running, worker
from loopx_team.members import Member, Unavailable, choose
from loopx_team.records import Shelf
from loopx_team.settings import REVIEWER, team_settings
from loopx_team.words import Ruling, Words

DISPUTED = "team.review"
UNREVIEWED = "team.unreviewed"
ROUNDS = 2
OWN_WORK = "{names} worked on it, and nobody reviews their own work."


@frozen(kw_only=True)
class Review:
    """One reading of the work on the todo `of`. `id` is the reviewer's todo."""

    id: str
    of: str
    round: int
    digest: str
    base: str
    commit: str
    authors: tuple[str, ...] = ()
    reviewer: str = ""
    verdict: Ruling | None = None
    findings: tuple[str, ...] = ()

    @property
    def listed(self) -> str:
        return "\n".join(f"- {finding}" for finding in self.findings)


REVIEWS = Shelf("review/", Review)
DIFFS = Shelf("diff/", str, visibility=Visibility.PRIVATE)


def reviews_of(state: State, todo: Todo) -> list[Review]:
    """The reviews of a todo's work, oldest first."""
    found = (REVIEWS.get(state, other) for other in todo.after)
    return [review for review in found if review and review.of == todo.id]


def pick(state: State, who: str, todo: Todo, authors: tuple[str, ...]) -> Member | Unavailable:
    """A reviewer for the work on `todo`, on another provider than its own if there is one."""
    used = {turn.provider for turn in state.turns(todo=todo.id)}
    default = state.settings(todo.goal).providers

    def rank(member: Member) -> tuple[bool, bool]:
        return not used.isdisjoint(member.providers or default), member.role != REVIEWER

    return choose(
        state, who, barred=authors, why_barred=OWN_WORK, running=running(state), prefer=rank
    )


def _needs_review(state: State, todo: Todo, offer: WorkOffered) -> bool:
    settings = state.settings(todo.goal, todo.id)
    if not (offer.files and settings.lands and team_settings(state, todo.goal, todo.id).review):
        return False
    passed = (r.digest for r in reviews_of(state, todo) if r.verdict is Ruling.APPROVE)
    gates = state.gates(todo=todo.id, state=GateState.APPROVED)
    waived = (gate.digest for gate in gates if gate.kind in (DISPUTED, UNREVIEWED))
    return offer.digest not in {*passed, *waived}


def _unanswered(state: State, todo: Todo) -> Review | None:
    """The last review, if it did not approve and the author has not worked since."""
    review = next(reversed(reviews_of(state, todo)), None)
    if review is None or review.verdict is Ruling.APPROVE or not todo.progress.held_by:
        return None
    later = state.turns(todo=todo.id, since=state.todo(review.id).created_at)
    return None if any(turn.provider for turn in later) else review


def objection(state: State, todo: Todo, offer: WorkOffered, words: Words) -> str:
    """Why offered work goes back to its agent: a reviewer's, or an author's."""
    if review := REVIEWS.get(state, todo.id):
        if (name := worker(state, offer.turn)) in review.authors:
            return OWN_WORK.format(names=name)
        return "" if words.verdict else 'A review needs data.team.verdict: "approve" or "changes".'
    review = _unanswered(state, todo)
    if review and review.verdict and review.round < ROUNDS and _needs_review(state, todo, offer):
        first = headline(review.findings[0], 200)
        return f"{review.reviewer} asks for changes in review {review.id}: {first}"
    return ""


def work_offered(state: State, todo: Todo, offer: WorkOffered) -> Iterator[Operation]:
    """Hold work that nobody has approved, behind a review or else behind a gate."""
    if not _needs_review(state, todo, offer):
        return
    if last := _unanswered(state, todo):
        if last.verdict:
            cause = f"After {ROUNDS} rounds, {last.reviewer} still asks for changes."
        else:
            cause = f"Its review {last.id} ended with no verdict."
        yield _gate(todo, offer, DISPUTED, cause, last.listed)
        return
    names = (*duty_of(state, todo.id).authors, worker(state, offer.turn))
    authors = tuple(filter(None, dict.fromkeys(names)))
    who = team_settings(state, todo.goal, todo.id).review
    reviewer = pick(state, who, todo, authors)
    if isinstance(reviewer, Unavailable) and not reviewer.until:
        yield _gate(todo, offer, UNREVIEWED, f"Nobody can review it. {reviewer.reason}")
        return
    objections = sum(review.verdict is Ruling.CHANGES for review in reviews_of(state, todo))
    review = Review(
        id=state.new_id(Todo),
        of=todo.id,
        round=objections % ROUNDS + 1,
        digest=offer.digest,
        base=offer.base,
        commit=offer.commit,
        authors=authors,
    )
    yield AddTodo(
        todo.goal,
        f"Review {todo.id}: {headline(todo.title)}",
        id=review.id,
        priority=0,
        reviews=todo.id,
        assignee=who,
        tags=("review",),
        settings={"lands": False, "start_from": offer.commit},
    )
    yield EditTodo(todo.id, after=(*todo.after, review.id))
    yield REVIEWS.put(
        review.id, review, summary=f"Round {review.round} on {todo.id}", goal=todo.goal
    )
    yield DIFFS.put(review.id, offer.diff, goal=todo.goal)


def _gate(todo: Todo, offer: WorkOffered, kind: str, cause: str, findings: str = "") -> OpenGate:
    # It has no key: work that was rejected and comes back unchanged must be asked about again.
    attached = (Attachment("Findings", findings), Attachment("Diff", offer.diff, "diff"))
    return OpenGate(
        f"Accept the work on {todo.id} ({headline(todo.title)})? {cause}",
        kind=kind,
        todo=todo.id,
        digest=offer.digest,
        attachments=tuple(attachment for attachment in attached if attachment.text),
        on_approve="The work lands as it is.",
        on_reject="The work goes back to its author with your answer, and is reviewed again.",
    )


def call_off(review: Review) -> list[Operation]:
    """Drop a review that nobody can take. The work is offered again, and the owner is asked."""
    return [CancelTodo(review.id), REVIEWS.delete(review.id)]


def as_reviewer(
    state: State, todo: Todo, turn: Turn, review: Review, words: Words
) -> Iterator[Operation]:
    """Keep a verdict, whatever became of the rest of the reviewer's turn."""
    name = worker(state, turn) or turn.agent
    if words.verdict is None or name in review.authors or (todo.finished and not turn.proof):
        return
    if not todo.finished:
        if todo.gates or todo.blocked_by:
            return
        yield FinishTodo(todo.id, token=turn.token if todo.claim else "")
    findings = tuple(filter(None, map(str.strip, words.findings)))
    review = evolve(review, reviewer=name, verdict=words.verdict, findings=findings)
    said = "approves" if review.verdict is Ruling.APPROVE else "asks for changes to"
    summary = f"{name} {said} {review.of} in round {review.round}"
    if findings:
        summary += f": {headline(findings[0], 200)}"
    yield REVIEWS.put(review.id, review, summary=f"{review.id}: {review.verdict}", goal=todo.goal)
    yield Note("team.reviewed", summary, data=review, goal=todo.goal, todo=review.of)
