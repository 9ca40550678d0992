"""A goal's lifecycle and settings."""

import re
from itertools import count

from attrs import evolve

from loopx_core.state.errors import Refused
from loopx_core.state.loop_operations import FinishGoal, MarkMerged, StartGoal
from loopx_core.state.observations import GoalDone
from loopx_core.state.operations import (
    AddGoal,
    Configure,
    EditGoal,
    SetGoalState,
    SteerGoal,
    WithdrawSteer,
)
from loopx_core.state.quota import Spend
from loopx_core.state.redaction import redact
from loopx_core.state.rules.ledger import (
    Ledger,
    Rules,
    not_for_agents,
    require_new_id,
    require_text,
    withdraw_gate,
)
from loopx_core.state.settings import Layer, patched
from loopx_core.state.values import (
    SETUP,
    Blocks,
    GateState,
    Goal,
    GoalState,
    Project,
    Proof,
    Role,
    headline,
)

_COMES_FROM = {
    GoalState.ACTIVE: set(GoalState),
    GoalState.PAUSED: {GoalState.ACTIVE, GoalState.DONE},
    GoalState.STOPPED: {GoalState.ACTIVE, GoalState.PAUSED, GoalState.DONE},
    GoalState.ARCHIVED: set(GoalState),
}


def checked_settings(ledger: Ledger, layer: Layer, changes: Layer) -> Layer:
    if not changes:
        return layer
    not_for_agents(ledger, "set a check, a budget or any other setting")
    ledger.check_settings(changes)
    return patched(layer, changes)


def configure(ledger: Ledger, op: Configure) -> None:
    project = ledger.find(Project, ledger.chain)
    assert project is not None
    settings = checked_settings(ledger, project.settings, op.settings)
    ledger.put("project.configured", evolve(project, settings=settings), ", ".join(op.settings))


def add(ledger: Ledger, op: AddGoal) -> None:
    not_for_agents(ledger, "add a goal")
    objective = require_text(op.objective, "The objective")
    goal = Goal(
        id=require_new_id(ledger, Goal, op.id or _free_id(ledger, objective)),
        objective=objective,
        settings=checked_settings(ledger, {}, op.settings),
        root=str(ledger.root or ""),
        created_at=ledger.now,
    )
    ledger.put("goal.added", goal, goal.title)


def _free_id(ledger: Ledger, objective: str) -> str:
    words = re.findall(r"[^\W_]+", redact(objective[:1000]).lower())
    stem = "-".join(words[:4])[:32].rstrip("-") or "goal"
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    return next(name for name in names if not ledger.find(Goal, name))


def edit(ledger: Ledger, op: EditGoal) -> None:
    not_for_agents(ledger, "change a goal, its check or its budget")
    goal = ledger.goal(op.id)
    objective = goal.objective if op.objective is None else op.objective
    edited = evolve(
        goal,
        objective=require_text(objective, "The objective"),
        settings=checked_settings(ledger, goal.settings, op.settings),
    )
    if edited.settings.get("check") != goal.settings.get("check"):
        edited = evolve(edited, trusted=goal.base)  # This check has vouched for nothing yet.
        if goal.state is GoalState.DONE:
            edited = evolve(edited, state=GoalState.ACTIVE, proof=None, finished_at=None)
    ledger.put("goal.edited", edited, ", ".join(op.settings) or "objective")
    if op.settings and ledger.actor.role is Role.OWNER:  # That may have mended the cause.
        for gate in ledger.gates(goal.id, state=GateState.OPEN):
            if gate.kind == SETUP:
                withdraw_gate(ledger, gate, "The goal's settings changed.")


