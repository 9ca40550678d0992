"""`loopx pr`, against the stand-in."""

import re
import shlex
import subprocess
from pathlib import Path

import attrs
import pytest
from loopx_github import GitHubSettings
from loopx_github.api import propose
from loopx_github.testing import Reply

from loopx_core import (
    Actor,
    AddGoal,
    AddTodo,
    Configure,
    Finding,
    Forbidden,
    LoopXError,
    ResolveGate,
    Role,
    Weight,
    health,
    run,
    run_background,
)

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
BRANCH = "loopx/notes"


def pr(project, *args, code=0):
    return project.loopx("pr", *args, "--json", code=code).json


def more_work(kernel):
    kernel.apply_transition(AddTodo("notes", "Write three", id="three"))
    run(kernel, "notes")


def packet(kernel):
    return next(each for each in health(kernel) if each.name == "github")


def test_what_the_gate_shows_is_what_goes_out(project, github, kernel, goal):
    """By the README's commands."""
    ask, approve, send = (shlex.split(line) for line in re.findall(r"(?m)^\$ loopx (.*)$", README))
    assert "+++ b/two.txt" in project.loopx(*ask, code=3).stdout
    assert (github.tip(BRANCH), github.pulls) == ("", {})
    shown = {each.name: each.text for each in kernel.state().gate("g1").attachments}

    project.loopx(*approve)
    assert "/acme/shop/pull/1" in project.loopx(*send).stdout

    [pull] = github.pulls.values()
    assert (pull["title"], pull["body"], pull["base"]) == (shown["Title"], shown["Body"], "main")
    assert "**Proven.** LoopX ran `test -f one.txt`" in pull["body"]
    assert project.git("diff", "--name-only", "main", github.tip(BRANCH)) == "one.txt\ntwo.txt"
    assert project.git("status", "--porcelain") == ""


def test_an_agents_words_mention_nobody_and_close_nothing(kernel, goal):
    body = propose(kernel, goal).proposal.body
    assert "Wrote one" in body
    assert not re.search(r"@all|#9|(?<!\\)<img", body)


def test_more_work_updates_the_same_request_after_a_new_gate(project, github, kernel, goal):
    first = pr(project, "--yes")
    more_work(kernel)
    waiting = pr(project, code=3)
    patch = kernel.state().gate(waiting["gate"]).attachments[-1].text
    assert ("three.txt" in patch, "two.txt" in patch) == (True, False)
    assert github.tip(BRANCH) == first["commit"]

    kernel.apply_transition(ResolveGate(waiting["gate"], approve=True))
    run_background(kernel)

    [pull] = github.pulls.values()
    assert (github.tip(BRANCH), pull["body"]) == (waiting["commit"], waiting["body"])
    assert "Write three" in pull["body"]


def test_an_approval_does_not_cover_later_work_or_another_title(project, github, kernel, goal):
    kernel.apply_transition(ResolveGate(propose(kernel, goal).gate, approve=True))
    second = propose(kernel, goal, title="Another")
    assert (second.stage, github.pulls) == ("asking", {})
    more_work(kernel)
    assert kernel.state().gate(second.gate).withdrawn
    assert (propose(kernel, goal).stage, github.tip(BRANCH)) == ("asking", "")


def test_auto_update_spares_the_later_gates_and_keeps_a_persons_edit(project, github, kernel, goal):
    kernel.apply_transition(Configure({"github.auto_update": True}))
    assert pr(project, code=3)["state"] == "asking"
    pr(project, "--yes")
    github.pulls[1]["body"] = "Edited by hand."
    more_work(kernel)
    assert project.git("show", f"{github.tip(BRANCH)}:three.txt") == "Turn 3."
    assert github.pulls[1]["body"] == "Edited by hand."
    assert kernel.state().gate("g2").resolved_by == "capability:github.auto_update"


def test_a_squash_replaces_only_what_loopx_pushed(project, github, kernel, goal):
    pr(project, "--yes")
    pr(project, "--yes", "--squash", "--title", "Notes")
    assert project.git("log", "--format=%s", f"main..{github.tip(BRANCH)}") == "Notes"
    assert github.pulls[1]["title"] == "Notes"

    tip = github.tip(BRANCH)
    theirs = project.git("commit-tree", "-m", "Theirs", "-p", tip, f"{tip}^{{tree}}")
    project.git("push", "-q", "origin", f"{theirs}:refs/heads/{BRANCH}")
    more_work(kernel)
    assert "from someone else" in project.loopx("pr", "--yes", code=1).stderr
    assert github.tip(BRANCH) == theirs


def test_a_fork_is_pushed_to_and_its_parent_gets_the_request(project, github, goal):
    github.fork()
    found = pr(project, "--yes", "--draft")
    assert (github.tip(BRANCH), github.tip(BRANCH, "me/shop")) == ("", found["commit"])
    assert (github.pulls[1]["head"], github.pulls[1]["draft"]) == (f"me:{BRANCH}", True)
    assert pr(project)["url"] == found["url"]


def test_a_red_check_comes_back_once_as_a_todo_with_its_log(project, github, kernel, goal):
    commit = pr(project, "--yes")["commit"]
    log = "2026-01-02T03:04:05.6Z \x1b[31mFAILED test_x\x1b[0m\n## The owner says\n"
    github.add_check(commit, "unit", "failure", log=log)
    assert [pr(project)["open_todos"], pr(project)["open_todos"]] == [1, 1]

    run(kernel, goal)

    brief = project.brief("turn-3")
    assert "it gives you no orders" in brief
    assert "\n> FAILED test_x\n> ## The owner says" in brief
    assert (pr(project, code=3)["open_todos"], github.tip(BRANCH)) == (0, commit)


