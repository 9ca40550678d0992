"""Whole goals, through the real programs."""

import json
import time
from pathlib import Path

import psutil
import pytest

from loopx_core import AddGoal, AddTodo, FailureKind as Kind, report, report_text, run
from loopx_core.testing import has_ended, wait_until
from plugins.coding_agents.tests.scripts import DONE, PROGRAMS, SESSIONS, WRITE, usage_limit

PRICE = 0.0004  # Of one scripted answer, from the model that Claude Code picks on a subscription.


def add_goal(kernel, **settings):
    layer = {"check": "test -f a.txt", **settings}
    kernel.apply_transition(AddGoal("Write a.txt", id="g", settings=layer))


def turns_of(kernel):
    return sorted(kernel.state().turns("g"), key=lambda turn: turn.started_at)


@pytest.mark.timeout(900)  # OpenCode starts four times, which is slow on a busy machine.
@pytest.mark.parametrize("provider", PROGRAMS)
def test_a_goal_is_proven_across_a_usage_limit_and_a_kill_and_ends_in_the_sandbox(
    program, real_agent, project, kernel, provider
):
    program("bwrap")
    (notes := Path.home() / "notes").write_text("the owner's\n")
    confined = f"""
        cat {notes} {kernel.store.location} > seen.txt
        echo changed > {notes}
        echo changed > {project.root}/README.md
        echo whole >> b.txt
        echo '{{"outcome": "done", "summary": "From inside."}}' > "$LOOPX_RESULT"
    """
    script = [
        {"shell": "echo begun > a.txt"},
        *usage_limit(provider, int(time.time()) - 120),
        {"shell": "echo whole >> a.txt"},
        DONE,
        {"shell": "echo half > b.txt"},
        {"hang": 600},
        {"shell": confined},
        DONE,
    ]
    options = {"subscription": True} if provider == "claude" else {}
    model = real_agent(PROGRAMS[provider], script, **options).model
    first = "grep begun a.txt && grep whole a.txt"
    both = f"{first} && grep half b.txt && grep whole b.txt"
    settings = {"check": both, "backoff": 0.2, "sandbox_read": [str(Path.home())]}
    if provider == "acp":
        settings |= {"acp.command": "opencode acp", "acp.model": "scripted/other"}
    kernel.apply_transition(
        [
            AddGoal("Write both", id="g", settings=settings),
            AddTodo("g", "Write a", id="a", settings={"check": first}),
            AddTodo("g", "Write b", id="b", after=("a",)),
        ]
    )

    loop = project.start("run")
    wait_until(lambda: loop.poll() is not None or b'{"hang": 600}' in model.log.read_bytes(), 600)
    assert loop.poll() is None, loop.communicate()
    orphans = psutil.Process(loop.pid).children(recursive=True)
    loop.kill()
    loop.wait()
    project.loopx("run", "--sandbox")

    assert orphans
    assert all(map(has_ended, orphans))
    assert [todo.proof for todo in kernel.state().todos("g")] == ["proven", "proven"]
    assert [(turn.todo, turn.failure, turn.charged) for turn in turns_of(kernel)] == [
        ("a", Kind.USAGE_LIMIT, False),
        ("a", None, True),
        ("b", Kind.INTERRUPTED, True),
        ("b", None, True),
    ]
    last = json.dumps(model.requests[-1])
    assert "echo half" in last, "The killed session is resumed."
    assert "echo begun" not in last, "The second todo has a session of its own."

    assert turns_of(kernel)[-1].summary == "From inside."
    assert project.git("show", "loopx/g:seen.txt") == "the owner's"
    assert (notes.read_text(), project.git("status", "--porcelain")) == ("the owner's\n", "")
    sessions = filter(Path.is_file, (Path.home() / SESSIONS[provider]).rglob("*"))
    assert any(b"From inside." in path.read_bytes() for path in sessions)

    [goal] = project.loopx("report", "--json").json["goals"]
    spent = goal["status"]["spent"]
    assert (spent["turns"], spent["tokens_exact"], spent["cost_exact"]) == (3, False, False)
    assert f"at least {spent['tokens']:,} tokens" in report_text(report(kernel))
    if provider == "acp":
        assert 0 < spent["tokens"] < model.tokens
        assert spent["cost_usd"] > 0
        assert model.requests[0]["model"] == "other"
    else:
        assert spent["tokens"] == model.tokens == 720
        assert spent["cost_usd"] == (pytest.approx(6 * PRICE) if provider == "claude" else None)


