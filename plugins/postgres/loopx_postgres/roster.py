"""Who is alive and on what: the workers' heartbeats, joined with the claims of every project."""

from collections import defaultdict

from attrs import frozen

from loopx_core import Kernel, TodoStatus, headline, workers


@frozen
class HeldTodo:
    project: str
    project_name: str
    goal: str
    id: str
    title: str
    expires_at: float


@frozen(kw_only=True)
class Presence:
    name: str
    machine: str
    pid: int
    jobs: int
    started_at: float
    seen_at: float
    alive: bool
    todos: list[HeldTodo]


def roster(kernel: Kernel) -> list[Presence]:
    """Every worker of the store, live ones first."""
    held = defaultdict(list)
    for project in kernel.projects():
        state = kernel.for_project(project.id).state(public=True)
        for todo in state.todos(status=TodoStatus.CLAIMED):
            if claim := todo.claim:
                title = headline(todo.title, 40)
                held[claim.holder].append(
                    HeldTodo(project.id, project.name, todo.goal, todo.id, title, claim.expires_at)
                )
    known, now = workers(kernel), kernel.state().now
    found = [
        Presence(
            name=worker.name,
            machine=worker.machine,
            pid=worker.pid,
            jobs=worker.jobs,
            started_at=worker.started_at,
            seen_at=worker.seen_at,
            alive=worker.is_alive(now),
            todos=held[worker.name],
        )
        for worker in known
    ]
    return sorted(found, key=lambda worker: (not worker.alive, worker.machine, worker.pid))
