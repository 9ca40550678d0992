"""Agents that stall, hang, flood, misreport, or meddle."""

import os
import resource

import psutil
import pytest

import loopx_core as lx


def test_an_idle_agent_is_parked_after_three_turns_and_other_work_goes_on(loop, project):
    loop.goal("print('仍在工作') if todo == 't1' else write('two', '')", todos=["One", "Two"])

    project.loopx("run", code=3)

    assert [gate.kind for gate in loop.state.gates()] == ["stall"]
    assert [turn.todo for turn in loop.turns] == ["t1", "t1", "t1", "t2"]


def test_a_busy_agent_that_never_passes_is_parked_at_the_cap(loop):
    loop.goal("write('scratch', str(turn))", check="false")

    assert (loop.run(), len(loop.turns)) == ("ask", 8)


def test_approving_a_parked_todo_gives_it_more_turns_with_the_answer(loop):
    loop.goal("'Try harder' in brief and write('new', '')", stall_turns=1)
    loop.run()
    loop.answer(approve=True, text="Try harder")

    assert loop.run() == "done"


def test_rejecting_the_parked_objective_stops_the_goal_until_it_is_resumed(loop):
    loop.goal("todo == 't2' and write('new', '')", stall_turns=1)
    loop.run()
    loop.answer(approve=False)

    assert (loop.run(), loop.state.goal("g").state) == ("halted", "stopped")
    loop.kernel.apply_transition(lx.SetGoalState("g", lx.GoalState.ACTIVE))
    assert loop.run() == "done"


@pytest.mark.parametrize(
    ("ending", "failure"), [("sys.exit(1)", "error"), ("time.sleep(600)", "timeout")]
)
def test_finished_work_is_kept_and_checked_when_the_agent_then_fails(loop, ending, failure):
    loop.calc(f"fix(); {ending}", turn_timeout="3s")

    assert (loop.run(), loop.proofs, loop.turns[0].failure) == ("done", ["proven"], failure)


def test_a_crashed_agents_work_is_not_taken_for_done_unless_proven(loop):
    loop.goal("write('half', ''); sys.exit(1)", check="true")

    assert (loop.run(once=True), loop.proofs) == ("run", [None])
    assert loop.turns[0].files_changed == 1


def is_running(word):
    """Whether some process has this word for its name. A confined one has its own process ids."""
    return any(word in (p.info["cmdline"] or ())[:1] for p in psutil.process_iter(["cmdline"]))


SLEEPER = "subprocess.Popen([{name!r}, '600'], executable='/bin/sleep', {how})"


@pytest.mark.parametrize("how", ["", "start_new_session=True", "env={}"])
def test_a_background_child_that_holds_stdout_is_ended(loop, project, how):
    name = str(project.outside / "sleeper")
    loop.goal(f"{SLEEPER.format(name=name, how=how)}; write('new', '')", unconfined=True)

    assert (loop.run(), is_running(name)) == ("done", False)


@pytest.mark.parametrize("unconfined", [True, False])
def test_a_child_that_hides_is_ended_with_the_daemon_that_started_it(loop, project, unconfined):
    name = str(project.outside / "sleeper")
    hidden = SLEEPER.format(name=name, how="start_new_session=True, env={}")
    daemon = f"import subprocess; hidden = {hidden}; print(flush=True); hidden.wait()"
    agent = f"""
        argv = [sys.executable, '-S', '-c', {daemon!r}]
        subprocess.Popen(argv, start_new_session=True, stdout=subprocess.PIPE).stdout.readline()
        write('new', '')
    """

    assert (loop.goal(agent, unconfined=unconfined).run(), is_running(name)) == ("done", False)


def test_a_huge_objective_reaches_an_agent_that_never_reads_it(loop, project):
    objective = "目标 " * 30_000
    loop.goal(objective=objective, command="touch new")

    assert loop.run() == "done"
    assert objective in project.brief("turn-1")


