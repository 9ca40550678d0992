"""The morning review of eight todos, by commands and in the browser.

In any repository, `t5` is dropped, `t2` is revised, which `t3` needs, and `t7` conflicts with main.
"""

from collections.abc import Mapping
from typing import NamedTuple

from playwright.sync_api import expect

from loopx_core import run

GOAL, BRANCH = "night", "loopx/night"
COMMENT, TITLE = "Say this more plainly.", "The night's work"
LOG = "FAILED the spelling check\n"


class Story(NamedTuple):
    """`t2` wrote `line` in the file `revised`, and `t5` the file `dropped`. Main gets `moved`."""

    revised: str
    line: str
    dropped: str
    moved: Mapping[str, str]


def move_main(project, story):
    project.commit(story.moved, "Meanwhile, on main")
    project.git("push", "-q", "origin", "main")


def by_commands(project, github, story, loopx):
    assert loopx("goal", "diff", "--by-todo", "--stat").stdout.count("[proven]") == 8
    assert f"+{story.line}" in loopx("goal", "diff", "--todo", "t2").stdout
    loopx("todo", "cancel", "t5")
    said = loopx("todo", "reopen", "t2", "-m", f"{story.revised}: {COMMENT}")
    assert "will be open again: t3" in said.stderr
    assert f"Read it: loopx goal diff {GOAL}" in loopx("run").stdout

    move_main(project, story)
    assert "loopx goal sync" in loopx("goal", "diff", "--stat").stdout
    assert "open again: t7" in loopx("goal", "sync").stdout
    loopx("run")

    loopx("pr", "--squash", "--title", TITLE, code=3)
    assert github.pulls == {}
    loopx("gate", "approve", "g1")
    assert "/pull/1" in loopx("pr").stdout
    github.add_check(github.tip(BRANCH), "spelling", "failure", log=LOG)
    assert "To do, t9: Answer the pull request" in loopx("pr").stdout


def in_the_browser(project, github, story, kernel, page, look):
    """`look(name)` is called wherever there is something new to see."""

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    todos, outside = page.get_by_role("navigation", name="Todos"), page.locator("#outside")
    page.reload()
    page.get_by_role("link", name="Read the work").click()
    expect(todos.locator("i.proven")).to_have_count(8)
    expect(page.locator(".file .added").first).to_be_visible()
    look("whole")

    todos.get_by_role("link", name="t5").click()
    press("Drop")
    expect(outside).to_contain_text("Dropped")

    page.locator(f"#tree a:has-text('{story.revised.rpartition('/')[2]}')").first.click()
    page.locator("tr.added", has_text=story.line).get_by_role("button").click()
    page.get_by_label("What should change here").fill(COMMENT)
    look("commenting")
    press("Add the comment")
    expect(page.locator("tr.added:has(+ tr .comment)")).to_contain_text(story.line)
    look("commented")
    press("Send to the agent…")
    look("revising")
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    press("Send it back")
    expect(outside).to_contain_text("t3")
    assert questions == ["Without the work of t2, t3 will be open again. Go on?"]
    run(kernel)

    move_main(project, story)
    page.get_by_role("link", name="Review it as it is now").click()
    expect(page.locator("#conflicts")).to_contain_text(next(iter(story.moved)))
    look("conflict")
    press("Sync with main")
    expect(outside).to_contain_text("t7")
    run(kernel)
    expect(todos.get_by_role("link")).to_have_count(1 + 7)
    look("changed")
    page.get_by_role("link", name="Review it as it is now").click()

    press("Pull request…")
    page.locator("#propose").get_by_label("Title").fill(TITLE)
    page.locator("#propose").get_by_label("As one commit").check()
    press("Show what would go out")
    expect(page.get_by_role("heading", level=1)).to_contain_text("open a pull request")
    look("gate")
    assert github.pulls == {}
    press("Approve")
    expect(page.locator("#request")).to_contain_text("Pull request 1 is open")
    github.add_check(github.tip(BRANCH), "spelling", "failure", log=LOG)
    press("Fetch checks and reviews")
    expect(outside).to_contain_text("t9")
    look("red")


def assert_delivered(project, github, story, kernel):
    tip, state = github.tip(BRANCH), kernel.state()
    assert [pull["title"] for pull in github.pulls.values()] == [TITLE]
    assert project.git("log", "--format=%s", f"main..{tip}") == TITLE
    changed = project.git("diff", "--name-only", "main", tip).split("\n")
    assert (story.revised in changed, story.dropped in changed) == (True, False)
    assert story.line not in project.git("show", f"{tip}:{story.revised}")
    assert "<<<<<<<" not in project.git("diff", "main", tip)
    assert COMMENT in project.brief(state.todo("t2").progress.last_turn)
    assert [todo.id for todo in state.todos(GOAL) if not todo.finished] == ["t9"]
    assert project.git("status", "--porcelain") == ""
    run(kernel, once=True)
    assert f"> {LOG}" in project.brief(state.todo("t9").progress.last_turn)
