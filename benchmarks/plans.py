"""How long `loopx import` takes, against the start-up floor and against the size of the plan."""

import json
import statistics
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import FLOOR, LOOPX, command, figure, medians, scratch_project, timed


def spec_kit(size: int) -> str:
    """Phases of a hundred tasks. Each depends on two before it."""
    lines = ["# Tasks: Benchmark"]
    for n in range(size):
        if n % 100 == 0:
            lines.append(f"\n## Phase {n // 100 + 1}: Part\n")
        after = f" (depends on T{n - 1:06}, T{n // 2:06})" if n else ""
        lines.append(f"- [ ] T{n:06} [US1] Build part {n} in src/part_{n}.py{after}")
    return "\n".join(lines)


def task_master(size: int) -> str:
    """A tree: each task depends on one before it."""
    return _tasks(size, lambda n: [n // 2] if n else [])


def chain(size: int) -> str:
    """One chain, in the worst order: each task depends on the next in the file."""
    return _tasks(size, lambda n: [n + 1] if n + 1 < size else [])


def _tasks(size: int, after: Callable[[int], list[int]]) -> str:
    tasks = [
        {"id": n, "title": f"Build part {n}", "status": "pending", "dependencies": after(n)}
        for n in range(size)
    ]
    return json.dumps({"tasks": tasks})


def import_time(plan: str) -> float:
    """The whole command, into an empty store."""
    with scratch_project():
        Path("plan").write_text(plan)
        return timed(command(LOOPX, "import", "plan"))


def main() -> None:
    small = {}
    for shape in (task_master, spec_kit, chain):
        plan = shape(10_000)
        rounds = [(import_time(plan), *medians(command(*FLOOR), rounds=3)) for _ in range(3)]
        small[shape], floor = map(statistics.median, zip(*rounds, strict=True))
        name = f"import 10,000 todos ({shape.__name__}) / start-up floor"
        figure(name, small[shape] / floor, at_most=10, note=f"{small[shape]:.2f} s")
    for shape in (task_master, chain):
        large = import_time(shape(100_000))
        name = f"time per todo at 100,000 / at 10,000 ({shape.__name__})"
        figure(name, large / small[shape] / 10, at_most=1.25, note=f"{large:.1f} s")


if __name__ == "__main__":
    main()
