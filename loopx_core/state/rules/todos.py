"""A todo's lifecycle, and its fenced lease."""

from collections.abc import Sequence

from attrs import evolve

from loopx_core.state.errors import Refused, require_label
from loopx_core.state.operations import (
    AddTodo,
    CancelTodo,
    ClaimTodo,
    EditTodo,
    FinishTodo,
    PostponeTodo,
    ReleaseTodo,
    ReopenTodo,
)
from loopx_core.state.rules import graph
from loopx_core.state.rules.goals import checked_settings, make_room_for_work
from loopx_core.state.rules.ledger import (
    Ids,
    Ledger,
    Rules,
    not_for_agents,
    require_new_id,
    require_text,
    withdraw_gate,
)
from loopx_core.state.values import (
    Claim,
    GoalState,
    Progress,
    Proof,
    Role,
    Todo,
    TodoProposal,
    TodoState,
    Wait,
)

PROPOSED = "proposed"
"""The tag of a todo that is not in the owner's own words."""

_OF_GOALS = {"max_turns", "max_tokens", "max_cost", "max_time", "hours", "every"}
_EDITABLE = ("title", "detail", "criteria", "priority", "position", "assignee", "tags", "deferred")


def add(ledger: Ledger, op: AddTodo) -> None:
    if op.reviews:
        not_for_agents(ledger, "add a review")
    if op.done:
        not_for_agents(ledger, "add a todo as done")
        ledger.goal(op.goal)
    else:
        make_room_for_work(ledger, op.goal)
    after = tuple(dict.fromkeys(op.after))
    tags = (*op.tags, PROPOSED) if ledger.actor.role is Role.AGENT else op.tags
    todo = Todo(
        id=require_new_id(ledger, Todo, op.id) if op.id else ledger.new_id(Todo),
        goal=op.goal,
        title=op.title,
        detail=op.detail,
        criteria=tuple(op.criteria),
        state=TodoState.DONE if op.done else TodoState.OPEN,
        proof=Proof.CLAIMED if op.done else None,
        priority=op.priority,
        position=ledger.next_seq,
        after=after,
        blocked_by=graph.unfinished(ledger, after),
        deferred=op.deferred,
        reviews=op.reviews,
        assignee=op.assignee,
        tags=tuple(dict.fromkeys(tags)),
        settings=checked_settings(ledger, {}, op.settings),
        created_at=ledger.now,
        finished_at=ledger.now if op.done else None,
    )
    ledger.put("todo.added", _valid(todo), todo.title)
    if after:
        ledger.rewired[todo.id] = True


def proposed(ledger: Ids, goal: str, proposals: Sequence[TodoProposal]) -> list[AddTodo]:
    """The operations that add proposals, with their own ids replaced by free ones."""
    ids = [ledger.new_id(Todo) for _ in proposals]
    local: dict[str, str] = {}
    for proposal, id in zip(proposals, ids, strict=True):
        if proposal.id and local.setdefault(proposal.id, id) != id:
            raise Refused(f"Two proposed todos have the id {proposal.id!r}.")
    return [
        AddTodo(
            goal,
            proposal.title,
            id=id,
            detail=proposal.detail,
            after=tuple(local.get(other, other) for other in proposal.after),
            priority=proposal.priority,
            tags=(PROPOSED,),
            settings={"check": proposal.check} if proposal.check else {},
        )
        for proposal, id in zip(proposals, ids, strict=True)
    ]


def _valid(todo: Todo) -> Todo:
    if todo.settings and (goals_own := sorted(_OF_GOALS.intersection(todo.settings))):
        raise Refused(f"{goals_own[0]} is a setting of the goal, not of one todo.")
    require_text(todo.title, "A todo's title")
    if todo.priority not in range(5):
        raise Refused(f"A priority is 0 (first) to 4 (last), not {todo.priority!r}.")
    return todo


def edit(ledger: Ledger, op: EditTodo) -> None:
    not_for_agents(ledger, "change a todo or its check")
    todo = ledger.todo(op.id)
    changes = {name: value for name in _EDITABLE if (value := getattr(op, name)) is not None}
    changes["settings"] = checked_settings(ledger, todo.settings, op.settings)
    if op.after is not None and (after := tuple(dict.fromkeys(op.after))) != todo.after:
        changes |= {"after": after, "blocked_by": graph.unfinished(ledger, after)}
        ledger.rewired.setdefault(todo.id, False)
    if todo.deferred and op.deferred is False and not todo.finished:
        make_room_for_work(ledger, todo.goal)
    edited = _valid(evolve(todo, **changes))
    ledger.put("todo.edited", edited, edited.title)


def require_clear(ledger: Ledger, todo: Todo) -> None:
    """Refuse to claim or finish a todo that is over, or behind a gate or a dependency."""
    if todo.finished:
        raise Refused(f"Todo {todo.id} is already {todo.state}.")
    if barrier := ledger.barrier(todo):
        advice = (
            "Finish that first."
            if todo.blocked_by
            else f"See: loopx gate show {barrier.split()[-1]}"
        )
        raise Refused(f"Todo {todo.id} waits for {barrier}. {advice}")


