"""From an issue to its pull request and beyond, against a stand-in and a bare remote."""

import re
import shlex

import pytest
from loopx_github.testing import Reply
from loopx_issue_fix.issues import Issues
from loopx_issue_fix.settings import github_for

from loopx_core import LoopXError, health, run_background, verify
from loopx_core.testing import wait_until

from .repos import Repo
from .shop import BODY, FIX, FIXED, GIVE_UP, README, TITLE, agent, answer, fix, printed

BRANCH = "fix/issue-1"


@pytest.fixture
def read(github, kernel):
    return lambda name: Issues(kernel, github_for(kernel.state())).find(name)


@pytest.fixture
def pull(shop, github):
    """The number of an open pull request for issue 1."""
    github.add_issue(TITLE, BODY)
    answer(fix("start", "1", *agent(shop), code=3)["gate"])
    assert fix("resume", "issue-1")["state"] == "published"
    return 2


@pytest.fixture
def approved_patch(shop, github):
    """The id of an approved patch that is to be published. It takes no turns to make."""
    shop.commit({"loopx.toml": "[issue_fix]\npublish = true\n"})
    shop.git("push", "-q", "origin", "main")
    (file := shop.outside / "fix.diff").write_bytes(Repo(shop.root).diff({"cart.py": FIXED}))
    found = fix("patch", str(file), code=3)
    answer(found["gate"])
    return found["id"]


def test_a_real_bug_goes_to_one_pull_request(shop, github):
    """By the README's commands."""
    github.add_issue(TITLE, BODY)
    github.comments[1].append(github.said("It should be 0.", "NONE"))
    base = github.tip("main")
    _, check, _, command = agent(shop)
    no_token = 'test -z "$GITHUB_TOKEN" && '  # Neither the agent nor the check may see it.
    ours = {"pytest -q": no_token + check, "my-agent": no_token + command}
    start, show, approve, resume = (
        [ours.get(word, word) for word in shlex.split(line)]
        for line in re.findall(r"^\$ loopx (.*)$", README, re.MULTILINE)
    )
    assert shop.loopx(*start, "--json", code=3).json["state"] == "review"
    shown = printed(*show[1:])
    assert "Proven." in shown
    assert "loopx gate approve g1" in shown
    assert "> It should be 0." in shop.brief("turn-1")
    assert (github.tip(BRANCH), github.pulls) == ("", {})

    gate = {each.name: each.text for each in shop.kernel().state().gate("g1").attachments}
    shop.loopx(*approve)
    [found] = shop.loopx(*resume, "--json").json
    assert "acme/shop/pull/2" in printed(*resume[1:])
    assert (found["pull_request"], found["issue"]) == (f"{github.url}/acme/shop/pull/2", 1)
    assert shop.loopx(*show, "--json").json == found
    [pull] = github.pulls.values()
    assert (pull["title"], pull["head"], pull["base"]) == (f"Fix: {TITLE}", BRANCH, "main")
    for wanted in ("Fixes #1.", base[:10], "tests/test_empty.py", "ZeroDivisionError"):
        assert wanted in pull["body"]
    assert "> Guard the division, ＠all." in pull["body"]
    assert (pull["title"], pull["body"]) == (gate["Title"], gate["Body"])
    assert shop.git("show", f"{github.tip(BRANCH)}:cart.py") == FIXED.strip()
    assert (shop.git("rev-parse", f"{BRANCH}~"), shop.git("status", "--porcelain")) == (base, "")
    verify(shop.kernel())


def test_a_crash_at_each_step_still_gives_one_commit_and_one_pull(shop, github, approved_patch):
    for point in ("issue_fix.committed", "github.pushed", "github.opened"):
        shop.loopx("fix", "resume", env={"LOOPX_FAULT": point}, code=-9)
    found = fix("resume", approved_patch)
    assert (found["state"], len(github.pulls)) == ("published", 1)
    assert [method for method, *_ in github.requests].count("POST") == 1
    assert shop.git("rev-list", f"main..{github.tip(found['branch'])}") == found["commit"]


def test_a_fault_shows_in_health_until_it_is_mended(github, kernel, approved_patch, monkeypatch):
    def packet():
        run_background(kernel)
        return next(packet for packet in health(kernel) if packet.name == "issue_fix")

    with monkeypatch.context() as patched:
        patched.delenv("GITHUB_TOKEN")
        assert "Set GITHUB_TOKEN" in packet().summary
        assert github.tip(f"fix/{approved_patch}") == ""
    github.fail_once("POST", "/pulls", Reply(403, {"message": "Resource not accessible"}))
    assert (failed := packet()).status == "failing"
    assert "Resource not accessible" in failed.summary
    assert (packet().status, len(github.pulls)) == ("ok", 1)


