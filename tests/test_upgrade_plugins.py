"""What each plugin of the release stored, in the store and in files, is carried on with today."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from loopx_agent_os.testing import Say, ScriptedModel
from loopx_github.testing import TOKEN, GitHubStandIn
from loopx_workspace.testing import Workspace

import loopx_core as lx
from plugins.issue_fix.tests import shop
from plugins.lark.tests import standin as lark
from plugins.notify.tests.conftest import Service
from tests.released import before, now, on_both_stores, release, server, store, today  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def model(monkeypatch):
    with ScriptedModel() as scripted:
        for name, value in scripted.environment.items():
            monkeypatch.setenv(name, value)
        yield scripted


def run(kernel, goal=None):
    return lx.run(kernel, goal)["decision"]


def test_plans_knows_its_items_when_the_plan_is_imported_again(before, now, project):
    project.commit({"plan.md": "# Albums\n\n- [x] Set up\n- [ ] Add the album model\n"})
    with before() as old:
        old("import", "plan.md", "--command", "touch $LOOPX_TODO")
    project.commit(
        {"plan.md": "# Albums\n\n- [x] Set up\n- [ ] Add the album models\n- [ ] Ship\n"}
    )

    assert today("import", "plan.md", "--json")["added"] == 1
    assert run(now()) == "done"
    today("goal", "merge")
    today("import", "plan.md", "--write-back")

    assert (project.root / "plan.md").read_text().count("[x]") == 3
    assert len(now().state().todos("albums")) == 3


def test_reward_memory_recalls_briefs_and_forgets(before, now, project):
    project.commit({"optics.md": "# Optics\n\nLight bends because it slows.\n"})
    with before() as old:
        old("memory", "add", "Never edit generated files", "--kind", "policy")
        old("memory", "add", "Prefer small commits", "--kind", "preference", "--scope", "user")
        old("memory", "ingest", "optics.md")
        (passage,) = old("memory", "recall", "slows", "--json")[:1]
        old("memory", "reward", passage["id"])
        check = "test -f lens || { echo 'Error: the prism is cracked'; false; }"
        old("goal", "add", "Mend the prism", "--check", check, "--command", "touch $LOOPX_TURN")
        old("run", "--once", code=5)

    assert today("memory", "recall", "slows", "--json")[0]["id"] == passage["id"]
    assert today("memory", "show", passage["id"], "--json")["credits"] == 1
    today("goal", "add", "Mend the cracked prism", "--id", "new", "--command", "touch lens")
    assert run(now(), "new") == "done"
    for text in ("Never edit generated files", "Prefer small commits", "the prism is cracked"):
        assert text in project.brief("turn-2")
    today("memory", "forget", passage["id"])
    assert "Light bends" not in today("memory", "recall", "slows", code=None)


@on_both_stores
def test_content_ops_publishes_each_page_once_from_where_it_stood(before, now, project):
    names = ("out", "approved", "asked", "draft")
    pages = {f"drafts/{name}.md": f"# The {name} page\n\nAbout {name}.\n" for name in names}
    project.commit(pages | {"loopx.toml": '[content_ops]\nfolder = "site"\n'})
    with before() as old:
        old("content", "add")
        for name in names[:3]:
            old("content", "submit", name)
        old("gate", "approve", "g1")
        old("content", "publish")
        old("gate", "approve", "g2")
    published = (project.root / "site/out.md").stat()

    today("gate", "approve", "g3")
    today("content", "submit", "draft")
    today("gate", "approve", "g4")
    today("content", "publish")

    assert {row["state"] for row in today("content", "list", "--all", "--json")} == {"verified"}
    for name in names:
        assert (project.root / f"site/{name}.md").read_text() == pages[f"drafts/{name}.md"]
    assert (project.root / "site/out.md").stat().st_mtime_ns == published.st_mtime_ns


def test_issue_fix_publishes_an_approval_and_follows_an_open_pull_request(
    before, now, project, monkeypatch
):
    project.commit(shop.FILES)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with monkeypatch.context() as patch:  # The stand-in's own setting must not make the store.
        elsewhere = {"home": project.outside, "store": f"sqlite://{project.outside}/store.db"}
        patch.setattr(project, "kernel", lambda: lx.Kernel.open(project.outside, **elsewhere))
        github = GitHubStandIn(project)
    with github:
        settings = f'[issue_fix]\napi_url = "{github.url}"\nrepository = "acme/shop"\n'
        project.commit({"loopx.toml": settings})
        project.git("push", "-q", "origin", "main")
        for _ in range(2):
            github.add_issue(shop.TITLE, shop.BODY)
        with before() as old:
            old("fix", "start", "1", *shop.agent(project), code=3)
            old("gate", "approve", "g1")
            old("fix", "resume", "issue-1")
            old("fix", "start", "2", *shop.agent(project), code=3)
        first = github.tip("fix/issue-1")

        today("gate", "approve", "g2")
        assert today("fix", "resume", "issue-2", "--json")["state"] == "published"
        github.add_check(first, "tests", "failure")
        followed = today("fix", "resume", "issue-1", "--json", code=3)
        today("gate", "approve", followed["gate"])
        today("fix", "resume", "issue-1")

        assert [pull["head"] for pull in github.pulls.values()] == ["fix/issue-1", "fix/issue-2"]
        assert project.git("rev-parse", f"{github.tip('fix/issue-1')}~") == first


def test_team_finishes_a_review_that_was_under_way(before, now, project):
    approves = """echo '{"data": {"team": {"verdict": "approve"}}}' > $LOOPX_RESULT"""
    with before() as old:
        old("team", "add", "alice", "--role", "developer", "--command", "touch hello.txt")
        old("team", "add", "rita", "--role", "reviewer", "--command", approves)
        team = ("--set", "team.assignee=developer", "--set", "team.review=reviewer")
        old("goal", "add", "Greet", "--check", "test -f hello.txt", *team)
        old("run", "--once", code=5)
        old("ask", "How is it going?")

    assert run(now()) == "done"
    today("goal", "merge")

    assert (project.root / "hello.txt").exists()
    assert "approved by rita" in today("team", "results")
    assert "How is it going?" in today("ask", "--history")
    assert now().state().goal().spent.turns == 2


def test_agent_os_resumes_a_session_at_its_gate_with_its_home(before, now, model):
    model.steps.append(Say(code="(loop.home / 'note').write_text('teal'); loop.ask('Which?')"))
    with before() as old:
        old("goal", "add", "Paint", "--check", "grep -q teal wall", "--provider", "agent-os")
        old("run", code=3)
    copy = "open('wall', 'w').write((loop.home / 'note').read_text())"
    model.steps.append(Say(code=f"{copy}; loop.report('done', 'Painted.')"))

    today("gate", "approve", "g1", "-m", "The north wall")

    assert run(now()) == "done"
    history = json.dumps(model.requests[-1])
    assert "loop.ask('Which?')" in history
    assert "The north wall" in history


def test_learning_keeps_its_rooms_sources_and_exercises(before, now, project, model):
    project.write({"optics.md": "# Optics\n\nLight bends because it slows.\n"})
    tutor = 'role = "Teaches"\ninstructions = "Teach."\nactions = ["learn.*"]\n'
    project.write({"learning-agents/sage.toml": tutor})
    cell = """\