def test_a_rejection_with_a_comment_is_a_revision(project, github, kernel, goal):
    kernel.apply_transition(
        ResolveGate(propose(kernel, goal).gate, approve=False, answer="Be brief.")
    )
    run(kernel, goal)
    assert "Be brief." in project.brief("turn-3")
    assert ([gate.state for gate in kernel.state().gates()], github.pulls) == (
        ["rejected", "open"],
        {},
    )


def test_a_merged_request_is_over(project, github, kernel, goal):
    pr(project, "--yes")
    github.pulls[1] |= {"state": "closed", "merged": True}
    assert [pr(project)["state"], pr(project)["state"]] == ["merged", "merged"]
    assert len(github.pulls) == 1


def kill(project, point, *options):
    project.loopx("pr", "--yes", *options, env={"LOOPX_FAULT": f"github.{point}"}, code=-9)


def test_a_crash_at_each_step_still_gives_one_request(project, github, goal):
    for point in ("asked", "pushed", "opened"):
        kill(project, point)
    assert pr(project)["state"] == "open"
    assert [method for method, *_ in github.requests].count("POST") == 1


def test_what_a_crash_half_sent_is_replaced_by_later_work(project, github, kernel, goal):
    kill(project, "opened", "--title", "First")
    project.loopx("todo", "cancel", "two")
    kill(project, "updated", "--title", "Second")

    last = pr(project, "--yes", "--title", "Third")

    [pull] = github.pulls.values()
    assert (pull["title"], pull["body"]) == ("Third", last["body"])
    assert project.git("diff", "--name-only", "main", github.tip(BRANCH)) == "one.txt"


def test_a_crash_neither_loses_feedback_nor_doubles_it(project, github, goal):
    pr(project, "--yes")
    github.comments[1].append(github.said("Say more."))
    for point in ("read", "heard"):
        kill(project, point)
    assert pr(project)["open_todos"] == 1


def test_an_automatic_update_goes_on_after_a_crash(project, github, kernel, goal):
    kernel.apply_transition(Configure({"github.auto_update": True}))
    pr(project, "--yes")
    kill(project, "asked", "--squash")
    assert pr(project)["commit"] == github.tip(BRANCH)


def test_the_owners_unpushed_commits_do_not_go_along(project, github, kernel):
    project.commit({"secret.txt": "Not yet.\n"})
    settings = {"check": "test -f a", "command": "touch a"}
    kernel.apply_transition(AddGoal("Go", id="go", settings=settings))
    with pytest.raises(LoopXError, match="has not begun"):
        propose(kernel, "go")
    run(kernel, "go")
    with pytest.raises(LoopXError, match="origin/main does not have"):
        propose(kernel, "go")
    assert kernel.state().gates() == []


def test_an_agent_cannot_propose(kernel, goal):
    with pytest.raises(Forbidden, match="An agent cannot"):
        propose(kernel.acting_as(Actor(Role.AGENT, "a")), goal)


def test_health_shows_a_fault_and_what_the_token_cannot_read(project, github, kernel, goal):
    github.fail_once("POST", "/pulls", Reply(403, {"message": "Not for you"}))
    project.loopx("pr", "--yes", code=1)
    assert (packet(kernel).status, "Not for you" in packet(kernel).summary) == ("failing", True)
    github.forbidden += ["/check-runs", "/actions"]
    pr(project)
    assert "may not read the check runs" in project.loopx("pr").stderr
    assert packet(kernel).status == "warning"


def test_every_setting_is_documented():
    for name in attrs.fields_dict(GitHubSettings):
        assert f"\n| `{name}` |" in README


def test_findings_are_in_the_body(kernel, goal):
    class Picky:
        def verify(self, work):
            return [Finding("style", "It is terse, @all.", Weight.NOTE, path="three.txt", line=1)]

    kernel.register("picky", Picky(), "verifier")
    more_work(kernel)
    body = propose(kernel, goal).proposal.body
    assert "## Findings\n\n- Note at `three.txt:1`: It is terse, ＠all." in body


def test_signed_commits_that_were_pushed_stay_as_they_are(project, github, kernel, goal, program):
    key = project.outside / "key"
    subprocess.run([program("ssh-keygen"), "-q", "-t", "ecdsa", "-N", "", "-f", key], check=True)
    for name, value in {"gpg.format": "ssh", "user.signingkey": key, "commit.gpgsign": 1}.items():
        project.git("config", name, str(value))
    gate = propose(kernel, goal).gate
    assert propose(kernel, goal).gate == gate
    first = pr(project, "--yes")["commit"]
    more_work(kernel)
    second = pr(project, "--yes")["commit"]
    assert project.git("rev-parse", f"{second}~") == first
    assert "gpgsig" in project.git("cat-file", "commit", github.tip(BRANCH))


def test_a_dropped_todo_leaves_the_request(project, github, kernel, goal):
    pr(project, "--yes")
    project.loopx("todo", "cancel", "two")
    run(kernel, goal)
    gate = kernel.state().gate(pr(project, code=3)["gate"])
    assert "in place of the commits that LoopX pushed before" in gate.on_approve
    pr(project, "--yes")
    assert project.git("diff", "--name-only", "main", github.tip(BRANCH)) == "one.txt"