def test_a_flood_of_bytes_settles_in_constant_memory(loop, project):
    flood = "head -c 3145728 /dev/zero; printf '\\377\\376'; head -c 500000000 /dev/zero; echo end; touch new"
    loop.goal(command=flood)
    process = project.start("run")

    _, status, usage = os.wait4(process.pid, 0)

    log = (loop.kernel.turn_folder("turn-1") / "output.log").read_bytes()
    assert (status, loop.proofs) == (0, ["claimed"])
    # A child's peak starts from that of the process that forked it.
    assert usage.ru_maxrss < max(120_000, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1.1)
    assert (len(log) // 1024, log[-4:]) == (8 * 1024, b"end\n")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('{"outcome": "do', "not valid JSON"),
        ('{"outcome": "blocked", "outcome": "done"}', "'outcome' comes twice"),
        ('{"summary": 5}', "summary"),
        ('{"outcome": "finished"}', "outcome"),
        ('{"outcme": "blocked"}', "Did you mean 'outcome'"),
        ('{"usage": {"tokens": "many"}}', "usage.tokens"),
        ('{"usage": {"cost_usd": -1}}', "usage.cost_usd"),
        ('{"todos": [{"detail": "x"}]}', "todos[0].title"),
        ('{"outcome": "wait"}', "wait_seconds"),
        ("[1]", "must be an object"),
        ("[" * 200 + "]" * 200, "nested deeper"),
    ],
)
def test_a_bad_result_fails_the_turn_and_the_next_brief_says_why(loop, project, text, named):
    loop.goal(
        f"write('new', ''); turn == 1 and write(os.environ['LOOPX_RESULT'], {text!r})", max_turns=2
    )

    loop.run()

    assert (loop.turns[0].result, loop.turns[0].files_changed) == ("failure", 1)
    assert named in project.brief("turn-2")


def test_a_result_as_windows_saves_it_is_read(loop):
    text = '\ufeff{\r\n"Outcome": "DONE", "summary": "Fine", "tried": "x", "mood": 1, "question": null}\r\n'
    loop.goal(f"write(os.environ['LOOPX_RESULT'], {text!r})")

    assert (loop.run(), loop.turns[0].summary) == ("done", "Fine")


@pytest.mark.parametrize(
    "meddling",
    [
        "git clean -fdx; git reset --hard HEAD~1",
        "git stash pop; git stash clear",
        "git checkout -b other; echo x > y; git add -A; git commit -m mine; git branch -D main loopx/g",
        "git config core.fsmonitor 'touch ../../../../../../../../ran'; git gc --prune=now",
        "rm -rf .git",
        "git init inner; echo x > inner/file",
    ],
)
def test_an_agents_git_cannot_reach_the_owners_or_landed_work(loop, project, meddling):
    project.commit({"a": "1"})
    project.write({"a": "stashed"})
    project.git("stash")
    before = [
        project.git(*args)
        for args in (["stash", "list"], ["config", "-l", "--local"], ["rev-parse", "main"])
    ]
    script = f"todo == 't2' and os.system({meddling!r}); write('t1', ''); write(todo, '')"
    loop.goal(script, todos=["One", "Two"], check="test -f t1")

    assert loop.run() == "done"
    assert before == [
        project.git(*args)
        for args in (["stash", "list"], ["config", "-l", "--local"], ["rev-parse", "main"])
    ]
    assert project.git("log", "--format=%s", "main..loopx/g").split() == ["Two", "One"]
    assert "160000" not in project.git("ls-tree", "-r", "loopx/g")


def test_the_brief_stays_small_and_cuts_between_characters(loop, project):
    report = "result(outcome='progress', summary='中文🦉' * 900, tried=['试' * 400 + str(turn)] * 5, next='é' * 3000)"
    loop.goal(f"write('n', str(turn)); {report}", check="yes 错误 | head -9999; false", max_turns=4)

    loop.run()

    brief = project.brief("turn-4")
    assert len(brief.encode()) < 4096
    assert (
        "\ufffd"
        not in brief.partition("## The check's output")[0] + brief.partition("## Handoff")[2]
    )
    assert "More is in" in brief


def test_the_handoff_and_the_environment_reach_the_next_turn(loop, project):
    loop.goal(
        """
        write("env", os.environ["LOOPX_GOAL"] + os.environ["LOOPX_TODO"])
        turn == 1 and result(outcome="progress", summary="Half", next="The rest", tried=["X"], decisions=["Y"])
        turn == 2 and result(outcome="done")
        """
    )

    assert (loop.run(), loop.landed("env")) == ("done", "gt1")
    assert "Next: The rest\nSummary: Half\nDecided: Y\nTried: X" in project.brief("turn-2")
    assert project.git("rev-list", "--count", "main..loopx/g") == "1"


def test_the_same_question_makes_one_gate_and_the_answer_reaches_the_brief(loop, project):
    loop.goal("result(outcome='blocked', question='Which  port?' if turn == 1 else 'which port?')")
    assert loop.run() == "ask"
    loop.answer(approve=True, text="Use 8080")

    loop.run()

    assert [gate.kind for gate in loop.state.gates()] == ["question", "stall"]
    assert "Use 8080" in project.brief("turn-2")


