"""What confinement and the safety verifiers add to a turn.

Three projects run short goals in rotation: one with both turned off, and one for each sandbox.
Each turn runs the agent and the check once, and has a changed file to look at.
"""

import statistics
import time
from contextlib import ExitStack
from itertools import pairwise

from benchmarks.harness import FLOOR, command, figure, scratch_project, timed
from loopx_core import AddGoal, AddTodo, Kernel, RunEvent, run

ROUNDS, TURNS = 8, 8
VERIFIERS = ("credentials", "git_filters", "git_hooks", "large_files", "links")
SIDES = {
    "off": {"unconfined": True, **{f"plugins.{name}": False for name in VERIFIERS}},
    "bubblewrap": {"plugins.landlock": False},
    "landlock": {"plugins.bubblewrap": False},
}


def turn_times(kernel: Kernel, goal: str, side: str) -> list[float]:
    agent = "echo $LOOPX_TURN > file"
    settings = {"command": agent, "check": "true", "max_turns": "none", **SIDES[side]}
    todos = [AddTodo(goal, f"Todo {n}") for n in range(TURNS + 1)]
    kernel.apply_transition([AddGoal(goal, id=goal, settings=settings), *todos])
    starts = []

    def listen(event: RunEvent) -> None:
        if event.kind == "started":
            starts.append(time.perf_counter())

    assert run(kernel, goal, listener=listen)["decision"] == "done"
    return [end - start for start, end in pairwise(starts)]


def main() -> None:
    times: dict[str, list[float]] = {side: [] for side in SIDES}
    floors = []
    with ExitStack() as stack:
        projects = {side: stack.enter_context(scratch_project()) for side in SIDES}
        for round in range(ROUNDS):
            for side, project in projects.items():
                with project.kernel() as kernel:
                    times[side] += turn_times(kernel, f"g{round}", side)
                floors.append(timed(command(*FLOOR)))
    floor, off = statistics.median(floors), statistics.median(times.pop("off"))
    for side, taken in times.items():
        added = statistics.median(taken) - off
        note = f"{added * 1000:.0f} ms, on {off * 1000:.0f} ms"
        figure(
            f"{side} and the verifiers, per turn / floor", added / floor, at_most=0.15, note=note
        )


if __name__ == "__main__":
    main()
