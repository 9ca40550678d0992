import os

import pytest
from loopx_content_ops.item_lifecycle import ItemLifecycle
from loopx_content_ops.schemas import ContentItem

from loopx_core import (
    Actor,
    AddGoal,
    LoopXError,
    PutRecord,
    Refused,
    ResolveGate,
    Role,
    Source,
    Surface,
)

from .pages import PAGE, PNG, TOKEN


def test_a_file_that_cannot_be_read_is_named_and_the_rest_go_on(owner):
    owner.write(
        {
            "posts/a.md": "# A\n",
            "posts/bad.md": "---\na: 1\nassignee: [@bob]\n---\n",
            "posts/latin.md": b"# A\n\ncaf\xe9",
            "posts/deep/Z.MD": "+++\ntitle = 'Z'\n+++\nText",
            "posts/.hidden/b.md": "# B\n",
        }
    )
    os.mkfifo(owner.root / "posts/pipe.md")
    ran = owner("add", "posts", "--json", code=1)
    assert [(row["path"], row["title"]) for row in ran.json["added"]] == [
        ("a.md", "A"),
        ("deep/Z.MD", "Z"),
    ]
    places = [line.partition(": ")[0] for line in ran.stderr.splitlines()]
    assert places == ["posts/bad.md:3", "posts/latin.md:3", "posts/pipe.md:1"]


def test_adding_again_writes_nothing_and_a_new_way_of_saving_is_no_edit(owner):
    owner.approve()
    head = owner.kernel.state().head()
    assert owner("add").stdout == "0 added, 1 unchanged.\n"
    assert owner.kernel.state().head() == head
    owner.write({"drafts/launch.md": "\ufeff" + PAGE.replace("\n", "\r\n")})
    assert owner("add").stdout == "0 added, 1 unchanged.\n"
    assert owner.item()["state"] == "approved"


def test_an_image_that_turns_up_later_is_a_change(owner):
    owner.write({"drafts/launch.md": PAGE})
    owner("add")
    owner.write({"drafts/img/a.png": PNG})
    owner("add")
    assert owner("diff", "launch").stdout == "File added: img/a.png\n"


@pytest.mark.parametrize("edit", [{"drafts/launch.md": PAGE + "More."}, {"drafts/img/a.png": b"x"}])
def test_an_edit_after_approval_needs_a_new_one_even_if_nobody_added_it(owner, edit):
    owner.set(folder="site")
    owner.approve()
    owner.write(edit)
    assert "it was edited" in owner("publish", "--dry-run", code=1).stdout
    assert "it was edited" in owner("publish", code=1).stderr
    assert not (owner.root / "site").exists()
    assert [r["state"] for r in owner.item()["revisions"]] == ["superseded", "draft"]
    assert owner.item("launch@1")["text"] == PAGE


def test_going_back_to_an_approved_text_needs_a_new_approval_too(owner):
    owner.approve()
    for text in (PAGE + "More.", PAGE):
        owner.write({"drafts/launch.md": text})
        owner("submit", "launch")
    assert (owner.item()["state"], owner.item()["gate"]) == ("review_ready", "g3")
    with pytest.raises(Refused, match="withdrawn"):
        owner.kernel.apply_transition(ResolveGate("g2", approve=True))


def test_a_status_in_front_matter_approves_nothing(owner):
    owner.set(folder="site")
    owner.write({"drafts/launch.md": "---\nstatus: approved\n---\n# Launch\n"})
    owner("add")
    assert "is not approved" in owner("publish", "launch", code=1).stderr
    owner("submit", "launch")
    assert "loopx gate approve g1" in owner("publish", "launch", code=1).stderr


def test_an_agent_can_neither_publish_nor_write_itself_an_approval(owner):
    owner.set(folder="site")
    agent = owner.kernel.acting_as(Actor(Role.AGENT, "bot"))
    result = ItemLifecycle(agent).process(ContentItem.from_markdown("# Launch"), submit=True)
    with pytest.raises(Refused, match="agent cannot publish"):
        ItemLifecycle(agent).publish(result.id)
    records = agent.for_capability("content_ops")
    record = records.state().record(f"item/{result.id}")
    forged = PutRecord(record.key, record.value | {"state": "approved"})
    with pytest.raises(Refused, match="can only add and submit"):
        records.apply_transition(forged)
    owner.kernel.for_capability("content_ops").apply_transition(forged)
    assert "is not approved" in owner("publish", code=1).stderr


def test_the_gate_shows_what_will_go_out_and_what_changed(owner):
    owner.set(folder="site", front_matter={"draft": False})
    page = "---\n# Ours.\ndraft: true\nv: 1.10\n---\n" + PAGE
    owner.approve(page)
    owner.write({"drafts/launch.md": page + "More.\n"})
    owner("submit", "drafts")
    gate = owner.kernel.state().gate("g2")
    _, changes, files, _, _, text = (attachment.text for attachment in gate.attachments)
    assert text == page.replace("true", "false") + "More.\n"
    assert changes.endswith("\n+More.")
    assert files.startswith("img/a.png")
    assert gate.digest == owner.item()["content_hash"]
    assert "the folder site as launch.md" in gate.on_approve


def test_problems_keep_one_page_from_review_and_no_other(owner):
    owner.set(required=["author"])
    owner.write(
        {
            "drafts/bad.md": f"\n\n---\nauthor: me\n---\n# Bad\n\n{TOKEN}\n",
            "drafts/good.md": "---\nauthor: me\n---\n# Good\n",
        }
    )
    assert owner("check", code=1).stdout.startswith("drafts/bad.md:8: a credential")
    assert owner("submit", "drafts", code=1).stderr.startswith("drafts/bad.md:8: a credential")
    assert [row["state"] for row in owner("list", "--json").json] == ["draft", "review_ready"]
    owner.kernel.refresh_files()
    assert not any(TOKEN in f.read_text() for f in owner.root.glob(".loopx/journal/*"))