def set_state(ledger: Ledger, op: SetGoalState) -> None:
    not_for_agents(ledger, "pause, resume, stop or archive a goal")
    goal, state = ledger.goal(op.id), GoalState(op.state)
    if goal.state is state:
        return
    if goal.state not in _COMES_FROM.get(state, ()):
        raise Refused(f"Goal {goal.id} is {goal.state}, so it cannot be marked {state}.")
    moved = evolve(goal, state=state, reason=op.reason)
    if state is GoalState.ACTIVE:
        moved = evolve(moved, proof=None, finished_at=None)
    kind = "resumed" if state is GoalState.ACTIVE else state
    ledger.put(f"goal.{kind}", moved, op.reason or goal.title)


def make_room_for_work(ledger: Ledger, goal_id: str) -> None:
    goal = ledger.goal(goal_id)
    if goal.state is GoalState.ARCHIVED:
        raise Refused(f"Goal {goal.id} is archived. Bring it back: loopx goal resume {goal.id}")
    if goal.state is GoalState.DONE:
        active = evolve(goal, state=GoalState.ACTIVE, reason="", proof=None, finished_at=None)
        ledger.put("goal.resumed", active, "It has a new todo.")


def steer(ledger: Ledger, op: SteerGoal) -> None:
    not_for_agents(ledger, "steer a goal")
    goal = ledger.goal(op.id)
    steering = (*goal.steering, require_text(op.text, "The text"))
    steered = evolve(goal, steering=steering, interrupts=goal.interrupts + op.now)
    ledger.put("goal.steered", steered, headline(op.text))


def withdraw_steer(ledger: Ledger, op: WithdrawSteer) -> None:
    not_for_agents(ledger, "withdraw a steer")
    goal = ledger.goal(op.id)
    if op.text not in goal.steering:
        raise Refused(f"Goal {goal.id} has no such steer. It may have been withdrawn already.")
    rest = tuple(text for text in goal.steering if text != op.text)
    ledger.put("goal.unsteered", evolve(goal, steering=rest), headline(op.text))


def start(ledger: Ledger, op: StartGoal) -> None:
    goal = ledger.goal(op.id)
    if op.again and goal.state is GoalState.DONE:
        goal = evolve(goal, state=GoalState.ACTIVE, reason="", proof=None, finished_at=None)
        goal = evolve(goal, round=goal.round + 1, round_spent=Spend())
    elif op.again or goal.unmerged:
        return  # Another process came first.
    started = evolve(
        goal,
        base=op.base,
        head=op.head,
        trusted=op.head,
        checkout=op.checkout,
        onto=op.onto,
        absorbed=(),
        by_hand=False,
        started_at=ledger.now,
    )
    ledger.put("goal.started", started, f"From commit {op.base[:10]}.")


def finish(ledger: Ledger, op: FinishGoal) -> None:
    goal = ledger.goal(op.id)
    gates = ledger.gates(goal.id, state=GateState.OPEN)
    if goal.state is not GoalState.ACTIVE or goal.head != op.head or ledger.unfinished(goal.id):
        raise Refused(f"Goal {goal.id} changed while it was being checked.")
    if held := [gate.id for gate in gates if gate.blocks in (Blocks.GOAL, Blocks.FINISH)]:
        raise Refused(f"Goal {goal.id} waits for gate {held[0]}.")
    done = evolve(goal, state=GoalState.DONE, reason="", proof=op.proof, finished_at=ledger.now)
    ledger.put("goal.done", done, f"{goal.title} ({op.proof})")
    ledger.events.append(GoalDone(goal=goal.id))


def mark_merged(ledger: Ledger, op: MarkMerged) -> None:
    merged = evolve(ledger.goal(op.id), merged=op.head, checkout=op.head)
    if op.checked and merged.by_hand and merged.proof is Proof.CLAIMED:
        merged = evolve(merged, proof=Proof.CHECKED)
    ledger.put("goal.merged", merged, op.head[:10])


RULES: Rules = {
    Configure: configure,
    AddGoal: add,
    SetGoalState: set_state,
    SteerGoal: steer,
    WithdrawSteer: withdraw_steer,
    StartGoal: start,
    FinishGoal: finish,
    MarkMerged: mark_merged,
}
