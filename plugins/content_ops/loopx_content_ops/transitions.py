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
    Showing,
    Skipped,
    Submitted,
)
from .problems import PageProblem
from .revisions import MAX_ID, OUT, Action, Delivery, ItemState, Publication, Revision, put
from .trees import is_inside, is_page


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
    if revision.content.action is not Action.WRITE:
        return ""
    twin = revisions.published_as(state, revision.content.body_digest)
    return "" if twin in (None, revision.id) else f"the same text is already published as {twin}"


def following(event: AboutItem, state: State) -> Iterator[Operation]:
    revision = revisions.require(state, event.id)
    delivery, present = revision.delivery, event.number == revision.number
    match event:
        case Submitted(showing=Showing() as showing):
            if (
                revision.state in (ItemState.DRAFT, ItemState.SKIPPED)
                or showing.plan != revision.plan
            ):
                yield from review.ask(state, evolve(revision, goal=event.goal), showing)
        case Skipped() if revision.state is not ItemState.SKIPPED:
            yield from review.skipped(state, revision, event.reason)
        case Scheduled():
            yield put(evolve(revision, publish_at=event.at), "scheduled")
        case Sending():
            going = filter(None, revision.digests(revision.content).values())
            sent = tuple(sorted({*revision.sent, *going}))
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
    if content.action is Action.UNPUBLISH:
        yield Note(
            "content.unpublished", f"{name} from {event.location}", data=data, goal=revision.goal
        )
    else:
        yield Note(
            "content.published", f"{name} to {event.location}", data=data, goal=revision.goal
        )
    if (
        revision.live
        and revisions.published_as(state, revision.live.content.body_digest) == revision.id
    ):
        yield DeleteRecord(f"body/{revision.live.content.body_digest}")
    gone = content.action is Action.UNPUBLISH
    if not gone:
        yield PutRecord(f"body/{content.body_digest}", revision.id)
    yield from _amended(state, event)
    live = Publication(
        number=event.number,
        content=content,
        location=event.location,
        at=state.now,
        served=event.served,
        pull=event.pull,
    )
    if event.number == revision.number:
        done = Delivery(count=revision.delivery.count + 1)
        revision = evolve(
            revision, state=ItemState.UNPUBLISHED if gone else ItemState.PUBLISHED, delivery=done
        )
    yield put(evolve(revision, live=live), f"revision {event.number} is at {event.location}")


def _amended(state: State, event: Sent) -> Iterator[Operation]:
    """A page whose link followed another's rename has not drifted."""
    for other in revisions.current(state) if any(map(is_page, event.edits)) else ():
        before, after = event.edits.get(other.live_target, ("", ""))
        if other.live and before == (other.live.amended or other.live.content.page):
            amended = evolve(
                other, live=evolve(other.live, amended=after), sent=(*other.sent, after)
            )
            yield put(amended, f"a link follows {event.id}")


def _compared(revision: Revision, event: Compared) -> Iterator[Operation]:
    if revision.live is None or revision.live.number != event.number:
        return
    live = evolve(revision.live, faults=event.faults, error=event.error, unserved=event.unserved)
    if not event.error:
        live = evolve(live, pull=None)
    seen = evolve(revision, live=live)
    if revision.state in (ItemState.PUBLISHED, ItemState.VERIFIED) and not event.error:
        seen = evolve(
            seen, state=ItemState.PUBLISHED if live.faults or live.unserved else ItemState.VERIFIED
        )
    if live.faults not in ((), revision.live.faults):
        yield Note(
            "content.drifted", f"{revision.id}: {'; '.join(live.faults)}", goal=revision.goal
        )
    if seen != revision:
        yield put(seen, "; ".join((*live.doubts, *live.unserved)) or "verified")
