"""Rewriting a goal's commits, and keeping its todos and gates in step with them."""

from attrs import evolve

from loopx_core.state.loop_operations import Placed, RewriteWork
from loopx_core.state.operations import EditTodo, ReopenTodo
from loopx_core.state.rules import todos
from loopx_core.state.rules.ledger import Ledger, Rules, withdraw_gate
from loopx_core.state.rules.turns import HeadMoved
from loopx_core.state.values import (
    OBJECTIONS,
    TEST_EDITS,
    Blocks,
    GateState,
    Goal,
    Proof,
    Todo,
    TodoState,
)


def rewrite(ledger: Ledger, op: RewriteWork) -> None:
    old = ledger.goal(op.id)
    if old.head != op.expected:
        raise HeadMoved(f"Goal {old.id} has moved on meanwhile. Nothing was changed: try again.")
    goal = evolve(
        old,
        base=op.base,
        head=op.head,
        onto=op.onto,
        absorbed=op.absorbed,
        by_hand=op.by_hand,
        trusted=op.head if old.trusted == old.head else op.base,
        checkout="" if op.base == op.head else old.checkout,
        proof=Proof.CLAIMED if old.proof and op.unchecked else old.proof,
    )
    ledger.put("goal.rewritten", goal, f"{op.base[:10]} to {op.head[:10]}")
    _carry_gates(ledger, old, goal, {each.todo for each in (*op.taken_out, *op.reopened)})
    for placed in op.moved:
        todo = _with_work(ledger.todo(placed.todo), placed)
        if todo.state is TodoState.DONE:
            ledger.put("todo.moved", evolve(todo, proof=placed.proof or todo.proof), todo.title)
    for placed in op.taken_out:
        todo = _with_work(ledger.todo(placed.todo), placed)
        ledger.put("todo.taken_out", todo, todo.title)
    for placed in op.reopened:
        _reopen(ledger, placed, op.missing)


def _with_work(todo: Todo, placed: Placed) -> Todo:
    progress = evolve(todo.progress, base=placed.base, work=placed.commit, checkout="")
    return evolve(todo, progress=progress)


def _reopen(ledger: Ledger, placed: Placed, missing: tuple[str, ...]) -> None:
    """Its work is offered again, with no agent, once the todos before it are done again."""
    last_turn = ledger.todo(placed.todo).progress.last_turn
    if ledger.todo(placed.todo).finished:
        todos.reopen(ledger, ReopenTodo(placed.todo))
    todo = _with_work(ledger.todo(placed.todo), placed)
    earlier = missing[: missing.index(todo.id)] if todo.id in missing else missing
    waits = [id for id in earlier if not ledger.todo(id).finished]
    waits = [id for id in waits if not _waits_for(ledger, id, todo.id)]
    progress = evolve(todo.progress, held_by=last_turn if waits else "")
    ledger.put("todo.taken_out", evolve(todo, progress=progress), todo.title)
    if waits:
        todos.edit(ledger, EditTodo(todo.id, after=(*todo.after, *waits)))


def _waits_for(ledger: Ledger, id: str, other: str) -> bool:
    seen = [id]
    for each in seen:  # It grows.
        seen += [earlier for earlier in ledger.todo(each).after if earlier not in seen]
    return other in seen


def _carry_gates(ledger: Ledger, old: Goal, goal: Goal, out: set[str]) -> None:
    """A gate on landed work names the trusted commit of its time, and holds while that stays."""
    for gate in ledger.gates(goal.id):
        is_deferred = gate.kind in (TEST_EDITS, OBJECTIONS) and gate.blocks is Blocks.FINISH
        if not (is_deferred and gate.data and gate.data["trusted"] == old.trusted):
            continue
        if gate.todo not in out:
            moved = evolve(gate, data={**gate.data, "trusted": goal.trusted})
            ledger.put("gate.moved", moved, "")
        elif gate.state is GateState.OPEN:
            withdraw_gate(ledger, gate, "Its work was taken out.")
        else:
            ledger.put("gate.moved", evolve(gate, data={**gate.data, "trusted": ""}), "")


RULES: Rules = {RewriteWork: rewrite}
