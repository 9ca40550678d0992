"""Answers stay right where there is more than one page, batch or list can hold."""

import time

import pytest
from attrs import evolve

import loopx_core as lx
from loopx_core.state.loop_operations import BeginTurn, EndTurn
from loopx_core.system.repository import Blob, Repository
from loopx_core.testing import wait_until


def test_a_conflict_marker_is_found_among_any_number_of_paths(project, kernel):
    commit = project.commit({"first": "<<<<<<< ours\n", "last": ">>>>>>> theirs\n"})
    paths = ["first", *(f"{'long' * 20}{n}" for n in range(600)), "last"]

    assert Repository(kernel.root).with_markers(commit, paths) == ("first", "last")


def test_files_are_read_in_order_and_a_lost_one_is_an_error(kernel):
    vault, contents = Repository(kernel.root), [b"", b"two\nlines\n", b"\0 no end"]
    blobs = [*vault.write(contents), None, Blob("160000", "1" * 40)]

    assert list(vault.read(blobs * 30)) == [*contents, b"", b""] * 30
    with pytest.raises(lx.LoopXError, match="is missing"):
        list(vault.read([Blob("100644", "1" * 40)]))


@pytest.mark.parametrize("blocks", [lx.Blocks.GOAL, lx.Blocks.FINISH])
def test_a_gate_holds_its_goal_behind_many_others(loop, blocks):
    notes = [lx.OpenGate("Seen?", goal="g", blocks=lx.Blocks.NOTHING)] * 200
    loop.goal().kernel.apply_transition([*notes, lx.OpenGate("Go?", goal="g", blocks=blocks)])

    assert lx.should_run(loop.state, "g")["reason"] == "Gate g201 needs you: Go?"


def test_later_gates_do_not_let_unapproved_test_edits_merge(loop):
    loop.calc("weaken()", test_edits="defer").run()
    loop.kernel.apply_transition([lx.OpenGate("Seen?", goal="g", blocks=lx.Blocks.NOTHING)] * 1000)

    with pytest.raises(lx.Refused, match="have not approved"):
        lx.merge_goal(loop.kernel, check=False)


def test_a_repeated_proposal_is_added_once_to_a_long_plan(loop):
    source = "write('a', str(turn)); result(outcome='progress', todos=['More'])"
    loop.goal(source, todos=["a"] * 500, max_turns=2).run()

    assert [todo.title for todo in loop.state.todos("g")].count("More") == 1


def test_newer_goals_hide_no_old_one_that_can_still_run(kernel):
    kernel.register("quiet", object(), "sink")
    on, newer = {"plugins.quiet": True}, [f"n{n}" for n in range(200)]
    kernel.apply_transition([lx.Configure({"plugins.quiet": False}), lx.AddGoal("a", settings=on)])
    kernel.apply_transition([lx.AddGoal("newer", id=id) for id in newer])

    assert lx.enabled_in(kernel.state(), "quiet") == ["a"]
    assert "at least 44 more" in lx.status_text(lx.status(kernel))
    kernel.apply_transition([lx.SetGoalState(id, lx.GoalState.ARCHIVED) for id in newer])
    kernel.refresh_files()
    assert [goal.status.id for goal in lx.report(kernel).goals] == ["a"]
    assert "## a: a" in (kernel.root / ".loopx/STATE.md").read_text()


def test_work_that_changed_nothing_counts_behind_many_reports(loop):
    reports = [lx.AddTodo("g", "Review", settings={"lands": False}, done=True)] * 50
    loop.goal("result(outcome='done')", todos=[*reports, "Look"], check="true", max_turns=2)

    assert (loop.run(), len(loop.turns)) == ("done", 1)


def ahead(loop, hold, source=""):
    """The todo `last`, behind a thousand that `hold` keeps from running for an hour."""
    ids = [f"n{n}" for n in range(1000)]
    loop.goal(source, todos=[lx.AddTodo("g", id, id=id) for id in (*ids, "last")])
    loop.kernel.apply_transition([hold(id, 3600) for id in ids])


def postponed(id, seconds):
    return lx.PostponeTodo(id, time.time() + seconds, "Later.")


def claimed(id, seconds):
    return lx.ClaimTodo(id, "another", seconds)


@pytest.mark.parametrize("hold", [postponed, claimed])
def test_a_todo_that_comes_free_is_next_behind_many_held_ones(loop, hold):
    ahead(loop, hold)
    loop.kernel.apply_transition(hold("last", 0.01))
    time.sleep(0.02)

    assert lx.should_run(loop.state, "g")["task_id"] == "last"
    assert lx.claim_todo(loop.kernel, "me", goal="g").id == "last"


def test_a_command_is_polled_behind_many_waiting_todos(loop, project):
    ahead(loop, postponed, "write('a', ''); turn == 1 and result(outcome='wait', wait_for='true')")
    project.start("run", "--watch")

    assert wait_until(lambda: loop.state.evidence(kind="todo.woken"))


def test_a_report_counts_every_turn(loop):
    loop.goal(todos=["Long"], max_turns=6000)
    todo = lx.claim_todo(loop.kernel, "me", goal="g")
    blank = lx.Turn(id="", goal="g", todo=todo.id, agent="", token=todo.claim.token, started_at=1)
    turns = (evolve(blank, id=f"r{n}") for n in range(5001))
    steps = [op for t in turns for op in (BeginTurn(t), EndTurn(t, todo.progress, keep_claim=True))]
    loop.kernel._transact(lambda pipeline: pipeline.apply(steps))

    assert lx.report(loop.kernel, "g").goals[0].todos[0].spent.turns == 5001


def test_a_broken_provider_fails_health_for_a_goal_behind_many_others(kernel):
    class Broken:
        def run(self, request):
            raise KeyError

        def health(self, kernel):
            return lx.HealthPacket(lx.Health.FAILING, "No key.")

    kernel.register("broken", Broken(), "provider")
    kernel.apply_transition([lx.AddGoal("older", id=f"n{n}") for n in range(200)])
    kernel.apply_transition(lx.AddGoal("newest", settings={"provider": "broken"}))

    assert [p.summary for p in lx.health(kernel) if p.name == "broken"] == ["No key."]
