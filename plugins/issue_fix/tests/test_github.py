"""From an issue to its pull request and beyond, against a stand-in and a bare remote."""

import re
import shlex
import time

import pytest
from loopx_issue_fix.github import repository_of
from loopx_issue_fix.issues import find_report
from loopx_issue_fix.settings import FixSettings, fix_settings

from loopx_core import LoopXError, health, run_background, verify
from loopx_core.testing import wait_until

from .repos import Repo
from .shop import BODY, FIXED, GIVE_UP, README, TITLE, agent, answer, fix, printed

BRANCH = "fix/issue-1"


@pytest.fixture
def read(github, kernel):
    own = kernel.for_capability("issue_fix")
    return lambda name: find_report(own, fix_settings(own.state()), name)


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
    shop.write({"loopx.toml": (shop.root / "loopx.toml").read_text() + "publish = true\n"})
    shop.commit({})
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

    shop.loopx(*approve)
    [found] = shop.loopx(*resume, "--json").json
    assert "acme/shop/pull/2" in printed(*resume[1:])
    assert (found["pull_request"], found["issue"]) == (f"{github.url}/acme/shop/pull/2", 1)
    assert shop.loopx(*show, "--json").json == found
    [pull] = github.pulls.values()
    assert (pull["title"], pull["head"], pull["base"]) == (f"Fix: {TITLE}", BRANCH, "main")
    for wanted in ("Fixes #1.", base[:10], "tests/test_empty.py", "ZeroDivisionError", "`owner`"):
        assert wanted in pull["body"]
    assert "```text\nGuard the division, @all.\n```" in pull["body"]
    assert shop.git("show", f"{github.tip(BRANCH)}:cart.py") == FIXED.strip()
    assert (shop.git("rev-parse", f"{BRANCH}~"), shop.git("status", "--porcelain")) == (base, "")
    verify(shop.kernel())


def test_a_crash_at_each_step_still_gives_one_commit_and_one_pull(shop, github, approved_patch):
    for point in ("committed", "pushed", "opened"):
        shop.loopx("fix", "resume", env={"LOOPX_FAULT": f"issue_fix.{point}"}, code=-9)
    found = fix("resume", approved_patch)
    assert (found["state"], len(github.pulls)) == ("published", 1)
    assert [method for method, *_ in github.requests].count("POST") == 1
    assert shop.git("rev-list", f"main..{github.tip(found['branch'])}") == found["commit"]


@pytest.mark.parametrize("status", [502, 422])
def test_a_pull_whose_answer_was_lost_is_found(github, approved_patch, status):
    github.after_opening = lambda: (status, {"message": "Lost"})
    assert fix("resume", approved_patch)["pull_request"].endswith("/pull/1")
    assert len(github.pulls) == 1


def test_a_fault_shows_in_health_until_it_is_mended(github, kernel, approved_patch, monkeypatch):
    def packet():
        run_background(kernel)
        return next(packet for packet in health(kernel) if packet.name == "issue_fix")

    with monkeypatch.context() as patched:
        patched.delenv("GITHUB_TOKEN")
        assert "Set GITHUB_TOKEN" in packet().summary
        assert github.tip(f"fix/{approved_patch}") == ""
    github.faults.append(("POST", "/pulls", 403, {}, {"message": "Resource not accessible"}))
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


def test_only_collaborators_standing_reviews_make_work_until_it_closes(shop, github, kernel, pull):
    def review(text, who, state, comment=None):
        said = github.said(text, who, state=state, commit_id=github.tip(BRANCH))
        github.reviews[pull].append(said)
        if comment:
            place = {"path": "cart.py", "line": 2, "pull_request_review_id": said["id"]}
            github.line_comments[pull].append(github.said(comment, who, **place))

    review("Stranger", "CONTRIBUTOR", "CHANGES_REQUESTED", "Stranger")
    review("Settled", "MEMBER", "CHANGES_REQUESTED", "Settled")
    review("Looks good", "MEMBER", "APPROVED")
    review("Unsent", "OWNER", "PENDING", "Unsent")
    review("Dismissed", "COLLABORATOR", "DISMISSED", "Dismissed")
    assert fix("resume", "issue-1")["state"] == "published"

    review("Explain the zero.", "COLLABORATOR", "COMMENTED", "Here.")
    gate = fix("resume", "issue-1", code=3)["gate"]
    brief = shop.brief("turn-3")
    assert "> Explain the zero." in brief
    assert "cart.py:2`:\n> Here." in brief
    assert not any(word in brief for word in ("Stranger", "Settled", "Unsent", "Dismissed"))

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
    github.add_issue("Too long", "x " * 2**19, ["bug"])
    found = fix("start", "--label", "bug", *agent(shop, reproduce=GIVE_UP), code=1)
    assert {f["id"]: f["state"] for f in found} == dict.fromkeys(
        ("issue-1", "issue-5"), "not_reproduced"
    )
    assert fix("start", "--label", "none") == []
    with pytest.raises(LoopXError, match="Issue 4 is closed"):
        fix("start", "4", *agent(shop))


def test_every_comment_is_read_across_pages_and_hiccups(github, read):
    github.add_issue(TITLE, BODY)
    github.comments[1] += [github.said(f"Comment {n}.") for n in range(205)]
    github.faults.append(("GET", "/comments", 503, {}, {}))
    assert read("1").text.count("Comment ") == 205
    assert read("#1") == read(f"{github.url}/acme/shop/issues/1") == read("1")


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("9", None, "404 .* private"),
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
    github.faults += [("GET", "/issues/1", *fault)] if fault else []
    with pytest.raises(LoopXError, match=message):
        read(name.format(url=github.url))


def test_the_token_does_not_follow_a_link_to_another_origin(shop, github, read):
    other = type(github)(shop.outside)
    github.add_issue(TITLE, BODY)
    github.faults.append(("GET", "/comments", 200, {"Link": f'<{other.url}/x>; rel="next"'}, []))
    with pytest.raises(LoopXError, match="another host"):
        read("1")
    other.close()
    assert other.requests == []


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (403, {"retry-after": 300}, "", 300),
        (403, {"x-ratelimit-remaining": 0}, "", 900),
        (403, {}, "You have exceeded a secondary rate limit", 60),
        (429, {}, "", 60),
    ],
)
def test_nothing_is_sent_until_a_rate_limit_ends(
    github, read, monkeypatch, status, headers, message, seconds
):
    github.add_issue(TITLE, BODY)
    now = int(time.time())
    headers = {**headers, "x-ratelimit-reset": now + 900}
    github.faults.append(("GET", "", status, headers, {"message": message}))
    for later in (0, seconds - 1):
        monkeypatch.setattr(time, "time", lambda later=later: now + later)
        with pytest.raises(LoopXError, match="rate limit is reached"):
            read("1")
    assert len(github.requests) == 1
    monkeypatch.setattr(time, "time", lambda: now + seconds)
    assert read("1").title == TITLE


def test_the_repository_is_read_from_the_remotes_address(project):
    def named(url):
        project.git("config", "remote.origin.url", url)
        return repository_of(project.root, FixSettings(api_url="https://git.invalid/api/v3"))

    for start in ("https://git.invalid/", "git@git.invalid:", "ssh://git@git.invalid:22/"):
        assert {named(f"{start}acme/shop.js{end}") for end in ("", ".git", "/")} == {"acme/shop.js"}
    for url in ("https://other.invalid/acme/shop", "../acme/shop"):
        with pytest.raises(LoopXError, match=r"Set issue_fix\.repository"):
            named(url)