loop.learn.cards.add("Optics", "What slows light?", "Glass")
loop.learn.notes.add("Refraction", "Slower means bent.")
loop.learn.plans.add("Learn optics", ["Read the source"])
loop.learn.exercises.add("Optics", "Two and two?", "number", ["4"], ["Count."])
"""
    model.steps.extend([Say(code=cell), Say("It slows down."), Say("Well done."), Say("Again.")])
    with before() as old:
        old("learn", "add", "optics.md")
        old("learn", "chat", "sage", "-m", "Why does light bend?")

    today("learn", "chat", "sage", "-m", "/answer 4")
    today("learn", "chat", "sage", "-m", "And in water?")

    assert "It slows down." in json.dumps(model.requests[-1])
    assert "optics.md" in today("learn", "search", "light")
    shown = {
        "/rooms/dm-sage": ["Why does light bend?", "Two and two?", "And in water?"],
        "/cards": ["What slows light?"],
        "/canvas": ["Slower means bent."],
        "/progress": ["Read the source", "Optics"],
    }
    with Workspace(now()) as workspace:
        for path, texts in shown.items():
            page = workspace.client().get(workspace.url(path, plugin="learning")).text
            assert [text for text in texts if text not in page] == []


def test_agent_sessions_hands_work_on_and_uninstalls(before, now, project):
    with before() as old:
        old("goal", "add", "Go", "--check", "test -f half -a -f rest", "--command", "touch rest")
        old("session", "bind", "--as", "aider")
        for agent in ("claude", "codex"):
            old("session", "install", agent, "--yes")
    project.write({"half": ""})

    today("session", "handoff", "-m", "Half is done")
    assert run(now()) == "done"
    assert "Half is done" in project.brief(now().state().turns()[0].id)

    for agent in ("claude", "codex"):
        today("session", "uninstall", agent, "--yes")
    home = Path.home()
    left = [home / ".claude.json", home / ".codex/config.toml", *project.root.glob(".claude/*")]
    assert [path for path in left if path.exists() and "loopx" in path.read_text()] == []


def test_coding_agents_resume_a_session_and_charge_only_what_is_new(before, now, project):
    codex = project.agent("""
        resumed = "resume" in sys.argv
        write("b" if resumed else "a", "")
        print(json.dumps({"type": "thread.started", "thread_id": "s1"}))
        usage = {"input_tokens": 150 if resumed else 100}
        print(json.dumps({"type": "turn.completed", "usage": usage}))
    """)
    flags = ("--provider", "codex", "--set", f"codex.command={codex}")
    with before() as old:
        old("goal", "add", "Go", "--check", "test -f a -a -f b", *flags)
        old("run", "--once", code=5)

    assert run(now()) == "done"
    assert [turn.usage.tokens for turn in now().state().turns()] == [50, 100]


def test_evals_compares_with_a_stored_run_and_a_saved_baseline(before, now, project):
    case = '[[case]]\nid = "sum"\nprompt = "6 times 7?"\nexpect.answer = { number = 42 }\n'
    project.write({"suite.toml": f'name = "basics"\nversion = 1\n{case}'})
    with before() as old:
        old("eval", "run", "suite.toml", "--command", "echo 42", "--save", "baseline.json")

    flags = ("--command", "echo 41", "--baseline", "baseline.json")
    today("eval", "run", "suite.toml", *flags, code=1)

    assert today("eval", "compare", "r1", "r2", "--json", code=1)["fell"]
    assert not today("eval", "compare", "baseline.json", "r1", "--json")["fell"]


def test_the_workspace_takes_its_tokens_and_shows_its_pages(before, now, project):
    with before() as old:
        old("goal", "add", "Paint the shed", "--id", "g", "--command", "touch paint")
        old("run")
        old("gate", "add", "Which colour?")
        token = old("token", "add", "script", "--role", "owner").strip()
    pages = ["", "/goals/g", "/goals/g/review", "/goals/g/timeline", "/turns/turn-1", "/gates/g1"]

    with Workspace(now()) as workspace:
        client, headers = workspace.client(), {"Authorization": f"Bearer {token}"}
        urls = [f"/p/{now().project_id}{page}" if page else "/" for page in pages]
        assert [url for url in urls if client.get(url, headers=headers).status_code != 200] == []
        today("token", "revoke", "script")
        assert client.get("/api/projects", headers=headers).status_code == 401


def test_notify_and_lark_go_on_from_what_they_had_sent(before, now, project, monkeypatch):
    chat = lark.Lark()
    settings = (
        f'[plugins]\nlark = true\nnotify = true\n[lark]\nurl = "{chat.url}"\nlisten = "off"\n'
        f'app_id = "{lark.APP}"\nowners = ["{lark.OWNER}"]\nchat = "{lark.CHAT}"\n'
    )
    project.commit({"loopx.toml": settings})
    with Service() as service, closing(chat):
        for name, value in (lark.SECRETS | {"LOOPX_NOTIFY_URLS": service.url}).items():
            monkeypatch.setenv(name, value)
        with before() as old:
            asks = """echo '{"outcome": "blocked", "question": "Which colour?"}' > $LOOPX_RESULT"""
            old("goal", "add", "Paint", "--command", asks, "--run", code=3)
        assert (len(chat.messages), len(service.messages)) == (1, 1)

        today("gate", "reject", "g1", "-m", "Not yet")
        today("gate", "add", "Which brush?")
        lx.run_background(now())

    assert "Not yet" in chat.messages[0].text
    assert ["Which brush?" in card.text for card in chat.messages] == [False, True]
    assert ["Which colour?" in json.dumps(sent) for sent in service.messages] == [True, False]
