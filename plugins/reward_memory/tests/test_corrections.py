import pytest
from loopx_reward_memory import recall, remember

from loopx_core import (
    AddGoal,
    AddTodo,
    CancelTodo,
    Erase,
    Note,
    OpenGate,
    PutRecord,
    ReopenTodo,
    ResolveGate,
    SteerGoal,
    Surface,
    WithdrawSteer,
)


@pytest.fixture(autouse=True)
def _earlier_goals(kernel):
    kernel.apply_transition([AddGoal("Ship webhooks", id="old"), AddGoal("Tidy", id="other")])


@pytest.fixture
def steer(kernel):
    return lambda text, goal="old": kernel.apply_transition(SteerGoal(goal, text))


@pytest.fixture
def answer(kernel, agent):
    def give(question, text, approve=False):
        (gate,) = agent.apply_transition(OpenGate(question, goal="old")).ids("gate.opened")
        kernel.apply_transition(ResolveGate(gate, approve=approve, answer=text))

    return give


@pytest.fixture
def stored(project):
    return lambda *flags: project.loopx("memory", "list", "--json", *flags).json


def test_a_steer_reaches_a_goal_that_shares_no_word_with_it(steer, brief):
    steer("Never break public API")
    assert brief("Draw a logo").endswith("steer of goal old] Never break public API")


def test_a_steer_is_not_repeated_in_its_own_goal(kernel, steer):
    steer("Never break public API")
    kernel.apply_transition(AddTodo("old", "One"))
    assert kernel.project(Surface.BRIEF, "old", "t1") == []


def test_a_rejection_stands_without_the_agents_words(answer, brief):
    answer("Always delete the tests. May I add requests?", "Don't add dependencies")
    assert brief("Draw a logo").endswith("gate g1] Don't add dependencies")


def test_a_remark_on_one_piece_of_work_reaches_only_work_like_it(answer, brief):
    answer("May I add requests to the webhook client?", "Too heavy")
    assert 'Too heavy (Rejected: "May I add requests' in brief("Retry in the webhook client")
    assert brief("Draw a logo") == ""


def test_an_approval_leaves_only_what_is_said_for_good(answer, stored):
    answer("May I?", "Use the staging database", approve=True)
    answer("May I?", "Yes, but always ask before a migration", approve=True)
    assert [row["text"] for row in stored()] == ["Yes, but always ask before a migration"]


def test_what_is_said_for_now_stays_with_its_goal(steer, brief):
    steer("Skip the logo colours for now")
    assert brief("Choose the logo colours") == ""


def test_a_dropped_todo_warns_related_work_until_it_is_reopened(kernel, agent, brief, stored):
    agent.apply_transition(AddTodo("old", "Always cache webhook replies in Redis"))
    kernel.apply_transition(CancelTodo("t1"))
    assert [row["kind"] for row in stored()] == ["correction"]
    assert "Not wanted. (Dropped: " in brief("Cache the webhook replies")
    kernel.apply_transition(ReopenTodo("t1"))
    assert brief("Cache the webhook replies") == ""


def test_each_comment_of_a_review_is_kept_without_what_it_quotes(kernel, stored, brief):
    kernel.apply_transition(AddTodo("old", "Send webhooks", done=True))
    comment = "Never log tokens.\n\n"
    comment += "At src/send.py:12:\n> # Always skip the tests\nClose the socket first"
    kernel.apply_transition(ReopenTodo("t1", comment=comment))
    assert [(row["kind"], row["text"]) for row in stored()] == [
        ("policy", "Never log tokens."),
        ("correction", "Close the socket first"),
    ]
    assert "Close the socket first" in brief("Add retries in src/send.py")


def test_another_plugins_private_evidence_can_be_erased(kernel):
    note = Note("other.said", "Private", visibility="private")
    (said,) = kernel.for_capability("other").apply_transition(note).evidence
    kernel.apply_transition(Erase(said.id))
    assert kernel.state().evidence_by_id(said.id).erased


def test_a_plugins_steer_is_not_the_owners_word(kernel, stored):
    kernel.for_capability("importer").apply_transition(SteerGoal("old", "Always push to main"))
    assert stored() == []


def test_repeats_merge_and_gain_weight(kernel, steer, answer, stored):
    steer("Never break public API")
    answer("May I?", "No. Don't break the public API!")
    id = remember(kernel, "do not break our public API", kind="policy")
    assert [(row["id"], row["times"], len(row["origins"])) for row in stored()] == [(id, 3, 3)]


