"""Todos: one, a list of them, and changes to them."""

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
    TodoStatus,
    structure,
)
from loopx_workspace.pages import Pages
from loopx_workspace.tokens import Access
from loopx_workspace.views.goals import COLUMNS, GOAL, entries, render_goal
from loopx_workspace.visit import Visit

pages = Pages("loopx_workspace")

_TODO = "/p/{project}/todos/{todo}"
_LISTS = COLUMNS | {"Cancelled": (TodoStatus.CANCELLED,)}
_ROWS, _MOST_ROWS, _LINKED, _TURNS = 25, 2000, 20, 20
_ACTIONS = {
    "cancel": (CancelTodo, "cancelled"),
    "reopen": (ReopenTodo, "open again"),
    "release": (ReleaseTodo, "free"),
}


@pages.get(_TODO, access=Access.VIEWER)
def show(visit: Visit) -> object:
    state = visit.state
    todo = state.todo(visit.params["todo"])
    return visit.render(
        "todo.html",
        todo=todo,
        goal=state.goal(todo.goal),
        after=[state.todo(id) for id in todo.after[:_LINKED]],
        before=state.dependents(todo.id, limit=_LINKED),
        gates=state.gates(todo=todo.id, newest=True, limit=_LINKED),
        entries=entries(visit, state.turns(todo=todo.id, limit=_TURNS)),
    )


@pages.get(f"{GOAL}/todos", access=Access.VIEWER)
def listing(visit: Visit) -> object:
    goal, name = visit.state.goal(visit.params["goal"]).id, visit.query.get("list", "Ready")
    if name not in _LISTS:
        raise NotFound(f"There is no list {name!r:.40}. There are: {', '.join(_LISTS)}.")
    limit, tally = visit.number("limit", _ROWS, _MOST_ROWS), visit.state.tally(goal)
    return render_goal(
        visit,
        "todos",
        name=name,
        totals={title: sum(tally.status[s] for s in of) for title, of in _LISTS.items()},
        todos=visit.state.todos(goal, status=_LISTS[name], limit=limit),
        further=min(4 * limit, _MOST_ROWS) if limit < _MOST_ROWS else None,
    )


@pages.post(f"{GOAL}/todos")
def add(visit: Visit) -> object:
    form = visit.form
    check = form.get("check", "").strip()
    todo = AddTodo(
        visit.params["goal"],
        form.get("title", "").strip(),
        detail=form.get("detail", "").strip(),
        after=tuple(form.get("after", "").replace(",", " ").split()),
        priority=_priority(visit),
        settings={"check": check} if check else {},
    )
    return visit.back(f"Todo {visit.kernel.apply_transition(todo).ids('todo.added')[0]} is added.")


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


@pages.post(f"{_TODO}/{{action}}")
def act(visit: Visit) -> object:
    id, action = visit.params["todo"], visit.params["action"]
    if action not in _ACTIONS:
        raise NotFound("There is no such page.")
    operation, outcome = _ACTIONS[action]
    visit.kernel.apply_transition(operation(id))
    return visit.back(f"Todo {id} is {outcome}.")
