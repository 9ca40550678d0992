"""Turns: none without reserved quota, each charged once, and work lands only under the lease."""

from attrs import evolve

from loopx_core.state.errors import Refused
from loopx_core.state.loop_operations import (
    BeginTurn,
    EndTurn,
    EndWait,
    Landing,
    MeterTurn,
    UpdateTurn,
)
from loopx_core.state.observations import TurnFinished
from loopx_core.state.quota import Usage
from loopx_core.state.rules import todos
from loopx_core.state.rules.ledger import Ledger, Rules
from loopx_core.state.values import Goal, TodoState, Turn


class HeadMoved(Refused):
    """Other work landed first. Merge with it, and check again."""


class AlreadySettled(Refused):
    """Somebody took the turn for dead, and settled it."""


def begin(ledger: Ledger, op: BeginTurn) -> None:
    turn = op.turn
    todo = ledger.todo(turn.todo)
    todos.require_holder(ledger, todo, turn.token)
    todos.require_clear(ledger, todo)
    if turn.charged and (short := ledger.shortfall(turn.goal)):
        raise Refused(short.reason)
    ledger.put("turn.started", turn, f"{todo.title} ({turn.agent})")
    if turn.charged:
        goal = ledger.goal(turn.goal)
        spent, in_round = (evolve(s, turns=s.turns + 1) for s in (goal.spent, goal.round_spent))
        ledger.put("quota.reserved", evolve(goal, spent=spent, round_spent=in_round), turn.id)


def _running(ledger: Ledger, id: str) -> Turn:
    turn = ledger.turn(id)
    if turn.ended_at is not None:
        raise AlreadySettled(f"Turn {id} was already settled, after its lease ran out.")
    return turn


def update(ledger: Ledger, op: UpdateTurn) -> None:
    old = _running(ledger, op.turn.id)
    ledger.put("turn.updated", evolve(op.turn, metered=old.metered), "")


def meter(ledger: Ledger, op: MeterTurn) -> None:
    turn = _running(ledger, op.id)
    ledger.put("turn.updated", evolve(turn, usage=op.usage, metered=op.usage), "")
    goal, more = ledger.goal(turn.goal), op.usage.beyond(turn.metered)
    spent, in_round = goal.spent.so_far(more), goal.round_spent.so_far(more)
    ledger.put("quota.charged", evolve(goal, spent=spent, round_spent=in_round), str(spent))


def end(ledger: Ledger, op: EndTurn) -> None:
    running = _running(ledger, op.turn.id)
    turn = evolve(op.turn, ended_at=op.turn.ended_at or ledger.now, landed=op.landing is not None)
    turn = evolve(turn, usage=turn.usage.or_else(running.metered), metered=Usage())
    ledger.put("turn.finished", turn, f"{turn.result}: {turn.reason}")
    _charge(ledger, ledger.goal(turn.goal), turn, running)
    todo = ledger.todo(turn.todo)
    if turn.proof:
        todos.require_holder(ledger, todo, turn.token)
        if op.landing:
            _land(ledger, ledger.goal(turn.goal), op.landing)
        todos.complete(ledger, evolve(todo, progress=op.progress), turn.proof)
    elif todo.claim and todo.claim.token == turn.token:
        todo = evolve(todo, progress=op.progress)
        if op.wait or todo.gates or todo.blocked_by or not op.keep_claim:
            todo = evolve(todo, state=TodoState.OPEN, claim=None, wait=op.wait)
        ledger.put("todo.progressed", todo, todo.title)
    elif todo.claim is None and todo.state is not TodoState.DONE:
        # The owner took the claim away. Nobody else has it, so the work stays with the todo.
        ledger.put("todo.progressed", evolve(todo, progress=op.progress), todo.title)
    ledger.events.append(TurnFinished(turn=turn, goal=turn.goal, todo=turn.todo))


def _charge(ledger: Ledger, goal: Goal, turn: Turn, running: Turn) -> None:
    """The turn itself was counted when it began, and some of its usage while it ran."""
    unmetered = evolve(turn, usage=turn.usage.beyond(running.metered))
    rest = evolve(unmetered.spend, turns=-1 if running.charged and not turn.charged else 0)
    goal = evolve(goal, spent=goal.spent + rest, round_spent=goal.round_spent + rest)
    ledger.put("quota.charged", goal, str(goal.spent))


def _land(ledger: Ledger, goal: Goal, landing: Landing) -> None:
    if goal.head != landing.expected:
        raise HeadMoved(f"Goal {goal.id} has moved on from {landing.expected[:10]}.")
    checkout = landing.checkout or goal.checkout
    landed = evolve(goal, head=landing.head, trusted=landing.trusted, checkout=checkout)
    ledger.put("goal.advanced", landed, landing.head[:10])


def end_wait(ledger: Ledger, op: EndWait) -> None:
    todo = ledger.todo(op.todo)
    if todo.wait:
        over = evolve(todo.wait, until=ledger.now, reason=op.reason, command="")
        ledger.put("todo.woken", evolve(todo, wait=over), op.reason)


RULES: Rules = {
    BeginTurn: begin,
    UpdateTurn: update,
    MeterTurn: meter,
    EndTurn: end,
    EndWait: end_wait,
}
