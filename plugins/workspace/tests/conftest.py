import pytest
from loopx_workspace.testing import *  # noqa: F403

from loopx_core import AddGoal, AddTodo


@pytest.fixture
def at(kernel):
    """The path of the project's pages."""
    return f"/p/{kernel.project_id}"


@pytest.fixture
def goal(kernel, at):
    """The path of the goal `ship`, which has the todos t1, t2 and t3."""
    todos = (AddTodo("ship", title) for title in ("First", "Second", "Third"))
    kernel.apply_transition([AddGoal("Ship it", id="ship"), *todos])
    return f"{at}/goals/ship"
