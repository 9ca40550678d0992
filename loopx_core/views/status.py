"""Status: what needs me, what is running, what finished."""

from attrs import frozen

from loopx_core.kernel.decision import Decision, should_run
from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.merged import is_unmerged
from loopx_core.kernel.view import State
from loopx_core.kernel.workers import is_served
from loopx_core.state.quota import Spend
from loopx_core.state.settings import Layer
from loopx_core.state.units import Duration, local_time
from loopx_core.state.values import (
    Gate,
    GoalState,
    Proof,
    Todo,
    TodoStatus,
    headline,
)
from loopx_core.views.totals import totals

_SHOWN = 6
_GOALS = 50


@frozen(kw_only=True)
class GoalStatus:
    """A goal as commands and routes show it.

    `reason` says why it is or is not running. Its work, `base` to `head`, is on `branch`.
    `progress` is the counts of its todos, in words.
    """

    id: str
    title: str
    objective: str
    settings: Layer
    steering: tuple[str, ...]
    round: int
    state: GoalState
    reason: str
    decision: Decision
    until: float | None
    spent: Spend
    proof: Proof | None
    todos_done: int
    todos_total: int
    todos_cancelled: int
    todos_deferred: int
    progress: str
    base: str
    head: str
    branch: str
    unmerged: bool
    created_at: float
    finished_at: float | None


@frozen(kw_only=True)
class Status:
    """The open gates, claimed todos and latest finished todos, with how many gates there are.

    `chores` are the goals, of all that there are, that need the owner with no gate to say so.
    `spent` is that of all goals, or of the one that was asked about.
    """

    goals: tuple[GoalStatus, ...]
    gates: tuple[Gate, ...]
    open_gates: int
    chores: tuple[GoalStatus, ...]
    spent: Spend
    running: tuple[Todo, ...]
    finished: tuple[Todo, ...]
    served: bool
    now: float


def goal_status(state: State, id: str) -> GoalStatus:
    """Where a goal stands, and what comes next for it."""
    goal, decision, tally = state.goal(id), should_run(state, id), state.tally(id)
    return GoalStatus(
        id=goal.id,
        title=goal.title,
        objective=goal.objective,
        settings=goal.settings,
        steering=goal.steering,
        round=goal.round,
        state=goal.state,
        reason=decision["reason"],
        decision=decision["decision"],
        until=decision["until"],
        spent=goal.spent,
        proof=goal.proof,
        todos_done=tally.done,
        todos_total=tally.total,
        todos_cancelled=tally.cancelled,
        todos_deferred=tally.deferred,
        progress=str(tally),
        base=goal.base,
        head=goal.head,
        branch=goal.branch,
        unmerged=is_unmerged(state, goal),
        created_at=goal.created_at,
        finished_at=goal.finished_at,
    )


def status(kernel: Kernel, goal: str | None = None, *, public: bool = False) -> Status:
    """One goal's status, or that of the project's latest 50 that are not archived."""
    state = kernel.state(public=public)
    whole = totals(state)
    chores = [g for g in whole.chores if not goal or g.id == goal]
    if goal:
        goals = [state.goal(goal)]
    else:
        shown = (each for each in GoalState if each is not GoalState.ARCHIVED)
        goals = [g for each in shown for g in whole.goals if g.state is each][:_GOALS]
    gates, open_gates = state.waiting_gates(goal, limit=_SHOWN)
    latest = state.evidence(kind="todo.done", goal=goal, newest=True, limit=_SHOWN)
    finished = (state.todo(id) for id in dict.fromkeys(e.todo for e in latest if e.todo))
    return Status(
        goals=tuple(goal_status(state, each.id) for each in goals),
        gates=tuple(gates),
        open_gates=open_gates,
        chores=tuple(goal_status(state, each.id) for each in chores),
        spent=goals[0].spent if goal else whole.spent,
        running=tuple(state.todos(goal, status=TodoStatus.CLAIMED, limit=_GOALS)),
        finished=tuple(todo for todo in finished if todo.proof),
        served=is_served(kernel),
        now=state.now,
    )


def status_text(status: Status) -> str:
    """The status as `loopx status` prints it."""
    if not (status.goals or status.gates):
        return 'No goal yet. Add one: loopx goal add "OBJECTIVE" --check CMD --command CMD --run'
    width = max((len(todo.id) for todo in status.finished), default=0)
    finished = [f"{t.id:{width}}  {t.label:7}  {headline(t.title)}" for t in status.finished]
    parts = {
        "Needs you": _needs(status) or ["Nothing."],
        "Running": [_held(todo, status.now) for todo in status.running[:_SHOWN]] or ["Nothing."],
        "Finished": finished or ["Nothing yet."],
        "Goals": [line for goal in status.goals[:_SHOWN] for line in _goal(goal, status.served)],
    }
    parts["Running"] += _more(len(status.running), "todo")
    parts["Goals"] += _more(len(status.goals), "goal")
    if len(status.goals) > 1 and status.spent.turns:
        parts["Goals"].append(f"In all: {status.spent}")
    return "\n\n".join("\n  ".join([heading, *lines]) for heading, lines in parts.items())


def _more(count: int, noun: str) -> list[str]:
    more = f"at least {count - _SHOWN}" if count == _GOALS else count - _SHOWN
    return [f"… and {more} more. See: loopx {noun} list"] if count > _SHOWN else []


def _needs(status: Status) -> list[str]:
    lines = [f"{gate.id}  {headline(gate.question, 110)}" for gate in status.gates]
    if more := status.open_gates - len(status.gates):
        lines.append(f"… and {more} more. See: loopx gate list")
    if status.gates:
        first = status.gates[0].id
        lines.append(f"Look: loopx gate show {first}    Answer: loopx gate approve|reject {first}")
    for goal in status.chores[:_SHOWN]:
        if goal.state is GoalState.DONE:
            lines.append(f"{goal.id} is done ({goal.proof}).")
            lines.append(
                f"Read it: loopx goal diff {goal.id}    Merge it: loopx goal merge {goal.id}"
            )
        else:
            lines.append(f"{goal.id}: {goal.reason}")
    return lines + _more(len(status.chores), "goal")


def _held(todo: Todo, now: float) -> str:
    assert todo.claim is not None
    left = todo.claim.expires_at - now
    if left > 0:
        claim = f"claimed for {Duration(left)} more"
    else:
        claim = f"silent since {local_time(todo.claim.expires_at)}"
    return f"{todo.id}  {headline(todo.title, 60)}  ({todo.claim.holder}, {claim})"


def _goal(goal: GoalStatus, served: bool) -> list[str]:
    state = f"{goal.state} ({goal.proof})" if goal.proof else goal.state
    lines = [f"{goal.id}  {state}  {goal.progress}  {goal.spent}"]
    if goal.decision in (Decision.RUN, Decision.FINISH) and not served:
        lines.append(f"  Ready, but nothing runs it. Start: loopx run {goal.id}")
    elif goal.state is not GoalState.DONE or goal.until:
        lines.append(f"  {goal.reason}")
    return lines
