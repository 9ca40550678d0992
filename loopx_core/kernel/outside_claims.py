"""Claiming a todo for somebody who works outside the loop."""

from loopx_core.kernel.claim_marks import ClaimMarks
from loopx_core.kernel.decision import Decision, is_free, next_free, should_run
from loopx_core.kernel.handle import Kernel, current_turn
from loopx_core.kernel.pipeline import Pipeline
from loopx_core.state.errors import Forbidden, Refused
from loopx_core.state.loop_operations import StartGoal
from loopx_core.state.observations import TurnStarting
from loopx_core.state.operations import ClaimTodo
from loopx_core.state.rules.objective import objective_todo
from loopx_core.state.values import GoalState, Todo
from loopx_core.system.checkout import Checkout


def claim_todo(
    kernel: Kernel,
    holder: str,
    *,
    todo: str | None = None,
    goal: str | None = None,
    seconds: float = 1800,
    turn: bool = False,
) -> Todo | None:
    """Claim that todo, or else the goal's next one. None if there is nothing to claim.

    With `turn` it is claimed as the loop would for an agent: only within the budget and the
    hours, after `TurnStarting`, and a goal with no todos gets one from its objective.
    """
    if current_turn(kernel.home):
        raise Forbidden(
            "A turn has its todo, and cannot claim another: the claim would outlive it."
        )
    state, root = kernel.state(), kernel.root
    found = state.goal(state.todo(todo).goal if todo else goal)
    # The work is judged against the code as it is now, even if the holder commits it.
    survey = Checkout(root).survey() if root and (root / ".git").exists() else None

    def claim(pipeline: Pipeline) -> Todo | None:
        draft = pipeline.draft
        if not (chosen := (_next_turn if turn else _next)(pipeline, found.id, todo)):
            return None
        pipeline.request([ClaimTodo(chosen.id, holder, seconds)], kernel.actor)
        if survey and survey.head and not draft.goal(found.id).base:
            pipeline.apply([StartGoal(found.id, survey.head, survey.head, onto=survey.branch)])
        return draft.todo(chosen.id)

    claimed = kernel._transact(claim)[0]
    marks = ClaimMarks(kernel.project_folder)
    # Whoever claims a todo again goes on with what was changed under the earlier claim.
    if claimed and root and survey and not marks.read(claimed.id):
        marks.write(claimed.id, root, survey, found.checkout)
    return claimed


def _next(pipeline: Pipeline, goal: str, todo: str | None) -> Todo | None:
    draft = pipeline.draft
    if todo:
        return draft.todo(todo)
    chosen = next_free(draft, goal) if draft.goal(goal).state is GoalState.ACTIVE else None
    return chosen if chosen and not draft.barrier(chosen) else None


def _next_turn(pipeline: Pipeline, goal: str, todo: str | None) -> Todo | None:
    draft = pipeline.draft
    if draft.goal(goal).state is GoalState.ACTIVE and not draft.count(Todo, goal):
        pipeline.apply([objective_todo(draft.goal(goal))])
    decision = should_run(draft, goal)
    if decision["decision"] is not Decision.RUN:
        if todo:
            raise Refused(f"Todo {todo} cannot be claimed now. {decision['reason']}")
        return None
    chosen = draft.todo(todo or decision["task_id"] or "")
    if is_free(chosen, draft.now) and not chosen.progress.held_by:
        pipeline.announce(TurnStarting(goal=goal, todo=chosen.id))
    return draft.todo(chosen.id) if todo or is_free(draft.todo(chosen.id), draft.now) else None
