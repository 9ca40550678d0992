"""A real repository to try LoopX in, through the real command."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import psutil

from loopx_core import Kernel, git

T = TypeVar("T")

# What a scripted agent has at hand.
_PRELUDE = """\
import json, os, subprocess, sys, time
from pathlib import Path

brief = sys.stdin.read()
todo = os.environ["LOOPX_TODO"]
turn = int(os.environ["LOOPX_TURN"].rpartition("-")[2])


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def result(**fields):
    write(os.environ["LOOPX_RESULT"], json.dumps(fields))

"""


class Ran(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def json(self) -> Any:
        return json.loads(self.stdout)


class TestProject:
    """A git repository with one commit. `outside` is a folder beside it, for a test's own files."""

    __test__ = False

    def __init__(self, root: Path) -> None:
        self.root, self.outside = root, root.with_name(f"{root.name}-outside")
        self._started: list[subprocess.Popen[str]] = []
        self.outside.mkdir(parents=True)
        git("init", "-q", "-b", "main", root)
        # The first commit names the project, so no two may be alike.
        self.commit({"README.md": "# A project\n"}, f"Add files to {root}")

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(text.encode())

    def commit(self, files: Mapping[str, str], message: str = "Add files") -> str:
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def git(self, *args: str) -> str:
        identity = ("-c", "user.name=Owner", "-c", "user.email=owner@example.invalid")
        return git(*identity, "-c", "maintenance.auto=false", *args, cwd=self.root)

    def kernel(self) -> Kernel:
        return Kernel.open(self.root)

    def agent(self, source: str) -> str:
        """A `--command` that runs Python `source` as the agent.

        It has `brief`, `todo`, `turn` (a number), `write(path, text)` and `result(**fields)`,
        and json, os, subprocess, sys, time and Path.
        """
        script = self.outside / f"agent{len(list(self.outside.glob('agent*.py')))}.py"
        script.write_text(_PRELUDE + textwrap.dedent(source), "utf-8")
        return shlex.join([sys.executable, "-S", str(script)])

    def brief(self, turn: str) -> str:
        return (self.kernel().turn_folder(turn) / "brief.md").read_text("utf-8")

    def loopx(
        self,
        *args: str | Path,
        code: int | None = 0,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
    ) -> Ran:
        """Run the command here. Fails on a traceback, or on another exit code than `code`."""
        ran = self._run(args, env or {}, stdin)
        shown = f"loopx {args!r:.300} exited with {ran.code}:\n{ran.stdout}\n{ran.stderr}"
        assert code in (None, ran.code), shown
        assert "Traceback (most recent call last)" not in ran.stderr, shown
        return ran

    def _run(self, args: tuple[str | Path, ...], env: Mapping[str, str], stdin: str) -> Ran:
        process = self._popen(args, env, subprocess.PIPE)
        stdout, stderr = process.communicate(stdin)
        return Ran(process.returncode, stdout, stderr)

    def start(
        self, *args: str | Path, env: Mapping[str, str] | None = None
    ) -> "subprocess.Popen[str]":
        """Start the command in the background. It is ended with the test, if it has not ended."""
        return self._popen(args, env, subprocess.DEVNULL)

    def _popen(
        self, args: tuple[str | Path, ...], env: Mapping[str, str] | None, stdin: int
    ) -> "subprocess.Popen[str]":
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "loopx_core", *args],
            cwd=self.root,
            env={**os.environ, **(env or {})},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        self._started.append(process)
        return process

    def close(self) -> None:
        for process in self._started:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
            for pipe in filter(None, (process.stdout, process.stderr)):
                pipe.close()


def wait_until(condition: Callable[[], T], timeout: float = 60) -> T:
    """Return the first true value of `condition`. Fails if there is none in time."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {timeout:g} s."
        time.sleep(0.03)
    return value


def has_ended(process: psutil.Process) -> bool:
    """Whether a process is over, even if nobody has yet waited for it."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:  # It went between the two questions.
        return True
