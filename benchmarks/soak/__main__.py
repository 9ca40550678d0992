"""Play projects until enough kills have hit. Exits with 1 if any promise was broken."""

import argparse
import math
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

from loopx_github.testing import TOKEN, GitHubStandIn

from benchmarks.harness import figure
from benchmarks.soak import killer
from benchmarks.soak.chance import ALL_POINTS, PATHS, Kills
from benchmarks.soak.owner import Owner
from loopx_core.testing import TestProject

_IMPROVE_EVERY = 4


def use_home(folder: Path) -> None:
    """Nothing of the real home folder or environment is in reach."""
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    os.environ.clear()
    os.environ.update(
        PATH=path,
        HOME=f"{folder}/home",
        LOOPX_HOME=f"{folder}/home/loopx",
        TMPDIR=f"{folder}/tmp",
        GIT_CONFIG_NOSYSTEM="1",
        GITHUB_TOKEN=TOKEN,
    )


def play(kills: Kills, seed: int, number: int) -> bool:
    """Whether every promise held in one project. If not, its files are kept."""
    folder = Path(tempfile.mkdtemp(prefix="loopx-soak-"))
    use_home(folder)
    project = TestProject(folder / "project")
    with project.kernel() as kernel:
        owner = Owner(project, kernel, kills, Random(f"{seed}/{number}"))
        try:
            if number % _IMPROVE_EVERY == 0:
                owner.improve()
            else:
                with GitHubStandIn(project) as github:
                    owner.review(github)
        except Exception:
            (folder / "diary").write_text("\n".join(owner.diary))
            print(f"Project {number} went wrong. See {folder}", flush=True)
            traceback.print_exc()
            kills.survivors()
            return False
    shutil.rmtree(folder)
    return True


def report(kills: Kills) -> None:
    print(f"{'Path':<14}{'at random':>10}{'at a point':>12}")
    for path in PATHS:
        print(f"{path:<14}{kills.timed[path]:>10}{kills.aimed[path]:>12}")
    missed = ", ".join(point for point in ALL_POINTS if point not in kills.points)
    print(f"Fault points not hit: {missed or 'none'}")


def _time(since: float) -> str:
    return f"{time.monotonic() - since:.0f} s"


def main(wanted: int, seed: int, seconds: float) -> int:
    played, failed, started = 0, 0, time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="loopx-soak-") as home,
        ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process,
    ):
        use_home(Path(home))
        process.submit(killer.prepare).result()
        kills = Kills(process)
        while kills.total < wanted and time.monotonic() - started < seconds:
            failed += not play(kills, seed, played)
            played += 1
            if played % 10 == 0:
                print(f"{kills.total:,} kills so far, in {_time(started)}", flush=True)
    report(kills)
    spent = f"{_time(started)}, {sum(os.times()[:4]):.0f} s of CPU"
    print(f"{kills.total:,} kills in {played} projects, with seed {seed}: {spent}")
    figure("Projects with anything lost, doubled or left running", failed, at_most=0, unit="")
    return int(failed > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.soak")
    parser.add_argument("--kills", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=math.inf, help="Stop early, after this.")
    options = parser.parse_args()
    sys.exit(main(options.kills, options.seed, options.seconds))
