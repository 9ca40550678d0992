import json

import pytest
from click.testing import CliRunner
from loopx_agent_sessions import cli

from loopx_core import AddGoal, AddTodo
from plugins.coding_agents.tests.programs import real_agent, scripted_model  # noqa: F401


@pytest.fixture
def goal(kernel):
    """The goal `shop`, whose todos `a` and then `b` each need a file of their name."""
    todos = [
        AddTodo("shop", f"Write {id}.txt", id=id, settings={"check": f"cat {id}.txt"}, after=after)
        for id, after in [("a", ()), ("b", ("a",))]
    ]
    kernel.apply_transition([AddGoal("Open the shop", id="shop"), *todos])
    return "shop"


@pytest.fixture
def session(project):
    """Run `loopx session` in this process. Gives what `--json` prints."""

    def run(*args, code=0, **options):
        ran = CliRunner().invoke(cli.session, [*args, "--json"], catch_exceptions=False, **options)
        assert ran.exit_code == code, ran.output
        return json.loads(ran.stdout or "{}")

    return run
