import re
import shlex
from pathlib import Path


def test_the_examples_run(project, kernel, session):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    project.write({"loopx.toml": re.search(r"```toml\n(.*?)```", readme, re.DOTALL)[1]})
    for command in re.findall(r"^\$ loopx (.*)", readme, re.MULTILINE):
        name, *args = shlex.split(command)
        session(*args) if name == "session" else project.loopx(name, *args)
    (todo,) = kernel.state().todos()
    assert (todo.state, todo.progress.handoff.next) == ("open", "Add a test")
