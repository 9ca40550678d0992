"""The installed commands, as an owner uses them."""

import json
import re
import signal

import httpx
import psutil
import pytest
from click.testing import CliRunner
from loopx_workspace import cli
from playwright.sync_api import expect

from loopx_core import Forbidden, NotFound, workers
from loopx_core.testing import wait_until


def login_link(server):
    return next(line.strip() for line in server.stdout if "/login?token=" in line)


def test_a_goal_is_made_watched_approved_proven_and_merged(project, kernel, page, axe):
    project.commit({"tests/greeting.sh": "grep -q hello greeting.txt\n"})
    go_on = project.outside / "go-on"
    agent = project.agent(f"""
        if "Yes, in English" in brief:
            write("greeting.txt", "hello\\n")
            result(outcome="done", summary="Wrote **the greeting**.")
        else:
            print("Reading the tests", flush=True)
            while not os.path.exists({str(go_on)!r}):
                time.sleep(0.05)
            result(outcome="blocked", question="May I add greeting.txt?")
    """)
    server = project.start("serve", "--run", "--port", "0")
    page.goto(login_link(server))
    assert ".localhost:" in page.url
    axe(page)

    page.get_by_label("Objective").fill("Greet the user")
    page.get_by_label("Check").fill("sh tests/greeting.sh")
    page.get_by_label("agent command").fill(agent)
    page.get_by_role("button", name="Add the goal").click()
    expect(page.locator("#lane-running")).to_contain_text("Greet the user")
    axe(page)
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator("#turn-1")).to_contain_text("Reading the tests")

    go_on.touch()
    page.get_by_role("link", name="May I add greeting.txt?").click()
    page.get_by_label("Comment").fill("Yes, in English.")
    axe(page)
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("link", name="Back to the goal").click()
    expect(page.locator("#standing .proof")).to_have_text("Proven")
    expect(page.locator("#lane-done .proof")).to_have_text("Proven")
    axe(page)

    page.get_by_role("link", name="Timeline").click()
    page.get_by_role("link", name="Diff").click()
    expect(page.locator(".diff .added")).to_contain_text("+hello")
    page.get_by_role("link", name="Home").click()
    page.get_by_role("button", name="Merge").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Nothing needs you")
    assert (project.root / "greeting.txt").read_text() == "hello\n"

    (runner,) = psutil.Process(server.pid).children()
    server.send_signal(signal.SIGTERM)
    assert server.wait(60) == 0
    assert not runner.is_running()
    assert workers(kernel) == []
    expect(page.locator("#connection")).to_have_text("Offline")


def test_the_demo_shows_in_the_workspace(project):
    link = login_link(project.start("demo", "--serve"))
    home = httpx.get(link, follow_redirects=True, trust_env=False, timeout=60)
    assert 'class="proof proven"' in home.text


def test_tokens_are_made_listed_and_revoked(project, workspace):
    def in_process(*args):
        return CliRunner().invoke(cli.token, args, catch_exceptions=False).stdout

    made = project.loopx("token", "add", "dashboard", "--expires", "30d", "--json").json
    secret, client = made.pop("token"), workspace.client()
    headers = {"Authorization": f"Bearer {secret}"}
    assert client.get("/metrics", headers=headers).status_code == 200
    assert made in project.loopx("token", "list", "--json").json
    assert re.search(r"dashboard +viewer", listed := in_process("list"))
    assert secret not in listed
    assert project.loopx("token", "revoke", "dashboard", "--json").json == [made]
    assert client.get("/metrics", headers=headers).status_code == 401
    with pytest.raises(NotFound, match="no token 'dashboard'"):
        in_process("revoke", "dashboard")


def test_an_agent_in_a_turn_gets_no_token(project, goal, monkeypatch):
    monkeypatch.setenv("LOOPX_TURN", "turn-1")
    for command, args in ((cli.token, "add mine --role owner"), (cli.serve, "--port 0")):
        with pytest.raises(Forbidden, match="An agent cannot"):
            CliRunner().invoke(command, args, catch_exceptions=False)


def test_serve_binds_to_loopback_and_opens_a_browser_with_a_link_that_works_once(project):
    opened = project.outside / "opened"
    (browser := project.outside / "browser").write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o755)
    terminal = "import sys; sys.stdout.isatty = lambda: True"
    (project.outside / "sitecustomize.py").write_text(terminal)
    environment = {"BROWSER": str(browser), "PYTHONPATH": str(project.outside)}
    flags = ("--port", "0", "--json", "--allow-host", "Box.example")
    server = project.start("serve", *flags, env=environment)
    printed = json.loads("".join(iter(server.stdout.readline, "}\n")) + "}")
    assert set(printed) >= {"url", "login", "token"}
    listening = [c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"]
    assert {c.laddr.ip for c in listening} - {"::1"} == {"127.0.0.1"}
    assert {f"http://127.0.0.1:{c.laddr.port}" for c in listening} == {printed["url"]}

    link = wait_until(lambda: opened.exists() and opened.read_text().strip())
    assert link != printed["login"]
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as client:
        headers = {"Authorization": f"Bearer {printed['token']}", "Host": "box.example"}
        assert client.get(printed["url"], headers=headers).is_success
        assert [client.get(link).status_code for _ in range(2)] == [200, 401]
        assert client.get(link.partition("/login")[0]).status_code == 200
