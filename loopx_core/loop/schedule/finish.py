"""A goal with no open todo: its check decides whether it is done, or gets another todo."""

from collections import Counter

from loopx_core.kernel.decision import Decision, should_run
from loopx_core.kernel.view import State
from loopx_core.loop.judge.examination import Check
from loopx_core.loop.judge.judge import Judge
from loopx_core.loop.settle.gates import Objections, about_objections
from loopx_core.loop.work import standards
from loopx_core.loop.work.job import Job
from loopx_core.state.findings import Weight
from loopx_core.state.loop_operations import FinishGoal
from loopx_core.state.operations import Operation, SetGoalState
from loopx_core.state.rules.objective import OBJECTIVE, objective_todo
from loopx_core.state.values import GateState, Goal, GoalState, Proof, Todo, TodoStatus


def finish(job: Job) -> None:
    state = job.kernel.state()
    goal = state.goal(job.goal)
    proof, objections = _judge(job, state, goal) if _has_had_work(state, goal) else (None, None)

    def operations(now: State) -> list[Operation]:
        current = now.goal(goal.id)
        finishing = should_run(now, goal.id)["decision"] is Decision.FINISH
        if not finishing or (current.head, current.state) != (goal.head, GoalState.ACTIVE):
            return []  # It changed while it was being checked, and is looked at afresh.
        if objections:
            gate = about_objections(goal, None, objections, deferred=True)
            if not now.gate_for(gate.key):
                return [gate]
        elif proof:
            return [FinishGoal(goal.id, goal.head, proof)]
        if _was_given_up(now, goal):
            return [SetGoalState(goal.id, GoalState.STOPPED, "Its todo was cancelled.")]
        return [objective_todo(goal)]

    job.kernel.transact(lambda transaction: transaction.apply(operations(transaction.state)))


def _has_had_work(state: State, goal: Goal) -> bool:
    """A green check is no finish while nobody has worked on the goal. A plan is not work."""
    return (
        goal.head != goal.base
        or bool(goal.absorbed)
        or any(_lands(state, todo) for todo in state.todos(goal.id, status=TodoStatus.DONE))
    )


def _lands(state: State, todo: Todo) -> bool:
    own = "lands" in todo.settings
    return state.settings(todo.goal, todo.id if own else None).lands


def _was_given_up(state: State, goal: Goal) -> bool:
    resumed = state.evidence(kind="goal.resumed", goal=goal.id, newest=True, limit=1)
    since = max([goal.started_at or 0, *(evidence.at for evidence in resumed)])
    cancelled = state.todos(goal.id, status=TodoStatus.CANCELLED)
    return any(OBJECTIVE in todo.tags and (todo.finished_at or 0) > since for todo in cancelled)


def _judge(job: Job, state: State, goal: Goal) -> tuple[Proof | None, Objections | None]:
    """The proof of all the goal's work, or None if its check fails, and what is objected to."""
    check, vault = job.settings.check, job.vault
    proofs = Counter(state.tally(goal.id).proof)
    # A plan or a review says nothing of the code, whatever its own proof.
    done = state.todos(goal.id, status=TodoStatus.DONE)
    proofs.subtract(t.proof for t in done if t.proof and not (t.reviews or _lands(state, t)))
    if not (check or job.settings.hidden_check):
        return next((proof for proof in reversed(Proof) if proofs[proof]), Proof.CLAIMED), None
    base, head = vault.need(goal.base), vault.need(goal.head)
    is_in_folder = job.in_place and job.snapshot_checkout(head) == vault.tree(head)
    judge = Judge(
        job,
        base,
        head,
        [
            Check(
                check,
                "The goal's check",
                standards=standards.earlier_tests(job, goal, goal.trusted),
                start=base,
            )
        ],
        accepted=standards.accepted(state, goal),
        in_checkout=head if is_in_folder else "",
    )
    gates = standards.objection_gates(state, goal)
    edited = any(gate.state is GateState.APPROVED and gate.data["files"] for gate in gates)
    judgement = judge.verdict(tests_edited=edited)
    if judgement.proof and judgement.objections:
        return judgement.proof, Objections.to(vault, base, head, judgement.objections)
    all_proven = goal.round == 1 and 0 < proofs[Proof.PROVEN] == sum(proofs.values())
    doubted = any(finding.weight is Weight.DOUBT for finding in judgement.findings)
    if judgement.proof is Proof.CHECKED and all_proven and not doubted:
        return Proof.PROVEN, None
    return judgement.proof, None
