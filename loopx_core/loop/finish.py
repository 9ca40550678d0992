"""A goal with no open todo: its check decides whether it is done, or gets another todo."""

from collections import Counter

from loopx_core.kernel.decision import Decision, should_run
from loopx_core.kernel.view import State
from loopx_core.loop.checks import Checker
from loopx_core.loop.job import Job
from loopx_core.loop.proof import Judge, edit_gates
from loopx_core.state.loop_operations import FinishGoal
from loopx_core.state.operations import Operation, SetGoalState
from loopx_core.state.rules.objective import OBJECTIVE, objective_todo
from loopx_core.state.values import GateState, Goal, GoalState, Proof, Todo, TodoStatus


def finish(job: Job) -> None:
    state = job.kernel.state()
    goal = state.goal(job.goal)
    proof = _proof(job, state, goal) if _has_had_work(state, goal) else None

    def operations(now: State) -> list[Operation]:
        current = now.goal(goal.id)
        finishing = should_run(now, goal.id)["decision"] is Decision.FINISH
        if not finishing or (current.head, current.state) != (goal.head, GoalState.ACTIVE):
            return []  # It changed while it was being checked, and is looked at afresh.
        if proof:
            return [FinishGoal(goal.id, goal.head, proof)]
        if _was_given_up(now, goal):
            return [SetGoalState(goal.id, GoalState.STOPPED, "Its todo was cancelled.")]
        return [objective_todo(goal)]

    job.kernel._transact(lambda pipeline: pipeline.apply(operations(pipeline.draft)))


def _has_had_work(state: State, goal: Goal) -> bool:
    """A green check is no finish while nobody has worked on the goal. A plan is not work."""
    return goal.head != goal.base or any(
        _lands(state, todo) for todo in state.todos(goal.id, status=TodoStatus.DONE)
    )


def _lands(state: State, todo: Todo) -> bool:
    own = "lands" in todo.settings
    return state.settings(todo.goal, todo.id if own else None).lands


def _was_given_up(state: State, goal: Goal) -> bool:
    resumed = state.evidence(kind="goal.resumed", goal=goal.id, newest=True, limit=1)
    since = max([goal.started_at or 0, *(evidence.at for evidence in resumed)])
    cancelled = state.todos(goal.id, status=TodoStatus.CANCELLED)
    return any(OBJECTIVE in todo.tags and (todo.finished_at or 0) > since for todo in cancelled)


def _proof(job: Job, state: State, goal: Goal) -> Proof | None:
    proofs, check = Counter(state.tally(goal.id).proof), job.settings.check
    # A plan or a review says nothing of the code, whatever its own proof.
    done = state.todos(goal.id, status=TodoStatus.DONE)
    proofs.subtract(t.proof for t in done if t.proof and not (t.reviews or _lands(state, t)))
    if not check:
        return next((proof for proof in reversed(Proof) if proofs[proof]), Proof.CLAIMED)
    in_place = job.in_place and job.snapshot_checkout(goal.head) == job.vault.tree(
        job.vault.need(goal.head)
    )
    checker = Checker(job, goal.head if in_place else "")
    run = checker.run(check, job.vault.need(goal.head), "the work", confirm=True)
    if not run.passed:
        return None
    judge = Judge(job, checker, job.vault.need(goal.base), goal.head)
    if judge.weakened_earlier(check):
        return None
    if run.flaky:
        return Proof.CLAIMED
    edited = any(gate.state is GateState.APPROVED for gate in edit_gates(state, goal))
    all_proven = goal.round == 1 and 0 < proofs[Proof.PROVEN] == sum(proofs.values())
    return (
        Proof.PROVEN if all_proven or judge.needs_the_work(check, edited=edited) else Proof.CHECKED
    )
