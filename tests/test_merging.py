"""What merges is what the owner reviewed, whatever they have done in git meanwhile."""

import os
import signal

import pytest

import loopx_core as lx

ONE_FILE_EACH = "write(todo, f'work of {todo}\\n')"


@pytest.fixture
def abc(loop):
    """Todos a, b and c have each landed a file of their name."""
    todos = [lx.AddTodo("g", f"Add {id}", id=id) for id in "abc"]
    assert loop.goal(ONE_FILE_EACH, todos=todos, check="true").run() == "done"
    return loop


def files(project, revision="HEAD"):
    return sorted(
        set(project.git("ls-tree", "-r", "--name-only", revision).split()) - {"README.md"}
    )


def unmerged(loop):
    return lx.goal_status(loop.state, "g").unmerged


def reachable(project):
    return project.git("rev-list", "--all").split()


@pytest.mark.parametrize("run_first", [True, False])
def test_a_todo_that_is_no_longer_done_is_out(abc, project, run_first):
    abc.kernel.apply_transition([lx.ReopenTodo("b"), lx.CancelTodo("b")])
    if run_first:
        assert abc.run() == "done"

    lx.merge_goal(abc.kernel)

    assert files(project) == files(project, "loopx/g") == ["a", "c"]


def test_the_owners_commits_on_the_branch_are_merged_and_checked(abc, project):
    project.git("switch", "-q", "loopx/g")
    project.git("revert", "--no-edit", "HEAD~1")
    project.commit({"fix": ""})
    project.git("switch", "-q", "main")
    abc.kernel.apply_transition(lx.EditGoal("g", settings={"check": "test -f fix -a ! -f b"}))

    assert lx.merge_goal(abc.kernel, "g") == "Merged g into main."
    assert files(project) == ["a", "c", "fix"]


def test_a_goal_that_the_owner_has_changed_by_hand_is_no_longer_proven(loop, project):
    loop.goal(ONE_FILE_EACH, check="test -f t1").run()
    project.git("switch", "-q", "loopx/g")
    project.commit({"mine": ""})
    project.git("switch", "-q", "main")

    lx.merge_goal(loop.kernel)

    assert loop.state.goal("g").proof == "checked"


def test_a_commit_that_the_owner_drops_from_the_branch_cancels_its_todo(abc, project):
    project.git("rebase", "-q", "--onto", "loopx/g~2", "loopx/g~1", "loopx/g")
    project.git("switch", "-q", "main")

    lx.merge_goal(abc.kernel)

    assert files(project) == ["a", "c"]
    assert [todo.state for todo in abc.state.todos("g")] == ["done", "cancelled", "done"]


def test_the_owners_commit_and_later_work_both_stay(loop, project):
    loop.goal(ONE_FILE_EACH, todos=["One", "Two", "Three"])
    loop.run(once=True)
    project.git("switch", "-q", "loopx/g")
    mine = project.commit({"mine": ""})

    loop.run(once=True)
    assert (project.git("rev-parse", "loopx/g"), "checked out" in loop.notices) == (mine, True)

    project.commit({"more": ""})
    project.git("switch", "-q", "main")
    loop.run()
    assert files(project, "loopx/g") == ["mine", "more", "t1", "t2", "t3"]


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_main_brought_into_the_branch_is_not_the_goals_work(abc, project, how):
    project.commit({"secret": "", "kept": ""})
    project.git("switch", "-q", "loopx/g")
    project.git(how, "-q", "main")
    project.git("switch", "-q", "main")
    lx.goal_diff(abc.kernel)
    project.git("rm", "-q", "secret")
    project.git("commit", "-q", "--amend", "--no-edit")

    lx.merge_goal(abc.kernel)

    assert files(project) == ["a", "b", "c", "kept"]


def test_a_secret_that_the_owner_amended_away_does_not_come_back(loop, project):
    leak = project.commit({"secret": "key", "app": ""})
    loop.goal(ONE_FILE_EACH, check="true").run()
    project.git("rm", "-q", "secret")
    project.git("commit", "-q", "--amend", "--no-edit")

    lx.merge_goal(loop.kernel)

    assert files(project) == ["app", "t1"]
    assert leak not in reachable(project)


