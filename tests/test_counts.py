"""Counts, costs and states say what is so, and what was added can be taken back."""

import pytest

import loopx_core as lx


def test_todos_that_were_given_up_or_put_off_stay_in_the_count(project, loop):
    loop.goal(todos=["a", "b", "c", "d", "e", lx.AddTodo("g", "f", deferred=True)])
    loop.kernel.apply_transition([lx.FinishTodo(id) for id in ("t1", "t2", "t3")])
    loop.kernel.apply_transition([lx.CancelTodo("t4"), lx.CancelTodo("t5")])
    texts = lx.status_text(lx.status(loop.kernel)), lx.report_text(lx.report(loop.kernel))
    for text in (*texts, project.loopx("goal", "show").stdout):
        assert "3 of 6 todos done, 2 cancelled, 1 deferred" in text


def test_a_review_has_to_run_but_is_no_work_of_its_own(loop):
    loop.goal(todos=["Work", lx.AddTodo("g", "Read it", reviews="t1")])
    assert (loop.kernel.state().tally().unfinished, loop.kernel.state().tally().total) == (2, 1)
    loop.kernel.apply_transition(lx.FinishTodo("t2"))
    state = loop.kernel.state()
    assert (str(state.tally()), state.tally().proof) == ("0 of 1 todos done", {})
    assert [todo.label for todo in state.todos(status="done")] == ["reviewed"]


def test_the_oldest_of_many_goals_still_needs_the_owner(kernel):
    kernel.apply_transition(
        [lx.AddGoal("Old", id="old", settings={"max_turns": 0}), lx.AddTodo("old", "Go")]
    )
    put_off = lx.AddTodo("stuck", "Later", id="later", deferred=True)
    kernel.apply_transition(
        [lx.AddGoal("Stuck", id="stuck"), put_off, lx.AddTodo("stuck", "Then", after=("later",))]
    )
    kernel.apply_transition([lx.AddGoal(f"New {number}") for number in range(60)])
    needs = lx.status_text(lx.status(kernel)).partition("Running")[0]
    assert "old: The budget" in needs
    assert "stuck: Its open todos wait for deferred ones" in needs


def test_a_sum_of_spends_is_a_lower_bound_if_one_cost_is_unknown():
    known = lx.Spend().plus(lx.Usage(10, 0.5), turns=1, seconds=2)
    unknown = lx.Spend().plus(lx.Usage(), turns=1, seconds=3)
    assert str(lx.Spend.of([known, lx.Spend(turns=1)])) == "2 turns, 2s, 10 tokens, $0.50"
    assert str(lx.Spend.of([known, unknown])) == "2 turns, 5s, at least 10 tokens, at least $0.50"


def test_another_objective_reopens_a_done_goal_and_reaches_an_agent(project, loop):
    loop.goal("write(f'file{turn}', '')", check="test -f file1").run()
    loop.kernel.apply_transition(lx.EditGoal("g", objective="Fix  it\n"))
    assert loop.kernel.state().goal().proof == "proven"

    loop.kernel.apply_transition(lx.EditGoal("g", objective="Port it to Rust"))
    loop.kernel.apply_transition(lx.EditGoal("g", objective="Port it to Go"))
    goal = loop.kernel.state().goal()
    assert (goal.state, goal.proof) == ("active", None)
    assert [todo.title for todo in loop.kernel.state().todos(status="ready")] == ["Port it to Go"]
    loop.run()
    assert "Port it to Go" in project.brief("turn-2")


def test_a_withdrawn_steer_is_in_no_later_brief(project, loop):
    loop.goal("write('new', '')")
    loop.kernel.apply_transition([lx.SteerGoal("g", "Use tabs."), lx.SteerGoal("g", "Be brief.")])
    with pytest.raises(lx.Forbidden):
        loop.kernel.acting_as(lx.Actor(lx.Role.AGENT, "a")).apply_transition(
            lx.WithdrawSteer("g", "Be brief.")
        )
    assert "has no steer 3" in project.loopx("goal", "unsteer", "--number", "3", code=1).stderr
    project.loopx("goal", "unsteer", "--number", "1")
    loop.run()
    assert "Be brief." in project.brief("turn-1")
    assert "Use tabs." not in project.brief("turn-1")


def test_a_crashed_agents_turn_has_the_end_of_its_output(loop):
    loop.goal("print('No config in /etc/bot', file=sys.stderr); sys.exit(3)").run(once=True)
    reason = loop.kernel.state().turn("turn-1").reason
    assert "exited with 3. Its output ends: No config in /etc/bot" in reason