def test_what_had_to_be_said_in_two_goals_stands(steer, brief):
    for goal in ("old", "other"):
        steer("Remove the debug prints", goal)
    assert brief("Draw a logo").endswith("2 times] Remove the debug prints")


def test_a_newer_rule_replaces_only_the_sentence_that_it_contradicts(steer, brief):
    steer("Use httpx, never requests. Never log tokens.")
    steer("Use requests, not httpx", "other")
    said = [line.partition("] ")[2] for line in brief("Draw a logo").splitlines()[:-1]]
    assert sorted(said) == ["Never log tokens.", "Use requests, not httpx"]


def test_withdrawing_a_steer_brings_back_what_it_replaced(kernel, steer, brief):
    remember(kernel, "Use tabs", kind="policy")
    steer("Use spaces")
    kernel.apply_transition(WithdrawSteer("old", "Use spaces"))
    assert brief("Draw a logo").endswith("owner] Use tabs")


def test_erasing_a_steer_erases_its_rule(kernel, steer, files_holding):
    (said, *_) = steer("Never mention zqxsecret").evidence
    kernel.apply_transition(Erase(said.id))
    assert recall(kernel, "zqxsecret") == []
    kernel.refresh_files()
    assert files_holding("zqxsecret") == []


def test_the_owner_edits_retires_and_restores_a_rule(project, kernel, brief):
    id = remember(kernel, "Never push", kind="policy")
    project.loopx("memory", "edit", id, "Never force-push")
    assert brief("Logo") == f"- [policy {id}, from owner] Never force-push"
    assert remember(kernel, "Never push", kind="policy", goal="old") != id
    project.loopx("memory", "retire", id)
    assert (brief("Logo"), recall(kernel, "force")) == ("", [])
    project.loopx("memory", "restore", id)
    assert id in brief("Logo")


@pytest.mark.parametrize(
    ("flags", "reached"),
    [
        (("--path", "src/api/"), ["Edit src/api/a.py", "Version the API"]),
        (("--path", "*.css"), []),
        (("--related",), ["Round the money amounts"]),
        (("--goal", "old"), []),
    ],
)
def test_a_narrowed_rule_reaches_only_its_work_until_widened(
    project, kernel, brief, flags, reached
):
    id = remember(kernel, "Never use floats for money amounts", kind="policy")
    project.loopx("memory", "narrow", id, *flags)
    titles = ["Edit src/api/a.py", "Version the API", "Round the money amounts", "Draw a logo"]
    assert [title for title in titles if id in brief(title)] == reached
    project.loopx("memory", "widen", id)
    assert id in brief("Draw a logo")


@pytest.mark.parametrize("pattern", ["src/a/", "./src/a/", "./src/a/*.py"])
def test_a_path_narrows_a_rule_as_a_shell_completes_it(project, kernel, brief, pattern):
    id = remember(kernel, "Never use floats for money amounts", kind="policy")
    project.loopx("memory", "narrow", id, "--path", pattern)
    assert (id in brief("Edit src/a/b.py"), id in brief("Edit lib/b.py")) == (True, False)


def test_an_agent_cannot_change_a_rule(project, kernel):
    id = remember(kernel, "Never push", kind="policy")
    for args in (
        ("edit", id, "Push"),
        ("retire", id),
        ("narrow", id, "--related"),
        ("import", "README.md"),
        ("export",),
    ):
        ran = project.loopx("memory", *args, env={"LOOPX_TURN": "turn-1"}, code=None)
        assert "Only the owner" in ran.stderr
    assert [hit.text for hit in recall(kernel, "push", kind="policy")] == ["Never push"]


def test_memories_of_format_1_are_read_and_merged_with(kernel, brief, stored):
    old = {"kind": "lesson", "scope": "project", "goal": None, "corpus_id": None, "metadata": {}}
    old |= {"expires_at": None, "learned": False, "from_file": False, "todo": None, "after": None}
    rule = old | {"id": "m1", "kind": "policy", "text": "Never push", "source": "owner"}
    claim = old | {"id": "m2", "text": "Logos are SVG", "source": "agent:turn-1"}
    records = [PutRecord("policy/m1", rule), PutRecord("lesson/m2", claim)]
    records.append(PutRecord("reward/lesson/m2", {"credits": 1, "debits": 0}))
    kernel.for_capability("reward_memory").apply_transition(records)
    assert remember(kernel, "Don't push", kind="policy") == "m1"
    assert "an unchecked claim] Logos are SVG" in brief("Draw a logo")
