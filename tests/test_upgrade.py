"""Goals that the release left in any state carry on, and merge."""

import json

import loopx_core as lx
from tests.released import before, now, on_both_stores, release, server, store  # noqa: F401

# ruff: noqa: F811

AGENT = "touch $LOOPX_TODO"


def add_goal(old, id, *todos, flags=(), command=AGENT, check="true"):
    old("goal", "add", "Go", "--id", id, "--command", command, "--check", check, *flags)
    for todo in todos:
        old("todo", "add", todo, "--id", todo, "--goal", id)


def says(**result):
    return f"echo '{json.dumps(result)}' > $LOOPX_RESULT"


def finish(kernel, goal):
    decision = lx.run(kernel, goal)
    assert decision["decision"] == "done", decision
    lx.merge_goal(kernel, goal)


def files(project):
    return [name for name in project.git("ls-files").split() if name != "README.md"]


def test_a_done_goal_merges_without_what_the_owner_took_back(before, now, project):
    project.commit({"secret": ""})
    with before() as old:
        add_goal(old, "g", "a", "b", "c")
        old("run")
        old("todo", "reopen", "b")
        old("todo", "cancel", "b")
    project.git("rm", "-q", "secret")
    project.git("commit", "-q", "--amend", "--allow-empty", "--no-edit")
    project.git("switch", "-q", "loopx/g")
    project.commit({"fix": ""})
    project.git("switch", "-q", "main")

    project.loopx("goal", "merge")

    assert files(project) == ["a", "c", "fix"]


def test_a_merged_goal_is_merged_and_can_go_on(before, now, project):
    with before() as old:
        add_goal(old, "g", "a")
        old("run")
        old("goal", "merge")

    assert not lx.goal_status(now().state(), "g").unmerged
    now().apply_transition(lx.AddTodo("g", "b", id="b"))
    finish(now(), "g")
    assert files(project) == ["a", "b"]


@on_both_stores
def test_a_turn_that_was_killed_keeps_its_work(before, now, project):
    with before() as old:
        add_goal(old, "g", "a", command="touch $LOOPX_TURN")
        old.killed_at("turn.ran", "run")

    finish(now(), "g")

    assert "turn-1" in files(project)
    assert now().state().goal("g").spent.turns == len(files(project))


def test_halted_goals_stay_halted_until_the_owner_lets_them_go_on(before, now, project):
    with before() as old:
        for goal, halt in [("paused", "pause"), ("stopped", "stop"), ("archived", "archive")]:
            add_goal(old, goal, f"{goal}-todo")
            old("goal", halt, goal)
        old("goal", "steer", "Mind the gap", "--goal", "paused")
        add_goal(old, "spent", "a", "b", flags=("--max-turns", "1"))
        old("run", "spent", code=4)
    goals = ["paused", "stopped", "archived", "spent"]

    decisions = [lx.should_run(now().state(), goal)["decision"] for goal in goals]
    assert decisions == ["halted", "halted", "halted", "budget"]

    now().apply_transition(lx.EditGoal("spent", settings={"max_turns": 2}))
    for goal in goals[:2]:
        now().apply_transition(lx.SetGoalState(goal, lx.GoalState.ACTIVE))
    for goal in ("paused", "stopped", "spent"):
        finish(now(), goal)
    assert files(project) == ["a", "b", "paused-todo", "stopped-todo"]
    assert "Mind the gap" in project.brief("turn-2")


