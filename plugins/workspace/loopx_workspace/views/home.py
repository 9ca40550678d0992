"""The home page for all projects, the same for one, and a new goal."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from attrs import define, field

from loopx_core import (
    AddGoal,
    Gate,
    Goal,
    GoalState,
    Kernel,
    LoopXError,
    PluginKind,
    Project,
    Proof,
    Spend,
    State,
    Surface,
    Todo,
    TodoStatus,
    Totals,
    Turn,
    Worker,
    totals,
)
from loopx_workspace.fields import require_one_agent
from loopx_workspace.logs import last_activity
from loopx_workspace.pages import Pages
from loopx_workspace.paths import project_path
from loopx_workspace.site import all_projects
from loopx_workspace.standing import Standing, live_workers, standing
from loopx_workspace.tokens import Access
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")

_GATES, _GOALS, _CHORES, _RUNNING, _FINISHED = 20, 12, 10, 12, 6
_CURRENT = (GoalState.ACTIVE, GoalState.PAUSED, GoalState.STOPPED, GoalState.DONE)
_NEW_GOAL_SETTINGS = ("check", "provider", "command", "max_turns", "max_cost", "max_time")


class Work(NamedTuple):
    """A claimed todo. An agent that LoopX did not start has no `turn`."""

    todo: Todo
    turn: Turn | None
    activity: str


@define
class Overview:
    """Each item is paired with its project. A `chore` needs the owner, and has no gate."""

    gates: list[tuple[Project, Gate]] = field(factory=list)
    chores: list[tuple[Project, Standing]] = field(factory=list)
    running: list[tuple[Project, Work]] = field(factory=list)
    finished: list[tuple[Project, Todo]] = field(factory=list)
    goals: list[tuple[Project, Standing]] = field(factory=list)
    sums: list[Totals] = field(factory=list)
    faults: list[tuple[Project, str]] = field(factory=list)
    more_gates: int = 0
    more_goals: int = 0

    def add(self, kernel: Kernel, state: State, alive: list[Worker], *, private: bool) -> None:
        project = state.project
        gates, waiting = state.waiting_gates(limit=_GATES)
        self.gates += [(project, gate) for gate in gates]
        self.more_gates += max(0, waiting - len(gates))
        self.running += [(project, work) for work in _running(kernel, state, private)]
        self.finished += [(project, todo) for todo in _finished(state)]
        whole = totals(state)
        current = [g for of in _CURRENT for g in whole.goals if g.state is of]
        cards, chores = current[:_GOALS], whole.chores[:_CHORES]
        wanted = {goal.id: goal for goal in (*cards, *chores)}
        stands = {id: standing(kernel, state, goal, alive) for id, goal in wanted.items()}
        self.goals += [(project, stands[goal.id]) for goal in cards]
        self.chores += [(project, stands[goal.id]) for goal in chores]
        self.more_goals += len(current) - len(cards)
        self.sums.append(whole)

    @property
    def proofs(self) -> Counter[Proof]:
        return sum((Counter(each.todos.proof) for each in self.sums), Counter())

    @property
    def spent(self) -> Spend:
        return Spend.of(each.spent for each in self.sums)

    @property
    def at_work(self) -> int:
        lapsed_too = sum(each.todos.status[TodoStatus.CLAIMED] for each in self.sums)
        return len(self.running) if len(self.running) < _RUNNING else lapsed_too

    @property
    def to_merge(self) -> int:
        return sum(len(each.to_merge) for each in self.sums)

    @property
    def stuck(self) -> int:
        return sum(len(each.chores) for each in self.sums) - self.to_merge

    def sort(self) -> None:
        # New gates go last, so that no button moves under a pointer that is about to press it.
        self.gates.sort(key=lambda item: item[1].opened_at)
        self.finished.sort(key=lambda item: -(item[1].finished_at or 0))
        del self.finished[_FINISHED:]
        self.goals.sort(key=lambda item: item[1].goal.state is not GoalState.ACTIVE)


def _running(kernel: Kernel, state: State, private: bool) -> Iterator[Work]:
    turns = {turn.todo: turn for turn in state.turns(running=True, limit=4 * _RUNNING)}
    for todo in state.todos(status=TodoStatus.CLAIMED, limit=_RUNNING):
        if todo.claim and todo.claim.expires_at > state.now:
            turn = turns.get(todo.id)
            activity = last_activity(kernel.turn_folder(turn.id)) if turn and private else ""
            yield Work(todo, turn, activity)


def _finished(state: State) -> list[Todo]:
    latest = state.evidence(kind="todo.done", newest=True, limit=_FINISHED)
    todos = (state.todo(id) for id in dict.fromkeys(e.todo for e in latest) if id)
    return [todo for todo in todos if todo.proof]


def _overview(visit: Visit, projects: list[Project]) -> Overview:
    overview, owner = Overview(), visit.access is Access.OWNER
    alive = live_workers(visit.kernel)
    for project in projects:
        here = project.id == visit.kernel.project_id
        kernel = visit.kernel if here else visit.kernel.for_project(project.id)
        try:
            overview.add(kernel, kernel.state(public=not owner), alive, private=owner)
        except LoopXError as error:  # One project's bad settings must not hide the others.
            overview.faults.append((project, str(error) if owner else "It cannot be read."))
    overview.sort()
    return overview


def _form(visit: Visit) -> dict[str, object]:
    providers = visit.kernel.plugins.names(PluginKind.PROVIDER)
    return {"providers": [name for name in providers if name != "command"]}


@pages.get("/", access=Access.VIEWER)
def home(visit: Visit) -> object:
    overview = _overview(visit, all_projects(visit.kernel))
    return visit.render("home.html", overview=overview, **_form(visit))


@pages.get("/p/{project}", access=Access.VIEWER)
def project(visit: Visit) -> object:
    state = visit.state
    return visit.render(
        "project.html",
        overview=_overview(visit, [state.project]),
        sections=visit.kernel.project(Surface.BOARD, public=visit.access is not Access.OWNER),
        goal_count=state.count(Goal),
    )


@pages.get("/p/{project}/goals", access=Access.VIEWER)
def all_goals(visit: Visit) -> object:
    state = visit.state
    whole = totals(state)
    needs = {goal.id: "Not merged" for goal in whole.to_merge}
    needs |= {goal.id: "Budget spent" for goal in whole.out_of_budget}
    needs |= {goal.id: "Needs you" for goal in whole.stuck}
    needs |= {gate.goal: "Needs you" for gate in state.waiting_gates()[0] if gate.goal}
    goals = sorted(whole.goals, key=lambda goal: goal.id not in needs)
    return visit.render("goals.html", goals=goals, whole=whole, needs=needs, tally=state.tally)


@pages.get("/p/{project}/new")
def new_goal(visit: Visit) -> object:
    return visit.render("new.html", **_form(visit))


@pages.post("/goals")
def add_goal(visit: Visit) -> object:
    form = visit.form
    kernel = visit.kernel.for_project(form.get("project", visit.kernel.project_id))
    settings = {name: text for name in _NEW_GOAL_SETTINGS if (text := form.get(name, "").strip())}
    require_one_agent(form)
    added = kernel.apply_transition(AddGoal(form.get("objective", "").strip(), settings=settings))
    kernel.refresh_files()
    goal = added.ids("goal.added")[0]
    return visit.redirect(project_path(kernel.project_id, "goals", goal), "The goal is added.")
