"""The pages in Chromium: how they look to axe-core, and what their scripts do."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from loopx_workspace import Access
from loopx_workspace.server import Server
from loopx_workspace.tokens import Tokens
from playwright.sync_api import expect

from loopx_core import AddTodo, Attachment, Note, OpenGate, ResolveGate, claim_todo
from plugins.workspace.tests.scenes import morning


def test_every_page_is_accessible_and_fits(project, kernel, workspace, page, axe, at):
    morning(project, kernel)
    claim_todo(kernel, "an-agent", goal="checkout")
    tabs = ("", "/graph", "/timeline", "/spend", "/settings", "/todos")
    pages = [f"/goals/checkout{tab}" for tab in tabs] + ["", "/goals", "/new", "/health"]
    pages += ["/gates/g1", "/gates/g3", "/todos/t2", "/turns/turn-3", "/evidence", "/evidence/e9"]
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    looks = [(1280, "light"), (360, "dark")]
    for number, path in enumerate(["/login", "/", *(at + path for path in pages)]):
        assert page.goto(workspace.url(path)).status == (401 if path == "/login" else 200)
        for look, (width, scheme) in enumerate(looks):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") == width, path
            # axe-core is slow. The pages share their styles, so most take the two looks in turn.
            if path == "/" or look != number % 2:
                axe(page)
    assert all(url.startswith(workspace.url("/")) for url in asked)


def test_todos_are_added_reordered_and_cancelled_by_keyboard(kernel, workspace, page, goal, axe):
    page.goto(workspace.url(goal))
    ready = page.locator("#lane-ready .title")
    page.get_by_role("button", name="Add a todo").press("Enter")
    axe(page)
    page.keyboard.type("Fourth")
    page.get_by_label("After").fill("t9")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("t9")
    page.get_by_label("After").clear()
    page.keyboard.press("Enter")
    expect(ready).to_have_text(["First", "Second", "Third", "Fourth"])

    page.get_by_role("button", name="Move t4 up").press("Enter")
    expect(ready).to_have_text(["First", "Second", "Fourth", "Third"])
    expect(page.locator("[aria-busy]")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(ready).to_have_text(["First", "Fourth", "Second", "Third"])

    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("button", name="Cancel t2").press("Enter")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Cancel t1").press("Enter")
    expect(ready).to_have_text(["Fourth", "Second", "Third"])
    assert [todo.id for todo in kernel.state().todos(status="ready")] == ["t4", "t2", "t3"]


def test_a_goal_is_steered_paused_resumed_stopped_and_set(kernel, workspace, page, goal):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(workspace.url(goal))
    page.get_by_role("button", name="Steer").click()
    page.get_by_label("What it should know").fill("Use tabs.\nBe brief.")
    page.get_by_label("Interrupt").check()
    page.get_by_role("button", name="Send").click()
    expect(page.locator("#about")).to_contain_text("Use tabs.")
    for button, badge in (("Pause", "Paused"), ("Resume", "Not running"), ("Stop", "Stopped")):
        page.get_by_role("button", name=button).click()
        expect(page.locator("#standing .badge")).to_have_text(badge)
        expect(page.locator("[aria-busy]")).to_have_count(0)
    page.get_by_role("link", name="Settings").click()
    page.locator("[name=max_turns]").fill("7")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_contain_text("Saved")
    expect(page.locator("[name=max_turns]")).to_have_value("7")
    found = kernel.state().goal("ship")
    assert (found.steering, found.interrupts) == (("Use tabs.\nBe brief.",), 1)
    assert found.settings == {"max_turns": "7"}


def test_a_gate_that_changes_while_it_is_shown_cannot_be_answered(kernel, workspace, page, at):
    def ask(digest):
        shown = (Attachment("The text", digest),)
        kernel.apply_transition(OpenGate("Publish?", key="k", digest=digest, attachments=shown))

    ask("first")
    page.goto(workspace.url(f"{at}/gates/g1"))
    page.get_by_label("Comment").fill("Looks good")
    ask("second")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_role("link", name="See what it asks now").click()
    expect(page.locator(".log")).to_have_text("second")


def test_one_click_answers_only_a_gate_that_the_row_shows_whole(kernel, page):
    long, attached = "Really? " * 50, (Attachment("Diff", "+x", "diff"),)
    kernel.apply_transition([OpenGate(long), OpenGate("This?", attachments=attached)])
    kernel.apply_transition(OpenGate("Go on?"))
    expect(page).to_have_title("(3) Home · LoopX")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("2 things need you")
    assert [gate.state for gate in kernel.state().gates()] == ["open", "open", "approved"]


def test_more_tabs_than_connections_stay_live_and_notify_once(kernel, workspace, page, goal):
    context, notified = page.context, []
    context.expose_function("notified", lambda *words: notified.append(words))
    context.add_init_script("""window.Notification = class {
        static permission = "granted";
        constructor(title, {body}) { notified(title, body); }
    }""")
    tabs = [context.new_page() for _ in range(7)]
    for tab in tabs:
        tab.goto(workspace.url(goal))
    page.close()  # It was the one that listened.
    kernel.apply_transition(OpenGate("May I?", goal="ship"))
    for tab in tabs:
        expect(tab.locator("#gates")).to_contain_text("May I?")
    kernel.apply_transition([AddTodo("ship", "Later"), ResolveGate("g1", approve=True)])
    expect(tabs[0].locator("#board")).to_contain_text("Later")
    assert notified == [("project needs you", "May I?")]


def test_the_app_can_be_installed_and_a_revoked_token_closes_it(kernel, workspace, page):
    found = page.context.new_cdp_session(page).send("Page.getAppManifest")
    assert found["errors"] == []
    assert (found["manifest"]["name"], found["manifest"]["display"]) == ("LoopX", "kStandalone")
    assert len(found["manifest"]["icons"]) == 1

    expect(page.get_by_role("heading", level=1)).to_have_text("Start with a goal")
    Tokens(kernel).revoke("test")
    page.get_by_label("Token").fill(workspace.token(Access.VIEWER))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("No goals yet")
    expect(page.get_by_label("Objective")).to_have_count(0)


def test_the_report_stands_alone_and_embeds_public_evidence(project, kernel, goal, page, axe):
    text = "\"'></script></textarea><wbr onload=x> `<wbr>` {{ 7 * 7 }} ![i](//other.example/i)"
    kernel.record_evidence(Note("a.note", "For me", goal="ship", visibility="private"))
    note = kernel.record_evidence(Note("a.note", text, goal="ship"))
    (file := project.outside / "report.html").write_text(
        project.loopx("report", "--format", "html").stdout
    )
    assert "For me" not in file.read_text()
    assert not re.search(r"""(src|href)=["'](?!#|data:)|url\(|@import""", file.read_text())
    page.goto(file.as_uri())
    assert page.get_by_role("heading", name="Ship it").is_visible()
    last = json.loads(page.locator("#evidence").text_content())[-1]
    assert (last["summary"], last["signature"]) == (text, note.signature)
    axe(page)


def test_another_server_on_this_machine_gets_neither_the_cookie_nor_the_name(kernel, chromium, at):
    heard = []

    class DevServer(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_error(404)

    with (
        Server(kernel, "127.0.0.1", 0) as server,
        ThreadingHTTPServer(("127.0.0.1", 0), DevServer) as other,
        chromium.new_context() as context,
    ):
        Thread(target=other.serve_forever, args=[0.05], daemon=True).start()
        links = [f"http://{host}:{other.server_port}/" for host in ("127.0.0.1", "localhost")]
        shown = Attachment("Try it", " ".join(f"<{link}>" for link in links), "markdown")
        kernel.apply_transition(OpenGate("Does it look right?", attachments=(shown,)))
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto(f"{server.url}{at}/gates/g1")
        page.get_by_label("Token").fill(Tokens(kernel).issue("me", Access.OWNER)[1])
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Does it look right?")
        assert page.evaluate("isSecureContext")  # Notifications and installing need that.
        for link in links:
            page.get_by_role("link", name=link).click()
            page.wait_for_url(link)
            page.go_back()
        other.shutdown()
    assert len(heard) >= len(links)
    assert not re.search("loopx|cookie", "".join(heard), re.I)