def test_the_branch_that_a_goal_began_on_does_not_come_with_it(loop, project):
    project.git("switch", "-q", "-c", "try")
    project.commit({"wip": ""})
    loop.goal(ONE_FILE_EACH, check="true").run()
    project.git("switch", "-q", "main")

    lx.merge_goal(loop.kernel)

    assert files(project) == ["t1"]


def test_merged_is_said_of_the_branch_at_hand(abc, project):
    project.git("switch", "-q", "-c", "side")
    lx.merge_goal(abc.kernel)
    assert not unmerged(abc)
    project.git("switch", "-q", "main")

    assert "goal merge g" in project.loopx("status").stdout
    assert lx.merge_goal(abc.kernel) == "Merged g into main."
    assert files(project) == ["a", "b", "c"]


WAYS_IN = {
    "merge": [("merge", "-q", "--no-edit", "loopx/g")],
    "squash": [("merge", "-q", "--squash", "loopx/g"), ("commit", "-q", "--no-edit")],
    "squash with own words": [("merge", "-q", "--squash", "loopx/g"), ("commit", "-qm", "Mine")],
    "cherry-pick": [("cherry-pick", "..loopx/g")],
    "rebase": [("rebase", "-q", "loopx/g")],
}


@pytest.mark.parametrize("way", WAYS_IN)
def test_work_that_is_in_is_seen_and_what_the_owner_then_removes_stays_out(abc, project, way):
    project.commit({"mine": ""})
    for command in WAYS_IN[way]:
        project.git(*command)
    project.git("rm", "-q", "b")
    project.commit({"a": "edited since"})

    assert not unmerged(abc)
    assert "nothing to merge" in lx.merge_goal(abc.kernel)

    abc.kernel.apply_transition(lx.AddTodo("g", "Add d", id="d"))
    abc.run()
    assert files(project, "loopx/g") == ["a", "c", "d", "mine"]
    lx.merge_goal(abc.kernel)
    assert (project.root / "a").read_text() == "edited since"
    assert files(project) == ["a", "c", "d", "mine"]


def test_a_squash_is_seen_in_a_file_that_the_owner_changed_too(loop, project):
    project.commit({"text": "\n".join("abcdefghij")})
    loop.goal(
        "edit('text', 'a', 'A') if turn == 1 else edit('text', 'b', 'B')", todos=["1", "2"]
    ).run()
    project.commit({"text": "\n".join("abcdefghiJ")})
    project.git("merge", "-q", "--squash", "loopx/g")
    project.git("commit", "-qm", "Mine")

    assert not unmerged(loop)


def test_only_what_was_not_picked_is_merged(abc, project):
    project.git("cherry-pick", "loopx/g~1")
    project.git("revert", "--no-edit", "HEAD")

    assert unmerged(abc)
    lx.merge_goal(abc.kernel)
    assert files(project) == ["a", "c"]


def test_a_merged_commit_that_the_owner_rebased_away_stays_out(abc, project):
    lx.merge_goal(abc.kernel)
    project.git("rebase", "-q", "--onto", "HEAD~2", "HEAD~1")

    assert not unmerged(abc)
    assert "You took b off this branch" in lx.merge_goal(abc.kernel)
    assert files(project) == ["a", "c"]


def test_a_merged_commit_that_the_owner_amended_is_not_merged_again(loop, project):
    loop.goal("write('app', ''); write('secret', '')").run()
    lx.merge_goal(loop.kernel)
    project.git("rm", "-q", "secret")
    project.git("commit", "-q", "--amend", "-m", "In my words")

    assert "nothing to merge" in lx.merge_goal(loop.kernel)


def test_a_merge_that_was_undone_can_be_made_again(abc, project):
    before = project.commit({"mine": ""})
    lx.merge_goal(abc.kernel, squash=True)
    assert not unmerged(abc)
    project.git("reset", "-q", "--hard", before)

    assert unmerged(abc)
    lx.merge_goal(abc.kernel)
    assert files(project) == ["a", "b", "c", "mine"]


