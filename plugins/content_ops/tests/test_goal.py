import re
import shlex
import subprocess
import sys
from pathlib import Path

from loopx_core import AddGoal, AddTodo, Surface, merge_goal, run, verify

from .pages import PNG

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
WRITER = f"""
    page = "---\\nauthor: bot\\n---\\n# Version 2\\n\\n![Chart](img/chart.png)\\n\\n"
    page += "See [the start](index.md#welcome).\\n"
    if "Say how to upgrade." in brief:
        page += "\\n## Upgrading\\n\\nRun the installer again.\\n"
    write("drafts/version-2.md", page)
    write("drafts/img/chart.png", "")
    Path("drafts/img/chart.png").write_bytes({PNG!r})
"""


def example(language):
    return re.search(f"```{language}\n(.*?)```", README, re.DOTALL)[1]


def start(owner, agent, **settings):
    layer = owner.kernel.plugins.preset("content") | {"command": owner.project.agent(agent)}
    owner.set(folder="site")
    owner.kernel.apply_transition(AddGoal("Write", id="write", settings=layer | settings))
    return run(owner.kernel)


def test_the_python_example_runs_as_written(project):
    names = {}
    exec(example("python"), names)
    item, result = names["item"], names["result"]
    assert (item.title, item.body) == ("New Feature", "# New Feature\n\nText.")
    assert item.metadata == {"status": "draft", "author": "loopx-bot"}
    assert (result.state, result.content_hash) == ("draft", item.content_hash)
    state = project.kernel().state()
    assert state.evidence_by_id(result.evidence.id).signature == result.evidence.signature
    assert [state.evidence_by_id(id).kind for id in result.evidence.lineage] == ["content.drafted"]


def test_a_goal_drafts_is_rejected_revises_and_is_published_into_a_site_that_builds(project):
    site = {"mkdocs.yml": "site_name: Shop\nvalidation:\n  anchors: warn\n"}
    project.commit(site | {"docs/index.md": "# Welcome\n", "loopx.toml": example("toml")})
    agent, page, replies = project.agent(WRITER), project.root / "docs/version-2.md", []
    for line, code in zip(example("console").splitlines(), [3, 0, 3, 0, 0, 0, 0], strict=True):
        assert page.exists() is ("content list" in line)
        words = [agent if word == "my-agent" else word for word in shlex.split(line)[2:]]
        as_json = ["--json"] * (words[0] == "content")
        replies.append(project.loopx(*words, *as_json, code=code))
    assert "+## Upgrading" in replies[3].json["diff"]
    [row] = replies[6].json
    assert (row["id"], row["revision"], row["state"]) == ("drafts/version-2.md", 2, "verified")
    assert "`drafts/`" in project.brief("turn-1")

    built = project.outside / "site"
    build = [sys.executable, "-m", "mkdocs", "build", "-q", "--strict", "-d", built]
    subprocess.run(build, check=True)
    assert "Run the installer again." in (built / "version-2/index.html").read_text("utf-8")
    assert (built / "img/chart.png").read_bytes() == PNG

    item = project.loopx("content", "show", "version-2", "--json").json
    assert row.items() <= item.items()
    assert [file["path"] for file in item["files"]] == ["img/chart.png"]
    state = project.kernel().state()
    assert page.read_text() == item["text"] == state.gate("g2").attachments[-1].text
    assert [(r["state"], r["turn"]) for r in item["revisions"]] == [
        ("superseded", "turn-1"),
        ("verified", "turn-2"),
    ]
    assert "turn/turn-1" in [
        state.evidence_by_id(e).subject for e in item["evidence"][0]["lineage"]
    ]
    assert state.goal().state == "done"
    assert project.loopx("content", "verify", "--json").json == [row]
    verify(project.kernel())


def test_a_faulty_page_goes_back_to_the_agent_even_if_the_goals_check_misses_it(owner):
    start(owner, 'write("drafts/launch.md", "# Launch\\n\\n" + "TODO" * (turn == 1))', check="true")
    assert "drafts/launch.md:3: leftover placeholder" in owner.project.brief("turn-2")
    assert [(r["turn"], r["state"]) for r in owner.item()["revisions"]] == [
        ("turn-2", "review_ready")
    ]


