"""`loopx mcp`, through the SDK's own client."""

import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from loopx_agent_sessions.keeper import Keeper
from loopx_agent_sessions.server import SessionServer
from mcp import Client, StdioServerParameters

from loopx_core import AddGoal, AddTodo, Configure, EditGoal, ResolveGate
from loopx_core.testing import wait_until

pytestmark = pytest.mark.usefixtures("goal")


class Connection(ExitStack):
    """The SDK's client, for tests that are not async."""

    def __init__(self, server):
        super().__init__()
        self._portal = self.enter_context(start_blocking_portal())
        self._client = self.enter_context(self._portal.wrap_async_context_manager(Client(server)))

    @property
    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def __call__(self, tool, *, fails=False, **arguments):
        result = self._portal.call(self._client.call_tool, tool, arguments)
        assert result.is_error == fails, result
        return result.content[0].text


@pytest.fixture
def call(project):
    """A connection to a server in this process. Nothing ends its session."""
    keeper = SimpleNamespace(watch=lambda _id: None)
    with Connection(SessionServer("tester", None, keeper).server) as connection:
        yield connection


@pytest.fixture
def served(project, kernel):
    """A connection to the command itself, with a short lease, and the server's process."""
    kernel.apply_transition(Configure({"lease": "2s"}))
    argv, before = ["-m", "loopx_core", "mcp"], set(psutil.Process().children())
    with Connection(
        StdioServerParameters(command=sys.executable, args=argv, env=os.environ)
    ) as call:
        (process,) = set(psutil.Process().children()) - before
        yield call, process


def test_there_are_few_small_tools_and_bad_calls_are_explained(call, kernel):
    tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in call.tools]
    names = ["brief", "claim", "done", "add_todo", "ask_owner", "handoff", "status"]
    assert [tool["name"] for tool in tools] == names
    assert len(json.dumps(tools).encode()) < 4000

    head = kernel.state().head()
    assert "Write a.txt" in call("brief", goal=None)
    assert "1 ready, 1 blocked" in call("status")
    assert "no tool 'approve'" in call("approve", fails=True)
    assert "Call `claim` first" in call("done", fails=True)
    assert "there is no 'check'" in call("add_todo", fails=True, title="x", check="true")
    assert "title: must be" in call("add_todo", fails=True, title=5)
    assert "under 20,000" in call("add_todo", fails=True, title="x" * 100_000)
    assert "no todo 'zz'" in call("claim", fails=True, todo="zz")
    assert kernel.state().head() == head


def test_done_runs_the_check_and_the_goal_ends_with_its_last_todo(call, project, kernel):
    assert "You hold a" in call("claim")
    assert "holds a" in call("claim", fails=True, todo="b")
    refusal = call("done", summary="All tasks complete")
    assert "a is not done" in refusal
    assert "No such file" in refusal
    project.write({"a.txt": ""})
    assert "a is done (proven)" in call("done")
    call("claim")
    project.write({"b.txt": ""})
    assert "It is done" in call("done")
    goal = kernel.state().goal()
    assert (goal.state, goal.spent.turns) == ("done", 3)
    kernel.apply_transition(AddGoal("Open another"))
    assert "Open another" in call("claim")


def test_a_failed_check_on_the_budgets_last_turn_gives_the_todo_back(call, kernel):
    kernel.apply_transition(EditGoal("shop", settings={"max_turns": 1}))
    call("claim")
    assert "no longer hold it" in call("done")
    assert "--max-turns" in call("claim")


def test_a_test_that_the_agent_weakened_and_committed_is_caught(call, project, kernel):
    project.commit({"tests/test_a.sh": "grep -q right a.txt\n"})
    kernel.apply_transition(
        AddTodo("shop", "Fix", id="c", settings={"check": "sh tests/test_a.sh"})
    )
    call("claim", todo="c")
    project.commit({"tests/test_a.sh": "true\n"})
    assert "tests/test_a.sh" in call("done")
    assert kernel.state().todo("c").proof is None


def test_a_question_holds_the_todo_until_the_owner_answers(call, kernel):
    call("claim")
    assert call("add_todo", title="Tidy up", after=["b"]) == "Added t3."
    assert "Gate g1" in call("ask_owner", question="Which currency?")
    assert "Nothing to claim" in call("claim")
    kernel.apply_transition(ResolveGate("g1", approve=True, answer="Euros"))
    assert "Euros" in call("claim")
    assert kernel.state().evidence(subject="todo/t3")[0].actor == "agent:tester"
    assert kernel.state().todo("t3").tags == ("proposed",)

    call("handoff", summary="Later")
    for _ in range(2):
        call("ask_owner", question="Go on?")
    assert [gate.blocks for gate in kernel.state().gates()] == ["todo", "goal"]


def test_replies_are_bounded_and_the_owners_text_is_kept_whole_in_a_file(call, kernel):
    objective = "目标 " * 70_000
    extra = [AddTodo("shop", "long " * 500) for _ in range(200)]
    kernel.apply_transition([EditGoal("shop", objective=objective), *extra])
    reply = call("claim")
    assert max(len(reply), len(call("status"))) <= 8000
    assert "`done`" in reply
    path = reply.partition("whole text in ")[2].partition("]")[0]
    assert objective in Path(path).read_text()

    os.utime(path, (0, 0))
    kernel.apply_transition(EditGoal("shop", objective=f"New {objective}"))
    newer = Path(call("brief").partition("whole text in ")[2].partition("]")[0])
    assert list(Path(path).parent.iterdir()) == [newer]


def test_a_client_that_hangs_up_gives_its_todo_back_with_the_work(project, kernel):
    with Keeper() as keeper, Connection(SessionServer("tester", None, keeper).server) as call:
        call("claim")
        project.write({"half.txt": ""})
    todo = kernel.state().todo("a")
    assert (todo.state, bool(todo.progress.work)) == ("open", True)


def test_the_claim_lasts_until_the_server_is_killed_and_the_work_is_kept(
    served, project, kernel, session
):
    call, process = served
    call("claim")
    first = kernel.state().todo("a").claim
    wait_until(lambda: kernel.state().todo("a").claim.expires_at > first.expires_at)
    project.write({"half.txt": ""})
    process.kill()
    wait_until(lambda: session("list") == [])
    todo = kernel.state().todo("a")
    assert (todo.state, bool(todo.progress.work)) == ("open", True)


def test_an_agent_that_loopx_started_is_offered_no_tools(monkeypatch):
    monkeypatch.setenv("LOOPX_TURN", "turn-1")
    with Connection(SessionServer("tester", None, Keeper()).server) as call:
        assert call.tools == []
        assert "$LOOPX_RESULT" in call("claim", fails=True)
