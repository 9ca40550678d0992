"""Todos that are claimed and finished outside a turn."""

import pytest

import loopx_core as lx


def test_todo_done_runs_the_check_and_keeps_the_claim_until_it_passes(loop, project):
    loop.calc(todos=["Fix"])
    token = project.loopx("todo", "claim", "--as", "me", "--json").json["token"]

    assert "not done" in project.loopx("todo", "done", "t1", "--token", token, code=1).stderr
    project.commit({"calc.py": "def add(a, b):\n    return a + b\n"})
    done = project.loopx("todo", "done", "t1", "--token", token, "--json").json

    assert (done["state"], done["proof"]) == ("done", "proven")
    goal = loop.state.goal("g")
    assert (goal.state, goal.spent.turns, goal.unmerged) == ("done", 0, False)


def test_the_loop_goes_on_from_outside_work_and_merges_into_the_dirty_checkout(loop, project):
    loop.goal(
        "write('one', Path('one').read_text() + ' and more')",
        todos=["One", "Two", "Three"],
        check="grep -q more one",
    )
    for todo, name in (("t1", "one"), ("t2", "two")):
        project.write({name: "mine"})
        assert (
            lx.submit(loop.kernel, todo, result=lx.TurnResult(summary="By hand")).proof == "claimed"
        )

    assert loop.run() == "done"
    lx.merge_goal(loop.kernel)

    assert "By hand" in project.brief("turn-3")
    assert (project.root / "one").read_text() == "mine and more"
    assert project.git("status", "--porcelain") == ""


def test_outside_work_is_merged_with_what_the_loop_landed(loop, project):
    loop.goal("write('agents', '')", todos=["One", "Two"], check="test -f agents -a -f mine")
    loop.run(once=True)
    project.write({"mine": ""})

    assert lx.submit(loop.kernel, "t2").proof == "proven"
    assert not (project.root / "agents").exists()


def test_unfinished_outside_work_is_where_the_next_turn_starts(loop, project):
    loop.goal("write('half', Path('half').read_text() + '2')", todos=["One"])
    project.write({"half": "1"})
    lx.submit(loop.kernel, "t1", result=lx.TurnResult(outcome=lx.Outcome.PROGRESS))

    assert (loop.run(), loop.landed("half")) == ("done", "12")


def test_a_todo_behind_a_gate_cannot_be_claimed_or_finished_and_others_go_on(loop, project):
    loop.goal(todos=["One", "Two"])
    project.loopx("gate", "add", "Sure?", "--todo", "t1")

    for command in (("claim", "t1", "--as", "me"), ("done", "t1")):
        assert "gate g1" in project.loopx("todo", *command, code=1).stderr
    assert project.loopx("todo", "claim", "--as", "me", "--json").json["id"] == "t2"
    project.loopx("todo", "claim", "--as", "me", code=5)


def test_a_holder_who_comes_back_after_its_lease_is_refused(loop, project):
    loop.goal(todos=["One"])
    late = lx.claim_todo(loop.kernel, "first", seconds=0.001).claim.token
    current = project.loopx("todo", "claim", "--as", "second", "--json").json["token"]

    assert "stale" in project.loopx("todo", "done", "t1", "--token", late, code=1).stderr
    assert "held by second" in project.loopx("todo", "done", "t1", code=1).stderr
    project.loopx("todo", "done", "t1", "--token", current)


def test_sixteen_processes_never_hold_one_todo_twice(loop, project):
    loop.goal(todos=[str(n) for n in range(12)])

    processes = [project.start("todo", "claim", "--as", f"agent-{n}") for n in range(16)]
    outputs = [process.communicate() for process in processes]

    assert sorted(process.returncode for process in processes) == [0] * 12 + [5] * 4
    assert len({out.split()[0] for out, _ in outputs if out}) == 12
    assert not any("locked" in err for _, err in outputs)


def test_a_merge_names_the_edits_in_its_way_before_it_runs_the_check(loop, project):
    runs = project.outside / "runs"
    loop.goal("write('README.md', 'Theirs')", check=f"echo >> {runs}").run()
    before = runs.read_text()
    project.write({"README.md": "Mine", "unrelated": ""})

    with pytest.raises(lx.Refused, match=r"your uncommitted README\.md\.\n"):
        lx.merge_goal(loop.kernel)
    assert runs.read_text() == before


def test_a_merge_takes_no_copy_of_the_owners_untracked_files(loop, project):
    loop.goal("write('new', '')", check="true").run()
    project.write({"private": "Mine alone"})

    lx.merge_goal(loop.kernel)

    with pytest.raises(lx.GitError):
        lx.git("cat-file", "-e", project.git("hash-object", "private"), cwd=loop.state.snapshots)
