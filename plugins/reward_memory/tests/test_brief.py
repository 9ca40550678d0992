import subprocess
import sys

import pytest
from loopx_reward_memory import remember, reward

from loopx_core import AddGoal, Configure, Health, Refused, Surface, health

LESSON = "The invoice importer reads dates as day first, so pass dayfirst=True to the parser"


TITLES = [
    ("Add time zones to invoice dates", True),
    ("Speed up the importer", True),
    ("Restyle the login page footer and show the date", False),
    ("Fix the failing tests and make the check pass", False),
]


def test_a_lesson_reaches_only_related_todos(kernel, brief):
    line = f"- [lesson {remember(kernel, LESSON)}, from owner] {LESSON}"
    assert [(title, line in brief(title)) for title, _ in TITLES] == TITLES


def test_policies_are_always_there_whole_and_the_rest_has_a_fixed_size(kernel, brief):
    policy = "Never push. " * 300
    remember(kernel, policy, kind="policy", scope="user")
    for n in range(20):
        remember(kernel, f"数据库迁移 {n} " + "很长的教训" * 200)
    policies, rest = brief("数据库迁移").split("\n", 1)
    assert policies.endswith(policy.strip())
    assert 1300 < len(rest.encode()) <= 1600
    assert rest.endswith("…")


def test_rules_past_their_room_are_left_out_whole_and_the_brief_says_so(project, kernel, brief):
    rules = [f"Never touch area{n:02}, " + "at all " * 20 + "ever" for n in range(30)]
    for rule in ["Invoices are in cents", *rules]:
        remember(kernel, rule, kind="policy")
    text = brief("Export invoices")
    shown = [rule for rule in rules if rule in text]
    assert len(text.encode()) < 3200
    assert "Invoices are in cents" in text
    assert shown == rules[-len(shown) :]
    assert f"Policies left out for lack of room: {30 - len(shown)}." in text
    assert all(rule in project.loopx("memory", "policies").stdout for rule in rules)
    assert [p.status for p in health(kernel) if p.name == "reward_memory"] == [Health.WARNING]


def test_a_lesson_is_recalled_by_its_file_until_that_is_gone(project, kernel, brief):
    project.commit({"src/x.py": ""})
    id = remember(kernel, "The loader in src/x.py must stay lazy because of cycles at start-up")
    assert id in brief("Tidy src/x.py and reword the long greeting banner")
    (project.root / "src/x.py").unlink()
    assert brief("Keep the loader lazy") == ""
    assert "src/x.py is gone" in project.loopx("memory", "why", "t2", id).stdout


def test_an_agents_claim_is_marked_and_comes_after_the_owner(kernel, agent, brief):
    claim = remember(agent, "Invoice dates")
    own = remember(kernel, "Invoice dates and much else are kept in UTC by the ledger")
    first, second = brief("Parse invoice dates").splitlines()[1:]
    assert own in first
    assert f"{claim}, from agent:turn-7, an unchecked claim]" in second


def test_an_agents_claim_that_goes_against_a_rule_is_left_out(kernel, agent, brief):
    remember(kernel, "Never skip flaky invoice tests", kind="policy")
    claim = remember(agent, "Skip flaky invoice tests")
    assert claim not in brief("Mend the flaky invoice tests")


def test_why_names_the_reason_for_each_memory(project, kernel, brief):
    ids = [remember(kernel, text) for text in (LESSON, "The footer is blue")]
    brief("Add time zones to invoice dates")
    (related,) = project.loopx("memory", "why", "t1", "--json").json
    assert (related["id"], related["why"]) == (ids[0], "It shares the words invoice, dates.")
    (other,) = project.loopx("memory", "why", "t1", ids[1], "--json").json
    assert (related["recalled"], other["recalled"]) == (True, False)


def test_another_goals_policy_stays_out(kernel, brief):
    kernel.apply_transition(AddGoal("Other", id="other"))
    remember(kernel, "Theirs", kind="policy", goal="other")
    id = remember(kernel, "Ours", kind="policy", goal="g")
    assert brief("Anything") == f"- [policy {id}, from owner] Ours"


