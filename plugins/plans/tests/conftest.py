import json

import pytest
from click.testing import CliRunner
from loopx_plans.cli import import_plan


@pytest.fixture
def printed(project):
    """What `loopx import` prints, run in this process."""
    return lambda *args: CliRunner().invoke(import_plan, args, catch_exceptions=False).stdout


@pytest.fixture
def load(project, printed):
    """Write a plan, unless it is None, and import it. Gives the JSON account."""

    def run(plan, *args, name="plan.md"):
        if plan is not None:
            project.write({name: plan if isinstance(plan, str) else json.dumps(plan, indent=2)})
        return json.loads(printed(str(name), *args, "--json"))

    return run
