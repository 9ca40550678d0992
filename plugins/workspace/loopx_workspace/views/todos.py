"""Todos: one, a list of them, and changes to them."""

from collections.abc import Callable, Sequence

from loopx_core import (
    AddTodo,
    CancelTodo,
    EditTodo,
    NotFound,
    Operation,
    Refused,
    ReleaseTodo,
    ReopenTodo,
    State,
    Todo,
    TodoState,
    TodoStatus,
    drop_todo,
    revise_todo,
    structure,
    todo_spend,
)
from loopx_workspace.pages import Pages
from loopx_workspace.tokens import Access
from loopx_workspace.views.goals import COLUMNS, GOAL, entries, neighbours, render_goal
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")

_TODO = "/p/{project}/todos/{todo}"
_LISTS = COLUMNS | {"Cancelled": (TodoStatus.CANCELLED,)}
_ROWS, _LINKED, _TURNS = 25, 20, 20
_TO_RUN = set(TodoStatus) - {TodoStatus.DONE, TodoStatus.CANCELLED}
_ACTIONS = {
    "cancel": (CancelTodo, "cancelled"),
    "reopen": (ReopenTodo, "open again"),
    "release": (ReleaseTodo, "free"),
}
_TAKING_OUT: dict[str, Callable[..., object]] = {"cancel": drop_todo, "reopen": revise_todo}


@pages.get(_TODO, access=Access.VIEWER)
def show(visit: Visit) -> object:
    state = visit.state
    todo = state.todo(visit.params["todo"])
    turns = state.turns(todo=todo.id, limit=_TURNS)
    return visit.render(
        "todo.html",
        judged=next((turn for turn in turns if turn.commit and turn.ended_at), None),
        todo=todo,
        goal=state.goal(todo.goal),
        spent=todo_spend(state, todo.id),
        wording=_wording(todo),
        after=[state.todo(id) for id in todo.after[:_LINKED]],
        before=state.dependents(todo.id, limit=_LINKED),
        gates=state.gates(todo=todo.id, newest=True, limit=_LINKED),
        entries=entries(visit, turns),
    )


def _wording(todo: Todo) -> list[object]:
    """What the form that edits a todo shows of it."""
    return [todo.title, todo.detail, todo.check, todo.after]


@pages.get(f"{GOAL}/todos", access=Access.VIEWER)
def listing(visit: Visit) -> object:
    goal, name = visit.state.goal(visit.params["goal"]).id, visit.query.get("list", "Ready")
    if name not in _LISTS:
        raise NotFound(f"There is no list {name!r:.40}. There are: {', '.join(_LISTS)}.")
    start, tally = visit.number("from", 0, 10**9), visit.state.tally(goal)
    todos = visit.state.todos(goal, status=_LISTS[name], limit=start + _ROWS + 1)
    return render_goal(
        visit,
        "todos",
        name=name,
        totals={title: sum(tally.status[s] for s in of) for title, of in _LISTS.items()},
        todos=todos[start : start + _ROWS],
        neighbours=neighbours(todos[max(start - 1, 0) :]),
        start=start,
        rows=_ROWS,
    )


@pages.post(f"{GOAL}/todos")
def add(visit: Visit) -> object:
    form = visit.form
    check = form.get("check", "").strip()
    todo = AddTodo(
        visit.params["goal"],
        form.get("title", "").strip(),
        detail=form.get("detail", "").strip(),
        after=_after(visit),
        priority=_priority(visit),
        settings={"check": check} if check else {},
    )
    return visit.back(f"Todo {visit.kernel.apply_transition(todo).ids('todo.added')[0]} is added.")


@pages.post(f"{_TODO}/edit")
def edit(visit: Visit) -> object:
    def operations(state: State) -> list[Operation]:
        todo = state.todo(visit.params["todo"])
        visit.require_seen(_wording(todo), f"Todo {todo.id}")
        title, detail, check = (visit.form.get(n, "").strip() for n in ("title", "detail", "check"))
        settings = {} if check == todo.check else {"check": check or None}
        return [
            EditTodo(todo.id, title=title, detail=detail, after=_after(visit), settings=settings)
        ]

    visit.kernel.apply_transition(operations)
    return visit.back("Saved. It holds from the next turn.")


def _after(visit: Visit) -> tuple[str, ...]:
    return tuple(visit.form.get("after", "").replace(",", " ").split())


@pages.post(f"{_TODO}/priority")
def set_priority(visit: Visit) -> object:
    visit.kernel.apply_transition(EditTodo(visit.params["todo"], priority=_priority(visit)))
    return visit.back("The priority is changed.")


def _priority(visit: Visit) -> int:
    return structure(visit.form.get("priority", "2"), int, origin="priority", typed_in=True)


@pages.post(f"{_TODO}/swap")
def swap(visit: Visit) -> object:
    """Change places with a neighbour. Every other todo keeps its own."""

    def take_place(todo: Todo, of: Todo) -> Operation:
        return EditTodo(todo.id, priority=of.priority, position=of.position)

    def operations(state: State) -> list[Operation]:
        one, other = state.todo(visit.params["todo"]), state.todo(visit.form.get("with", ""))
        if one.goal != other.goal:
            raise Refused(f"Todos {one.id} and {other.id} belong to different goals.")
        return [take_place(one, other), take_place(other, one)]

    visit.kernel.apply_transition(operations)
    return visit.back()


@pages.post(f"{_TODO}/first")
def put_first(visit: Visit) -> object:
    def operations(state: State) -> list[Operation]:
        todo = state.todo(visit.params["todo"])
        return [
            EditTodo(todo.id, priority=first.priority, position=first.position - 1)
            for first in state.todos(todo.goal, status=_TO_RUN, limit=1)
            if first.id != todo.id
        ]

    visit.kernel.apply_transition(operations)
    return visit.back(f"Todo {visit.params['todo']} runs first.")


@pages.post(f"{_TODO}/{{action}}")
def act(visit: Visit) -> object:
    id, action = visit.params["todo"], visit.params["action"]
    if action not in _ACTIONS:
        raise NotFound("There is no such page.")
    operation, outcome = _ACTIONS[action]

    def operations(state: State) -> list[Operation]:
        todo = state.todo(id)
        visit.require_seen([todo.title, todo.state], f"Todo {id}")
        return [operation(id)]

    todo = visit.state.todo(id)
    if todo.state is TodoState.DONE and action in _TAKING_OUT:
        visit.require_seen([todo.title, todo.state], f"Todo {id}")
        _TAKING_OUT[action](visit.kernel, id, confirm=asking_first(visit, id))
    else:
        visit.kernel.apply_transition(operations)
    return visit.back(f"Todo {id} is {outcome}.")


def asking_first(visit: Visit, todo: str) -> Callable[[Sequence[str]], bool]:
    """Before a todo's work is taken out, the owner agrees to the others that will reopen."""

    def confirm(others: Sequence[str]) -> bool:
        names = ", ".join(others)
        visit.require_agreed(f"Without the work of {todo}, {names} will be open again. Go on?")
        return True

    return confirm
