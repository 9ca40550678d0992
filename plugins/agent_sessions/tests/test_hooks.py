"""Claude Code's hooks. This process stands for the agent that starts them."""

import json

import psutil
import pytest

from loopx_core import (
    AddGoal,
    AddTodo,
    Configure,
    EditGoal,
    GoalState,
    SetGoalState,
    submit,
)


@pytest.fixture
def hook(session):
    def fire(event, env=None, **fields):
        return session("hook", input=json.dumps({"hook_event_name": event, **fields}), env=env)

    return fire


def test_a_project_with_no_goal_is_left_alone(hook, project):
    assert [hook(event) for event in ("SessionStart", "Stop", "SessionEnd")] == [{}] * 3
    assert not (project.root / ".loopx").exists()


def test_the_start_gives_the_brief_and_claims_nothing(hook, goal, kernel):
    assert "Write a.txt" in hook("SessionStart")["hookSpecificOutput"]["additionalContext"]
    assert kernel.state().todo("a").claim is None


def test_stopping_never_finishes_a_todo_and_the_budget_ends_it(hook, goal, project, kernel):
    kernel.apply_transition(EditGoal(goal, settings={"max_turns": 2}))
    project.write({"a.txt": ""})
    answers = [hook("Stop", last_assistant_message="All done!") for _ in range(3)]
    assert [answer.get("decision") for answer in answers] == ["block", "block", None]
    assert "--max-turns" in answers[-1]["systemMessage"]
    todo = kernel.state().todo("a")
    assert (todo.state, todo.progress.handoff.summary) == ("open", "All done!")


def test_an_agent_that_stops_goes_on_with_the_same_todo(hook, goal, kernel):
    hook("Stop")
    kernel.apply_transition(AddTodo(goal, "Urgent", priority=0))
    assert "You hold a" in hook("Stop")["reason"]


def test_an_agent_may_stop_once_the_goal_is_done(hook, goal, project, kernel):
    for id in "ab":
        assert f"You hold {id}" in hook("Stop")["reason"]
        project.write({f"{id}.txt": ""})
        submit(kernel, id, token=kernel.state().todo(id).claim.token)
    [(kind, text)] = hook("Stop").items()
    assert (kind, "It is done (proven)" in text) == ("systemMessage", True)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux dates a process from the boot")
def test_an_agent_keeps_its_session_when_the_clock_is_set(hook, goal, monkeypatch):
    hook("Stop")
    booted = psutil.boot_time()
    monkeypatch.setattr("psutil._pslinux.boot_time", lambda: booted - 1)
    assert "You hold a" in hook("Stop")["reason"]


def test_the_end_gives_the_todo_back_with_the_work(hook, goal, project, kernel):
    hook("Stop")
    assert "You hold a" in hook("SessionStart", source="compact")["hookSpecificOutput"].popitem()[1]
    project.write({"half.txt": ""})
    hook("SessionEnd")
    todo = kernel.state().todo("a")
    assert (todo.state, bool(todo.progress.work)) == ("open", True)


@pytest.mark.parametrize("command", [["end"], ["handoff", "-m", "Enough"]])
def test_a_session_that_the_owner_stopped_is_not_urged_on(hook, goal, session, command):
    assert hook("Stop")["decision"] == "block"
    session(*command)
    assert hook("Stop") == {}


@pytest.mark.parametrize(
    "change",
    [
        SetGoalState("shop", GoalState.PAUSED),
        Configure({"agent_sessions.start_unasked": False}),
        AddGoal("Which of the two is meant?"),
    ],
    ids=["paused", "only when asked", "two goals"],
)
def test_an_agent_is_not_set_to_work_against_the_owners_wish(hook, goal, kernel, change):
    kernel.apply_transition(change)
    assert hook("Stop") == {}


def test_an_agent_that_plans_or_waits_or_is_loopxs_own_may_stop(hook, goal):
    assert hook("Stop", permission_mode="plan") == {}
    assert hook("Stop", background_tasks=[{"id": "1"}]) == {}
    assert hook("Stop", env={"LOOPX_TURN": "turn-1"}) == {}


def test_a_fault_never_exits_with_two_which_claude_code_takes_for_a_block(project, session):
    assert "Error" in project.loopx("session", "hook", code=1).stderr
    for event in ("[]", '{"hook_event_name": "Other"}'):
        assert "Expected Claude Code's" in session("hook", input=event, code=1)
