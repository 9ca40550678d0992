"""Which moves an item may make, and what each one writes. Pure."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from loopx_core import DeleteRecord, Note, Operation, Problem, PutRecord, Role, State

from . import review, revisions
from .observations import (
    AboutItem,
    Compared,
    Drafted,
    Scheduled,
    SendFailed,
    Sending,
    Sent,
    Skipped,
    Submitted,
)
from .problems import PageProblem
from .revisions import MAX_ID, OUT, Delivery, ItemState, Publication, Revision, put
from .trees import is_inside


def objections(problems: Iterable[PageProblem]) -> list[Problem]:
    return [Problem(problem.message, f"{problem.file}:{problem.line}") for problem in problems]


def bad_name(id: str, path: str) -> str:
    if len(id) > MAX_ID:
        return f"its path is longer than the limit of {MAX_ID} characters"
    if not (is_inside(path) and id.isprintable()):
        return f"{path!r} is hidden, unprintable or outside the folder that gets published"
    return ""


def against_drafts(drafted: Drafted) -> Iterator[Problem]:
    yield from objections(drafted.problems)
    for page in drafted.pages:
        if cause := bad_name(page.id, page.path):
            yield Problem(cause, page.id)


def against(event: AboutItem, state: State) -> Iterator[Problem | str]:
    revision = revisions.require(state, event.id)
    if state.actor.role is Role.AGENT and not isinstance(event, Submitted):
        yield "an agent can only add and submit pages; ask the owner"
    elif isinstance(event, Sent | SendFailed | Compared):
        return  # What has happened is recorded, even if the page has moved on since.
    elif event.number != revision.number:
        yield "it was edited just now; look at it again"
    elif isinstance(event, Sending):
        yield from filter(None, [unsendable(state, revision)])
    elif revision.state in OUT:
        yield f"it is already {revision.state}"
    elif isinstance(event, Submitted):
        yield from objections(event.problems)


def unsendable(state: State, revision: Revision) -> str:
    """Why this revision may not go out; empty if it may."""
    if revision.state is ItemState.REVIEW_READY:
        return f"it waits for your answer: loopx gate approve {revision.gate}"
    if revision.state not in (ItemState.APPROVED, *OUT) or not review.is_approved(state, revision):
        return f"revision {revision.number} is not approved: loopx content submit {revision.id}"
    twin = revisions.published_as(state, revision.content.body_digest)
    return "" if twin in (None, revision.id) else f"the same text is already published as {twin}"


def following(event: AboutItem, state: State) -> Iterator[Operation]:
    revision = revisions.require(state, event.id)
    delivery, present = revision.delivery, event.number == revision.number
    match event:
        case Submitted() if revision.state in (ItemState.DRAFT, ItemState.SKIPPED):
            yield from review.ask(state, evolve(revision, goal=event.goal))
        case Skipped() if revision.state is not ItemState.SKIPPED:
            yield from review.skipped(state, revision, event.reason)
        case Scheduled():
            yield put(evolve(revision, publish_at=event.at), "scheduled")
        case Sending():
            sent = tuple(sorted({*revision.sent, *revision.digests(revision.content).values()}))
            trying = Delivery(unsure=True, count=delivery.count)
            yield put(evolve(revision, delivery=trying, sent=sent), "sending")
        case SendFailed() if present:
            failed = evolve(delivery, unsure=event.unsure, error=event.error, failed_at=state.now)
            yield put(evolve(revision, delivery=failed), f"not published: {event.error}")
        case Sent():
            yield from _published(state, revision, event)
        case Compared():
            yield from _compared(revision, event)


def _published(state: State, revision: Revision, event: Sent) -> Iterator[Operation]:
    content, name = event.content, f"{revision.id}@{event.number}"
    data = {"id": revision.id, "content_hash": content.hash, "location": event.location}
    yield Note("content.published", f"{name} to {event.location}", data=data, goal=revision.goal)
    if (
        revision.live
        and revisions.published_as(state, revision.live.content.body_digest) == revision.id
    ):
        yield DeleteRecord(f"body/{revision.live.content.body_digest}")
    yield PutRecord(f"body/{content.body_digest}", revision.id)
    live = Publication(number=event.number, content=content, location=event.location, at=state.now)
    if event.number == revision.number:
        done = Delivery(count=revision.delivery.count + 1)
        revision = evolve(revision, state=ItemState.PUBLISHED, delivery=done)
    yield put(evolve(revision, live=live), f"revision {event.number} is at {event.location}")


def _compared(revision: Revision, event: Compared) -> Iterator[Operation]:
    if revision.live is None or revision.live.number != event.number:
        return
    live = evolve(revision.live, faults=event.faults, error=event.error)
    seen = evolve(revision, live=live)
    if revision.state in OUT and not event.error:
        seen = evolve(seen, state=ItemState.PUBLISHED if live.faults else ItemState.VERIFIED)
    if live.faults not in ((), revision.live.faults):
        yield Note(
            "content.drifted", f"{revision.id}: {'; '.join(live.faults)}", goal=revision.goal
        )
    if seen != revision:
        yield put(seen, "; ".join(live.doubts) or "verified")
