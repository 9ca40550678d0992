"""Goals that the release left in any state carry on, and merge."""

import signal
from functools import partial

import pytest

import loopx_core as lx
from tests import released

AGENT = "touch $LOOPX_TODO"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture
def old(release, project):
    return partial(released.loopx, release, project)


def add_goal(old, *todos, command=AGENT, check="true"):
    old("goal", "add", "Go", "--id", "g", "--command", command, "--check", check)
    for todo in todos:
        old("todo", "add", todo, "--id", todo)


def merged_files(project):
    project.loopx("goal", "merge")
    with project.kernel() as kernel:
        lx.verify(kernel)
    return project.git("ls-files").split()[1:]


def test_a_done_goal_merges_without_what_the_owner_took_back(old, project):
    project.commit({"secret": ""})
    add_goal(old, "a", "b", "c")
    old("run")
    old("todo", "reopen", "b")
    old("todo", "cancel", "b")
    project.git("rm", "-q", "secret")
    project.git("commit", "-q", "--amend", "--allow-empty", "--no-edit")
    project.git("switch", "-q", "loopx/g")
    project.commit({"fix": ""})
    project.git("switch", "-q", "main")

    assert merged_files(project) == ["a", "c", "fix"]


def test_a_merged_goal_is_merged_and_can_go_on(old, project):
    add_goal(old, "a")
    old("run")
    old("goal", "merge")

    assert project.loopx("goal", "show", "--json").json["unmerged"] is False
    project.loopx("todo", "add", "b", "--id", "b")
    project.loopx("run")
    assert merged_files(project) == ["a", "b"]


def test_a_turn_that_was_killed_keeps_its_work(old, project):
    add_goal(old, "a", "b", command="touch $LOOPX_TODO $LOOPX_TURN")
    old("run", "--once", code=5)
    old("run", code=-signal.SIGKILL, LOOPX_FAULT="turn.ran")

    project.loopx("run")

    assert merged_files(project) == ["a", "b", "turn-1", "turn-2", "turn-3"]


def test_an_approval_of_test_edits_holds(old, project):
    project.commit({"test_it.sh": "false"})
    add_goal(
        old, command="echo true > test_it.sh; touch fixed", check="sh test_it.sh && test -f fixed"
    )
    old("run", code=3)

    project.loopx("gate", "approve", "g1")
    project.loopx("run")

    assert merged_files(project) == ["fixed", "test_it.sh"]
    assert len(project.loopx("gate", "list", "--all", "--json").json) == 1


def test_a_claimed_todo_can_be_finished(old, project):
    add_goal(old, "a")
    token = old("todo", "claim", "a", "--as", "me").split()[-1]
    project.write({"mine": ""})

    project.loopx("todo", "done", "a", "--token", token)

    assert project.git("ls-tree", "--name-only", "loopx/g").split() == ["README.md", "mine"]
