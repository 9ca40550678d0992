import json

import pytest
from click.testing import CliRunner
from loopx_agent_sessions import cli

from loopx_core import AddGoal, AddTodo, LoopXError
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
    """Run `loopx session` in this process. Gives what `--json` prints, or the error's text."""

    def run(*args, code=0, **options):
        ran = CliRunner().invoke(cli.session, [*args, "--json"], **options)
        if not isinstance(ran.exception, LoopXError | SystemExit | None):
            raise ran.exception
        assert ran.exit_code == code, (ran.output, ran.exception)
        return f"{ran.stderr}{ran.exception}" if code in (1, 2) else json.loads(ran.stdout or "{}")

    return run
