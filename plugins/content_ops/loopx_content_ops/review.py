"""The way from a page to an approval, as pure functions of the state."""

from collections.abc import Callable, Iterable, Iterator

from attrs import evolve

from loopx_core import (
    AddTodo,
    Blocks,
    Gate,
    GateState,
    GoalState,
    Note,
    OpenGate,
    Operation,
    State,
    WithdrawGate,
)

from . import revisions
from .observations import Page, Showing
from .revisions import OUT, Action, Delivery, ItemState, Origin, Revision, put
from .settings import NAME

GATE_KIND = "content"
REVISE_TAG = "revise:"
_WRITER_SETTINGS = ("provider", "command", "instructions")


def record(
    state: State,
    pages: Iterable[Page],
    origin: Origin,
    goal: str | None,
    *,
    show: Callable[[Revision, Page], Showing] | None = None,
) -> Iterator[Operation]:
    """Keep each page that is new or changed. With `show`, ask the owner about the drafts."""
    operations: list[Operation] = []
    stored: set[str] = set()
    ids = []
    turn = state.evidence(subject=f"turn/{origin.turn}", limit=1) if origin.turn else []
    lineage = tuple(evidence.id for evidence in turn)
    for page in pages:
        for digest, data in page.blobs.items():
            if digest not in stored and not revisions.has_blob(state, digest):
                operations.append(revisions.put_blob(digest, data))
            stored.add(digest)
        old = revisions.find(state, page.id)
        if old and (old.content.hash, old.path) == (page.content.hash, page.path):
            new = evolve(old, content=page.content, goal=old.goal or goal)
        else:
            new = _next_revision(old, page, origin, goal)
            if old:
                operations += withdrawn(state, old, "The page was edited.")
                operations.append(put(evolve(old, state=ItemState.SUPERSEDED)))
            ids.append(page.id)
        if new != old:
            operations.append(put(new, "" if ids[-1:] == [page.id] else "saved again", lineage))
        if show and new.state is ItemState.DRAFT:
            operations += ask(state, new, show(new, page))
    if ids:
        # The kernel puts a transaction's first evidence in the lineage of all the rest.
        what = ids[0] if len(ids) == 1 else f"{len(ids)} pages"
        facts = {"sources": ids, "origin": origin}
        summary = f"{what}, from {origin.turn or origin.actor}"
        yield Note("content.drafted", summary, data=facts, goal=goal, lineage=lineage)
    yield from operations


def _next_revision(old: Revision | None, page: Page, origin: Origin, goal: str | None) -> Revision:
    due = page.content.publish_at
    new = Revision(
        id=page.id, path=page.path, content=page.content, origin=origin, goal=goal, publish_at=due
    )
    if old is None:
        return new
    # An edit does not lift an embargo that the owner set with `--at`.
    set_by_hand = old.state not in OUT and old.publish_at != old.content.publish_at
    return evolve(
        new,
        number=old.number + 1,
        goal=goal or old.goal,
        reviewed=old.reviewed,
        publish_at=old.publish_at if set_by_hand and due == old.content.publish_at else due,
        sent=old.sent,
        live=old.live,
    )


def withdrawn(state: State, revision: Revision, reason: str) -> Iterator[Operation]:
    if revision.gate and state.gate(revision.gate).state is GateState.OPEN:
        yield WithdrawGate(revision.gate, reason)


def skipped(state: State, revision: Revision, reason: str) -> Iterator[Operation]:
    yield from withdrawn(state, revision, "The page was skipped.")
    yield put(evolve(revision, state=ItemState.SKIPPED, answer=reason))


def ask(state: State, revision: Revision, showing: Showing) -> Iterator[Operation]:
    from .gate import promise, question

    gate, goal = state.new_id(Gate), _open_goal(state, revision)
    revision = evolve(revision, plan=showing.plan)
    yield from withdrawn(state, revision, "The site has changed.")
    for digest, data in showing.replaced.items():
        if not revisions.has_blob(state, digest):
            yield revisions.put_blob(digest, data)
    revises = goal and revision.content.action is Action.WRITE
    yield OpenGate(
        question(revision),
        id=gate,
        kind=GATE_KIND,
        goal=goal,
        blocks=Blocks.FINISH if goal else Blocks.NOTHING,
        attachments=showing.attachments,
        digest=revision.content.hash,
        on_approve=promise(state, revision, goal),
        on_reject="It stays a draft. "
        + (
            "A comment becomes a todo for the agent; with none, the goal goes on without it."
            if revises
            else "Your comment is kept with it."
        ),
        data={"id": revision.id},
    )
    yield put(
        evolve(
            revision,
            state=ItemState.REVIEW_READY,
            gate=gate,
            answer="",
            delivery=Delivery(count=revision.delivery.count),
        )
    )


def _open_goal(state: State, revision: Revision) -> str | None:
    usable = revision.goal and state.goal(revision.goal).state is not GoalState.ARCHIVED
    return revision.goal if usable else None


def answered(state: State, gate: Gate) -> Iterator[Operation]:
    revision = revisions.find(state, gate.data["id"]) if gate.capability == NAME else None
    if revision is None or revision.gate != gate.id or gate.withdrawn:
        return
    approved = gate.state is GateState.APPROVED
    moved = ItemState.APPROVED if approved else ItemState.DRAFT
    revision = evolve(revision, state=moved, answer=gate.answer, reviewed=revision.content.page)
    yield put(revision, f"{gate.state} by {gate.resolved_by} at {gate.id}")
    revises = not approved and gate.answer.strip() and revision.content.action is Action.WRITE
    if revises and (goal := _open_goal(state, revision)):
        yield _revise(state, revision, goal)


def _revise(state: State, revision: Revision, goal: str) -> AddTodo:
    """A todo for whoever wrote the page."""
    first = state.todo(state.turn(revision.origin.turn).todo) if revision.origin.turn else None
    settings = first.settings if first else {}
    return AddTodo(
        goal,
        f"Revise {revision.id}",
        detail=f"The owner rejected {revision.id}. Edit it to answer this:\n\n{revision.answer}",
        assignee=first.assignee if first else "",
        tags=(REVISE_TAG + revision.id,),
        settings={name: settings[name] for name in _WRITER_SETTINGS if name in settings},
    )


def is_approved(state: State, revision: Revision) -> bool:
    """By the kernel's gate, which no agent can answer, and not by our own record."""
    gate = state.find(Gate, revision.gate)
    if gate is None or gate.capability != NAME or gate.state is not GateState.APPROVED:
        return False
    return (gate.data["id"], gate.digest) == (revision.id, revision.content.hash)
