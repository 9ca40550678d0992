"""The released LoopX, taken from git's history: its files, and its command with every plugin."""

import io
import json
import os
import shlex
import subprocess
import sys
import tarfile
import tomllib
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from importlib import metadata
from pathlib import Path
from unittest import mock

import pytest
from filelock import FileLock

import loopx_core as lx
from loopx_core import cli
from plugins.postgres.tests.cluster import running_cluster, server_programs

COMMIT = "57172e5"
CHECKOUT = Path(__file__).parents[1]
on_both_stores = pytest.mark.parametrize("store", ["sqlite", "postgresql"])

# Without `site`, since today's packages would be found there.
_PYTHON = [sys.executable, "-S", "-P"]
# One process takes all the commands of a test, which spares each of them the imports.
_COMMANDS = """\
import contextlib, io, json, shutil, sys
from loopx_core.cli import main

for line in sys.stdin:
    sys.argv = [shutil.which("loopx"), *json.loads(line)]
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main() or 0
    print(json.dumps([code, out.getvalue(), err.getvalue()]), flush=True)
"""


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A folder with the released commit. All workers share it, and so compile it only once."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if base.name.startswith("popen-gw") else base) / "release"
    with FileLock(f"{folder}.lock"):
        if not (folder / "bin").exists():
            _unpack(folder)
    return folder


@pytest.fixture(scope="session")
def server():
    if not server_programs():
        pytest.skip("needs PostgreSQL's server programs: apt-get install postgresql")
    with running_cluster("-c fsync=off") as running:
        yield running


@pytest.fixture
def store():
    """The store of a test that is not `on_both_stores`. See `make upgrade-postgres`."""
    return os.environ.get("UPGRADE_STORE", "sqlite")


@pytest.fixture
def before(request, store, release, project, monkeypatch):
    """Within `with before() as old`, `old("goal", "list")` is the released command."""
    if on_postgres := store == "postgresql":
        monkeypatch.setenv("LOOPX_STORE", request.getfixturevalue("server").database())

    @contextmanager
    def start():
        with Released(release, project) as old:
            if on_postgres:
                old("db", "bootstrap")
            yield old

    return start


@pytest.fixture
def now(before, project):
    """`now()` is today's handle on the project. Its chain is verified when the test ends."""
    kernel = cache(project.kernel)
    yield kernel
    lx.verify(kernel())
    kernel().close()


class Released:
    """The released command, in a project."""

    def __init__(self, release, project):
        path = os.pathsep.join([str(release / "bin"), os.environ["PATH"]])
        self._env = {**os.environ, "PATH": path, "PYTHONPATH": _search_path(release)}
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)
        self._root = project.root

    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        argv = [*_PYTHON, "-c", _COMMANDS]
        self._process = subprocess.Popen(argv, cwd=self._root, env=self._env, **pipes)
        return self

    def __exit__(self, *exception):
        self._process.communicate()

    def __call__(self, *args, code=0):
        print(json.dumps([*map(str, args)]), file=self._process.stdin, flush=True)
        ended, stdout, stderr = json.loads(self._process.stdout.readline())
        assert ended == code, stdout + stderr
        return json.loads(stdout) if "--json" in args else stdout

    def killed_at(self, point, *args):
        argv, env = [*_PYTHON, "-m", "loopx_core", *args], self._env | {"LOOPX_FAULT": point}
        ended = subprocess.run(argv, cwd=self._root, env=env, capture_output=True, text=True)
        assert ended.returncode == -9, ended.stderr


def today(*args, code=0):
    """Today's command, run in this process. Any `code` will do if it is None."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["loopx", *args]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        ended = cli.main() or 0
    assert code in (None, ended), f"loopx {shlex.join(args)}\n{out.getvalue()}{err.getvalue()}"
    return json.loads(out.getvalue()) if "--json" in args else out.getvalue()


def register(folder, pyproject):
    """Write into a folder on the search path what installing a package would: its entry points."""
    project = tomllib.loads(pyproject.read_text())["project"]
    info = folder / f"{project['name'].replace('-', '_')}-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


def _unpack(folder):
    archive = subprocess.run(["git", "archive", COMMIT], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {COMMIT} in git's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    (libraries := folder / "libraries").mkdir()
    for package in _packages(folder):
        register(libraries, package / "pyproject.toml")
    # Today's libraries serve, but not today's plugins, which an entry point would find.
    for path in Path(metadata.distribution("attrs").locate_file("")).iterdir():
        if "loopx" not in path.name:
            (libraries / path.name).symlink_to(path)
    (folder / "bin").mkdir()
    command = f"PYTHONPATH={shlex.quote(_search_path(folder))} exec {shlex.join(_PYTHON)}"
    (folder / "bin/loopx").write_text(f'#!/bin/sh\n{command} -m loopx_core "$@"\n')
    (folder / "bin/loopx").chmod(0o755)


def _packages(release):
    return [release, *sorted(release.glob("plugins/*"))]


def _search_path(release):
    return os.pathsep.join(map(str, [*_packages(release), release / "libraries"]))
