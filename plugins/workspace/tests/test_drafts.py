"""Typed text is never lost: not by an update, a send, an error or a reload."""

import pytest
from playwright.sync_api import expect

from loopx_core import EditGoal, EditTodo, OpenGate, ResolveGate
from loopx_core.testing import wait_until


@pytest.fixture
def held(page):
    """`held()` waits until a form has been sent, and gives the request, which goes no further."""
    requests = []
    page.route("**/*", lambda r: requests.append(r) if r.request.method == "POST" else r.fallback())

    def wait():
        wait_until(lambda: page.evaluate("true") and requests)  # A call hands over what has come.
        return requests.pop()

    return wait


@pytest.fixture
def steer(workspace, page, goal):
    page.goto(workspace.url(goal))
    page.get_by_role("button", name="Steer").click()
    return page.get_by_label("What it should know")


def test_a_reload_keeps_text_until_it_is_sent(kernel, page, steer):
    steer.fill("Half a\nthought")
    page.reload()
    expect(steer).to_have_value("Half a\nthought")
    page.get_by_role("button", name="Steer").click()
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#toast")).to_contain_text("Every later brief")
    page.reload()
    expect(steer).to_have_value("")
    assert kernel.state().goal().steering == ("Half a\nthought",)


@pytest.mark.parametrize("keys", ["End", "Control+a"])
def test_what_is_typed_during_a_send_stays(kernel, page, held, steer, keys):
    steer.fill("mo")
    page.keyboard.press("Control+Enter")
    request = held()
    page.keyboard.press(keys)
    page.keyboard.type("more")
    request.continue_()
    expect(page.locator("#toast")).to_contain_text("Every later brief")
    expect(steer).to_be_visible()
    expect(steer).to_have_value("more")
    assert kernel.state().goal().steering == ("mo",)


def test_a_server_that_does_not_answer_loses_nothing(page, held, steer):
    steer.fill("Use tabs.")
    page.keyboard.press("Control+Enter")
    held().abort()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(steer).to_have_value("Use tabs.")


def test_text_outlives_a_form_that_an_update_takes_away(kernel, workspace, page, at, axe):
    kernel.apply_transition(OpenGate("Publish?"))
    page.goto(workspace.url(f"{at}/gates/g1"))
    page.get_by_label("Comment").fill("Only after <b>Monday</b>")
    kernel.apply_transition(ResolveGate("g1", approve=True))
    expect(page.locator("#unsent")).to_contain_text("Only after <b>Monday</b>")
    page.reload()
    axe(page)
    page.get_by_role("button", name="Discard").click()
    page.reload()
    expect(page.locator("#unsent")).to_have_count(0)


def test_an_edit_that_comes_back_is_marked_and_can_be_discarded(kernel, workspace, page, goal):
    kernel.apply_transition(EditGoal("ship", settings={"max_turns": 5}))
    page.goto(workspace.url(f"{goal}/settings"))
    turns = page.locator("[name=max_turns]")
    turns.fill("7")
    page.reload()
    expect(turns).to_have_value("7")
    expect(page.locator(".form-note")).to_contain_text("not saved")
    page.get_by_role("button", name="Discard").click()
    expect(turns).to_have_value("5")


def test_an_edit_does_not_overwrite_a_change_that_it_never_saw(kernel, workspace, page, goal, at):
    page.goto(workspace.url(f"{at}/todos/t1"))
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Title").fill("Mine")
    kernel.apply_transition(EditTodo("t1", title="Theirs", detail="With a detail."))
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".form-note")).to_contain_text("“First” was changed to “Theirs”")
    assert kernel.state().todo("t1").title == "Theirs"
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Mine")
    assert kernel.state().todo("t1").detail == "With a detail."
