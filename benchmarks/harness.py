"""What the benchmarks share. Each figure is a ratio of two things timed in the same run."""

import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from loopx_core import Exit, Results
from loopx_core.loop.judge.recording import recorded
from loopx_core.testing import TestProject

FLOOR = [
    sys.executable,
    "-c",
    "import attrs, cattrs, click, pluggy, sqlite3, json, importlib.metadata",
]
LOOPX = str(Path(sys.executable).with_name("loopx"))
SHARED = Path(__file__).resolve().parents[2] / "shared"


@contextmanager
def scratch_project() -> Iterator[TestProject]:
    """A repository with a home of its own, as the current folder."""
    with tempfile.TemporaryDirectory(prefix="loopx-bench-") as folder:
        project = TestProject(Path(folder, "project"))
        with mock.patch.dict(os.environ, LOOPX_HOME=f"{folder}/home"), chdir(project.root):
            os.environ.pop("LOOPX_STORE", None)
            try:
                yield project
            finally:
                project.close()


def exit_codes_only() -> AbstractContextManager[object]:
    """Keep the results of single tests from the judge, as a runner that it cannot read does."""

    def without_results(*arguments: Any, **options: Any) -> tuple[Exit, Results]:
        return recorded(*arguments, **options)[0], Results()

    return mock.patch("loopx_core.loop.judge.checks.recorded", without_results)


def timed(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def medians(*actions: Callable[[], object], rounds: int = 9) -> list[float]:
    """Each action's median time. They take turns, so that a busy spell slows them all alike."""
    times = [[timed(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def command(*argv: str | Path) -> Callable[[], object]:
    """An action that runs a program, which must succeed."""
    return lambda: subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)


def figure(
    name: str,
    value: float,
    *,
    at_most: float | None = None,
    at_least: float | None = None,
    unit: str = "x",
    note: str = "",
) -> None:
    """Print one figure, its target, and whether it was met."""
    target = ""
    if at_most is not None:
        target = f"{'met' if value <= at_most else 'MISSED'}: at most {at_most:g}{unit}"
    if at_least is not None:
        target = f"{'met' if value >= at_least else 'MISSED'}: at least {at_least:g}{unit}"
    print(f"{name:<66}{value:>8.3g}{unit:<4}{target:<26}{note}".rstrip(), flush=True)


def bare_transaction(path: Path) -> Callable[[], object]:
    """An action that commits one row to SQLite, as durably as LoopX does."""
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE t (body)"
    )

    def commit() -> None:
        database.execute("BEGIN IMMEDIATE")
        database.execute("INSERT INTO t VALUES (?)", ["x" * 200])
        database.execute("COMMIT")

    return commit