def require_holder(ledger: Ledger, todo: Todo, token: str) -> None:
    """A token must be the current one. Without one, nobody may hold a live claim."""
    claim = todo.claim
    if token and (claim is None or claim.token != token):
        raise Refused(f"That claim on {todo.id} has ended, so its token is stale. Claim it again.")
    if not token and claim and claim.expires_at > ledger.now:
        raise Refused(
            f"Todo {todo.id} is held by {claim.holder}. "
            f"Give its --token, or free it: loopx todo release {todo.id}"
        )


def claim(ledger: Ledger, op: ClaimTodo) -> None:
    todo = ledger.todo(op.id)
    require_holder(ledger, todo, op.token)
    if not 0 < op.seconds < 1e9:
        raise Refused("A lease must last longer than no time.")
    expires_at = ledger.now + op.seconds
    if op.token and todo.claim:
        ledger.put(
            "todo.renewed", evolve(todo, claim=evolve(todo.claim, expires_at=expires_at)), ""
        )
        return
    require_clear(ledger, todo)
    if (state := ledger.goal(todo.goal).state) is not GoalState.ACTIVE:
        raise Refused(f"Goal {todo.goal} is {state}. Go on with: loopx goal resume {todo.goal}")
    # The journal's position only grows, which makes it a fencing token.
    held = Claim(require_label(op.holder, "A holder's name"), str(ledger.next_seq), expires_at)
    claimed = evolve(todo, state=TodoState.CLAIMED, claim=held, wait=None)
    ledger.put("todo.claimed", claimed, f"{todo.title} ({op.holder})")


def release(ledger: Ledger, op: ReleaseTodo) -> None:
    todo = ledger.todo(op.id)
    if op.token:
        require_holder(ledger, todo, op.token)
    else:
        not_for_agents(ledger, "release a claim without its token")
    if todo.claim is None and todo.wait is None:
        raise Refused(f"Todo {todo.id} is not claimed.")
    ledger.put(
        "todo.released", evolve(todo, state=TodoState.OPEN, claim=None, wait=None), todo.title
    )


def finish(ledger: Ledger, op: FinishTodo) -> None:
    not_for_agents(ledger, "finish a todo without its check")
    todo = ledger.todo(op.id)
    require_holder(ledger, todo, op.token)
    complete(ledger, todo, Proof.CLAIMED)


def complete(ledger: Ledger, todo: Todo, proof: Proof) -> None:
    require_clear(ledger, todo)
    _close(ledger, evolve(todo, state=TodoState.DONE, proof=proof), f"{todo.title} ({proof})")


def postpone(ledger: Ledger, op: PostponeTodo) -> None:
    not_for_agents(ledger, "postpone a todo")
    todo = ledger.todo(op.id)
    if todo.finished or (todo.claim and todo.claim.expires_at > ledger.now):
        raise Refused(f"Todo {todo.id} is {todo.state}, so it cannot be postponed.")
    waiting = evolve(todo, state=TodoState.OPEN, claim=None, wait=Wait(op.until, op.reason))
    ledger.put("todo.postponed", waiting, op.reason)


def cancel(ledger: Ledger, op: CancelTodo) -> None:
    not_for_agents(ledger, "cancel a todo")
    if ledger.todo(op.id).state is TodoState.DONE:
        reopen(ledger, ReopenTodo(op.id))
    todo = ledger.todo(op.id)
    if todo.finished:
        raise Refused(f"Todo {todo.id} is already {todo.state}.")
    _close(ledger, evolve(todo, state=TodoState.CANCELLED, gates=()), todo.title)
    for gate in todo.gates:
        withdraw_gate(ledger, ledger.gate(gate), "Its todo was cancelled.")


def _close(ledger: Ledger, todo: Todo, summary: str) -> None:
    closed = evolve(todo, claim=None, wait=None, finished_at=ledger.now)
    ledger.put(f"todo.{todo.state}", closed, summary)
    graph.tell_dependents(ledger, closed)


def reopen(ledger: Ledger, op: ReopenTodo) -> None:
    not_for_agents(ledger, "reopen a todo")
    todo = ledger.todo(op.id)
    if not (todo.finished or todo.deferred):
        raise Refused(f"Todo {todo.id} is not finished.")
    make_room_for_work(ledger, todo.goal)
    progress = todo.progress
    kept = Progress(handoff=progress.handoff, last_turn=progress.last_turn)
    if todo.state is not TodoState.DONE:
        kept = evolve(kept, work=progress.work, base=progress.base)
        # Work that was done and then dropped needs no agent to come back.
        was_done = progress.work and progress.last_turn and ledger.turn(progress.last_turn).proof
        if was_done and not op.comment.strip():
            kept = evolve(kept, held_by=progress.last_turn)
    opened = evolve(todo, state=TodoState.OPEN, proof=None, finished_at=None, claim=None)
    opened = evolve(opened, deferred=False, progress=kept)
    if comment := op.comment.strip():
        opened = evolve(opened, comments=(*todo.comments, comment))
    ledger.put("todo.reopened", opened, todo.title)
    graph.tell_dependents(ledger, opened)


RULES: Rules = {
    AddTodo: add,
    EditTodo: edit,
    ClaimTodo: claim,
    ReleaseTodo: release,
    FinishTodo: finish,
    PostponeTodo: postpone,
    CancelTodo: cancel,
    ReopenTodo: reopen,
}
