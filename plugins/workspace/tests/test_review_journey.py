"""From a night's work to a pull request, and its failed check back."""

import pytest

from loopx_core import AddGoal, AddTodo, run
from plugins.workspace.tests.reviewing import (
    COMMENT,
    GOAL,
    Story,
    assert_delivered,
    by_commands,
    in_the_browser,
)

standin = pytest.importorskip("loopx_github.testing", reason="needs plugins/github")

AGENT = f"""
if todo == "t7":
    ours = [line for line in open("README.md") if line[0] not in "<=>|" and "Index" not in line]
    write("README.md", "".join(ours) + "Index\\n")
wording = "Plain words" if {COMMENT!r} in brief else f"Draft of {{todo}}"
write(f"notes/{{todo}}.md", f"# {{todo}}\\n{{wording}}\\n")
"""
STORY = Story("notes/t2.md", "Draft of t2", "notes/t5.md", {"README.md": "# A project\nMine\n"})


@pytest.fixture
def github(project, kernel, monkeypatch):
    """The stand-in, and a goal whose eight todos are done."""
    monkeypatch.setenv("GITHUB_TOKEN", standin.TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    project.git("config", "user.name", "Owner")
    project.git("config", "user.email", "owner@example.invalid")
    checks = {f"t{n}": f"test -f notes/t{n}.md" for n in range(1, 9)}
    checks["t3"] += " -a -f notes/t2.md"
    settings = {"command": project.agent(AGENT), "check": "test -f notes/t1.md", "max_turns": 30}
    todos = (AddTodo(GOAL, f"Write {id}", settings={"check": c}) for id, c in checks.items())
    with standin.GitHubStandIn(project) as running:
        kernel.apply_transition([AddGoal("Write the notes", id=GOAL, settings=settings), *todos])
        run(kernel)
        yield running


def test_a_goal_is_reviewed_by_commands(project, github, kernel):
    by_commands(project, github, STORY, project.loopx)
    assert_delivered(project, github, STORY, kernel)


def test_a_goal_is_reviewed_in_the_browser(project, github, kernel, page, axe):
    def look(name):
        if name in ("commented", "revising", "red"):
            axe(page)

    in_the_browser(project, github, STORY, kernel, page, look)
    assert_delivered(project, github, STORY, kernel)
