import re
import textwrap

import attrs
import pytest
from loopx_issue_fix.acceptance_loop import AcceptanceLoop, StampedPatch

from loopx_core import Actor, Configure, LoopXError, PutRecord, Refused, ResolveGate, Role, Surface

from .repos import Repo
from .shop import BUGGY, CHECK, FAILING, FIXED, PASSING, README, answer, case, printed

GOOD = {"cart.py": FIXED, "tests/test_empty.py": FAILING}
POLICY = "[issue_fix]\napprove_low_risk = true\n"


def diff(project, files=GOOD):
    return Repo(project.root).diff(files)


def ask(data, **options):
    loop = AcceptanceLoop()
    preflight = loop.validate_patch(data, **options)
    assert preflight.errors == ()
    return loop.request_approval(loop.analyze_impact(preflight.normalized_patch).assessment)


def approved(data):
    answer(ask(data).id)
    return ask(data)


def branches(project):
    return project.git("branch", "--list", "fix/*", "--format=%(refname:short)").split()


@pytest.fixture
def accept():
    """The README's example, as written."""
    scope = {}
    exec(textwrap.dedent(re.search(r"```python\n(.*?)```", README, re.S)[1]), scope)
    return scope["accept"]


def test_the_documented_loop_commits_to_a_branch_once_approved(shop, kernel, accept):
    data = diff(shop)
    shop.write({"cart.py": "# The owner's own edit.\n"})
    shop.git("add", "cart.py")
    before = shop.git("status", "--porcelain"), shop.git("rev-parse", "HEAD")
    assert accept(data) is None
    assert accept(data.decode().replace("\n", "\r\n")) is None
    [gate] = kernel.state().gates()
    assert branches(shop) == []
    assert "+++ b/tests/test_empty.py" in gate.attachments[-1].text

    answer(gate.id)
    board = accept(data)
    assert accept(data) == board == kernel.project(Surface.BOARD)[0]
    assert [(c.title, len(c.cards)) for c in board.columns] == [("Committed", 1)]
    [branch] = branches(shop)
    assert shop.git("show", f"{branch}:cart.py") == FIXED.strip()
    assert shop.git("rev-parse", f"{branch}~") == before[1]
    assert (shop.git("status", "--porcelain"), shop.git("rev-parse", "HEAD")) == before
    kinds = [e.kind for e in kernel.state().evidence() if e.kind.startswith("issue_fix.")]
    stages = ["validated", "assessed", "offered", "approved", "committed"]
    assert kinds == [f"issue_fix.{stage}" for stage in stages]


def test_the_documented_loop_records_a_refusal(shop, kernel, accept):
    data = diff(shop)
    shop.commit({"cart.py": "pass\n"})
    assert "cart.py: stale" in accept(data).summary
    assert kernel.state().gates() == []


def test_the_assessment_has_the_promised_fields(shop):
    loop = AcceptanceLoop()
    found = loop.analyze_impact(loop.validate_patch(diff(shop)).normalized_patch).assessment
    assert found.files == ("cart.py", "tests/test_empty.py")
    assert (found.added, found.removed, found.risk, len(found.reasons)) == (9, 1, "low", 1)


def test_an_approval_holds_for_one_patch_on_one_base(shop):
    data = diff(shop)
    gate = approved(data)
    assert not ask(diff(shop, {**GOOD, "cart.py": FIXED + "import os\n"})).approved
    moved = shop.commit({"other.txt": "x\n"})
    assert not ask(data).approved
    for forged in ({"base": moved}, {"tree": shop.git("rev-parse", "HEAD^{tree}")}):
        with pytest.raises(Refused, match="has no approval"):
            AcceptanceLoop().commit(attrs.evolve(gate.stamped_patch, **forged))
    assert branches(shop) == []


def test_a_patch_without_approval_cannot_be_committed(shop):
    repo = Repo(shop.root)
    data = repo.diff(GOOD)
    gate = ask(data)
    with pytest.raises(LoopXError, match="Only an approved patch"):
        AcceptanceLoop().commit(gate.stamped_patch)
    answer(gate.id, approve=False, text="No.")
    assert (ask(data).id, ask(data).state, ask(data).answer) == (gate.id, "rejected", "No.")
    with pytest.raises(Refused, match="has no approval"):
        AcceptanceLoop().commit(
            StampedPatch(fix=gate.fix, base=repo.head, tree=repo.tree, approver="owner")
        )
    assert branches(shop) == []


