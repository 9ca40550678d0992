"""A goal's tabs, and what the owner can do to it."""

from typing import NamedTuple

from starlette.responses import HTMLResponse, Response

from loopx_core import (
    Goal,
    GoalState,
    Operation,
    Section,
    SetGoalState,
    State,
    SteerGoal,
    Surface,
    Tally,
    Todo,
    TodoStatus,
    Turn,
    WithdrawSteer,
    report,
    structure,
)
from loopx_workspace import graph
from loopx_workspace.logs import last_activity
from loopx_workspace.pages import Pages
from loopx_workspace.report import html
from loopx_workspace.spending import meters, plot
from loopx_workspace.standing import live_workers, standing
from loopx_workspace.tokens import Access
from loopx_workspace.versions import Stale, version
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")

GOAL = "/p/{project}/goals/{goal}"
COLUMNS = {
    "Waiting": (TodoStatus.BLOCKED, TodoStatus.WAITING, TodoStatus.DEFERRED),
    "Ready": (TodoStatus.READY,),
    "Running": (TodoStatus.CLAIMED,),
    "Done": (TodoStatus.DONE,),
}
_CARDS, _NODES, _TURNS, _PLOTTED, _GATES = 10, 60, 20, 100, 5


class Lane(NamedTuple):
    title: str
    todos: list[Todo]
    total: int
    reviews: int


def render_goal(visit: Visit, tab: str, **context: object) -> Response:
    """A tab, under the heading that all of a goal's tabs share."""
    state = visit.state
    goal = state.goal(visit.params["goal"])
    stands, (gates, waiting) = visit._once(
        ("heading", visit.kernel.project_id, goal.id),
        lambda: (
            standing(visit.kernel, state, goal, live_workers(visit.kernel)),
            state.waiting_gates(goal.id, limit=_GATES),
        ),
    )
    return visit.render(
        f"goal_{tab}.html",
        tab=tab,
        goal=goal,
        stands=stands,
        gates=gates,
        more_gates=max(0, waiting - len(gates)),
        **context,
    )


def _goal(visit: Visit) -> Goal:
    return visit.state.goal(visit.params["goal"])


@pages.get(GOAL, access=Access.VIEWER)
def board(visit: Visit) -> object:
    state, goal = visit.state, _goal(visit)
    tally = state.tally(goal.id)
    lanes = [
        Lane(
            title,
            _cards(state, goal, tally, statuses),
            sum(tally.status[s] for s in statuses),
            sum(tally.reviews[s] for s in statuses),
        )
        for title, statuses in COLUMNS.items()
    ]
    agents = {turn.todo: turn.agent for turn in state.turns(goal.id, running=True, limit=_CARDS)}
    ready = state.todos(goal.id, status=TodoStatus.READY, limit=_CARDS + 1)
    return render_goal(
        visit,
        "board",
        lanes=lanes,
        agents=agents,
        neighbours=neighbours(ready),
        sections=_sections(visit, goal),
    )


def neighbours(todos: list[Todo]) -> dict[str, tuple[str, str]]:
    """For each of a run of todos, the ids of the one above and the one below, if there is one."""
    ids = ["", *(todo.id for todo in todos), ""]
    return {id: (above, below) for above, id, below in zip(ids, ids[1:], ids[2:], strict=False)}


def _cards(state: State, goal: Goal, tally: Tally, statuses: tuple[TodoStatus, ...]) -> list[Todo]:
    todos = state.todos(goal.id, status=statuses, limit=_CARDS)
    if TodoStatus.DONE not in statuses:
        return todos
    if tally.done > _CARDS:  # The store lists todos by priority. The latest turns name the newest.
        turns = state.turns(goal.id, limit=3 * _CARDS)
        todos += [state.todo(turn.todo) for turn in turns if turn.proof][:_CARDS]
    done = {todo.id: todo for todo in todos if todo.proof}
    return sorted(done.values(), key=lambda todo: -(todo.finished_at or 0))[:_CARDS]


def _sections(visit: Visit, goal: Goal) -> list[Section]:
    public, found = visit.access is not Access.OWNER, dict[tuple[str, str], Section]()
    for surface in (Surface.BOARD, Surface.REPORT):
        for section in visit.kernel.project(surface, goal.id, public=public):
            found.setdefault((section.capability, section.title), section)
    return list(found.values())


