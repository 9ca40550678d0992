import json

import pytest
from click.testing import CliRunner
from loopx_plans.cli import import_plan


@pytest.fixture
def load(project):
    """Write a plan, unless it is None, and import it in this process. Gives the JSON account."""

    def run(plan, *args, name="plan.md"):
        if plan is not None:
            project.write({name: plan if isinstance(plan, str) else json.dumps(plan, indent=2)})
        ran = CliRunner().invoke(import_plan, [str(name), *args, "--json"], catch_exceptions=False)
        return json.loads(ran.stdout)

    return run