def test_an_agent_can_neither_ask_nor_approve_nor_commit(shop, kernel):
    data, agent = diff(shop), kernel.acting_as(Actor(Role.AGENT, "a"))
    loop = AcceptanceLoop(agent)
    assessment = loop.analyze_impact(loop.validate_patch(data).normalized_patch).assessment
    with pytest.raises(Refused, match="An agent cannot"):
        loop.request_approval(assessment)
    with pytest.raises(Refused, match="An agent cannot"):
        agent.apply_transition(ResolveGate(ask(data).id, approve=True))
    with pytest.raises(Refused, match="An agent cannot"):
        loop.commit(approved(data).stamped_patch)
    assert branches(shop) == []


def test_an_agent_cannot_rewrite_a_fix_to_look_proven(shop, kernel):
    gate = ask(diff(shop))
    records = kernel.acting_as(Actor(Role.AGENT, "a")).for_capability("issue_fix")
    record = records.state().record(f"fix/{gate.fix}")
    forged = record.value | {"candidate": record.value["candidate"] | {"proof": "proven"}}
    with pytest.raises(Refused, match="An agent cannot"):
        records.apply_transition(PutRecord(record.key, forged))


def test_a_setting_that_would_fail_after_the_approval_is_refused_at_once(kernel):
    bad = {"branch_prefix": ("my fix/", "-f/", "a..b/"), "repository": ("shop",), "api_url": ("x",)}
    for name, values in bad.items():
        for value in values:
            with pytest.raises(LoopXError, match=name):
                kernel.apply_transition(Configure({f"issue_fix.{name}": value}))
    for prefix in ("", "bot/fix-"):
        kernel.apply_transition(Configure({"issue_fix.branch_prefix": prefix}))


def test_a_patch_at_its_gate_survives_garbage_collection(shop):
    stamped = approved(diff(shop)).stamped_patch
    shop.git("reflog", "expire", "--expire=now", "--all")
    shop.git("gc", "-q", "--prune=now")
    assert shop.git("show", f"{AcceptanceLoop().commit(stamped).id}:cart.py") == FIXED.strip()


def test_a_mail_keeps_its_author_and_subject(shop):
    shop.write(GOOD)
    shop.git("add", "-A")
    shop.git("commit", "-qm", "Guard the division, closes #3", "--author=Sender <s@example.com>")
    mail = Repo(shop.root).raw("format-patch", "--stdout", "-1")
    shop.git("reset", "-q", "--hard", "HEAD~")
    commit = AcceptanceLoop().commit(approved(mail).stamped_patch)
    assert shop.git("log", "-1", "--format=%ae|%s|%b", commit.id).strip() == (
        "s@example.com|Guard the division, closes no. 3|Approved-by: owner (LoopX gate g1)"
    )


def test_a_rollback_deletes_the_branch_and_ends_the_approval(shop):
    data, loop = diff(shop), AcceptanceLoop()
    gate = approved(data)
    loop.commit(gate.stamped_patch)
    assert loop.rollback(gate.fix).kind == "issue_fix.rolled_back"
    assert branches(shop) == []
    with pytest.raises(Refused, match="has no approval"):
        loop.commit(gate.stamped_patch)
    with pytest.raises(LoopXError, match="no commit to roll back"):
        loop.rollback(gate.fix)
    again = approved(data)
    assert again.id != gate.id
    assert [loop.commit(again.stamped_patch).branch] == branches(shop)