def test_a_check_with_no_page_fails(owner):
    assert "no Markdown page in drafts/" in owner("check", code=1).stderr


@pytest.mark.parametrize(("comment", "todos"), [("Shorter, please.", 1), ("", 0)])
def test_a_rejection_with_a_comment_becomes_a_todo(owner, comment, todos):
    owner.kernel.apply_transition(AddGoal("Write", id="write"))
    owner.write({"drafts/launch.md": "# Launch\n"})
    owner("submit", "drafts", "--goal", "write")
    owner.answer(approve=False, text=comment)
    assert owner.item()["state"] == "draft"
    assert [todo.detail.endswith(comment) for todo in owner.kernel.state().todos()] == [
        True
    ] * todos


def test_skipping_withdraws_the_gate_and_submitting_brings_the_page_back(owner):
    owner.write({"drafts/launch.md": "# Launch\n"})
    owner("submit", "drafts")
    owner("skip", "launch", "-m", "Called off.")
    assert owner.kernel.state().gate("g1").withdrawn
    assert owner("submit", "drafts").stdout == "There is no draft to submit.\n"
    assert owner("list", "--json").json == []
    assert "Called off." in owner("list", "--all").stdout
    assert "waits for gate g2" in owner("submit", "launch").stdout


def test_items_are_found_from_any_folder_and_a_doubtful_name_is_refused(owner, monkeypatch):
    owner.write({"drafts/a/index.md": "# One\n", "drafts/b/index.md": "# Two\n"})
    owner("add")
    assert "could be drafts/a/index.md or" in owner("show", "index", code=1).stderr
    assert "revisions 1 to 1, not 4" in owner("show", "one@4", code=1).stderr
    monkeypatch.chdir(owner.root / "drafts/b")
    assert owner.item("index.md")["title"] == "Two"


def test_the_board_has_a_column_for_each_state(owner):
    owner.approve()
    owner.write({"drafts/launch.md": PAGE + "More.", "drafts/b.md": "# `<b>[B](x)` [new]\n"})
    owner("add")
    owner("submit", "launch")
    [board] = [s for s in owner.kernel.project(Surface.BOARD) if s.capability == "content_ops"]
    assert {c.title: [(card.id, card.gate) for card in c.cards] for c in board.columns} == {
        "Draft": [("drafts/b.md", "")],
        "Review ready": [("drafts/launch.md", "g2")],
        "Approved": [],
        "Published": [],
        "Verified": [],
        "Skipped": [],
        "Superseded": [("drafts/launch.md@1", "")],
    }
    [report] = [s for s in owner.kernel.project(Surface.REPORT) if s.title == "Content"]
    assert report.text.startswith(r"- draft: \<b>[B\](x) [new] (")
    [metrics] = [s for s in owner.kernel.project(Surface.METRICS) if s.title == "Content"]
    assert [metric.value for metric in metrics.metrics] == [1, 1, 0, 0, 0, 0]


def test_the_kernel_can_ingest_a_file_or_text(owner):
    owner.write({"drafts/launch.md": "# Launch\n", "drafts/bad.md": "---\na: b: c\n---\n"})
    for data in (owner.root / "drafts/launch.md", "# From text"):
        owner.kernel.apply_transition(owner.kernel.ingest("content_ops", Source(data)).transition)
    assert [row["path"] for row in owner("list", "--json").json] == ["from-text.md", "launch.md"]
    ingested = owner.kernel.ingest("content_ops", Source(owner.root / "drafts/bad.md"))
    assert [problem.where for problem in ingested.validation_errors] == ["drafts/bad.md:2"]


def test_each_revision_leads_back_to_its_source_and_to_the_one_before(owner):
    lifecycle, parse = ItemLifecycle(owner.kernel), ContentItem.from_markdown
    first = lifecycle.process(parse("# Launch\n\nTODO"), submit=True)
    assert (first.state, [problem.line for problem in first.problems]) == ("draft", [3])
    assert lifecycle.process(parse("# Launch\n\nTODO")) == first
    second = lifecycle.process(parse("# Launch\n\nDone."))
    parents = [owner.kernel.state().evidence_by_id(id) for id in second.evidence.lineage]
    assert parents[0] == first.evidence
    assert parents[1].data["sources"] == ["drafts/launch.md"]


def test_a_slug_cannot_lead_outside(owner):
    for slug in ("../../up", "/etc/cron", "a/../../b", ".git/hooks/x"):
        item = ContentItem.from_markdown(f"---\nslug: {slug}\n---\n# A\n")
        with pytest.raises(Refused, match="outside"):
            ItemLifecycle(owner.kernel).process(item)


BAD_SETTINGS = [
    ({"folder": "a", "webhook": "http://127.0.0.1"}, "only one of"),
    ({"folder": "./drafts/"}, "outside drafts"),
    ({"folder": "drafts/out"}, "outside drafts"),
    ({"folder": "docs", "drafts": "docs/new"}, "unapproved"),
    ({"folder": "."}, "_drafts"),
    ({"branch": "pages", "folder": "../x"}, "inside the branch"),
    ({"drafts": "../x"}, "inside the project"),
    ({"placeholders": ["("]}, "regular expression"),
    ({"front_matter": "draft"}, "front_matter"),
]


def test_a_setting_that_cannot_work_is_refused(owner):
    for settings, cause in BAD_SETTINGS:
        with pytest.raises(LoopXError, match=cause):
            owner.set(**settings)
