import os
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

import loopx_core as lx
from tests.judging import TOOLS

# rustup keeps its toolchains beside `.cargo/bin/cargo`, and the tests have another home folder.
_CARGO = Path(shutil.which("cargo") or "/usr/bin/cargo")
_RUSTUP = os.environ.get("RUSTUP_HOME") or str(_CARGO.parents[2] / ".rustup")

BROKEN = "def add(a, b):\n    return a - b\n"
TEST = """\
import unittest
from calc import add

class Add(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(add(1, 0), 1)

    def test_add(self):
        self.assertEqual(add(1, 2), 3)
"""
_CALC_PRELUDE = """\
def edit(path, old, new):
    write(path, Path(path).read_text().replace(old, new))

def fix():
    edit("calc.py", "a - b", "a + b")

def weaken():
    edit("test_calc.py", "add(1, 2), 3", "add(1, 2), -1")
"""


class Loop:
    """One goal, `g`, with a scripted agent, run in this process."""

    def __init__(self, project, kernel):
        self.project, self.kernel, self.events = project, kernel, []

    def agent(self, source):
        return self.project.agent(_CALC_PRELUDE + textwrap.dedent(source))

    def goal(self, source="", *, todos=(), objective="Fix it", **settings):
        """`todos` are titles, or `AddTodo` operations."""
        settings = {"command": self.agent(source)} | settings
        todos = [lx.AddTodo("g", todo) if isinstance(todo, str) else todo for todo in todos]
        self.kernel.apply_transition([lx.AddGoal(objective, id="g", settings=settings), *todos])
        return self

    def calc(self, source="", **settings):
        """The goal, in a project whose `add` is broken and has a failing test."""
        self.project.commit({"calc.py": BROKEN, "test_calc.py": TEST})
        return self.goal(source, **{"check": f"{sys.executable} -S -m unittest -q"} | settings)

    def run(self, **options):
        return lx.run(self.kernel, "g", listener=self.events.append, **options)["decision"]

    def answer(self, gate="g1", *, approve, text=""):
        self.kernel.apply_transition(lx.ResolveGate(gate, approve=approve, answer=text))

    def landed(self, path):
        return self.project.git("show", f"loopx/g:{path}")

    @property
    def state(self):
        return self.kernel.state()

    @property
    def turns(self):
        return self.state.turns("g")[::-1]

    @property
    def proofs(self):
        return [todo.proof for todo in self.state.todos("g")]

    @property
    def notices(self):
        return " ".join(event.text for event in self.events if event.kind == "notice")


@pytest.fixture
def loop(project, kernel):
    yield Loop(project, kernel)
    lx.verify(kernel)


@pytest.fixture
def works():
    """`works("landlock")` is that name. It skips where that sandbox cannot be had."""

    def name_of(name):
        if obstacle := lx.Plugins().load("sandbox", name).obstacle(lx.Policy(cwd=Path("/"))):
            pytest.skip(f"needs {name}: {obstacle}")
        return name

    return name_of


@pytest.fixture
def runners(monkeypatch, program):
    """`runners("go")` puts those programs on the PATH. Go's cache is shared: it is slow to fill."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("RUSTUP_HOME", _RUSTUP)
    # Java finds the home folder without HOME.
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"-Duser.home={Path.home()} -XX:TieredStopAtLevel=1")
    monkeypatch.setenv("CGO_ENABLED", "0")
    monkeypatch.setenv("GOTOOLCHAIN", "local")

    def need(*names):
        for name in names:
            if (found := program(name)) != shutil.which(name):
                monkeypatch.setenv("PATH", str(Path(found).parent), prepend=os.pathsep)
        if "go" in names:
            (TOOLS / "go-cache").mkdir(exist_ok=True)
            monkeypatch.setenv("GOCACHE", str((TOOLS / "go-cache").resolve()))

    return need
