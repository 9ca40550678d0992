"""Home and Health with 200 goals and 100,000 todos, against ten goals and 100 todos.

Every goal is active, and has a check of its own, so that none can be passed over. Both pages come
from real `loopx serve` processes, and Health asks every part afresh each time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks.harness import figure, medians, scratch_project
from benchmarks.workspace import Served, serve
from loopx_core import AddGoal, AddTodo, FinishTodo


@contextmanager
def serving(goals: int, todos_each: int) -> Iterator[Served]:
    """A fifth of the todos are done, and a fifth wait for the one before."""
    with scratch_project() as project, project.kernel() as kernel:
        for number in range(goals):
            goal, settings = f"g{number}", {"command": "cat", "check": f"git show HEAD:{number}"}
            ids = [f"{goal}-{step}" for step in range(todos_each)]
            todos = (
                AddTodo(goal, f"Step {n}", id=id, after=(ids[n - 1],) if n % 5 == 4 else ())
                for n, id in enumerate(ids)
            )
            kernel.apply_transition([AddGoal(f"Goal {number}", id=goal, settings=settings), *todos])
            kernel.apply_transition(map(FinishTodo, ids[::5]))
        yield serve(project, kernel)


def main() -> None:
    with serving(10, 10) as few, serving(200, 500) as many:
        for name, page in {"Home": None, "Health": "/health"}.items():
            reads = (partial(each.read, each.path(page)) for each in (few, many))
            short, long = medians(*reads, rounds=41)
            label = f"Workspace {name}: 200 goals, 100,000 todos against ten goals"
            figure(label, long / short, at_most=2, note=f"{long * 1000:.1f} ms")


if __name__ == "__main__":
    main()