@pages.get(f"{GOAL}/graph", access=Access.VIEWER)
def dependencies(visit: Visit) -> object:
    state, goal = visit.state, _goal(visit)
    total = state.count(Todo, goal.id)
    todos = state.todos(goal.id, limit=_NODES) if total <= _NODES else _frontier(state, goal)
    size = {"width": graph.WIDTH, "height": graph.HEIGHT}
    drawn = graph.lay_out(todos)
    return render_goal(visit, "graph", graph=drawn, node=size, left_out=total - len(todos))


def _frontier(state: State, goal: Goal) -> list[Todo]:
    """The part of a large graph that matters now: the next todos, and what they come after."""
    chosen: dict[str, Todo] = {}
    for statuses in COLUMNS.values():
        for todo in state.todos(goal.id, status=statuses, limit=_NODES // len(COLUMNS)):
            chosen[todo.id] = todo
    wanted = dict.fromkeys(id for t in chosen.values() for id in t.after if id not in chosen)
    before = (state.todo(id) for id in list(wanted)[: _NODES // 2])
    return [*chosen.values(), *(todo for todo in before if todo.goal == goal.id)]


@pages.get(f"{GOAL}/timeline", access=Access.VIEWER)
def timeline(visit: Visit) -> object:
    state, goal = visit.state, _goal(visit)
    before = visit.query.get("before")
    turns = _turns_before(state, goal, before) if before else state.turns(goal.id, limit=_TURNS + 1)
    older = turns[_TURNS - 1].id if len(turns) > _TURNS else None
    return render_goal(visit, "timeline", entries=entries(visit, turns[:_TURNS]), older=older)


def _turns_before(state: State, goal: Goal, turn: str) -> list[Turn]:
    first = state.evidence(subject=f"turn/{state.turn(turn).id}", limit=1)[0]
    started = state.evidence(
        kind="turn.started", goal=goal.id, before=first.seq, newest=True, limit=_TURNS + 1
    )
    return [state.turn(evidence.subject.removeprefix("turn/")) for evidence in started]


def entries(visit: Visit, turns: list[Turn]) -> list[tuple[Turn, Todo, str]]:
    """Each turn with its todo and, for the owner, what a running one last did."""

    def activity(turn: Turn) -> str:
        shown = turn.ended_at is None and visit.access is Access.OWNER
        return last_activity(visit.kernel.turn_folder(turn.id)) if shown else ""

    return [(turn, visit.state.todo(turn.todo), activity(turn)) for turn in turns]


@pages.get(f"{GOAL}/spend", access=Access.VIEWER)
def spend(visit: Visit) -> object:
    state, goal = visit.state, _goal(visit)
    turns = state.turns(goal.id, limit=_PLOTTED)
    since = (goal.started_at or 0) if goal.round > 1 else 0
    steps = [(turn, turn.spend) for turn in turns]
    measured = meters(state, goal, state.settings(goal.id))
    plots = [(meter, plot(meter, steps, since, state.now)) for meter in measured]
    return render_goal(visit, "spend", plots=plots, plotted=len(turns))


@pages.get(f"{GOAL}/report.html", access=Access.VIEWER)
def download_report(visit: Visit) -> object:
    return HTMLResponse(html(visit.kernel, report(visit.kernel, visit.params["goal"])))


@pages.post(f"{GOAL}/state")
def set_state(visit: Visit) -> object:
    wanted = structure(visit.form.get("state", ""), GoalState, origin="state")

    def operations(state: State) -> list[Operation]:
        goal = state.goal(visit.params["goal"])
        visit.require_seen(goal.state, "The goal's state")
        return [SetGoalState(goal.id, wanted)]

    visit.kernel.apply_transition(operations)
    return visit.back(f"The goal is {wanted}.")


@pages.post(f"{GOAL}/steer")
def steer(visit: Visit) -> object:
    text, now = visit.form.get("text", "").strip(), "now" in visit.form
    visit.kernel.apply_transition(SteerGoal(visit.params["goal"], text, now=now))
    return visit.back("Every later brief will hold your words.")


@pages.post(f"{GOAL}/steers/{{steer}}")
def change_steer(visit: Visit) -> object:
    """Withdraw a steer, or put other words in its place. It goes by the version of its text."""
    text = None if "withdraw" in visit.form else visit.form.get("text", "").strip()

    def operations(state: State) -> list[Operation]:
        goal = state.goal(visit.params["goal"])
        old = next((each for each in goal.steering if version(each) == visit.params["steer"]), None)
        if old is None:
            raise Stale("That steer")
        withdrawal = WithdrawSteer(goal.id, old)
        return [withdrawal] if text is None else [withdrawal, SteerGoal(goal.id, text)]

    visit.kernel.apply_transition(operations)
    return visit.back(f"The steer is {'withdrawn' if text is None else 'changed'}.")
