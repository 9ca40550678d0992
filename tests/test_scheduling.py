"""Parallel jobs, the scheduler, plans, and steering from another terminal."""

import signal

import pytest

import loopx_core as lx
from loopx_core.loop.schedule import start
from loopx_core.loop.schedule.driver import Driver
from loopx_core.testing import TestProject, wait_until


def together(project, count):
    """Agent source that goes on only once `count` agents are running."""
    folder = str(project.outside / "started")
    return f"write({folder!r} + '/' + todo, '')\nwhile len(os.listdir({folder!r})) < {count}: time.sleep(0.01)\n"


def test_jobs_run_side_by_side_and_land_one_commit_each(loop, project):
    loop.goal(together(project, 4) + "write(todo, '')", todos=list("abcd"), check="ls t1 t2 t3 t4")

    assert (loop.run(jobs=4), len(loop.turns)) == ("done", 4)
    assert sorted(project.git("log", "--format=%s", "main..loopx/g").split()) == list("abcd")


def test_parallel_work_is_checked_again_once_merged(loop, project):
    loop.goal(
        together(project, 2) + "write(todo, '')", todos=["a", "b"], check="! ls t1 t2", max_turns=2
    )

    assert loop.run(jobs=2) == "budget"
    assert sorted(map(str, loop.proofs)) == ["None", "checked"]


def test_a_conflict_goes_back_to_an_agent_with_both_sides(loop, project):
    resolve = """
if "conflicts with yours in list" not in brief:
    write("list", todo + "\\n")
elif turn > 3:
    write("list", "".join(sorted(line for line in open("list") if line[0] == "t")))
else:
    result(outcome="done")
"""
    loop.goal(together(project, 2) + resolve, todos=["a", "b"])

    assert (loop.run(jobs=2), loop.landed("list")) == ("done", "t1\nt2")
    assert "conflicts" in loop.turns[2].reason


def test_two_processes_share_a_goal_and_cannot_overspend(loop, project):
    loop.goal(together(project, 4) + "write(todo, '')", todos=list("abcdefgh"), max_turns=6)

    processes = [project.start("run", "--jobs", "2") for _ in range(2)]

    assert [process.wait() for process in processes] == [4, 4]
    assert (len(loop.turns), project.git("rev-list", "--count", "main..loopx/g")) == (6, "6")


def test_watch_serves_every_project_in_turn_and_wakes_for_an_approval(loop, project, tmp_path):
    other, order = TestProject(tmp_path / "other"), project.outside / "order"
    command = f"echo $LOOPX_GOAL >> {order}; touch $LOOPX_TODO"
    loop.goal(command=command, todos=list("abc"))
    with other.kernel() as kernel:
        kernel.apply_transition(
            [lx.AddGoal("h", settings={"command": command}), *(lx.AddTodo("h", t) for t in "abc")]
        )
    loop.kernel.apply_transition(lx.OpenGate("Go?", todo="t3"))

    watching = project.start("run", "--watch")
    wait_until(lambda: kernel.state().goal("h").state == "done")
    assert order.read_text().split() in (list("ghghh"), list("hghgh"))
    assert [worker.pid for worker in lx.workers(kernel)] == [watching.pid]
    loop.answer(approve=True)
    wait_until(lambda: loop.state.goal("g").state == "done")
    watching.send_signal(signal.SIGINT)

    assert (watching.wait(), lx.workers(kernel)) == (0, [])


def test_watch_follows_an_edit_to_the_settings_file(loop, project):
    loop.goal("write(todo, '')", todos=["One", "Two"])
    loop.kernel.apply_transition(lx.OpenGate("Go on?", todo="t2"))
    watching = project.start("run", "g", "--watch")
    wait_until(lambda: loop.state.todo("t1").proof)

    project.write({"loopx.toml": 'check = "test -f t2"'})
    loop.answer(approve=True)

    assert (watching.wait(), loop.proofs) == (0, ["claimed", "proven"])


def test_under_watch_what_stops_a_goal_becomes_a_gate(loop, project):
    loop.goal("write('new', '')", check="no-such-tool")
    watching = project.start("run", "g", "--watch")

    assert "cannot start" in wait_until(loop.state.gates)[0].question
    loop.kernel.apply_transition(lx.EditGoal("g", settings={"check": "true"}))
    assert watching.wait() == 0


def test_a_recurring_goal_starts_each_round_from_the_current_base(loop, project):
    loop.goal("write('seen', ' '.join(sorted(os.listdir())) + str(turn))", every="1h", max_turns=1)
    assert (loop.run(), loop.run(), len(loop.turns)) == ("done", "done", 1)
    first = loop.state.goal("g").head
    project.commit({"newer": ""})
    loop.kernel.apply_transition(lx.EditGoal("g", settings={"every": "0.001s"}))

    loop.run(once=True)

    assert loop.landed("seen") == ".git README.md newer2"
    assert project.git("rev-parse", f"loopx/g-{first[:7]}") == first


def overtake(monkeypatch, holder, name, other_worker):
    """Let another worker act just after the first call of a function."""
    original = getattr(holder, name)

    def overtaken(*arguments, **options):
        monkeypatch.setattr(holder, name, original)
        result = original(*arguments, **options)
        other_worker()
        return result

    monkeypatch.setattr(holder, name, overtaken)


@pytest.mark.parametrize("settings", [{}, {"every": "1h"}])
def test_a_goal_that_another_worker_has_just_finished_is_not_begun_again(
    loop, project, monkeypatch, settings
):
    loop.goal("write(todo, '')", todos=["One"], **settings)
    overtake(monkeypatch, Driver, "decide", lambda: project.loopx("run"))

    assert loop.run() == "done"

    assert (loop.state.goal("g").round, len(loop.turns)) == (1, 1)
    assert project.git("diff", "--name-only", "main", "loopx/g") == "t1"


