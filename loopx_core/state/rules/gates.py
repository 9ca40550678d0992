"""Gates: opened once per subject, and answered by anyone but an agent."""

from attrs import evolve

from loopx_core.state.convert import unstructure
from loopx_core.state.errors import Refused, require_label
from loopx_core.state.findings import Weight, let_through
from loopx_core.state.observations import GateResolved
from loopx_core.state.operations import (
    CancelTodo,
    EditTodo,
    OpenGate,
    ResolveGate,
    SetGoalState,
    WithdrawGate,
)
from loopx_core.state.rules import goals, todos
from loopx_core.state.rules.ledger import (
    Ledger,
    Rules,
    not_for_agents,
    require_new_id,
    require_text,
    withdraw_gate,
)
from loopx_core.state.values import (
    REPLAN,
    SETUP,
    STALL,
    TEST_EDITS,
    Blocks,
    Gate,
    GateState,
    GoalState,
    Proof,
    Todo,
    Tried,
    headline,
)


def open_gate(ledger: Ledger, op: OpenGate) -> None:
    if op.add_if_approved or op.add_if_rejected or op.digest:
        not_for_agents(ledger, "attach work or a subject to a gate")
    if op.key and (last := ledger.gate_for(require_label(op.key, "A gate's key"))):
        if last.digest == op.digest and not last.withdrawn:
            return
        if last.state is GateState.OPEN:
            not_for_agents(ledger, "replace an open gate")
            withdraw_gate(ledger, last, "Its subject changed.")
    gate = _build(ledger, op)
    ledger.put("gate.opened", gate, headline(gate.question, 200))
    if gate.todo and gate.blocks is Blocks.TODO:
        todo = ledger.todo(gate.todo)
        if todo.finished:
            raise Refused(f"Todo {todo.id} is already {todo.state}, so a gate cannot hold it.")
        ledger.put("todo.linked", evolve(todo, gates=(*todo.gates, gate.id)), todo.title)


def _build(ledger: Ledger, op: OpenGate) -> Gate:
    goal = ledger.todo(op.todo).goal if op.todo else op.goal and ledger.goal(op.goal).id
    blocks = Blocks(op.blocks or ("todo" if op.todo else "goal" if goal else "nothing"))
    needs_goal = blocks is not Blocks.NOTHING or op.add_if_approved or op.add_if_rejected
    if (blocks is Blocks.TODO and not op.todo) or (needs_goal and not goal):
        raise Refused("Name the todo or the goal that this gate is for.")
    return Gate(
        id=require_new_id(ledger, Gate, op.id) if op.id else ledger.new_id(Gate),
        question=require_text(op.question, "The question"),
        kind=require_label(op.kind, "A gate's kind"),
        goal=goal or None,
        todo=op.todo,
        blocks=blocks,
        attachments=tuple(op.attachments),
        key=op.key,
        digest=op.digest,
        on_approve=op.on_approve,
        on_reject=op.on_reject,
        add_if_approved=tuple(op.add_if_approved),
        add_if_rejected=tuple(op.add_if_rejected),
        data=unstructure(op.data),
        capability=ledger.capability,
        opened_by=str(ledger.actor),
        opened_at=ledger.now,
        position=ledger.next_seq,
    )


def _still_open(ledger: Ledger, id: str) -> Gate:
    gate = ledger.gate(id)
    if gate.withdrawn:
        raise Refused(f"Gate {id} was withdrawn: it no longer stands. See: loopx gate list")
    if gate.state is not GateState.OPEN:
        raise Refused(f"Gate {id} was already {gate.state} by {gate.resolved_by}.")
    return gate


def resolve(ledger: Ledger, op: ResolveGate) -> None:
    not_for_agents(ledger, "resolve a gate")
    gate = _still_open(ledger, op.id)
    if op.digest is not None and op.digest != gate.digest:
        raise Refused(f"Gate {gate.id} is about something else now. Look at it again.")
    state = GateState.APPROVED if op.approve else GateState.REJECTED
    gate = evolve(
        gate, state=state, answer=op.answer, resolved_by=str(ledger.actor), resolved_at=ledger.now
    )
    ledger.put(f"gate.{state}", gate, headline(op.answer or gate.question, 200))
    if gate.todo and gate.blocks is Blocks.TODO:
        _free(ledger, gate, ledger.todo(gate.todo))
    elif gate.todo and gate.kind == TEST_EDITS and op.approve:
        _accept_landed_edits(ledger, gate, ledger.todo(gate.todo))
    if gate.goal:
        proposals = gate.add_if_approved if op.approve else gate.add_if_rejected
        additions = todos.proposed(ledger, gate.goal, proposals)
        for addition in additions:
            todos.add(ledger, addition)
        if additions and gate.kind == REPLAN and gate.todo:
            after = (*ledger.todo(gate.todo).after, *(addition.id for addition in additions))
            todos.edit(ledger, EditTodo(gate.todo, after=after))
        if (
            gate.kind == SETUP
            and not op.approve
            and ledger.goal(gate.goal).state is GoalState.ACTIVE
        ):
            goals.set_state(ledger, SetGoalState(gate.goal, GoalState.STOPPED, op.answer))
    ledger.events.append(GateResolved(gate=gate, goal=gate.goal, todo=gate.todo))


def _free(ledger: Ledger, gate: Gate, todo: Todo) -> None:
    """The owner has looked at the todo, so its count of fruitless turns starts again."""
    rejected = gate.state is GateState.REJECTED
    progress = evolve(todo.progress, turns=0, idle_turns=0, setbacks=0)
    if rejected:
        progress = evolve(progress, held_by="")
    rest = tuple(id for id in todo.gates if id != gate.id)
    ledger.put("todo.linked", evolve(todo, gates=rest, progress=progress), todo.title)
    if rejected and gate.kind == STALL:
        todos.cancel(ledger, CancelTodo(todo.id))


def _accept_landed_edits(ledger: Ledger, gate: Gate, todo: Todo) -> None:
    """The work landed as `claimed` only because its edits to the tests had not been approved."""
    if not (todo.proof is Proof.CLAIMED and todo.progress.last_turn and gate.data):
        return
    turn = ledger.turn(todo.progress.last_turn)
    objections = [each for each in turn.findings if each.weight is Weight.OBJECTION]
    if not objections or any(f.digest not in gate.data.get("findings", ()) for f in objections):
        return
    findings = tuple(let_through(each) if each in objections else each for each in turn.findings)
    turn = evolve(turn, findings=findings)
    on_work = [run for run in turn.checks if run.on == Tried.WORK]
    if any(run.passed for run in on_work) and not any(run.flaky for run in turn.checks):
        reason = "The check passes with the edits to its tests that you approved."
        turn = evolve(turn, proof=Proof.CHECKED, reason=reason)
        ledger.put("todo.edited", evolve(todo, proof=Proof.CHECKED), todo.title)
    ledger.put("turn.updated", turn, "")


def withdraw(ledger: Ledger, op: WithdrawGate) -> None:
    not_for_agents(ledger, "withdraw a gate")
    withdraw_gate(ledger, _still_open(ledger, op.id), op.reason)


RULES: Rules = {OpenGate: open_gate, ResolveGate: resolve, WithdrawGate: withdraw}
