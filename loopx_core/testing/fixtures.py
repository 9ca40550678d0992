"""pytest fixtures. No test that uses them touches the real home folder or a real credential."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from loopx_core import Kernel
from loopx_core.state.redaction import SECRET_ENDINGS
from loopx_core.testing.project import TestProject

__all__ = ["kernel", "loopx_home", "project"]

_INHERITED = ("LOOPX_", "GIT_", "XDG_", "ANTHROPIC_", "CLAUDE", "CODEX_", "OPENAI_", "PYTEST_XDIST")


@pytest.fixture(autouse=True)
def loopx_home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An empty `HOME` and `LOOPX_HOME`, no credentials, and this environment's programs on PATH."""
    for name in list(os.environ):
        if name.startswith(_INHERITED) or name.upper().endswith(SECRET_ENDINGS):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LOOPX_HOME", str(home / "loopx"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return home / "loopx"


@pytest.fixture
def project(
    loopx_home: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[TestProject]:
    """A repository with one commit, which is the current folder."""
    made = TestProject(tmp_path / "project")
    monkeypatch.chdir(made.root)
    yield made
    made.close()


@pytest.fixture
def kernel(project: TestProject) -> Iterator[Kernel]:
    """The owner's handle on `project`."""
    with project.kernel() as opened:
        yield opened