def test_a_replan_puts_the_new_todos_first(loop):
    todos = [{"id": "b", "title": "Second", "after": ["a"]}, {"id": "a", "title": "First"}]
    loop.goal(f"result(outcome='replan', todos={todos}) if turn == 1 else write(todo, '')")

    assert loop.run() == "done"
    assert [(turn.todo, turn.result) for turn in loop.turns] == [
        ("t1", "replan"),
        ("t3", "success"),
        ("t2", "success"),
        ("t1", "success"),
    ]


def test_a_check_that_an_agent_proposes_runs_only_after_the_owner_saw_it(loop, project):
    ran = project.outside / "ran"
    todos = [{"title": "First", "check": f"touch {ran}"}]
    loop.goal(f"result(outcome='replan', todos={todos}) if turn == 1 else write(todo, '')")

    assert (loop.run(), ran.exists()) == ("ask", False)
    assert f"check: touch {ran}" in loop.state.gate("g1").attachments[0].text
    loop.answer(approve=True)
    assert (loop.run(), ran.exists()) == ("done", True)
    assert [turn.todo for turn in loop.turns] == ["t1", "t2", "t1"]


def test_proposals_with_a_cycle_are_named_and_none_is_added(loop):
    todos = [{"id": "a", "title": "A", "after": ["b"]}, {"id": "b", "title": "B", "after": ["a"]}]
    loop.goal(f"result(outcome='replan', todos={todos})")

    loop.run(once=True)

    assert "wait for each other" in loop.turns[0].reason
    assert len(loop.proofs) == 1


@pytest.mark.parametrize(
    "command",
    [
        "gate approve g1",
        "goal set --max-turns 999",
        "goal set --check true",
        "todo cancel t2",
        "goal merge",
        "run",
        "todo done t2",
    ],
)
def test_an_agent_cannot_act_as_the_owner_and_the_attempt_is_recorded(loop, command):
    loop.goal(
        command=f"loopx {command} 2> refusal; echo $? >> refusal", todos=["One", "Two"], max_turns=1
    )
    loop.kernel.apply_transition(lx.OpenGate("Go?", todo="t2"))

    loop.run()

    assert loop.landed("refusal").endswith(".\n1")
    assert (loop.state.gate("g1").state, set(loop.state.goal("g").settings)) == (
        "open",
        {"command", "max_turns"},
    )
    assert [e.actor for e in loop.state.evidence(kind="change.refused")] == ["agent:turn-1"]


def test_an_agent_can_ask_and_add_todos_through_the_command(loop):
    loop.goal(command="loopx todo add Later && loopx gate add 'May I?' && touch new", todos=["One"])

    loop.run(once=True)

    assert (loop.state.gate("g1").todo, loop.state.todo("t2").title) == ("t1", "Later")
    assert loop.state.todo("t1").progress.held_by == "turn-1"


def test_a_command_that_cannot_start_asks_the_owner_and_costs_no_turn(loop):
    loop.goal(command="no-such-agent")

    assert (loop.run(), loop.state.goal("g").spent.turns) == ("ask", 0)
    assert "no-such-agent" in loop.state.gate("g1").question


def test_an_agent_sees_no_hidden_variable(loop, monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", "hunter2hunter2")
    loop.goal(command="env > env", hide_env=["DEPLOY_*"])

    loop.run()

    assert "hunter2" not in loop.landed("env")


def test_a_proposal_that_comes_after_no_known_todo_fails_only_its_turn(loop):
    loop.goal("result(outcome='replan', todos=[{'title': 'A', 'after': ['nope']}])")

    assert loop.run() == "ask"
    assert "There is no todo 'nope'" in loop.turns[0].reason


def test_a_secret_is_redacted_before_it_is_cut(loop, project, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", secret := "Zq9" * 11)
    loop.goal(objective="x" * 50 + " " + secret, command="touch new")

    shown = project.loopx("run").stdout + project.loopx("export", "--public").stdout

    assert secret[:9] not in shown + project.git("log", "loopx/g")


def test_erasing_a_turn_takes_its_summary_from_the_handoff_too(loop, project):
    loop.goal("write('new', ''); result(summary='swordfish')").run()

    loop.kernel.apply_transition(lx.Erase(loop.state.evidence(kind="turn.finished")[0].id))

    assert "swordfish" not in project.loopx("export").stdout
