"""`loopx session bind`, `list`, `handoff` and `end`."""

import pytest

from loopx_core import Configure, EditGoal, OpenGate, claim_todo, health, run
from loopx_core.testing import wait_until

pytestmark = pytest.mark.usefixtures("goal")


def test_a_session_gets_a_brief_finishes_a_todo_and_takes_the_next(project, session):
    bound = session("bind", "--as", "aider")
    assert (bound["id"], bound["state"], bound["todo"]) == ("s1", "alive", "a")
    assert "Write a.txt" in bound["brief"]
    assert f"loopx todo done a --token {bound['token']}" in bound["brief"]
    assert session("bind", "--as", "other", code=5)["brief"] is None
    project.write({"a.txt": ""})
    project.loopx("todo", "done", "a", "--token", bound["token"])
    assert session("bind", "s1")["todo"] == "b"
    assert [(row["agent"], row["todo"]) for row in session("list")] == [("aider", "b")]


def test_the_next_session_of_any_agent_gets_the_handoff(session):
    session("bind", "--as", "claude")
    notes = ["-m", "Half done", "--next", "Add the rest", "--tried", "sed", "--decision", "UTF-8"]
    assert session("handoff", *notes)["released"] == ["a"]
    brief = session("bind", "--as", "codex")["brief"]
    assert all(text in brief for text in notes[1::2])


def test_loopx_run_goes_on_from_the_work_of_a_session_that_ended(project, kernel, session):
    session("bind", "--as", "claude")
    project.write({"half.txt": "half"})
    assert session("end", "-m", "See half.txt")["released"] == ["a"]
    assert (session("list"), session("list", "--all")[0]["state"]) == ([], "ended")
    assert "has ended" in session("bind", "s1", code=1)
    assert not list(kernel.for_capability("agent_sessions").state().data_dir.glob("*.lock"))

    agent = project.agent("write(f'{todo}.txt', Path('half.txt').read_text() + brief)")
    kernel.apply_transition(EditGoal("shop", settings={"command": agent}))
    assert run(kernel)["decision"] == "done"
    assert "See half.txt" in project.git("show", "loopx/shop:a.txt")


def test_a_session_is_shown_the_work_that_loopx_run_left_unfinished(project, kernel, session):
    agent = project.agent("write('a.txt', 'draft'); result(outcome='progress', next='Polish')")
    kernel.apply_transition(EditGoal("shop", settings={"command": agent}))
    run(kernel, once=True)
    session("bind", "--as", "quitter")
    session("end")
    brief = session("bind", "--as", "claude")["brief"]
    assert "Next: Polish" in brief
    project.git("apply", brief.partition("git apply ")[2].split("\n")[0])
    assert (project.root / "a.txt").read_text() == "draft"


def test_a_silent_sessions_claim_returns_and_its_late_handoff_is_refused(kernel, session):
    session("bind", "--as", "claude", "--lease", "0.2s")
    wait_until(lambda: session("list")[0]["state"] == "silent")
    assert wait_until(lambda: claim_todo(kernel, "other")).id == "a"
    assert "holds no todo" in session("handoff", "-m", "Late", code=1)
    assert session("end")["released"] == []
    assert kernel.state().todo("a").claim.holder == "other"


def test_a_todo_that_the_owner_has_put_behind_a_gate_can_still_be_given_back(kernel, session):
    session("bind", "--as", "claude")
    kernel.apply_transition(OpenGate("Wait for me", todo="a"))
    session("handoff", "-m", "Half done")
    assert kernel.state().todo("a").claim is None
    assert kernel.state().evidence(kind="session.handoff")[0].summary == "Half done"


def test_health_points_at_a_silent_session_that_has_work_in_hand(kernel, session):
    kernel.apply_transition(Configure({"plugins.agent_sessions": True}))
    session("bind", "--as", "claude", "--lease", "0.2s")
    wait_until(lambda: any("loopx session end s1" in packet.advice for packet in health(kernel)))


def test_binding_again_prolongs_the_claim(kernel, session):
    token = session("bind", "--as", "claude")["token"]
    before = kernel.state().todo("a").claim.expires_at
    assert session("bind", "s1")["token"] == token
    assert kernel.state().todo("a").claim.expires_at > before


def test_no_todo_is_claimed_once_the_budget_is_spent(project, kernel, session):
    settings = {"command": project.agent("write('a.txt', '')"), "max_turns": 1}
    kernel.apply_transition(EditGoal("shop", settings=settings))
    run(kernel)
    assert "--max-turns" in session("bind", "--as", "claude", code=5)["reason"]
    named = session("bind", "--as", "claude", "--todo", "b", code=1)
    assert "--max-turns" in named


def test_a_mistake_is_named(session):
    assert "--as AGENT" in session("bind", code=2)
    assert "a duration" in session("bind", "--as", "x", "--lease", "soon", code=2)
    assert "waits for a" in session("bind", "--as", "x", "--todo", "b", code=1)
    assert "no session 's9'" in session("end", "s9", code=1)
    assert "No session is bound" in session("handoff", "-m", "x", code=1)
