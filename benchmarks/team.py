"""The inbox and the manager's digest, with 100 and with 100,000 evidence records."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from loopx_team.changes import save_member
from loopx_team.digest import digest
from loopx_team.facts import answer_from_evidence
from loopx_team.inbox import inbox

from benchmarks.harness import figure, medians, scratch_project
from loopx_core import (
    AddGoal,
    AddTodo,
    FinishTodo,
    Gate,
    Kernel,
    Note,
    OpenGate,
    Operation,
    ResolveGate,
    State,
    Todo,
)

GOALS = ("parser", "docs", "release")
REPEATS = 40


def deliveries(state: State, count: int) -> Iterator[Operation]:
    """Six evidence records each: a todo is added, asked for, reviewed and done, past a gate."""
    for n in range(count):
        goal, todo, gate = GOALS[n % len(GOALS)], state.new_id(Todo), state.new_id(Gate)
        yield AddTodo(goal, f"Handle case {todo}", id=todo)
        yield Note("team.asked", f"alice asks bob ({todo})", goal=goal, todo=todo)
        yield Note("team.reviewed", f"rita approves {todo}", goal=goal, todo=todo)
        yield FinishTodo(todo)
        yield OpenGate("Is this right?", id=gate)
        yield ResolveGate(gate, approve=True)


@contextmanager
def history(records: int) -> Iterator[Kernel]:
    """The same team, goals and open gates, over a history of that length."""
    with scratch_project() as project, project.kernel() as kernel:
        for name in ("alice", "bob", "rita"):
            save_member(kernel, name, "developer", {"command": "true"}, new=True)
        kernel.apply_transition([AddGoal(f"Finish the {id}", id=id) for id in GOALS])
        kernel.apply_transition([OpenGate(f"Release {id}?") for id in GOALS])
        while (left := records - kernel.state().head()[0]) > 0:
            count = min(left // 6 + 1, 1000)
            kernel.apply_transition(partial(deliveries, count=count))
        yield kernel


def repeatedly(read: Callable[[Kernel], object], kernel: Kernel) -> None:
    for _ in range(REPEATS):
        read(kernel)


def main() -> None:
    readers: dict[str, Callable[[Kernel], object]] = {
        "Inbox": inbox,
        "Manager's digest": lambda k: digest(k.state(public=True), "Was t7 any good?"),
        "Manager's status": lambda k: answer_from_evidence(k.state(public=True), "status"),
    }
    with history(100) as small, history(100_000) as large:
        for name, read in readers.items():
            few, many = medians(partial(repeatedly, read, small), partial(repeatedly, read, large))
            note = f"{many / REPEATS * 1000:.1f} ms against {few / REPEATS * 1000:.1f} ms"
            label = f"{name}, 100,000 evidence records against 100"
            figure(label, many / few, at_most=2, note=note)


if __name__ == "__main__":
    main()
