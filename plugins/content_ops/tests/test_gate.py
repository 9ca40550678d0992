from base64 import b64encode

import pytest
from loopx_content_ops.background import OnSchedule
from loopx_content_ops.hidden import hidden_in

from .pages import PAGE, PNG, TOKEN
from .sites import ABOUT


def test_an_update_shows_what_it_removes_in_the_terminal_too(owner, site):
    site("mkdocs", build=False)
    owner.write({"drafts/about.md": ABOUT.replace("We are a small shop.", "We grew.")})
    owner("submit", "drafts")
    removed = "-We are a small shop.\n+We grew."
    assert removed in owner.project.loopx("gate", "show").stdout
    assert removed in owner("diff", "about").stdout


def test_an_approval_does_not_cover_a_live_page_that_changed_after_it(owner, site):
    site("mkdocs", build=False)
    owner.approve(ABOUT + "More.\n", "about")
    owner.write({"docs/about.md": ABOUT + "A colleague's line.\n"})
    assert "have not seen replaced" in owner("publish", code=1).stderr
    owner("submit", "about")
    assert "-A colleague's line." in owner.shown()["Changes to the live page"]


def test_submitting_again_opens_no_second_gate(owner, site):
    site("mkdocs", build=False)
    owner.approve()
    owner("submit", "launch")
    assert [gate.state for gate in owner.kernel.state().gates()] == ["approved"]


def test_the_preview_has_the_approved_image_and_not_the_drafts_later_one(owner):
    owner.approve()
    owner.write({"drafts/img/a.png": b"other"})
    owner("preview", "launch", "-o", owner.project.outside / "p.html")
    assert b64encode(PNG).decode() in (owner.project.outside / "p.html").read_text()


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("<!-- buy\nnow -->", ["comment"]),
        ("A <span hidden>b</span>", ["raw HTML"]),
        ("<SCRIPT>\nx()\n</SCRIPT> [a](javascript:x())", ["script", "script"]),
        ("[//]: # (aside)", ["link definition"]),
        ("{% comment %}a{% endcomment %} {{< note >}}", ["comment", "template code"]),
        ("a\u200bb", ["invisible characters"]),
        ('![alt](a.png "title")', ["text of an image", "title of a link"]),
        ("`<b>` <https://a.test>\n\n```\n<!-- a -->\n{{ run }}\n```", ["template code"]),
    ],
)
def test_what_a_reviewer_would_not_see_is_listed(text, kinds):
    assert [each.kind for each in hidden_in(text, 0)] == kinds


def test_the_gate_lists_front_matter_and_comments_with_their_lines(owner):
    owner.write({"drafts/a.md": "---\nauthor: me\n---\n# A\n\n<!-- b -->\n"})
    owner("submit", "drafts")
    assert owner.shown()["Not seen when reading the page"].splitlines() == [
        *("Line 1, front matter: ---", "    author: me", "    ---", "Line 6, comment: <!-- b -->")
    ]


def test_a_finding_overruled_once_is_recorded_shown_and_back_after_an_edit(owner):
    owner.write({"drafts/a.md": "# A\n\nTODO\n\nTBD"})
    owner("overrule", "drafts/a.md", "--line", "3", "-m", "Our product.")
    assert owner.findings({}) == [("drafts/a.md", 5, "placeholder")]
    owner("overrule", "drafts/a.md")
    owner("submit", "drafts")
    assert "'TODO' (once, in drafts/a.md, by owner): Our product." in owner.shown()["Checks"]
    assert len(owner.kernel.state().evidence(kind="content.overruled")) == 2
    assert len(owner.findings({"drafts/a.md": "# A\n\nTODO\n\nTBD."})) == 2


def test_a_rule_holds_for_every_page_until_it_is_withdrawn(owner):
    owner.write({"drafts/a.md": "# A\n\nTODO"})
    (rule,) = owner("overrule", "drafts/a.md", "--always", "--json").json
    assert owner.findings({"drafts/b.md": "# B\n\nTODO\n\nTBD"}) == [
        ("drafts/b.md", 5, "placeholder")
    ]
    assert owner("overrule", "--json").json == [rule]
    owner("overrule", "--withdraw", rule["id"])
    assert len(owner.findings({})) == 3


def test_credentials_are_never_overruled_as_a_rule_and_agents_overrule_nothing(owner):
    owner.write({"drafts/a.md": PAGE + TOKEN})
    assert "only once" in owner("overrule", "--rule", "credential", "--always", code=1).stderr
    ran = owner.project.loopx(
        "content", "overrule", "drafts/a.md", env={"LOOPX_TURN": "turn-1"}, code=None
    )
    assert "Only the owner" in ran.stderr


def test_the_advice_on_a_gate_with_no_goal_works(owner):
    owner.set(folder="site", auto_publish=True)
    owner.write({"drafts/a.md": "# A\n\nText"})
    owner("submit", "drafts")
    advice = owner.project.loopx("gate", "approve", "g1").stdout.split("`")[1]
    owner.project.loopx(*advice.split()[1:])
    assert owner.item("a")["state"] == "verified"


def test_a_page_waits_for_the_draft_that_it_links_to(owner, site):
    site("mkdocs", build=False)
    owner.set(auto_publish=True)
    owner.write({"drafts/a.md": "# A\n\n[B](b.md)", "drafts/b.md": "# B\n\n[A](a.md)"})
    owner("submit", "drafts")
    owner.answer("a")
    assert "link b.md leads to an unpublished draft" in owner("publish", code=1).stderr
    assert owner.changed() == []
    owner.answer("b")
    OnSchedule().run(owner.kernel.for_capability("content_ops"))
    assert owner.changed() == ["?? docs/a.md", "?? docs/b.md", "M mkdocs.yml"]


def test_the_owner_can_send_a_page_ahead_of_the_draft_that_it_links_to(owner, site):
    site("mkdocs", build=False)
    owner.write({"drafts/b.md": "# B\n\nText"})
    owner.approve("# A\n\n[B](b.md)", "a")
    owner("publish", code=1)
    owner("overrule", "a")
    assert owner("publish", "--json").json[0]["state"] == "verified"
