"""The released LoopX, taken from git's history, to make stores that today's code must open."""

import io
import os
import subprocess
import sys
import tarfile
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

COMMIT = "57172e5"
CHECKOUT = Path(__file__).parents[1]


def unpack(folder, plugins=()):
    """Put the release, with some of its plugins and the libraries that it needs, in a folder."""
    projects = [".", *(f"plugins/{name}" for name in plugins)]
    paths = ["pyproject.toml", "loopx_core", *projects[1:]]
    archive = subprocess.run(["git", "archive", COMMIT, *paths], cwd=CHECKOUT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {COMMIT} in git's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    for project in projects:
        _register(
            folder, tomllib.loads((folder / project / "pyproject.toml").read_text())["project"]
        )
    # Today's libraries serve, but not today's plugins, which an entry point would find.
    for path in Path(metadata.distribution("attrs").locate_file("")).iterdir():
        if "loopx" not in path.name and not (folder / path.name).exists():
            (folder / path.name).symlink_to(path)
    return os.pathsep.join(str(folder / project) for project in projects)


def _register(folder, project):
    info = folder / f"{project['name'].replace('-', '_')}-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))


def loopx(search_path, project, *args, code=0, **env):
    """Run the released command in a project."""
    done = subprocess.run(
        [sys.executable, "-S", "-P", "-m", "loopx_core", *args],
        cwd=project.root,
        env={**os.environ, "PYTHONPATH": search_path, **env},
        capture_output=True,
        text=True,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout
