"""A click means what the owner saw, and a button does what it says."""

import pytest
from loopx_workspace import Pages
from loopx_workspace.testing import Workspace
from playwright.sync_api import expect

from loopx_core import AddGoal, AddTodo, EditTodo, OpenGate, SetGoalState, SteerGoal, run

# The test sets the page's clock, so "300 ms later" holds however busy the machine is.
SLOW_DOUBLE_CLICK, LONG_AFTER = 450, 2000


@pytest.fixture
def frozen(page):
    """The page, whose timers run only when the test says so. Open an address after this."""
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    return page


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def states(kernel):
    return [gate.state for gate in kernel.state().gates()]


def test_a_double_click_does_not_answer_the_gate_that_moves_up(kernel, workspace, frozen):
    kernel.apply_transition([OpenGate("Rename it?"), OpenGate("Drop the database?")])
    frozen.goto(workspace.url())
    frozen.clock.run_for(LONG_AFTER)
    approve = frozen.get_by_role("button", name="Approve")
    place = middle(approve.first)
    frozen.mouse.click(*place)
    expect(frozen.locator("#toast")).to_contain_text("Gate g1 is approved")
    assert middle(approve) == place
    frozen.clock.run_for(SLOW_DOUBLE_CLICK)
    frozen.mouse.click(*place)
    expect(frozen.locator("#toast")).to_contain_text("nothing was done")
    assert states(kernel) == ["approved", "open"]

    frozen.clock.run_for(LONG_AFTER)
    frozen.mouse.click(*place)
    expect(approve).to_have_count(0)
    assert states(kernel) == ["approved", "approved"]


def test_a_page_that_has_only_just_opened_takes_no_click(kernel, workspace, frozen, at):
    kernel.apply_transition(OpenGate("Drop the database?"))
    frozen.goto(workspace.url(f"{at}/gates/g1"))
    frozen.mouse.click(*middle(frozen.get_by_role("button", name="Approve")))
    expect(frozen.locator("#toast")).to_contain_text("nothing was done")
    assert states(kernel) == ["open"]


def test_a_button_that_changes_under_the_focus_takes_no_key(kernel, workspace, frozen, goal):
    frozen.goto(workspace.url(goal))
    frozen.clock.run_for(LONG_AFTER)
    frozen.get_by_role("button", name="Pause").press("Enter")
    expect(frozen.locator("#toast")).to_contain_text("paused")
    frozen.keyboard.press("Enter")
    expect(frozen.locator("#toast")).to_contain_text("nothing was done")
    assert kernel.state().goal().state == "paused"


@pytest.mark.parametrize(
    ("change", "button"),
    [
        (EditTodo("t1", title="Something else"), "Cancel t1"),
        (SetGoalState("ship", "paused"), "Stop"),
    ],
)
def test_an_action_on_what_has_changed_unseen_is_refused(
    kernel, workspace, page, goal, change, button
):
    page.on("dialog", lambda dialog: dialog.accept())
    page.route("**/events", lambda route: None)  # The page hears of no commit.
    page.goto(workspace.url(goal))
    kernel.apply_transition(change)
    head = kernel.state().head()
    page.get_by_role("button", name=button).click()
    expect(page.locator("#toast")).to_contain_text("has changed since this page showed it")
    assert kernel.state().head() == head


def test_work_that_landed_after_the_page_was_drawn_is_not_merged(project, kernel, workspace, page):
    settings = {"command": "echo 1 > $LOOPX_TODO", "check": "test -f t1"}
    kernel.apply_transition(AddGoal("Work", id="work", settings=settings))
    run(kernel)
    page.route("**/events", lambda route: None)
    page.reload()
    kernel.apply_transition(AddTodo("work", "More"))
    run(kernel)
    page.get_by_role("button", name="Merge").click()
    expect(page.locator("#toast")).to_contain_text("The goal's work has changed")
    assert not (project.root / "t1").exists()


def test_a_gates_row_says_what_each_button_does(kernel, page, goal):
    effects = {"on_approve": "It tries again.", "on_reject": "The goal stops."}
    kernel.apply_transition(
        [
            OpenGate("No turn can run.", kind="setup", goal="ship", **effects),
            OpenGate("Post it?", kind="blog.post", on_reject="The draft is deleted."),
        ]
    )
    expect(page.locator("#needs")).to_contain_text("Reject: The draft is deleted.")
    page.get_by_role("button", name="Stop the goal").click()
    expect(page.locator("#toast")).to_have_text("Gate g1 is rejected. The goal stops.")


def test_a_todo_is_edited(kernel, workspace, page, goal, at, axe):
    page.goto(workspace.url(f"{at}/todos/t2"))
    page.get_by_role("button", name="Edit").click()
    axe(page)
    page.get_by_label("Title").fill("Mend __mul__")
    page.get_by_label("Detail").fill("a * b * c")
    page.get_by_label("After").fill("t1")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Mend __mul__")
    expect(page.locator(".prose")).to_have_text("a * b * c")
    assert kernel.state().todo("t2").after == ("t1",)


def test_a_steer_is_edited_and_withdrawn(kernel, workspace, page, goal):
    kernel.apply_transition([SteerGoal("ship", "Use tabz."), SteerGoal("ship", "A mistake.")])
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(workspace.url(goal))
    page.get_by_role("button", name="Withdraw").last.click()
    expect(page.locator("#toast")).to_contain_text("withdrawn")
    page.get_by_role("button", name="Edit").click()
    page.get_by_role("textbox", name="The steer").fill("Use tabs.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_contain_text("changed")
    expect(page.locator("#unsent")).to_have_count(0)
    assert kernel.state().goal().steering == ("Use tabs.",)


def test_any_of_many_todos_can_be_moved(kernel, workspace, page, goal):
    def order():
        return [int(todo.id[1:]) for todo in kernel.state().todos()]

    kernel.apply_transition([AddTodo("ship", f"Step {n}") for n in range(4, 61)])
    page.goto(workspace.url(goal))
    page.get_by_role("button", name="Move t10 down").click()
    expect(page.locator("#todo-t11")).to_be_visible()
    page.get_by_role("link", name="and 50 more").click()
    page.get_by_role("link", name="Last").click()
    page.get_by_role("button", name="Move t51 up").click()
    expect(page.locator("#todo-t50")).to_be_visible()
    page.get_by_role("button", name="Run t60 first").click()
    expect(page.locator("#toast")).to_contain_text("runs first")
    assert order() == [60, *range(1, 10), 11, 10, *range(12, 50), 51, 50, *range(52, 60)]


def test_a_double_click_on_the_last_hint_shows_no_answer_and_keeps_the_attempt(
    project, kernel, frozen, monkeypatch
):
    (folder := project.outside / "quiz" / "templates").mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    (folder / "quiz.html").write_text("""{% extends "workspace/layout.html" %}{% block content %}
        <form id="quiz" method="post" action="{{ url('/check') }}" data-live>
        <input name="answer" aria-label="Answer" required>
        <button formaction="{{ url('/' ~ offer) }}" formnovalidate>{{ offer }}</button>
        </form>{% endblock %}""")
    monkeypatch.syspath_prepend(project.outside)
    pages, taken = Pages("quiz"), []
    pages.get("/")(lambda visit: visit.render("quiz.html", offer="solution" if taken else "hint"))

    @pages.post("/{what}")
    def take(visit):
        taken.append(visit.params["what"])
        return visit.back("Here you are.")

    with Workspace(kernel, {"quiz": pages}) as workspace:
        frozen.goto(workspace.login_link())
        frozen.goto(workspace.url(plugin="quiz"))
        frozen.get_by_label("Answer").fill("About 4")
        frozen.clock.run_for(LONG_AFTER)
        place = middle(frozen.get_by_role("button", name="hint"))
        frozen.mouse.click(*place)
        expect(frozen.locator("#toast")).to_have_text("Here you are.")
        frozen.clock.run_for(SLOW_DOUBLE_CLICK)
        frozen.mouse.click(*place)
        expect(frozen.locator("#toast")).to_contain_text("nothing was done")
        expect(frozen.get_by_role("button", name="solution")).to_be_visible()
        expect(frozen.get_by_label("Answer")).to_have_value("About 4")
    assert taken == ["hint"]
