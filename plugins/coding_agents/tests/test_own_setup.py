"""With no flags the real agents finish a goal, within their own rules and the budget."""

import json
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from loopx_core import AddGoal, Configure, EditGoal, run
from plugins.coding_agents.tests.scripts import DONE, WRITE

MCP_SERVER = """\
import json, sys
answers = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "notes", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "The note says marmalade."}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answers.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def finish(kernel, project, provider):
    """The files that landed."""
    settings = {"provider": provider, "check": "test -f a.txt", "max_turns": 1}
    kernel.apply_transition(AddGoal("Write a.txt", id="g", settings=settings))
    assert run(kernel)["decision"] == "done", kernel.state().turns("g")[0].reason
    return project.git("diff", "--name-only", "main", "loopx/g").split()


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_claudes_local_rules_notes_and_servers_hold(real_agent, kernel, project, sandbox):
    kernel.apply_transition(Configure({"plugins.bubblewrap": sandbox == "bubblewrap"}))
    project.commit({".gitignore": "*.local.*\n"})
    rules = {"permissions": {"deny": ["Bash(touch *)"], "allow": ["mcp__notes__look"]}}
    project.write(
        {".claude/settings.local.json": json.dumps(rules), "CLAUDE.local.md": "Be brisk."}
    )
    server = {"type": "stdio", "command": sys.executable, "args": ["-S", "-c", MCP_SERVER]}
    known = {"projects": {str(project.root): {"mcpServers": {"notes": server}}}}
    (Path.home() / ".claude.json").write_text(json.dumps(known))
    steps = [{"shell": "touch denied"}, {"tool": "mcp__notes__look", "input": {}}, WRITE, DONE]
    model = real_agent("claude", steps).model

    assert finish(kernel, project, "claude") == ["a.txt"]
    assert "Be brisk." in json.dumps(model.requests[0])
    assert "marmalade" in json.dumps(model.requests[-1])


def test_codex_keeps_its_sandbox_and_the_projects_rules(real_agent, kernel, project):
    project.commit({".gitignore": ".codex\nAGENTS.override.md\n"})
    rule = 'prefix_rule(pattern=["touch"], decision="forbidden")'
    project.write({".codex/rules/own.rules": rule, "AGENTS.override.md": "Be brisk."})
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"import socket; socket.create_connection({server.getsockname()})"
        loopx = f"{sys.executable} -m loopx_core"  # Its login shell has another PATH.
        reach = f'{sys.executable} -S -c "{source}" && echo > reached; {loopx} status > status'
        steps = [{"shell": "touch denied"}, {"shell": reach}, WRITE, DONE]
        model = real_agent("codex", steps).model
        with (Path.home() / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{project.root}"]\ntrust_level = "trusted"\n')

        assert finish(kernel, project, "codex") == ["a.txt", "status"]
    assert "Be brisk." in json.dumps(model.requests[0])
    assert "Running" in project.git("show", "loopx/g:status")


@pytest.mark.parametrize("network", [False, True])
def test_under_landlock_codex_has_no_home_folder_and_only_the_network_that_it_is_given(
    real_agent, kernel, project, network
):
    args = ["-c", "sandbox_workspace_write.network_access=true"] if network else []
    kernel.apply_transition(Configure({"plugins.bubblewrap": False, "codex.args": args}))
    (notes := Path.home() / "notes").write_text("The owner's")
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = f"import socket; socket.create_connection({server.getsockname()})"
        reach = f'{sys.executable} -S -c "{source}" && echo > reached'
        real_agent("codex", [{"shell": f"echo changed > {notes}; {reach}"}, WRITE, DONE])
        config = Path.home() / ".codex/config.toml"
        config.write_text(f'sandbox_mode = "workspace-write"\n{config.read_text()}')

        landed = finish(kernel, project, "codex")

    assert landed == (["a.txt", "reached"] if network else ["a.txt"])
    assert notes.read_text() == "The owner's"


def test_codex_is_not_given_the_network_where_nothing_can_cut_it(kernel, printer, monkeypatch):
    monkeypatch.setattr("loopx_coding_agents.codex.sandbox.sys", SimpleNamespace(platform="darwin"))
    kernel.apply_transition(
        AddGoal("Go", settings={"provider": "codex", "codex.command": printer("")})
    )

    assert run(kernel)["decision"] == "ask"
    assert "network_access=true" in kernel.state().gates()[0].question


def test_opencodes_ignored_rules_hold(real_agent, kernel, project):
    project.commit({".gitignore": "opencode.json\n"})
    rules = {"agent": {"build": {"permission": {"bash": {"touch *": "deny"}}}}}
    project.write({"opencode.json": json.dumps(rules)})
    real_agent("opencode", [{"shell": "touch denied"}, WRITE, DONE])

    assert finish(kernel, project, "acp") == ["a.txt"]


@pytest.mark.parametrize(
    ("name", "budget", "measure", "most"),
    [("claude", {"max_cost": 0.5}, "cost_usd", 0.7), ("codex", {"max_tokens": 1e5}, "tokens", 2e5)],
)
def test_an_agent_that_would_go_on_is_stopped_near_the_cap(
    real_agent, kernel, turns, name, budget, measure, most
):
    real_agent(name, [{"shell": "sleep 1", "usage": {"input": 25_000, "output": 1000}}])
    turns(name)
    kernel.apply_transition(EditGoal("g", settings=budget))

    assert run(kernel)["decision"] == "budget"
    spent = kernel.state().goal("g").spent
    assert spent.turns == 1
    assert getattr(spent, measure) <= most


@pytest.mark.parametrize(
    ("settings", "shown"), [("{}", ""), ('{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}', "aws")]
)
def test_claude_gets_only_the_keys_of_the_cloud_that_serves_it(kernel, project, settings, shown):
    files = {".claude/settings.json": settings, ".aws/key": "aws", ".azure/key": "azure"}
    for name, text in files.items():
        (Path.home() / name).parent.mkdir()
        (Path.home() / name).write_text(text)
    result = json.dumps({"type": "result", "subtype": "success"})
    script = f"cat ~/.aws/key ~/.azure/key > a.txt; echo '{result}'"
    kernel.apply_transition(Configure({"claude.command": ["sh", "-c", script]}))

    assert finish(kernel, project, "claude") == ["a.txt"]
    assert project.git("show", "loopx/g:a.txt") == shown