def test_the_agent_does_not_work_on_a_base_that_the_owner_rewrote(loop, project):
    project.commit({"secret": ""})
    loop.goal("write(todo, str(os.path.exists('secret')))", todos=["One", "Two"]).run(once=True)
    project.git("rm", "-q", "secret")
    project.git("commit", "-q", "--amend", "--allow-empty", "--no-edit")

    loop.run()

    assert (loop.landed("t2"), files(project, "loopx/g")) == ("False", ["t1", "t2"])


@pytest.mark.parametrize("in_place", [False, True])
def test_a_goal_stays_with_its_checkout(loop, project, in_place):
    other = project.outside / "other"
    project.git("worktree", "add", "-q", "-b", "other", str(other))
    project.commit({"only-on-main": ""})
    with lx.Kernel.open(other) as there:
        settings = {"command": "ls > seen", "in_place": in_place}
        there.apply_transition(lx.AddGoal("Look", id="g", settings=settings))

    assert loop.run() == "done"

    assert loop.landed("seen").split() == ["README.md", "seen"]
    assert ((other / "seen").exists(), (project.root / "seen").exists()) == (in_place, False)


def everything(project):
    tree = {p: p.read_bytes() for p in project.root.rglob("*") if p.is_file() and ".git" not in p.parts and ".loopx" not in p.parts}  # fmt: skip
    return tree, project.git("ls-files", "--stage"), project.git("for-each-ref")


@pytest.fixture
def half_way(loop, project):
    """A goal that changes three files, of which the second goes through a filter that can fail."""
    broken = project.outside / "broken"
    project.git("config", "filter.odd.clean", "cat")
    project.git("config", "filter.odd.smudge", f"test ! -f {broken} && cat")
    project.git("config", "filter.odd.required", "true")
    project.commit({".gitattributes": "b filter=odd\n", "a": "old", "b": "old", "z": "old"})
    loop.goal("write('a', 'new'); write('b', 'new'); write('new/file', ''); os.remove('z')").run()
    project.write({"notes": "mine", "README.md": "staged"})
    project.git("add", "README.md")
    return broken


def test_a_filter_that_fails_half_way_changes_nothing(loop, project, half_way):
    half_way.touch()
    before = everything(project)

    refused = project.loopx("goal", "merge", code=1)

    assert "Nothing was changed" in refused.stderr
    assert everything(project) == before
    half_way.unlink()
    project.loopx("goal", "merge")
    assert (project.root / "b").read_text() == "new"


def test_git_killed_half_way_changes_nothing(loop, project, half_way):
    project.git("config", "filter.odd.smudge", "kill -9 $PPID; cat")
    before = everything(project)

    project.loopx("goal", "merge", code=1)

    assert everything(project) == before
    assert not (project.root / ".git/index.lock").exists()


def test_loopx_killed_while_git_fails_changes_nothing(loop, project, half_way):
    reached, go_on = project.outside / "reached", project.outside / "go-on"
    waits = f"touch {reached}; until test -f {go_on}; do sleep 0.05; done; false"
    project.git("config", "filter.odd.smudge", waits)
    before, merging = everything(project), project.start("goal", "merge")
    lx.testing.wait_until(reached.exists)

    os.kill(merging.pid, signal.SIGKILL)
    go_on.touch()

    lx.testing.wait_until(lambda: not (project.root / ".git/loopx-merge").exists())
    assert everything(project) == before


@pytest.mark.parametrize(
    ("lock", "advice"),
    [("index.lock", "rm '"), ("refs/heads/main.lock", "merge again"), ("MERGE_HEAD", "--abort")],
)
def test_a_busy_repository_gets_the_cause_and_is_unchanged(abc, project, lock, advice):
    before = everything(project)
    (project.root / ".git" / lock).write_text(project.git("rev-parse", "HEAD"))

    assert advice in project.loopx("goal", "merge", code=1).stderr
    assert everything(project) == before


def test_a_merge_on_the_goals_own_branch_is_refused(abc, project):
    project.git("switch", "-q", "loopx/g")

    assert unmerged(abc)
    assert "git switch main" in project.loopx("goal", "merge", code=1).stderr


def test_work_that_has_changed_since_the_review_is_not_merged(abc, project):
    reviewed = lx.goal_diff(abc.kernel).head
    lx.drop_todo(abc.kernel, "b")

    with pytest.raises(lx.Refused, match="changed since you looked"):
        lx.merge_goal(abc.kernel, head=reviewed)
