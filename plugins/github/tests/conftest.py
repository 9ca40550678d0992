import pytest
from loopx_github.testing import TOKEN, GitHubStandIn

from loopx_core import AddGoal, AddTodo, run

AGENT = """
write(f'{todo}.txt', f'Turn {turn}.\\n')
result(outcome='done', summary=f'Wrote {todo}, @all. <img src=x> Closes #9.')
"""


@pytest.fixture
def github(project, monkeypatch):
    project.git("config", "user.name", "Owner")
    project.git("config", "user.email", "owner@example.invalid")
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with GitHubStandIn(project) as standin:
        yield standin


@pytest.fixture
def goal(project, github, kernel):
    """A finished goal of two todos."""
    settings = {"check": "test -f one.txt", "command": project.agent(AGENT)}
    kernel.apply_transition(
        [
            AddGoal("Write the notes", id="notes", settings=settings),
            AddTodo("notes", "Write one", id="one"),
            AddTodo("notes", "Write two", id="two"),
        ]
    )
    run(kernel, "notes")
    return "notes"
