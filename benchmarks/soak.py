"""Kill four workers at random moments, 1,000 times in all, and check that nothing went wrong."""

import multiprocessing
import random
import sys
import time
from collections import Counter
from multiprocessing.process import BaseProcess

import psutil

from benchmarks.harness import figure, scratch_project
from loopx_core import AddGoal, AddTodo, Kernel, TodoStatus, run, verify
from loopx_core.testing import TestProject

WORKERS = 4


def work() -> None:
    run(Kernel.open(), watch=True)


def start() -> BaseProcess:
    """Workers are forked with LoopX imported, so that kills fall in work and not in start-up."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["loopx_core.loop.schedule.controller", "benchmarks.harness"])
    worker = context.Process(target=work)
    worker.start()
    return worker


def soak(kernel: Kernel, kills: int) -> list[tuple[int, str]]:
    """Returns the heads of the chain that were seen on the way. Each was acknowledged."""
    chance, workers, heads = random.Random(1), [start() for _ in range(WORKERS)], []
    try:
        for _ in range(kills):
            if kernel.state().tally("g").status[TodoStatus.READY] < 8:
                kernel.apply_transition([AddTodo("g", "A todo")] * 8)
            time.sleep(chance.uniform(0, 0.5))
            victim = chance.randrange(WORKERS)
            assert workers[victim].is_alive(), "A worker died by itself."
            heads.append(kernel.state().head())
            workers[victim].kill()
            workers[victim].join()
            workers[victim] = start()
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
    return heads


def faults(project: TestProject, kernel: Kernel, heads: list[tuple[int, str]]) -> dict[str, int]:
    state = kernel.state()
    verify(kernel)
    todos, turns = {todo.id for todo in state.todos("g")}, state.turns("g")
    trailers = project.git("log", "--format=%(trailers:key=LoopX-Todo,valueonly)", "main..loopx/g")
    landed, starts = (
        Counter(trailers.split()),
        Counter((project.outside / "starts").read_text().split()),
    )
    charged = {turn.id for turn in turns if turn.charged}
    commands = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
    return {
        "acknowledged writes lost": sum(
            state.evidence_by_id(f"e{n}").signature != s for n, s in heads
        ),
        "todos that did not land exactly once": sum(landed[todo] != 1 for todo in todos),
        "agents started twice or not charged": sum(
            n > 1 or id not in charged for id, n in starts.items()
        ),
        "turns charged twice": abs(state.goal("g").spent.turns - len(charged)),
        "turns or processes left": len(state.turns(running=True))
        + sum(str(project.outside) in c for c in commands),
        "gates opened": len(state.gates()),
    }


def main(kills: int) -> None:
    with scratch_project() as project, project.kernel() as kernel:
        agent = f"echo $LOOPX_TURN | tee -a {project.outside}/starts > $LOOPX_TODO; sleep 0.1"
        kernel.apply_transition(
            AddGoal("g", settings={"command": agent, "check": "true", "max_turns": "none"})
        )
        heads = soak(kernel, kills)
        assert run(kernel, jobs=WORKERS)["decision"] == "done"
        turns = kernel.state().turns("g")
        cut = sum(turn.failure == "interrupted" for turn in turns)
        done = kernel.state().tally().done
        print(f"{kills} kills, {len(turns)} turns, {cut} of them cut off, {done} todos")
        found = faults(project, kernel, heads)
        for name, count in found.items():
            figure(name, count, at_most=0, unit="")
        sys.exit(any(found.values()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
