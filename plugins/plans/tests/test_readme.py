import re
import shlex
from pathlib import Path


def test_the_first_example_prints_what_the_readme_shows(project):
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", readme, re.DOTALL))
    project.write({"plan.md": blocks["markdown"]})
    command, _, shown = blocks["console"].partition("\n")
    assert project.loopx(*shlex.split(command)[2:]).stdout == shown
