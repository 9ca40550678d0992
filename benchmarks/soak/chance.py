"""Choosing when to kill a command, and counting the kills that hit."""

import os
import signal
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from random import Random

from benchmarks.soak import killer
from benchmarks.soak.killer import Ending
from loopx_core.system.faults import POINTS

ALL_POINTS = (
    *POINTS,
    *(f"github.{name}" for name in ("asked", "pushed", "opened", "updated", "read", "heard")),
    *(f"improve.{name}" for name in ("tried", "added", "measured")),
)
# The kinds of fault point that each path can pass.
PATHS = {
    "turn": ("write", "turn", "branch"),
    "channel": ("channel",),
    "drop": ("write", "rewrite", "branch"),
    "revise": ("write", "rewrite", "branch"),
    "sync": ("write", "rewrite", "branch", "sync"),
    "merge": ("write", "merge"),
    "pull request": ("write", "github"),
    "improve": ("write", "turn", "improve"),
}
_AT_A_POINT = 0.15
_HUNG = 300.0


class Kills:
    """Runs commands in the `killer`'s process, and keeps the score."""

    def __init__(self, process: Executor) -> None:
        self._process = process
        self.timed: Counter[str] = Counter()
        self.aimed: Counter[str] = Counter()
        self.points: Counter[str] = Counter()
        self._seconds = dict.fromkeys(PATHS, 0.2)
        """How long each path's commands have lately taken."""

    @property
    def total(self) -> int:
        return self.timed.total() + self.aimed.total()

    def attempt(self, chance: Random, path: str, arguments: Sequence[str], root: Path) -> Ending:
        """Run a command to be killed, at a fault point or after a random time. It may escape."""
        aimed, share, point = chance.random() < _AT_A_POINT, chance.random(), _point(chance, path)
        if not aimed:
            # Most fall early, where a command is still recovering from the kill before.
            limit = 1.1 * self._seconds[path] * share**4
            ending = self._run(arguments, root, limit)
            if ending.code == -signal.SIGKILL:
                self.timed[path] += 1
        else:
            ending = self._run(arguments, root, _HUNG, point)
            # At this one point it is the process that moves the checkout which dies.
            if point == "merge.applying" and "The merge was cut off" in ending.output:
                ending = Ending(-signal.SIGKILL, ending.seconds, ending.output)
            if ending.code == -signal.SIGKILL:
                self.aimed[path] += 1
                self.points[point.partition(":")[0]] += 1
        if ending.code != -signal.SIGKILL:
            self._seconds[path] += (ending.seconds - self._seconds[path]) / 5
        return ending

    def spare(self, arguments: Sequence[str], root: Path) -> Ending:
        return self._run(arguments, root, _HUNG)

    def _run(self, arguments: Sequence[str], root: Path, limit: float, point: str = "") -> Ending:
        env = {**os.environ, "LOOPX_FAULT": point}
        ending = self._process.submit(killer.run, arguments, root, env, limit).result()
        assert ending.seconds < _HUNG, f"It hung: loopx {' '.join(arguments)}\n{ending.output}"
        return ending

    def survivors(self) -> list[str]:
        return self._process.submit(killer.survivors).result()


def _point(chance: Random, path: str) -> str:
    point = chance.choice([each for each in ALL_POINTS if each.partition(".")[0] in PATHS[path]])
    is_passed_often = point.startswith("write.") and path in ("turn", "improve")
    return f"{point}:{chance.randint(1, 4)}" if is_passed_often else point
