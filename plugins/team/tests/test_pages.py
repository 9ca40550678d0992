import pytest

pytest.importorskip("loopx_workspace", reason="needs loopx-workspace")

from loopx_team import conversation, post
from loopx_workspace import Access
from loopx_workspace.testing import *  # noqa: F403
from playwright.sync_api import expect

from loopx_core import AddGoal, AddTodo, claim_todo

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_results_page_follows_the_team_at_work(crew, workspace, page, axe):
    page.goto(workspace.url("/results", plugin="team"))
    expect(page.get_by_text("The team has no members")).to_be_visible()
    axe(page)

    crew.member("alice", 'write("a", "x"); result(usage={"cost_usd": 1.25})', "--max-turns", "1")
    crew.member("rita", f'say("done", verdict="approve", findings=["{MARKUP}"])')
    crew.goal("alice", team_review="rita", check="test -f a")
    crew.kernel.apply_transition([AddTodo("g", MARKUP, assignee="alice"), AddGoal("B", id="b")])
    crew.run()

    alice = page.get_by_role("region", name="alice")
    for text in ("Part 1", "Proven", "approved by rita", "$1.25", "has spent the turn budget"):
        expect(alice).to_contain_text(text)
    expect(page.get_by_role("region", name="rita")).to_contain_text("Review t1")
    expect(page.get_by_role("region", name="Outstanding")).to_contain_text(MARKUP)
    axe(page)

    page.get_by_role("link", name="b", exact=True).click()
    expect(alice).to_contain_text("No finished todo")
    page.get_by_role("link", name="All goals").click()
    evidence = crew.state.evidence(kind="todo.done", todo="t1")[0]
    alice.get_by_role("link", name=evidence.id).click()
    expect(page.get_by_role("main")).to_contain_text(evidence.signature[:8])


def test_every_goal_has_a_tab_and_a_todo_at_work_is_running(crew, workspace, page):
    crew.goal("")
    claim_todo(crew.kernel, "ada")
    crew.kernel.apply_transition([AddGoal(f"Newer {number}") for number in range(11)])
    page.goto(workspace.url("/results", plugin="team"))
    page.get_by_role("link", name="g", exact=True).click()
    expect(page.get_by_role("region", name="Outstanding").locator(".badge")).to_have_text("Running")


def test_text_that_is_typed_while_the_manager_answers_stays(crew, workspace, page):
    go_on = crew.project.outside / "go-on"
    waits = f"while not Path({str(go_on)!r}).exists(): time.sleep(0.02)\nresult(summary='Yes.')"
    crew.member("mia", waits, "--role", "manager")
    page.goto(workspace.url("/manager", plugin="team"))
    page.get_by_label("Message").fill("Is it tested?")
    page.keyboard.press("Control+Enter")
    try:
        expect(page.get_by_role("log")).to_contain_text("Is it tested?")
        page.keyboard.type(" And documented?")
    finally:
        go_on.touch()
    expect(page.get_by_label("Message")).to_have_value("And documented?")
    page.reload()
    expect(page.get_by_label("Message")).to_have_value("And documented?")


def test_the_owner_chats_with_the_manager(crew, workspace, page, axe):
    crew.goal("")
    crew.member(
        "mia", f'result(summary="Added [e2], tested [e999]. {MARKUP}")', "--role", "manager"
    )
    page.goto(workspace.url("/manager", plugin="team"))
    log = page.get_by_role("log")
    axe(page)

    page.get_by_role("button", name="How is it going?").click()
    expect(log).to_contain_text("0 of 1 todos done")
    page.get_by_label("Message").fill(f"Is it tested? {MARKUP}")
    page.get_by_role("button", name="Send").click()

    expect(log).to_contain_text("Does not exist")
    expect(log.get_by_role("link", name="e2", exact=True).last).to_be_visible()
    expect(log.get_by_role("link", name="e999")).to_have_count(0)
    expect(log.locator("img")).to_have_count(0)
    expect(page.get_by_label("Message")).to_have_value("")
    axe(page)

    post(crew.kernel, "spend")
    page.get_by_role("button", name="Ask again").click()
    expect(log).to_contain_text("All goals together")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_form_that_is_sent_twice_is_one_message(kernel, workspace):
    owner, url = workspace.client(), workspace.url("/manager", plugin="team")
    for _ in range(2):
        assert owner.post(url, data={"text": "status", "after": ""}).status_code == 303
    assert len(conversation(kernel)) == 1


@pytest.mark.parametrize("access", [Access.VIEWER, Access.AGENT])
def test_only_the_owner_reaches_the_manager(crew, workspace, access):
    crew.member("alice")
    client, chat = workspace.client(access), workspace.url("/manager", plugin="team")

    assert "alice" in client.get(workspace.url("/results", plugin="team")).text
    assert client.get(chat).status_code == 403
    assert client.post(chat, data={"text": "status"}).status_code == 403
