"""The everyday commands, and one transition."""

import os
import subprocess
import sys
from collections.abc import Callable
from unittest import mock

from benchmarks.harness import (
    FLOOR,
    LOOPX,
    bare_transaction,
    command,
    figure,
    medians,
    scratch_project,
)
from loopx_core import AddGoal, AddTodo, PutRecord
from loopx_core.testing import TestProject

COMMANDS = ("status", "todo add x", "todo claim --as me", "quota should-run", "plugins list")
# A child's peak memory starts from its parent's, so a small process must be the one to start it.
PEAK = (
    "import os, sys; os.dup2(os.open(os.devnull, os.O_WRONLY), 1);"
    "sys.exit(str(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss))"
)


def fill(project: TestProject, count: int) -> None:
    with project.kernel() as kernel:
        kernel.apply_transition([AddGoal("g"), *(AddTodo("g", f"Todo {n}") for n in range(count))])


def commands() -> None:
    with scratch_project() as small:
        large = TestProject(small.outside / "large")
        homes = {small: small.outside / "home", large: large.outside / "home"}
        for project, count in ((small, 100), (large, 100_000)):
            with mock.patch.dict(os.environ, LOOPX_HOME=str(homes[project])):
                fill(project, count)

        def on(
            project: TestProject, *argv: str
        ) -> Callable[[], subprocess.CompletedProcess[bytes]]:
            env = os.environ | {"LOOPX_HOME": str(homes[project])}
            quiet = subprocess.DEVNULL
            return lambda: subprocess.run(
                argv, cwd=project.root, env=env, stdout=quiet, stderr=subprocess.PIPE
            )

        for text in COMMANDS:
            argv = (LOOPX, *text.split())
            on(small, *argv)().check_returncode()
            floor, few, many = medians(
                command(*FLOOR), on(small, *argv), on(large, *argv), rounds=21
            )
            name = " ".join(text.split()[:2])
            figure(f"{name} / floor", few / floor, at_most=1.5, note=f"{few * 1000:.0f} ms")
            figure(f"{name}, 100,000 todos / 100", many / few, at_most=1.2)
            peak = int(on(large, sys.executable, "-S", "-c", PEAK, *argv)().stderr)
            figure(
                f"{name}, peak memory",
                peak / (2**20 if sys.platform == "darwin" else 1024),
                at_most=60,
                unit=" MB",
            )


def transition() -> None:
    with scratch_project() as project, project.kernel() as kernel:
        kernel.apply_transition(AddGoal("g"))
        notes = kernel.for_capability("notes")
        bare, todo, record = medians(
            bare_transaction(project.outside / "bare.db"),
            lambda: kernel.apply_transition(AddTodo("g", "A todo")),
            lambda: notes.apply_transition(PutRecord("key", "x" * 200)),
            rounds=1000,
        )
        note = f"bare: {bare * 1000:.2f} ms"
        figure(
            "one transition (add a todo) / bare SQLite transaction",
            todo / bare,
            at_most=2.5,
            note=note,
        )
        figure(
            "one transition (put a record) / bare SQLite transaction", record / bare, at_most=2.5
        )


if __name__ == "__main__":
    commands()
    transition()
