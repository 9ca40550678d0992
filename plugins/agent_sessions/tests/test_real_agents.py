"""The real `claude` and `codex`, set up by `session install`, against a scripted model."""

import json
import shutil
import subprocess

import pytest

from loopx_core import EditGoal, OpenGate
from loopx_core.testing import wait_until

STOP = {"say": "Done."}


def tool(name, **arguments):
    return {"tool": f"mcp__loopx__{name}", "input": arguments}


def converse(*argv):
    ran = subprocess.run(argv, input="Work on the goal.", capture_output=True, text=True)
    assert ran.returncode == 0, ran


@pytest.fixture
def claude(session, real_agent, monkeypatch):
    """Run Claude Code to the end of a script. Gives each request that its model saw, as text."""

    def play(*steps):
        agent = real_agent("claude", steps)
        # A script cannot wait for a server that starts slowly on a busy machine, so Claude must.
        for name in ("MCP_TIMEOUT", "MCP_CONNECT_TIMEOUT_MS", "CLAUDE_CODE_MCP_STARTUP_WAIT_MS"):
            monkeypatch.setenv(name, "120000")
        session("install", "claude")
        converse(agent.path, "-p", "--permission-mode", "dontAsk", "--allowedTools", "Bash")
        assert "mcp__loopx__done" in [
            offered["name"] for offered in agent.model.requests[0]["tools"]
        ]
        return [json.dumps(request["messages"]) for request in agent.model.requests]

    return play


def test_a_real_plan_is_begun_in_claude_and_finished_by_loopx_run(project, kernel, shared, claude):
    pytest.importorskip("loopx_plans")
    shutil.copy(shared("data/plans/speckit-jira/tasks.md"), project.root)
    project.commit({})
    agent = project.agent("write(f'work/{todo}', brief)")
    goal = project.loopx("import", "tasks.md", "--command", agent, "--json").json["goal"]
    first, second, *rest = [todo.id for todo in kernel.state().todos() if not todo.finished]
    check = f"test -f work/{first} && (test ! -f work/{second} || test -f work/draft)"
    kernel.apply_transition(EditGoal(goal, settings={"check": check}))

    requests = claude(
        tool("claim"),
        {"shell": f"mkdir work && touch work/{first}"},
        tool("done", summary="Wrote it"),
        tool("claim"),
        {"shell": "touch work/draft"},
        tool("handoff", summary="Began in work/draft", next="Finish the draft"),
        STOP,
    )
    assert f"LoopX has {first} next" in requests[0]
    assert f"{first} is done (proven)" in requests[-1]
    assert len(requests) == 7

    project.loopx("run")
    state = kernel.state()
    assert (state.goal().state, state.tally().done) == ("done", 75)
    finishers = {turn.todo: turn.agent for turn in state.turns() if turn.proof}
    assert finishers == {first: "claude/s1", **dict.fromkeys([second, *rest], "command")}
    project.loopx("goal", "merge")
    assert "Next: Finish the draft" in (project.root / "work" / second).read_text()
    assert project.git("status", "--porcelain") == ""
    assert ".claude" not in project.git("ls-files")
    ticked = project.loopx("import", "tasks.md", "--write-back", "--json").json["ticked"]
    assert ticked == [first, second, *rest]


def test_claude_is_sent_on_past_its_own_limit_of_eight_blocks_until_it_only_talks(
    goal, kernel, claude
):
    kernel.apply_transition(EditGoal(goal, settings={"todo_turns": 20}))
    works = [step for n in range(5) for step in ({"shell": f"touch {n}"}, STOP)]
    requests = claude(STOP, {"shell": "touch a.txt"}, tool("done"), STOP, *works, {"say": "Busy."})
    assert ("You hold b" in requests[3], "You hold b" in requests[4]) == (False, True)
    state = kernel.state()
    assert (len(requests), state.todo("a").proof, state.goal().spent.turns) == (17, "proven", 9)
    assert [(gate.kind, gate.todo) for gate in state.gates()] == [("stall", "b")]


def test_codex_finishes_a_todo_and_its_claim_returns_when_it_quits(
    goal, session, kernel, real_agent
):
    def call(name):
        return {"tool": name, "namespace": "mcp__loopx", "input": {}}

    steps = [call("claim"), {"shell": "touch a.txt"}, call("done"), call("claim"), STOP]
    codex = real_agent("codex", steps)
    session("install", "codex")
    converse(codex.path, "exec", "--sandbox", "workspace-write", "-")
    (turn,) = [turn for turn in kernel.state().turns() if turn.proof]
    assert (turn.todo, turn.agent) == ("a", "codex/s1")
    assert "You hold b" in json.dumps(codex.model.requests[-1])
    wait_until(lambda: kernel.state().todo("b").state == "open")


def test_claude_no_longer_has_the_tools_or_the_hooks_once_uninstalled(
    goal, project, session, real_agent
):
    agent = real_agent("claude", [STOP])
    [_, local, _] = session("install", "claude", "--dry-run")["files"]
    assert "+ Stop hook" in str(local["changes"])
    assert not (project.root / ".claude").exists()
    session("install", "claude")
    session("uninstall", "claude")
    converse(agent.path, "-p")
    (request,) = agent.model.requests
    assert "mcp__loopx" not in json.dumps(request)


def test_claude_cannot_answer_a_gate_with_its_shell_unasked(project, kernel, claude):
    kernel.apply_transition(OpenGate("May it?"))

    claude({"shell": "touch ran"}, {"shell": "cd . && loopx gate approve g1"}, STOP)

    assert (project.root / "ran").exists()
    assert kernel.state().gate("g1").state == "open"
