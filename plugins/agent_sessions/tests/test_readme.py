import re
import shlex
from pathlib import Path


def test_the_examples_run(project, kernel):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    project.write({"loopx.toml": re.search(r"```toml\n(.*?)```", readme, re.DOTALL)[1]})
    commands = [*re.findall(r"^\$ loopx (.*)", readme, re.MULTILINE), "session uninstall claude"]
    _, installed, bound, [listed], handed, again, ended, uninstalled = (
        project.loopx(*shlex.split(command), "--json").json for command in commands
    )
    (todo,) = kernel.state().todos()
    assert (todo.state, todo.progress.handoff.next) == ("open", "Add a test")
    assert listed.items() < bound.items()
    assert (listed["id"], listed["state"], again["todo"]) == ("s1", "alive", todo.id)
    assert handed["released"] == ended["released"] == [todo.id]
    assert len(installed["files"]) == len(uninstalled["files"]) == 3
