import json

import pytest
from click.testing import CliRunner
from loopx_team.cli import team

from loopx_core import AddGoal, AddTodo, run
from plugins.team.tests.scripted import Scripts


class Crew:
    """A project with the goal `g`, and scripted members. Commands run in this process."""

    def __init__(self, project, kernel):
        self.project, self.kernel = project, kernel
        self.script = Scripts(project, kernel).command

    @property
    def state(self):
        return self.kernel.state()

    def text(self, *args):
        ran = CliRunner().invoke(team, args, catch_exceptions=False)
        assert ran.exit_code == 0, ran.output
        return ran.stdout

    def json(self, *args):
        return json.loads(self.text(*args, "--json"))

    def member(self, name, source="", *flags, process=False):
        """A member who plays `source`, as `scripted.py` describes."""
        self.text("add", name, "--command", self.script(source, process=process), *flags)

    def goal(self, *assignees, **settings):
        """The goal, with the todos t1, t2... for these assignees. `team_x` is `team.x`."""
        layer = {name.replace("team_", "team."): value for name, value in settings.items()}
        todos = [AddTodo("g", f"Part {n}", assignee=who) for n, who in enumerate(assignees, 1)]
        self.kernel.apply_transition([AddGoal("Build it", id="g", settings=layer), *todos])

    def run(self, **options):
        return run(self.kernel, "g", **options)["decision"]

    def turns(self):
        """Each turn that an agent ran, oldest first, as `member:todo`."""
        return [f"{t.agent}:{t.todo}" for t in reversed(self.state.turns("g")) if t.provider]

    def briefs(self, todo):
        log = self.project.outside / f"{todo}.briefs"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def notes(self):
        return [e.kind[5:] for e in self.state.evidence() if e.kind.startswith("team.")]

    def landed(self):
        return self.project.git("ls-tree", "-r", "--name-only", "loopx/g").split()

    def gate(self):
        (gate,) = self.state.gates(state="open")
        return gate


@pytest.fixture
def crew(project, kernel, monkeypatch):
    monkeypatch.setattr("loopx_team.cli.open_kernel", lambda: kernel)
    return Crew(project, kernel)
