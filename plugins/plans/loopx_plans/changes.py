"""The operations that bring a goal's todos into line with their plan.

Only what changed in the plan since the last import is carried over. What happened in LoopX
meanwhile stands: an item that is still unticked does not reopen its finished todo.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import attrs

from loopx_core import (
    AddTodo,
    Blocks,
    CancelTodo,
    EditTodo,
    FinishTodo,
    GateState,
    OpenGate,
    Operation,
    Proof,
    ReopenTodo,
    State,
    Todo,
    WithdrawGate,
    headline,
)

from .capability import HOLD
from .history import Link, digest
from .plan import Format, Item, Standing

_DEFAULT_PRIORITY = 2
_OVER = (Standing.DONE, Standing.CANCELLED)


class Changes:
    """Collects the operations of one import. `todos` are those that the plan gave before."""

    def __init__(self, state: State, goal: str, todos: Mapping[str, Todo], format: Format) -> None:
        self._state, self._goal, self._todos = state, goal, todos
        # Anyone can write an issue, so a brief must not take one for the owner's own words.
        self._tags = ("proposed",) if format is Format.GITHUB else ()
        gates = state.gates(goal, state=GateState.OPEN)
        self._holds = {gate.id for gate in gates if gate.kind == HOLD}
        self._barrier = next((gate.id for gate in gates if gate.blocks is Blocks.GOAL), None)
        self._additions: list[Operation] = []
        self._edits: list[Operation] = []
        self.updated: set[str] = set()
        self.reopened: set[str] = set()
        self.notes: list[str] = []

    @property
    def operations(self) -> list[Operation]:
        return self._additions + self._edits

    def add(self, id: str, item: Item, after: tuple[str, ...]) -> Link:
        self._additions.append(
            AddTodo(
                self._goal,
                item.title,
                id=id,
                detail=item.detail,
                criteria=item.criteria,
                after=after,
                priority=_priority(item),
                tags=self._tags,
                deferred=item.standing is Standing.DEFERRED,
                done=item.standing is Standing.DONE,
            )
        )
        if item.standing is Standing.HELD:
            self._edits.append(_hold(id, item))
        elif item.standing is Standing.CANCELLED:
            self._edits.append(CancelTodo(id))
        return _link(id, item, item.standing)

    def update(self, old: Link, item: Item, after: tuple[str, ...]) -> Link:
        todo, count = self._todos[old.todo], len(self._edits)
        standing = old.standing
        if item.standing is not standing and self._follow(todo, item, standing):
            standing = item.standing
        link = _link(todo.id, item, standing)
        # A dependency on a todo from elsewhere, such as a review, is not the plan's to remove.
        after += tuple(other for other in todo.after if other not in self._todos)
        if link.digest != old.digest:
            self._reword(todo, item)
        if len(self._edits) > count:
            self.updated.add(todo.id)
        # Implied waits shift whenever a neighbour is ticked or moved, which is no news.
        if after != todo.after:
            self._edits.append(EditTodo(todo.id, after=after))
        return link

    def drop(self, old: Link) -> Link:
        """Defer a todo whose item has left the plan. It comes back if the item does."""
        todo = self._todos[old.todo]
        if todo.finished or old.standing is Standing.DEFERRED:
            return old
        self._lift_hold(todo, "It has left the plan.")
        self._edits.append(EditTodo(todo.id, deferred=True))
        self.updated.add(todo.id)
        self.notes.append(f"{todo.id} has left the plan, so it was deferred.")
        return old._replace(standing=Standing.DEFERRED)

    def reorder(self, ids: Sequence[str]) -> None:
        """Put the unfinished todos in the order of `ids`. New ones start out last."""
        last = self._state.head()[0] + 1
        places = {id: self._todos[id].position if id in self._todos else last for id in ids}
        queue = [id for id in ids if not self._is_finished(id)]
        if any(places[one] > places[other] for one, other in pairwise(queue)):
            for place, id in enumerate(queue, min(places.values())):
                self._edits.append(EditTodo(id, position=place))

    def _is_finished(self, id: str) -> bool:
        return id in self._todos and self._todos[id].finished and id not in self.reopened

    def _reword(self, todo: Todo, item: Item) -> None:
        texts = EditTodo(todo.id, title=item.title, detail=item.detail, criteria=item.criteria)
        self._edits.append(attrs.evolve(texts, priority=_priority(item)))
        if self._is_finished(todo.id) and item.pending and item.title != todo.title:
            self.notes.append(
                f"{todo.id} was finished as {headline(todo.title)!r}. "
                f"If it is new work now: loopx todo reopen {todo.id}"
            )

    def _follow(self, todo: Todo, item: Item, before: Standing) -> bool:
        """Carry over a new standing. False if it must wait for a later import."""
        if todo.finished and not (before in _OVER and self._reopen(todo, item)):
            return True
        if item.standing is Standing.DONE:
            return self._finish(todo)
        if item.standing is Standing.CANCELLED:
            self._edits.append(CancelTodo(todo.id))
        else:
            self._lift_hold(todo, "The plan no longer says so.")
            self._edits.append(EditTodo(todo.id, deferred=not item.pending))
            if item.standing is Standing.HELD:
                self._edits.append(_hold(todo.id, item))
        return True

    def _reopen(self, todo: Todo, item: Item) -> bool:
        """An older copy of the file, as on another branch, must not undo checked work."""
        if todo.proof not in (Proof.PROVEN, Proof.CHECKED):
            self._edits.append(ReopenTodo(todo.id))
            self.reopened.add(todo.id)
        elif item.pending:
            self.notes.append(
                f"{todo.id} is open in the plan, but it passed its check and stays done. "
                f"To do it again: loopx todo reopen {todo.id}"
            )
        return todo.id in self.reopened

    def _finish(self, todo: Todo) -> bool:
        gate = next((gate for gate in todo.gates if gate not in self._holds), self._barrier)
        claim = todo.claim if todo.claim and todo.claim.expires_at > self._state.now else None
        if gate or claim:
            cause = f"{claim.holder} is working on it" if claim else f"gate {gate} is open"
            self.notes.append(f"{todo.id} is done in the plan, but {cause}. Import again later.")
            return False
        self._lift_hold(todo, "The plan has it as done.")
        # The plan may have it as done before the items that it depends on.
        self._edits += [
            EditTodo(todo.id, after=()),
            FinishTodo(todo.id),
            EditTodo(todo.id, after=todo.after),
        ]
        return True

    def _lift_hold(self, todo: Todo, reason: str) -> None:
        self._edits += [WithdrawGate(gate, reason) for gate in todo.gates if gate in self._holds]


def _link(todo: str, item: Item, standing: Standing) -> Link:
    return Link(todo, item.id if item.named else "", standing, digest(item))


def _priority(item: Item) -> int:
    return _DEFAULT_PRIORITY if item.priority is None else item.priority


def _hold(todo: str, item: Item) -> OpenGate:
    return OpenGate(
        f"In the plan, {item.id} ({headline(item.title)}) {item.reason}. Run it?",
        kind=HOLD,
        todo=todo,
        on_approve="It runs once the todos that it waits for are finished.",
        on_reject="It is cancelled, and the todos that wait for it go on.",
    )