def test_a_branch_that_the_owner_uses_is_left_alone(shop):
    gate, loop = approved(diff(shop)), AcceptanceLoop()
    shop.git("branch", "fix")
    with pytest.raises(LoopXError, match="beside your branch fix"):
        loop.commit(gate.stamped_patch)
    shop.git("branch", "-m", "fix", f"fix/{gate.fix}")
    with pytest.raises(LoopXError, match="not this fix's"):
        loop.commit(gate.stamped_patch)
    shop.git("branch", "-D", f"fix/{gate.fix}")
    branch = loop.commit(gate.stamped_patch).branch
    shop.git("switch", "-q", branch)
    with pytest.raises(LoopXError, match="is checked out"):
        loop.rollback(gate.fix)
    own = shop.commit({"notes.txt": "Mine.\n"})
    shop.git("switch", "-q", "main")
    with pytest.raises(LoopXError, match="not this fix's"):
        loop.rollback(gate.fix)
    assert shop.git("rev-parse", branch) == own


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({**GOOD, "tests/test_empty.py": PASSING}, "tests/test_empty.py: this test passes on"),
        ({**GOOD, "cart.py": BUGGY + "# Fixed.\n"}, "with the patch applied"),
        ({"tests/test_empty.py": FAILING}, "nothing but tests"),
    ],
    ids=["passes on the base", "still fails", "no fix"],
)
def test_a_check_turns_away_what_fixes_nothing(shop, kernel, files, cause):
    [error] = AcceptanceLoop().validate_patch(diff(shop, files), check=CHECK).errors
    assert cause in str(error)
    assert kernel.state().goals() == []
    assert shop.git("branch") == "* main"


def test_a_patch_that_mends_a_red_test_is_proven_by_it(shop, kernel):
    shop.commit({"tests/test_old.py": FAILING})
    gate = kernel.state().gate(ask(diff(shop, {"cart.py": FIXED}), check=CHECK).id)
    assert "it failed already" in gate.attachments[0].text


def test_a_gate_gives_way_to_one_with_the_proof_which_the_policy_may_approve(shop, kernel):
    data = diff(shop)
    first, second = ask(data), ask(data, check=CHECK)
    assert kernel.state().gate(first.id).withdrawn
    assert "ZeroDivisionError" in kernel.state().gate(second.id).attachments[0].text
    assert not second.approved
    assert ask(data, check=CHECK).id == ask(data).id == second.id

    shop.write({"loopx.toml": POLICY})
    gate = ask(data)
    assert gate.stamped_patch.approver == "capability:issue_fix.low_risk_policy"
    assert kernel.state().gate(gate.id).resolved_by == gate.stamped_patch.approver


def test_the_policy_approves_only_what_is_proven_and_of_low_risk(shop, kernel):
    def question(files):
        gate = ask(diff(shop, files))
        assert not gate.approved
        return kernel.state().gate(gate.id).question

    shop.commit({"loopx.toml": POLICY})
    assert question(GOOD).endswith("It is claimed, and its risk is low.")
    shop.commit({"loopx.toml": f"check = '{CHECK}'\n{POLICY}prove = true\n"})
    assert "It is checked" in question({"cart.py": FIXED})
    assert question({**GOOD, "requirements.txt": "x\n"}).endswith("proven, and its risk is medium.")


def test_a_patch_that_needs_an_old_test_weakened_is_not_proven(shop, kernel):
    files = {"cart.py": "def average_price(prices):\n    return 0\n"}
    files["tests/test_cart.py"] = case("two", "average_price([]) == 0")
    gate = ask(diff(shop, files), check=CHECK)
    assert "It is claimed" in kernel.state().gate(gate.id).question
    assert [each.id for each in kernel.state().gates(state="open")] == [gate.id]


def test_the_command_reads_a_fenced_diff_and_names_a_bad_one(shop):
    text = f"Try this:\n\n```diff\n{diff(shop).decode()}```\n"
    args = ("fix", "patch", "-", "-m", "Guard the division")
    answer(shop.loopx(*args, "--json", stdin=text, code=3).json["gate"])
    assert "is on the branch fix/patch-" in printed(*args[1:], stdin=text)
    assert shop.git("log", "-1", "--format=%s", *branches(shop)) == "Guard the division"
    assert "committed  Guard the division" in printed("list", "--all")
    stale = shop.loopx(*args, stdin=text.replace("-    return", "-    yield"), code=1)
    assert "cart.py: stale" in stale.stderr


def test_a_folder_without_a_commit_says_what_to_do(tmp_path, monkeypatch):
    (tmp_path / ".loopx/journal").mkdir(parents=True)  # Whatever lies above, this is the project.
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LoopXError, match="need a git repository"):
        AcceptanceLoop()
    Repo(tmp_path).git("init", "-q")
    with pytest.raises(LoopXError, match="no commit yet"):
        AcceptanceLoop().validate_patch("")
