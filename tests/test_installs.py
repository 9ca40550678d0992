"""Each way to install LoopX, outside the checkout, in a new environment, to a finished goal."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from filelock import FileLock

from loopx_core import git

ROOT = Path(__file__).parents[1]
PLUGINS = sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml"))


def sh(*argv, **options):
    subprocess.run(argv, check=True, **options)


@pytest.fixture(autouse=True)
def _caches(monkeypatch):
    """Downloads are kept between tests, though each has a home of its own."""
    monkeypatch.setenv(
        "UV_CACHE_DIR", os.environ.get("UV_CACHE_DIR", str(ROOT / ".tox" / "uv-cache"))
    )
    monkeypatch.setenv("PIP_CACHE_DIR", str(ROOT / ".tox" / "pip-cache"))


@pytest.fixture
def clone(tmp_path_factory, program):
    """A repository of the checkout's files, with their wheels in `dist`. Made once for all workers."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if base.name.startswith("popen-") else base) / "clone"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            copy_checkout(folder)
            build = ("build", "-q", "--wheel", "--no-build-isolation", "-p", sys.executable)
            for package in (folder, *(folder / "plugins" / name for name in PLUGINS)):
                sh(program("uv"), *build, "-o", folder / "dist", package)
    return folder


def copy_checkout(folder):
    for name in git("ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git("init", "-q", folder)
    git("add", "-A", cwd=folder)
    git("-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "-qmAll", cwd=folder)


def with_ours(name):
    """A plugin, and those of ours that it needs."""
    needs = tomllib.loads((ROOT / "plugins" / name / "pyproject.toml").read_text())["project"][
        "dependencies"
    ]
    ours = [
        re.match(r"loopx[-_]([\w-]+)", need)[1].replace("-", "_")
        for need in needs
        if need.startswith("loopx")
    ]
    return {name, "core"}.union(*(with_ours(other) for other in ours if other != "core"))


def finish_a_goal(loopx):
    sh(loopx, "plugins", "check")
    sh(loopx, "goal", "add", "Go", "--command", "touch new", "--check", "test -f new", "--run")


def test_wheels_carry_every_file_of_their_package(clone):
    for wheel in clone.glob("dist/*.whl"):
        package = wheel.name.partition("-")[0]
        (source,) = clone.glob(package if package == "loopx_core" else f"plugins/*/{package}")
        files = {
            str(path.relative_to(source.parent)) for path in source.rglob("*") if path.is_file()
        }

        assert (files | {f"{package}/py.typed"}) - set(zipfile.ZipFile(wheel).namelist()) == set()


@pytest.fixture(scope="module")
def reused(tmp_path_factory):
    """One environment for many installs, in which the core's bytecode stays compiled."""
    venv.create(folder := tmp_path_factory.mktemp("env"), symlinks=True)
    return folder / "bin"


@pytest.mark.parametrize("name", ["core", *PLUGINS])
def test_the_core_works_alone_and_with_each_plugin(project, program, clone, reused, name):
    wanted = {name} if name == "core" else with_ours(name)
    wheels = [next(clone.glob(f"dist/loopx_{each}-*.whl")) for each in wanted]

    sh(program("uv"), "pip", "install", "-q", "--exact", "-p", reused / "python", *wheels)

    installed = reused.parent.glob("lib/*/site-packages/loopx_*.dist-info")
    assert {path.name.partition("-")[0].removeprefix("loopx_") for path in installed} == wanted
    finish_a_goal(reused / "loopx")


def test_pip_installs_from_git_urls_and_uninstalling_a_plugin_loses_nothing(project, clone):
    venv.create(project.outside / "env", symlinks=True)
    folder, url = project.outside / "env" / "bin", f"git+{clone.as_uri()}"
    pip = (sys.executable, "-m", "pip", "--python", folder / "python")
    sh(*pip, "install", "-q", "--no-compile", url, f"{url}#subdirectory=plugins/reward_memory")
    sh(folder / "loopx", "memory", "add", "Prefer small commits")

    sh(*pip, "uninstall", "-qy", "loopx-reward-memory")

    finish_a_goal(folder / "loopx")
    sh(folder / "loopx", "verify")
    assert b"Prefer small commits" in subprocess.check_output([folder / "loopx", "export"])


def test_the_readmes_pipx_commands_put_only_loopx_on_the_path(project, program, clone):
    program("pipx")
    (commands,) = re.findall(r"(?ms)^```sh\n(pipx .*?)^```", (ROOT / "README.md").read_text())
    git("clone", "-q", clone, project.outside / "loopx")

    sh("sh", "-e", "-c", commands, cwd=project.outside / "loopx")

    (loopx,) = (Path.home() / ".local" / "bin").iterdir()
    finish_a_goal(loopx)
