"""The files that a run is given, and those that it leaves."""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from loopx_core import LoopXError, TestRun, read_bytes

_NOT_REPORTS = {".git", "node_modules", ".venv", "venv", ".tox", ".nox", "vendor", "__pycache__"}


def joined(run: TestRun, variable: str, addition: str, separator: str = " ") -> dict[str, str]:
    """A variable of the run, with something put in front of what it has."""
    return {variable: separator.join(filter(None, [addition, run.env.get(variable)]))}


def wrap(run: TestRun, scripts: dict[str, str]) -> dict[str, str]:
    """Put shell scripts in place of the programs of those names that are installed.

    Each finds the real program in `$real`. Returns the `PATH` that leads to them.
    """
    folder, path = run.scratch / "bin", run.env.get("PATH", os.defpath)
    wrapped = False
    for name, script in scripts.items():
        if real := shutil.which(name, path=path):
            folder.mkdir(exist_ok=True)
            (folder / name).write_text(f"#!/bin/sh\nreal={shlex.quote(real)}\n{script}\n", "utf-8")
            (folder / name).chmod(0o755)
            wrapped = True
    if not wrapped or str(folder) in path.split(os.pathsep):
        return {}
    return {"PATH": f"{folder}{os.pathsep}{path}"}


def ending(run: TestRun, command: str, code_of_failing_tests: int) -> str:
    """The last line of a script for `wrap`, which runs the real runner."""
    if not run.goes_on:
        return f"exec {command}"
    return f'{command}; code=$?; [ "$code" = {code_of_failing_tests} ] || exit "$code"'


def report_bytes(path: Path) -> bytes:
    """Raises `LoopXError` for what is too large, or is a link or a pipe that the run has made."""
    if path.is_symlink() or not path.is_file():
        raise LoopXError(f"The report {path.name} is not an ordinary file.")
    if path.stat().st_size > 32 * 1024 * 1024:
        raise LoopXError(f"The report {path.name} is larger than the limit of 32 MiB.")
    return read_bytes(path)


def written(run: TestRun, *suffixes: str) -> Iterator[Path]:
    """The files that the run has written in its folder, outside installed packages."""
    for parent, folders, files in os.walk(run.folder):
        folders[:] = sorted(name for name in folders if name not in _NOT_REPORTS)
        for name in sorted(name for name in files if name.lower().endswith(suffixes)):
            path = Path(parent, name)
            if path.lstat().st_mtime_ns >= run.started and not path.is_symlink() and path.is_file():
                yield path
