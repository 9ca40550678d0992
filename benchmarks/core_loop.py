"""LoopX's own time in a turn, parallel jobs, and an idle scheduler."""

import statistics
import time
from itertools import pairwise

import psutil

from benchmarks.harness import FLOOR, LOOPX, command, figure, medians, scratch_project, timed
from loopx_core import AddGoal, AddTodo, Kernel, OpenGate, ResolveGate, RunEvent, run, workers
from loopx_core.testing import wait_until

TURNS = 500


def add_goal(kernel: Kernel, agent: str, todos: int) -> None:
    settings = {"command": agent, "check": "true", "max_turns": "none"}
    kernel.apply_transition(
        [AddGoal("g", settings=settings), *(AddTodo("g", f"Todo {n}") for n in range(todos))]
    )


def turns() -> None:
    with scratch_project() as project, project.kernel() as kernel:
        add_goal(kernel, "echo $LOOPX_TURN > file", TURNS + 10)
        starts = []

        def listen(event: RunEvent) -> None:
            if event.kind == "started":
                starts.append(time.perf_counter())

        assert run(kernel, listener=listen)["decision"] == "done"
        floor, shell = medians(command(*FLOOR), command("/bin/sh", "-c", "true"), rounds=15)
        own = [end - start - 2 * shell for start, end in pairwise(starts)]
        early, late = statistics.median(own[1:20]), statistics.median(own[-19:])
        figure(
            "own time per turn / floor",
            statistics.median(own) / floor,
            at_most=1,
            note=f"{early * 1000:.0f} ms at first",
        )
        figure(f"own time at turn {TURNS} / at turn 5", late / early, at_most=1)


def jobs() -> None:
    with scratch_project() as project:
        with project.kernel() as kernel:
            add_goal(kernel, "sleep 2; touch $LOOPX_TODO", 16)
        figure(
            "16 todos of 2 s at --jobs 8 / ideal",
            timed(command(LOOPX, "run", "--jobs", "8")) / 4,
            at_most=1.5,
        )


def watching() -> None:
    with scratch_project() as project, project.kernel() as kernel:
        add_goal(kernel, "touch file", 1)
        kernel.apply_transition(OpenGate("Go?", goal="g"))
        process = psutil.Process(project.start("run", "--watch").pid)
        wait_until(lambda: workers(kernel))
        time.sleep(2)
        before = sum(process.cpu_times()[:4])
        time.sleep(30)
        figure(
            "idle --watch, share of a core",
            (sum(process.cpu_times()[:4]) - before) / 0.3,
            at_most=1,
            unit="%",
        )
        approved = kernel.apply_transition(ResolveGate("g1", approve=True)).evidence[0].at
        started = wait_until(kernel.state().turns)[0].started_at
        figure("from an approval to the next turn", started - approved, at_most=1, unit=" s")


if __name__ == "__main__":
    turns()
    jobs()
    watching()