def test_a_rejection_is_not_answered_by_leaving_the_page_as_it_is(owner):
    agent = """
        write("drafts/launch.md", "# Launch\\n" + "More." * (turn == 3))
        write("notes.txt", str(turn))
    """
    start(owner, agent, check="true")
    owner.answer(approve=False, text="Say more.")
    run(owner.kernel)
    assert "asked for changes" in owner.project.brief("turn-3")
    assert (owner.item()["turn"], owner.item()["state"]) == ("turn-3", "review_ready")


def test_a_later_turn_that_changes_an_image_or_removes_a_page_is_followed(owner):
    agent = """
        write("drafts/launch.md", "# Launch\\n\\n![A](a.svg)")
        write("drafts/a.svg", f"<svg>{turn}</svg>")
        write("drafts/old.md", "# Old") if turn == 1 else os.remove("drafts/old.md")
    """
    start(owner, agent, check="true")
    owner.kernel.apply_transition(AddTodo("write", "Redraw"))
    run(owner.kernel)
    assert owner("diff", "launch").stdout == "File changed: a.svg\n"
    assert owner.item("old")["state"] == "skipped"
    assert [gate.withdrawn for gate in owner.kernel.state().gates()] == [True, True, False]


def test_an_old_copy_in_the_checkout_is_no_edit_but_a_change_after_the_merge_is(owner):
    owner.project.commit({"drafts/launch.md": "# Launch\n\nOld.\n"})
    agent = 'write("drafts/launch.md", "# Launch\\n\\nNew.\\n")'
    start(owner, agent, **{"check": "true", "content_ops.auto_publish": False})
    owner.answer()
    owner("publish")
    assert (owner.root / "site/launch.md").read_text() == "# Launch\n\nNew.\n"
    run(owner.kernel)
    merge_goal(owner.kernel, "write")
    owner.write({"drafts/launch.md": "# Launch\n\nMine.\n"})
    owner("submit", "launch")
    assert (owner.item()["revision"], owner.item()["turn"]) == (2, None)


def test_an_agent_can_check_and_submit_from_its_turn_by_the_owners_settings(owner):
    owner.write({"loopx.toml": '[content_ops]\ndrafts = "posts"\n'})
    agent = """
        write("posts/launch.md", "# Launch")
        for words, code in [("check", 0), ("submit posts", 0), ("skip launch", 1)]:
            assert subprocess.run(["loopx", "content", *words.split()]).returncode == code
    """
    owner.kernel = owner.project.kernel()
    start(owner, agent, check="true", max_turns=1)
    assert owner.kernel.state().turn("turn-1").landed
    item = owner.item()
    assert (item["id"], item["turn"], item["gate"]) == ("posts/launch.md", "turn-1", "g1")


def test_the_preset_works_in_the_sandbox(owner, program):
    program("bwrap")
    command = "mkdir drafts && echo '# Launch' > drafts/launch.md"
    start(owner, "", command=command, sandbox=True, max_turns=1)
    assert owner.item()["state"] == "review_ready"


def test_a_goal_that_writes_no_pages_is_not_briefed_on_them(owner):
    owner.approve()
    owner.kernel.apply_transition(AddGoal("Fix the code", id="code"))
    assert "content_ops" not in [s.capability for s in owner.kernel.project(Surface.BRIEF, "code")]


def test_an_agents_lfs_image_goes_out_as_the_image(owner, program):
    program("git-lfs")
    owner.project.git("lfs", "install", "--local", "--skip-repo")
    attributes = "*.png filter=lfs diff=lfs merge=lfs -text\n"
    owner.project.commit({".gitattributes": attributes, "site/index.md": "# Welcome\n"})
    start(owner, WRITER, check="true", max_turns=1)
    assert (turn := owner.kernel.state().turn("turn-1")).landed, turn.reason
    owner.answer("version-2")
    owner("publish")
    assert (owner.root / "site/img/chart.png").read_bytes() == PNG
