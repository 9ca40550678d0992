"""The morning review: read the work, drop a todo, have one revised, catch up, and hand it in."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import loopx_core as lx

# b builds on a's lines, c's check needs a's file, and d stands alone.
AGENT = """
if "<<<<<<<" in (text := Path("README.md").read_text()):
    write("README.md", "both\\n")
elif "The owner's review" in brief:
    write("revised", "")
elif todo == "b":
    write("a", "one\\ntwo\\n")
else:
    write("README.md" if todo == "d" else todo, "one\\n")
"""


@pytest.fixture
def night(loop):
    checks = {"c": {"check": "test -f a"}}
    todos = [lx.AddTodo("g", f"Do {id}", id=id, settings=checks.get(id, {})) for id in "abcd"]
    assert loop.goal(AGENT, todos=todos, check="true").run() == "done"
    return loop


def subjects(project, revisions="main..loopx/g"):
    return project.git("log", "--reverse", "--format=%s", revisions).split("\n")


def states(loop):
    return {todo.id: todo.state for todo in loop.state.todos("g")}


def test_a_merge_refuses_work_that_came_after_the_owners_last_look(night, project):
    project.loopx("goal", "diff", "--stat")
    night.kernel.apply_transition([lx.AddTodo("g", f"Do {id}", id=id) for id in "ef"])
    night.run()

    assert "This is new:\n  e  Do e\n  f  Do f\n" in project.loopx("goal", "merge", code=1).stderr
    project.loopx("goal", "diff", "--todo", "e")
    assert "This is new:\n  f  Do f\n" in project.loopx("goal", "merge", code=1).stderr
    assert not (project.root / "a").exists()

    project.loopx("goal", "diff", "--todo", "f")
    assert "Merged" in project.loopx("goal", "merge").stdout

    night.kernel.apply_transition(lx.AddTodo("g", "Do h", id="h"))
    night.run()
    assert "Merged" in project.loopx("goal", "merge").stdout, "A look holds for one merge."


def test_work_that_was_only_moved_or_reworded_needs_no_second_look(night, project):
    project.loopx("goal", "diff")
    project.loopx("todo", "reword", "a", "-m", "Write a")
    project.commit({"mine": ""})
    project.loopx("goal", "sync")

    assert "Merged" in project.loopx("goal", "merge").stdout


def test_the_diff_is_what_the_merge_brings(night, project):
    before = project.commit({"mine": ""})
    shown = project.loopx("goal", "diff").stdout

    project.loopx("goal", "merge")

    assert shown.strip() == project.git("diff", before, "HEAD")
    assert "would bring nothing" in project.loopx("goal", "diff").stdout


def test_the_diff_by_todo_names_each_with_its_proof(night, project):
    by_todo = project.loopx("goal", "diff", "--by-todo", "--stat").stdout
    one = project.loopx("goal", "diff", "--todo", "b", "--json").json

    assert [line for line in by_todo.splitlines() if "[" in line] == [f"{id} [checked] Do {id}" for id in "abcd"]  # fmt: skip
    assert one["files"] == [{"path": "a", "added": 1, "removed": 0}]
    assert "+two" in one["patch"]


def test_the_diff_shows_findings_and_only_names_a_huge_file(loop, project):
    class Fussy:
        def verify(self, work):
            yield lx.Finding("style", "It is plain.", lx.Weight.NOTE, path="small", line=1)

    loop.kernel.register("fussy", Fussy(), "verifier")
    loop.goal("write('small', 'x'); write('huge', 'line\\n' * 300_000)").run()

    shown = project.loopx("goal", "diff", "--color").stdout

    assert "Note: small:1: It is plain." in shown
    assert "\x1b[32m" in shown
    assert len(shown) < 2000


def test_dropping_a_todo_reopens_those_that_needed_it_and_says_so_first(night, project):
    dropped = project.loopx("todo", "cancel", "a")

    assert "will be open again: b, c." in dropped.stderr
    assert states(night) == {"a": "cancelled", "b": "open", "c": "open", "d": "done"}
    assert subjects(project) == ["Do d"]


def test_a_drop_that_the_owner_does_not_confirm_changes_nothing(night, project):
    head = night.state.head()

    with pytest.raises(lx.Refused):
        lx.drop_todo(night.kernel, "a", confirm=lambda others: False)

    assert night.state.head() == head


def test_dropped_work_comes_back_with_no_agent(night, project):
    lx.drop_todo(night.kernel, "d")
    assert (night.run(), subjects(project)) == ("done", ["Do a", "Do b", "Do c"])

    project.loopx("todo", "reopen", "d")

    assert (night.run(), night.landed("README.md")) == ("done", "one")
    assert night.state.goal("g").spent.turns == 4


def test_the_report_says_which_work_is_out_and_where_the_rest_is(night, project):
    lx.drop_todo(night.kernel, "c")

    todos = {todo.id: todo for todo in lx.report(night.kernel).goals[0].todos}

    assert "A merge does not bring that work" in todos["c"].reason
    assert todos["d"].commit == project.git("rev-parse", "loopx/g")


def test_merged_work_cannot_be_dropped(night, project):
    lx.merge_goal(night.kernel)

    assert "on main already" in project.loopx("todo", "cancel", "d", code=1).stderr
    assert states(night)["d"] == "done"


def test_a_revision_folds_into_the_todos_commit_and_the_others_follow_for_free(night, project):
    project.loopx("todo", "reopen", "a", "-m", "Add a file named revised.")

    assert night.run() == "done"

    brief = project.brief("turn-5")
    assert "Add a file named revised." in brief
    assert "+one" in brief
    assert sorted(subjects(project)) == ["Do a", "Do b", "Do c", "Do d"]
    part = lx.goal_diff(night.kernel).part("a")
    assert [file.path for file in lx.diff_files(night.kernel, part)] == ["a", "revised"]
    assert (night.landed("a"), night.state.goal("g").spent.turns) == ("one\ntwo", 5)


def test_sync_moves_the_goal_and_checks_it_there(night, project):
    mine = project.commit({"mine": ""})

    assert "is done there" in project.loopx("goal", "sync").stdout
    assert project.git("rev-parse", "loopx/g~4") == mine


def test_a_conflict_becomes_work_for_the_agent(night, project):
    project.commit({"README.md": "mine\n"})
    assert "loopx goal sync g" in project.loopx("goal", "merge", code=1).stderr

    assert "open again: d." in project.loopx("goal", "sync").stdout
    assert night.run() == "done"
    project.loopx("goal", "merge")

    assert (project.root / "README.md").read_text() == "both\n"


def test_a_conflict_in_the_owners_own_commit_becomes_a_todo(loop, project):
    loop.goal(AGENT).run()
    project.git("switch", "-q", "loopx/g")
    project.commit({"README.md": "on the branch\n"}, "Say more")
    project.git("switch", "-q", "main")
    project.commit({"README.md": "on main\n"})

    lx.sync_goal(loop.kernel)

    assert (loop.run(), loop.landed("README.md")) == ("done", "both")
    assert subjects(project) == ["Fix it", "Say more"]


def test_a_squash_is_one_commit_with_the_owners_message(night, project):
    before = project.git("rev-parse", "HEAD")
    editor = {"GIT_EDITOR": "sed -i '1s/.*/In my words/'"}

    project.loopx("goal", "merge", "--squash", "--edit", env=editor)

    assert subjects(project, f"{before}..") == ["In my words"]
    assert "- Do c" in project.git("log", "-1", "--format=%b")


def test_without_a_commit_the_work_is_staged(night, project):
    before = project.git("rev-parse", "HEAD")

    project.loopx("goal", "merge", "--no-commit")

    assert project.git("rev-parse", "HEAD") == before
    assert project.git("diff", "--cached", "--name-only").split() == ["README.md", "a", "c"]
    project.git("rm", "-qf", "c")
    project.git("commit", "-q", "--no-edit")
    assert "nothing to merge" in lx.merge_goal(night.kernel)


def test_the_agent_proposes_a_message_the_template_shapes_it_and_the_owner_edits_it(loop, project):
    agent = "write(todo, ''); result(commit_message='add a file\\n\\nLoopX-Todo: forged\\nWhy.')"
    loop.goal(agent, todos=["One", "Two"], commit_template="feat($todo): $subject\n\n$body").run()
    assert subjects(project) == ["feat(t1): add a file", "feat(t2): add a file"]
    assert "forged" not in project.git("log", "loopx/g")

    project.loopx("todo", "reword", "t1", "-m", "fix: mine")

    assert subjects(project) == ["fix: mine", "feat(t2): add a file"]
    assert [part.todo for part in lx.goal_diff(loop.kernel).parts] == ["t1", "t2"]


def test_the_owner_takes_a_todo_and_has_it_judged_from_its_workdir(loop, project):
    loop.goal("write('half', '')", todos=["One"], check="test -f half -a -f rest").run(once=True)
    project.write({"unrelated": ""})

    folder = Path(project.loopx("todo", "take", "t1", "--json").json["path"])
    assert loop.run(once=True) == "busy"
    project.loopx("todo", "done", "t1", code=1)
    (folder / "rest").touch()
    done = [sys.executable, "-m", "loopx_core", "todo", "done", "t1", "--json"]

    assert json.loads(subprocess.check_output(done, cwd=folder))["proof"] == "proven"
    assert project.git("diff", "--name-only", "main", "loopx/g").split() == ["half", "rest"]


def test_the_owner_hands_a_todo_back_and_the_agent_goes_on_from_there(loop, project):
    loop.goal("write('seen', Path('hint').read_text())", todos=["One"])
    (lx.take_todo(loop.kernel, "t1") / "hint").write_text("mine")

    project.loopx("todo", "release", "t1")

    assert (loop.run(), loop.landed("seen")) == ("done", "mine")


def test_parallel_jobs_each_have_a_name_and_a_port_in_every_program(loop, project):
    seen = project.outside / "seen"
    note = f'echo "$LOOPX_JOB $LOOPX_PORT" >> {seen}'
    agent = f"""
    import socket
    with socket.create_server(("127.0.0.1", int(os.environ["LOOPX_PORT"]))):
        os.system({note!r}); write("{project.outside}/" + todo, ""); write(todo, "")
        while not all(os.path.exists("{project.outside}/" + id) for id in ("t1", "t2")):
            time.sleep(0.02)
    """
    loop.goal(agent, todos=["One", "Two"], setup=note, check=note)

    assert loop.run(jobs=2) == "done"

    jobs = dict.fromkeys(seen.read_text().splitlines())
    assert sorted(line.split()[0] for line in jobs) == ["g-1", "g-2"]
    assert len({line.split()[1] for line in jobs}) == 2