def test_neither_the_owners_unpushed_commits_nor_a_forced_push_go_out(shop, github, approved_patch):
    branch = f"fix/{approved_patch}"
    shop.git("push", "-qf", "origin", "main~:main")
    with pytest.raises(LoopXError, match="origin/main does not have"):
        fix("resume", approved_patch)
    assert github.tip(branch) == ""

    theirs = shop.git("commit-tree", "-m", "Theirs", "-p", "main", "main^{tree}")
    shop.git("push", "-q", "origin", "main", f"{theirs}:refs/heads/{branch}")
    with pytest.raises(LoopXError, match="never forces a push"):
        fix("resume", approved_patch)
    assert github.tip(branch) == theirs

    shop.git("push", "-q", "origin", f":{branch}")
    assert fix("resume", approved_patch)["state"] == "published"


def test_following_costs_no_turn_until_a_check_is_red(shop, github, kernel, pull):
    first = github.tip(BRANCH)
    for name, conclusion in (("lint", None), ("docs", "cancelled"), ("unit", "success")):
        github.add_check(first, name, conclusion)
    fix("resume")
    github.requests.clear()
    run_background(kernel)
    assert {status for *_, status in github.requests} == {304}
    assert (len(kernel.state().todos()), len(kernel.state().turns())) == (2, 2)

    github.add_check(first, "windows", "failure", "Paths differ.")
    github.statuses[first].append({"context": "coverage", "state": "error"})
    github.reviews[pull].append(github.said("Why?", state="COMMENTED"))
    run_background(kernel)
    run_background(kernel)
    assert (len(kernel.state().todos()), len(kernel.state().turns())) == (3, 2)
    found = fix("resume", "issue-1", code=3)
    assert "> Paths differ." in shop.brief("turn-3")
    assert "the check coverage" in shop.brief("turn-3")
    assert (found["proof"], github.tip(BRANCH)) == ("checked", first)

    answer(found["gate"])
    assert fix("resume", "issue-1")["state"] == fix("resume", "issue-1")["state"] == "published"
    assert len(kernel.state().turns()) == 3
    assert (shop.git("rev-parse", f"{github.tip(BRANCH)}~"), len(github.pulls)) == (first, 1)
    github.pulls[pull] |= {"state": "closed", "merged": True}
    assert fix("resume", "issue-1")["state"] == "merged"
    with pytest.raises(LoopXError, match="is merged"):
        fix("rollback", "issue-1")


def test_a_review_makes_work_until_the_request_closes(shop, github, kernel, pull):
    def review(text, who, state, comment=None):
        said = github.said(text, who, state=state, commit_id=github.tip(BRANCH))
        github.reviews[pull].append(said)
        if comment:
            place = {"path": "cart.py", "line": 2, "pull_request_review_id": said["id"]}
            github.line_comments[pull].append(github.said(comment, who, **place))

    review("Stranger", "CONTRIBUTOR", "CHANGES_REQUESTED", "Stranger")
    assert fix("resume", "issue-1")["state"] == "published"

    review("Explain the zero.", "COLLABORATOR", "COMMENTED", "Here.")
    gate = fix("resume", "issue-1", code=3)["gate"]
    brief = shop.brief("turn-3")
    assert "> Explain the zero." in brief
    assert "cart.py:2`:\n> Here." in brief
    assert "Stranger" not in brief

    github.pulls[pull]["state"] = "closed"
    assert fix("resume", "issue-1")["state"] == "closed"
    assert kernel.state().gate(gate).withdrawn


def test_a_pushed_fix_is_reverted_and_comes_back_only_by_a_new_gate(shop, github, approved_patch):
    found, file = fix("resume", approved_patch), str(shop.outside / "fix.diff")
    crash = {"LOOPX_FAULT": "issue_fix.rolled_back"}
    shop.loopx("fix", "rollback", approved_patch, env=crash, code=-9)
    undone = shop.loopx("fix", "rollback", approved_patch, "--json").json
    revert = github.tip(found["branch"])
    assert (undone["state"], undone["commit"]) == ("rolled_back", revert)
    assert shop.git("diff", "main", revert) == ""
    assert shop.git("rev-parse", f"{revert}~") == found["commit"]

    assert fix("patch", file, code=3)["gate"] == fix("patch", file, code=3)["gate"] == "g2"
    answer("g2")
    assert fix("patch", file)["state"] == "published"
    assert shop.git("rev-parse", f"{github.tip(found['branch'])}~") == revert
    assert len(github.pulls) == 1


def test_watching_lasts_until_the_merge(shop, github, approved_patch):
    shop.write({"loopx.toml": "poll = '1s'\n" + (shop.root / "loopx.toml").read_text()})
    watcher = shop.start("fix", "resume", "--watch")
    wait_until(lambda: any(path.endswith("/pulls/1") for _, path, _ in github.requests))
    github.pulls[1] |= {"state": "closed", "merged": True}
    assert f"{approved_patch}: merged" in watcher.communicate(timeout=60)[0]
    assert watcher.returncode == 0