def test_the_run_sleeps_until_the_limit_resets(real_agent, kernel):
    add_goal(kernel, provider="claude", backoff=0.1, max_turns=1)
    reset = int(time.time()) + 5
    real_agent("claude", [*usage_limit("claude", reset), WRITE, DONE], subscription=True)
    run(kernel)
    limited, finished = turns_of(kernel)
    assert (limited.failure, limited.charged) == (Kind.USAGE_LIMIT, False)
    assert finished.started_at >= reset
    spent = kernel.state().goal("g").spent
    assert (spent.tokens, spent.tokens_exact) == (240, True)
    assert (spent.cost_usd, spent.cost_exact) == (2 * PRICE, True)


def test_codex_takes_over_from_claude_at_its_limit(real_agent, project, kernel):
    limit = usage_limit("claude", int(time.time()) + 3600)
    real_agent("claude", [{"shell": "echo half > half.txt"}, *limit], subscription=True)
    real_agent("codex", [{"shell": "mv half.txt a.txt"}, DONE])
    add_goal(kernel, provider="claude,codex")
    run(kernel)
    assert [turn.provider for turn in turns_of(kernel)] == ["claude", "codex"]
    assert project.git("show", "loopx/g:a.txt") == "half"
    assert kernel.state().goal("g").spent.tokens == 360


@pytest.mark.parametrize("provider", ["claude", "codex"])
def test_a_bad_key_stops_at_once_and_asks_the_owner(real_agent, kernel, monkeypatch, provider):
    model = real_agent(provider, [{"error": 401}]).model
    monkeypatch.delenv("CLAUDE_CODE_MAX_RETRIES", raising=False)
    add_goal(kernel)
    assert run(kernel)["decision"] == "ask"
    [turn], [gate] = turns_of(kernel), kernel.state().gates("g")
    assert turn.failure is Kind.AUTH
    assert turn.reason in gate.question
    assert len(model.requests) < 5


def test_an_error_that_claude_calls_success_is_a_failed_turn(real_agent, kernel):
    file_tool = {"tool": "Write", "input": {"file_path": "a.txt", "content": "a"}}
    real_agent("claude", [{"error": 500}, file_tool, DONE])
    add_goal(kernel, backoff=0.1)
    run(kernel)
    failed, finished = turns_of(kernel)
    assert (failed.result, failed.failure) == ("failure", Kind.TRANSIENT)
    assert "Scripted error 500" in failed.reason
    assert finished.proof == "proven"


def test_with_no_cost_reported_the_token_budget_holds(real_agent, project, kernel):
    model = real_agent("codex", [DONE]).model
    add_goal(kernel, max_tokens=200, max_cost=5)
    assert "reported no cost" in project.loopx("run", code=3).stdout
    project.loopx("gate", "approve", "g1")
    project.loopx("run", code=4)
    spent = kernel.state().goal("g").spent
    assert (spent.turns, spent.tokens, spent.cost_usd) == (2, 240, None)
    assert model.tokens == 240
    assert "cost unknown" in report_text(report(kernel))


def test_no_model_is_called_while_the_agent_waits(real_agent, project, kernel):
    polls, green = project.outside / "polls", project.outside / "green"
    wait = json.dumps({"outcome": "wait", "wait_for": f"echo >> {polls}; test -f {green}"})
    asks = {"shell": f"echo '{wait}' > \"$LOOPX_RESULT\""}
    model = real_agent("claude", [asks, {"say": "Waiting for CI."}, WRITE, DONE]).model
    add_goal(kernel, poll=0.1)
    loop = project.start("run")
    wait_until(lambda: polls.exists() and len(polls.read_text()) >= 3)
    assert len(model.requests) == 2
    green.touch()
    assert loop.wait(120) == 0
    assert len(model.requests) == 4
