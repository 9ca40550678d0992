"""Everyday commands and a turn, beside the released commit. Both have the core alone."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import FLOOR, command, figure, medians, timed
from loopx_core.testing import TestProject

RELEASE, TURNS = "57172e5", 40
CHECKOUT = Path(__file__).parents[1]


def install(commit: str, folder: Path) -> Callable[..., Callable[[], object]]:
    """Install a commit, and return what makes an action of its command, in a project of its own."""
    source, python = folder / "source", folder / "venv/bin/python"
    uv = (sys.executable, "-m", "uv", "--quiet")
    for argv in (
        ("git", "clone", "--quiet", "--no-checkout", CHECKOUT, source),
        ("git", "-C", source, "checkout", "--quiet", commit),
        (*uv, "venv", "--python", sys.executable, folder / "venv"),
        (*uv, "pip", "install", "--compile-bytecode", "--python", python, source),
    ):
        subprocess.run(argv, check=True)
    project = TestProject(folder / "project")
    env = os.environ | {"LOOPX_HOME": str(folder / "home")}

    def loopx(*args: str) -> Callable[[], object]:
        argv = [python.with_name("loopx"), *args]
        return lambda: subprocess.run(
            argv, cwd=project.root, env=env, check=True, capture_output=True
        )

    return loopx


def turn(loopx: Callable[..., Callable[[], object]], goal: str) -> float:
    """A turn whose agent and check do next to nothing. A run of one turn is taken off."""
    times = []
    for id, count in ((f"{goal}-short", 1), (f"{goal}-long", 1 + TURNS)):
        flags = ("--check", "true", "--command", "echo $LOOPX_TURN > file", "--max-turns", "99")
        loopx("goal", "add", id, "--id", id, *flags)()
        for number in range(count):
            loopx("todo", "add", f"Todo {number}", "--goal", id)()
        times.append(timed(loopx("run", id)))
    return (times[1] - times[0]) / TURNS


def main(folder: Path) -> None:
    old, new = install(RELEASE, folder / "old"), install("HEAD", folder / "new")
    for loopx in (old, new):
        loopx("goal", "add", "g", "--id", "g")()
    for args in (("status",), ("todo", "add", "x")):
        floor, before, now = medians(command(*FLOOR), old(*args), new(*args), rounds=31)
        note = f"{now / floor:.2f}x and {before / floor:.2f}x the floor"
        figure(f"{' '.join(args)} / the release's", now / before, at_most=1, note=note)
    before, now = turn(old, "a"), turn(new, "a")
    note = f"{now / floor:.2f}x and {before / floor:.2f}x the floor"
    figure("a turn / the release's", now / before, at_most=1, note=note)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="loopx-bench-") as scratch:
        main(Path(scratch))
