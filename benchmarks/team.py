"""The inbox and the manager's digest, with 100 and with 100,000 evidence records."""

from collections.abc import Iterator
from contextlib import contextmanager

from loopx_team.changes import save_member
from loopx_team.digest import digest
from loopx_team.facts import answer_from_evidence
from loopx_team.inbox import inbox

from benchmarks.harness import LOOPX, command, figure, medians, scratch_project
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
        kernel.apply_transition([OpenGate("Which port?", goal=id) for id in GOALS])
        while (left := records - kernel.state().head()[0]) > 0:
            count = min(left // 6 + 1, 1000)
            kernel.apply_transition(lambda state, count=count: deliveries(state, count))
        yield kernel


def main() -> None:
    with history(100) as small, history(100_000) as large:
        subjects = {
            "The inbox": inbox,
            "The manager's digest": lambda k: digest(k.state(public=True), "Was t7 any good?"),
            'The answer to "How is it going?"': (
                lambda k: answer_from_evidence(k.state(public=True), "How is it going?")
            ),
            "`loopx inbox`": lambda k: command("env", f"LOOPX_HOME={k.home}", LOOPX, "inbox")(),
        }
        for name, read in subjects.items():
            few, many = medians(lambda r=read: r(small), lambda r=read: r(large), rounds=21)
            note = f"{few * 1000:.1f} ms and {many * 1000:.1f} ms"
            figure(
                f"{name}, 100,000 evidence records against 100", many / few, at_most=2, note=note
            )


if __name__ == "__main__":
    main()
