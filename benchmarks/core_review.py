"""Merging and reading a goal's work, in a large repository."""

import subprocess
from itertools import count

from benchmarks.harness import FLOOR, LOOPX, command, figure, medians, scratch_project, timed
from loopx_core import AddGoal, AddTodo, git, run
from loopx_core.testing import TestProject

FILES, TODOS = 50_000, 100


def land_todos(project: TestProject) -> None:
    """Each todo changes one of the files. With no check, a merge does what a cherry-pick does."""
    project.commit({f"src/{n % 500}/{n}.txt": f"{n}\n" for n in range(FILES)})
    project.git("gc", "-q")
    agent = 'n=${LOOPX_TODO#t}; seq 100 >> "src/$n/$n.txt"'
    todos = (AddTodo("g", f"Todo {n}") for n in range(TODOS))
    with project.kernel() as kernel:
        settings = {"command": agent, "max_turns": "none"}
        kernel.apply_transition([AddGoal("g", settings=settings), *todos])
        assert run(kernel)["decision"] == "done"


def merging(project: TestProject) -> None:
    base, branches = project.git("rev-parse", "main"), count()
    identity = ("-c", "user.name=Owner", "-c", "user.email=owner@example.invalid")
    pick = ("git", *identity, "cherry-pick", f"{base}..loopx/g")

    def on_a_new_branch(change: tuple[str, ...], *argv: str) -> float:
        project.git("switch", "-q", "-c", f"try-{next(branches)}", base)
        project.git("commit", "-q", "--allow-empty", *change)
        return timed(command(*argv))

    cases = {"has moved on": ("-m", "Later"), "was rewritten": ("--amend", "-m", "Amended")}
    for name, change in cases.items():
        pairs = [
            (on_a_new_branch(change, LOOPX, "goal", "merge"), on_a_new_branch(change, *pick))
            for _ in range(3)
        ]
        ours, gits = sorted(pairs, key=lambda pair: pair[0] / pair[1])[1]
        title = f"merge of {TODOS} todos / cherry-pick, when main {name}"
        figure(title, ours / gits, at_most=2, note=f"{ours:.1f} s")
    git("switch", "-q", "main", cwd=project.root)


def reading() -> None:
    assert subprocess.check_output([LOOPX, "goal", "diff"]).count(b"diff --git") == TODOS
    floor, gits, ours = medians(
        command(*FLOOR),
        command("git", "diff", "main", "loopx/g"),
        command(LOOPX, "goal", "diff"),
        rounds=21,
    )
    figure("goal diff / (floor + 1.5 x git diff)", ours / (floor + 1.5 * gits), at_most=1)


if __name__ == "__main__":
    with scratch_project() as made:
        land_todos(made)
        reading()
        merging(made)