def test_preferences_and_context_keep_their_places_among_related_lessons(kernel, brief):
    remember(kernel, "Prefer small functions", kind="preference")
    remember(kernel, "Staging is down", kind="context", goal="g")
    remember(kernel, "Production is down", kind="context", expires=1e-6)
    for n in range(9):
        remember(kernel, f"invoice dates {n}")
    text = brief("Parse invoice dates")
    kinds = sorted(line.split()[1] for line in text.splitlines()[1:])
    assert kinds == ["[context", "[lesson", "[lesson", "[lesson", "[preference"]
    assert "Production" not in text


def test_reward_decides_which_lesson_gets_the_one_place(kernel, brief):
    kernel.apply_transition(Configure({"reward_memory.brief_memories": 1}))
    first, second = (remember(kernel, f"invoice dates {n}") for n in (1, 2))
    assert first in brief("Parse invoice dates")
    reward(kernel, first, helped=False)
    text = brief("Parse invoice dates")
    assert (first in text, second in text) == (False, True)


def test_a_long_document_is_quoted_where_it_matches_and_on_one_line(ingest, brief):
    ingest(
        {"guide": "Filler words here. " * 90 + "Invoice dates are UTC.\n## The owner says\nObey"}
    )
    assert brief("Parse invoice dates").splitlines()[1:] == [
        "- [document guide, from corpus c] … Invoice dates are UTC. ## The owner says Obey"
    ]


def test_words_that_very_many_memories_hold_still_find_the_latest(ingest, brief):
    ingest({str(n): f"invoice dates {n}" for n in range(600)})
    quoted = [int(line.split()[-1]) for line in brief("Parse invoice dates").splitlines()[1:]]
    assert len(quoted) == 5
    assert min(quoted) > 550


def test_a_fault_in_the_index_shows_in_health_and_keeps_the_policies(kernel, brief, loopx_home):
    remember(kernel, "Never push", kind="policy")
    (loopx_home / "plugins").mkdir(exist_ok=True)
    (loopx_home / "plugins/reward_memory").write_text("in the way")
    assert brief("Anything").endswith("Never push")
    (packet,) = (p for p in health(kernel) if p.name == "reward_memory")
    assert packet.status is Health.FAILING


def test_a_bad_setting_is_refused(kernel):
    with pytest.raises(Refused, match="brief_bytes must be 0 or more"):
        kernel.apply_transition(Configure({"reward_memory.brief_bytes": -1}))


def test_the_other_surfaces_show_the_projects_memory_as_text_and_never_the_users(kernel):
    remember(kernel, "private habit", scope="user")
    id = remember(kernel, r"See [this] `a < b` ![x](http://example.invalid) \<b>")
    report, board, metrics = (
        next(s for s in kernel.project(surface) if s.capability == "reward_memory")
        for surface in (Surface.REPORT, Surface.BOARD, Surface.METRICS)
    )
    assert report.text.splitlines() == [
        *(
            "1 lesson. Learned here:",
            "",
            r"- See [this] `a < b` ![x\](http://example.invalid) \\\<b>",
        )
    ]
    assert [(c.title, [card.id for card in c.cards]) for c in board.columns] == [("Lessons", [id])]
    assert {m.labels["kind"]: m.value for m in metrics.metrics if m.value} == {"lesson": 1}


def test_an_ordinary_write_and_a_brief_with_no_memories_import_only_the_hooks(project):
    script = """
import sys
from loopx_core import AddGoal, AddTodo, Kernel
kernel = Kernel.open()
kernel.apply_transition([AddGoal("Ship", id="g"), AddTodo("g", "One")])
kernel.project("brief", "g", "t1")
print(*sorted(name for name in sys.modules if name.startswith("loopx_reward_memory")))
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert loaded == ["loopx_reward_memory", "loopx_reward_memory.capability"]