def test_the_base_stays_once_another_worker_has_begun_on_it(loop, project, monkeypatch):
    loop.goal("write(todo, '')", todos=["One", "Two"])
    claim = ("todo", "claim", "t1", "--as", "other")
    project.loopx(*claim)
    project.loopx("todo", "release", "t1")
    base = project.git("rev-parse", "main")
    project.commit({"newer": ""})
    overtake(monkeypatch, start, "starting_point", lambda: project.loopx(*claim))

    loop.run(once=True)

    assert loop.state.goal("g").base == base


PLAN = [
    {"id": "a", "title": "A", "check": "test -f t2"},
    {"title": "B", "after": ["a"], "check": "test -f t3"},
]


def test_a_plan_waits_at_one_gate_and_the_planners_edits_are_not_kept(loop, project):
    loop.goal(f"write(todo, ''); todo == 't1' and result(outcome='done', todos={PLAN})")

    (plan,) = project.loopx("goal", "plan", "--json").json["attachments"]

    assert "check: test -f t2" in plan["text"]
    assert (loop.run(), len(loop.state.gates())) == ("ask", 1)
    loop.answer(approve=True)

    assert (loop.run(), loop.proofs[1:]) == ("done", ["proven", "proven"])
    assert project.git("diff", "--name-only", "main", "loopx/g").split() == ["t2", "t3"]


def test_a_rejected_plan_does_not_finish_a_green_goal(loop):
    loop.goal(f"todo == 't1' and result(todos={PLAN})", check="true")
    lx.propose_plan(loop.kernel, "g", lx.ProviderPlanner(loop.kernel))
    loop.answer(approve=False)

    assert loop.run(once=True) == "run"


def test_any_planner_can_propose(loop):
    class Fixed:
        def plan(self, goal):
            return [lx.TodoProposal(title=f"Do {goal.id}", after=("missing",))]

    loop.goal()
    with pytest.raises(lx.NotFound, match="missing"):
        lx.propose_plan(loop.kernel, "g", Fixed())
    assert loop.state.gates() == []


@pytest.fixture
def busy(loop, project):
    """A run whose first turn has written a file, and goes on until `go` exists."""
    go = project.outside / "go"
    loop.goal(
        f"""
        write(f"work{{turn}}", "")
        print("thinking hard", flush=True)
        while turn == 1 and not os.path.exists({str(go)!r}): time.sleep(0.02)
        """,
        todos=["One", "Two"],
        lease="1s",
    )
    process = project.start("run")
    wait_until(
        lambda: (
            loop.turns
            and (log := loop.kernel.turn_folder("turn-1") / "activity.log").exists()
            and log.read_text()
        )
    )
    process.go = go.touch
    return process


def test_steer_now_interrupts_the_turn_and_keeps_its_work(loop, project, busy):
    project.loopx("goal", "steer", "Use tabs", "--now")

    assert busy.wait() == 0
    assert (loop.turns[0].failure, loop.landed("work1")) == ("interrupted", "")
    assert "Use tabs" in project.brief("turn-2")


def test_pause_lets_the_turn_finish_under_a_renewed_lease(loop, project, busy):
    project.loopx("goal", "pause")
    wait_until(lambda: len(loop.state.evidence(kind="todo.renewed")) > 3)
    busy.go()

    assert (busy.wait(), loop.proofs) == (5, ["claimed", None])


@pytest.mark.parametrize("how", ["stop", "ctrl-c"])
def test_stop_and_ctrl_c_end_the_turn_and_keep_its_work(loop, project, busy, how):
    project.loopx("goal", "stop") if how == "stop" else busy.send_signal(signal.SIGINT)

    assert busy.wait() == 5
    (turn,) = loop.turns
    assert (turn.failure, turn.files_changed, loop.state.goal("g").spent.turns) == (
        "interrupted",
        1,
        1,
    )
    assert loop.state.todo("t1").progress.work == turn.commit


def test_work_on_a_cancelled_todo_does_not_land(loop, project, busy):
    project.loopx("todo", "cancel", "t1")

    assert busy.wait() == 0
    assert project.git("diff", "--name-only", "main", "loopx/g") == "work2"
    assert (
        loop.turns[0].reason
        == "The todo was cancelled, released or claimed by another while the agent was working. The work is kept, and did not land."
    )


def test_log_follow_and_status_show_what_is_running(project, busy):
    following = project.start("log", "--follow")

    assert any("turn-1  thinking hard" in line for line in following.stdout)
    assert "Running\n  t1  One" in project.loopx("status").stdout


def test_steering_during_the_check_reaches_an_agent_before_the_work_lands(loop, project):
    checking = project.outside / "checking"
    loop.goal("write('new', str(turn))", check=f"! grep -qs 1 new || (touch {checking}; sleep 600)")
    running = project.start("run")
    wait_until(checking.exists)

    project.loopx("goal", "steer", "Use tabs", "--now")

    assert running.wait() == 0
    assert "Use tabs" in project.brief("turn-2")


def test_stop_ends_the_agent_of_a_run_that_was_killed(loop, project, busy):
    busy.kill()
    busy.wait()

    project.loopx("goal", "stop")

    assert (loop.turns[0].failure, loop.turns[0].files_changed) == ("interrupted", 1)


def test_one_projects_bad_settings_do_not_stop_the_scheduler(loop, project, tmp_path):
    other = TestProject(tmp_path / "other")
    other.loopx("goal", "add", "h")
    other.write({"loopx.toml": "not toml"})
    loop.goal("write('new', '')")

    watching = project.start("run", "--watch")

    wait_until(lambda: loop.state.goal("g").state == "done")
    assert watching.poll() is None
