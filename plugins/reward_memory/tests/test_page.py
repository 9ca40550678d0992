import pytest

pytest.importorskip("loopx_workspace", reason="needs loopx-workspace")

from loopx_reward_memory import remember
from loopx_workspace import Access
from loopx_workspace.testing import *  # noqa: F403
from playwright.sync_api import expect

from loopx_core import AddGoal, AddTodo, SteerGoal, run

MARKUP = "Never use <img src=x onerror=alert(1)>"


def test_the_owner_follows_a_rule_and_changes_it(project, kernel, workspace, page, axe):
    settings = {"command": project.agent("write('a', 'x')"), "check": "test -f a"}
    kernel.apply_transition([AddGoal("Old", id="old"), SteerGoal("old", MARKUP)])
    kernel.apply_transition(AddGoal("Draw a logo", id="g", settings=settings))
    run(kernel, "g")
    kernel.apply_transition(AddTodo("g", "Colour it"))
    page.goto(workspace.url("/", plugin="memory"))
    expect(page.get_by_role("region", name="Policies")).to_contain_text("In 1 brief, 1 then done")
    axe(page)

    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("link", name="the owner's steer of goal old")).to_be_visible()
    expect(page.get_by_role("region", name="Briefs")).to_contain_text("Proven")
    axe(page)
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Text").fill("Never use images")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#memory .card p").first).to_have_text("Never use images")

    page.get_by_role("button", name="Narrow").click()
    page.get_by_label("Files").fill("web/")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".facts")).to_contain_text("on web/")
    page.get_by_role("button", name="Explain").click()
    expect(page.get_by_role("region", name="Why")).to_contain_text("No. It is kept to web/")

    page.get_by_role("button", name="Retire").click()
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    page.goto(workspace.url("/", plugin="memory"))
    expect(page.get_by_role("region", name="Retired")).to_contain_text("Never use images")


def test_a_viewer_changes_nothing_and_never_sees_the_users_memory(kernel, workspace):
    mine = [remember(kernel, "zqx habit", kind=kind, scope="user") for kind in ("policy", "lesson")]
    ours = remember(kernel, "A shared habit")
    viewer = workspace.client(Access.VIEWER)
    for path in ("/", "/?q=habit"):
        shown = viewer.get(workspace.url("/", plugin="memory") + path[1:]).text
        assert ("A shared habit" in shown, "zqx" in shown) == (True, False)
    assert viewer.get(workspace.url("/item", plugin="memory") + f"?id={mine[0]}").status_code == 404
    assert viewer.post(workspace.url(f"/{ours}/retire", plugin="memory")).status_code == 403