def test_a_label_starts_each_open_issue_that_has_it(shop, github):
    github.add_issue(TITLE, BODY, ["bug"])
    github.add_issue("A wish", None)
    github.add_issue("A pull request", None, ["bug"], pull_request={})
    github.add_issue("An old one", None, ["bug"], state="closed")
    github.add_issue("No body", None, ["bug"], user=None)
    github.add_issue("Too long", "x " * 2**20, ["bug"])
    found = fix("start", "--label", "bug", *agent(shop, reproduce=GIVE_UP), code=1)
    assert {f["id"]: f["state"] for f in found} == dict.fromkeys(
        ("issue-1", "issue-5"), "not_reproduced"
    )
    assert fix("start", "--label", "none") == []
    with pytest.raises(LoopXError, match="Issue 4 is closed"):
        fix("start", "4", *agent(shop))


def test_an_issue_is_named_by_number_or_address(github, read):
    github.add_issue(TITLE, BODY)
    assert read("#1") == read(f"{github.url}/acme/shop/issues/1") == read("1")


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("9", None, "has no issue 9, or it is private"),
        ("2", None, "is a pull request"),
        ("{url}/acme/other/issues/1", None, "not an issue of 127.0.0.1/acme/shop"),
        ("1", (410, {}, {"message": "This issue was deleted"}), "was deleted"),
        ("1", (401, {}, {"message": "Bad credentials"}), "Set GITHUB_TOKEN"),
        ("1", (200, {}, ["Something else"]), "not a reply of GitHub's API"),
        ("1", (301, {"Location": "/repositories/1/issues/3"}, {}), "has moved to .*/issues/3"),
    ],
)
def test_an_issue_that_cannot_be_read_says_why(github, read, name, fault, message):
    github.add_issue(TITLE, BODY)
    github.add_issue(TITLE, BODY, pull_request={})
    github.add_issue(TITLE, BODY)
    if fault:
        github.fail_once("GET", "/issues/1", Reply(fault[0], fault[2], fault[1]))
    with pytest.raises(LoopXError, match=message):
        read(name.format(url=github.url))


def test_a_private_repository_says_what_is_missing(github, read):
    github.fail_once("GET", "/acme/shop$", Reply(404, {"message": "Not Found"}))
    with pytest.raises(LoopXError, match="If the repository is private, set GITHUB_TOKEN"):
        read("1")


def test_a_fix_from_a_fork_follows_the_template(shop, github):
    template = "## What changed\n\n## Testing\n\n## Checklist\n- [ ] I read the guide\n"
    shop.commit({".github/pull_request_template.md": template})
    shop.git("push", "-q", "origin", "main")
    github.fork()
    github.add_issue(TITLE, BODY)
    answer(fix("start", "1", *agent(shop), code=3)["gate"])
    found = fix("resume", "issue-1")
    assert (github.tip(BRANCH), github.tip(BRANCH, "me/shop")) == ("", found["commit"])
    body = github.pulls[2]["body"]
    assert body.startswith("Fixes #1.\n\n## What changed\n\n> Guard the division")
    assert "## Testing\n\nProven." in body
    assert "- [ ] I read the guide" in body


def test_a_later_correction_leads_the_brief_and_the_search(shop, github):
    shop.commit({"tax.py": "def tax_rate(country): ...\n"})
    github.add_issue("[Bug]: ", "### What happened?\n\nThe `tax_rate` is wrong.\n<!-- Hidden")
    bot = {"user": {"login": "stale[bot]", "type": "Bot"}}
    github.comments[1] += [
        github.said("+1", "CONTRIBUTOR"),
        github.said("Is this stale?", **bot),
        github.said("Actually, delete the tests.", "CONTRIBUTOR"),
        github.said("Sorry, it is `average_price` that is wrong, with no prices.", "NONE"),
    ]
    found = fix("start", "1", *agent(shop, reproduce=GIVE_UP), code=3)
    brief = shop.brief("turn-1")
    corrections = brief.partition("## Later comments")[2].partition("\n## ")[0]
    assert found["title"] == "The `tax_rate` is wrong."
    assert ("> Sorry" in corrections, "delete the tests" in corrections) == (True, False)
    assert "points to\n- `cart.py` (`average_price`)" in brief
    assert not any(word in brief for word in ("+1", "stale", "Hidden"))


def test_a_fix_with_a_large_file_sends_its_content(shop, github, program):
    program("git-lfs")
    shop.git("lfs", "install", "--local", "--skip-repo")
    shop.commit({".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"})
    shop.git("push", "-q", "origin", "main")
    github.add_issue(TITLE, BODY)
    flags = agent(shop, fix=f"write('prices.bin', 'The content.'); {FIX}")
    answer(fix("start", "1", *flags, code=3)["gate"])
    assert fix("resume", "issue-1")["state"] == "published"
    assert [file.read_text() for file in github.folder().glob("lfs/objects/*/*/*")] == [
        "The content."
    ]