def test_todos_keep_every_status_and_go_on(before, now, project):
    waits = says(outcome="wait", wait_for=f"test -f {project.outside}/go")
    command = f"if test $LOOPX_TURN = turn-2; then {waits}; else {AGENT}; fi"
    with before() as old:
        add_goal(old, "g", "done", "waiting", command=command, flags=("--set", "poll=0.05s"))
        old("todo", "add", "blocked", "--id", "blocked", "--after", "waiting")
        old("run", "--once", code=5)
        old("run", "--once", code=5)
        for todo in ("ready", "claimed", "cancelled"):
            old("todo", "add", todo, "--id", todo)
        old("todo", "cancel", "cancelled")
        token = old("todo", "claim", "claimed", "--as", "me", "--json")["token"]
        project.write({"../plan.md": "## Optional\n- [ ] **#deferred** Later\n"})
        old("import", "../plan.md", "--goal", "g")
    statuses = [todo.status for todo in now().state().todos("g")]
    assert sorted(statuses) == sorted(lx.TodoStatus)

    project.write({"mine": ""})
    project.loopx("todo", "done", "claimed", "--token", token)
    (project.root / "mine").unlink()
    (project.outside / "go").touch()
    finish(now(), "g")

    assert files(project) == ["blocked", "done", "mine", "ready", "waiting"]


def test_open_gates_of_each_kind_take_an_answer(before, now, project):
    project.commit({"test_it.sh": "false"})
    mended = project.outside / "mended"
    proposed = [{"title": "More", "check": "true"}]
    first_turns = {
        "question": says(outcome="blocked", question="Which colour?"),
        "stall": "true",
        "replan": says(outcome="replan", todos=proposed),
        "plan": says(outcome="done", todos=proposed),
        "setup": "no-such-program",
    }
    with before() as old:
        for kind, first in first_turns.items():
            command = f"if test -f {mended}; then echo >> {kind}; else {first}; fi"
            todos = [] if kind == "plan" else [kind]
            add_goal(old, kind, *todos, command=command, flags=("--set", "stall_turns=1"))
            if kind == "plan":
                old("goal", "plan", kind)
            else:
                old("run", kind, code=3)
        edits = "echo true > test_it.sh; touch fixed"
        add_goal(old, "test_edits", command=edits, check="sh test_it.sh && test -f fixed")
        old("run", "test_edits", code=3)
    mended.touch()
    gates = now().state().gates()
    assert [gate.kind for gate in gates] == [*first_turns, "test_edits"]

    for gate in gates:
        now().apply_transition(lx.ResolveGate(gate.id, approve=True, answer="Go ahead"))
        finish(now(), gate.goal)

    assert files(project) == sorted(["fixed", "test_it.sh", *first_turns])
    assert (project.root / "test_it.sh").read_text() == "true\n"
    assert len(now().state().gates()) == len(gates)


def test_answers_that_were_given_before_hold(before, now, project):
    project.commit({"test_it.sh": "false"})
    edits = "echo true > test_it.sh; touch fixed"
    with before() as old:
        add_goal(old, "edits", command=edits, check="sh test_it.sh && test -f fixed")
        old("run", "edits", code=3)
        old("gate", "approve", "g1")
        add_goal(old, "asked", "a", command="cat > brief")
        old("gate", "add", "May it be red?", "--todo", "a")
        old("gate", "reject", "g2", "-m", "It must be green")

    finish(now(), "edits")
    finish(now(), "asked")

    assert files(project) == ["brief", "fixed", "test_it.sh"]
    assert "It must be green" in (project.root / "brief").read_text()
    assert [gate.id for gate in now().state().gates()] == ["g1", "g2"]


def test_edits_to_tests_that_were_deferred_hold_the_finish_until_answered(before, now, project):
    project.commit({"test_it.sh": "test -f fixed"})
    command = (
        "if grep -q Restore; then echo -n test -f fixed > test_it.sh; touch fixed;"
        " else echo true > test_it.sh; fi"
    )
    with before() as old:
        add_goal(old, "g", command=command, check="sh test_it.sh", flags=("--preset", "overnight"))
        old("run", code=3)
    assert lx.should_run(now().state())["decision"] == "ask"

    now().apply_transition(lx.ResolveGate("g1", approve=False))
    finish(now(), "g")

    assert files(project) == ["fixed", "test_it.sh"]
    assert (project.root / "test_it.sh").read_text() == "test -f fixed"
