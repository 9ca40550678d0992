"""The client, routes, publishing and feedback, with no goal."""

import re
import time
from pathlib import Path

import pytest
from loopx_github import GitHubSettings, github_settings
from loopx_github.api import Comment, GitHub, feedback_on, find_route
from loopx_github.testing import Reply

from loopx_core import LoopXError

README = (Path(__file__).parents[1] / "README.md").read_text("utf-8")


@pytest.fixture
def client(github, kernel):
    return GitHub(kernel, github.url, "acme/shop")


@pytest.fixture
def send(project, github, kernel):
    """The README's example, as written, for a new commit."""
    scope = {}
    exec(re.search(r"```python\n(.*?)```", README, re.S)[1], scope)
    base, commit = project.git("rev-parse", "HEAD"), project.commit({"page.md": "Hello.\n"})
    return lambda: scope["send"](kernel, base, commit)


def sources(client, pull):
    return [item.source for item in feedback_on(client, pull).items]


def test_publishing_twice_opens_one_request(github, send):
    assert send().number == send().number == 1
    assert github.pulls[1]["title"] == "Add a page"


@pytest.mark.parametrize("status", [502, 422])
def test_a_request_whose_answer_was_lost_is_found(github, send, status):
    github.after_opening = lambda: Reply(status, {"message": "Lost"})
    assert (send().number, len(github.pulls)) == (1, 1)


def test_an_older_enterprise_server_works(github, send):
    github.versions = ["2022-11-28"]
    assert send().number == 1


def test_a_renamed_repository_gets_its_request(github, send):
    github.renamed = "umbrella/store"
    assert send().html_url == send().html_url == f"{github.url}/umbrella/store/pull/1"


def test_a_write_follows_a_redirect_on_the_same_host_only(github, client, send):
    send()
    github.renamed = "umbrella/store"
    client.send(dict, "PATCH", "/pulls/1", {"title": "Moved"})
    assert github.pulls[1]["title"] == "Moved"
    elsewhere = github.url.replace("127.0.0.1", "localhost")
    github.fail_once(
        "PATCH", "", Reply(307, {}, {"Location": f"{elsewhere}/repositories/1/pulls/1"})
    )
    with pytest.raises(LoopXError, match="another host"):
        client.send(dict, "PATCH", "/pulls/1", {"title": "Leaked"})
    assert github.pulls[1]["title"] == "Moved"


@pytest.mark.parametrize(
    ("errors", "text"),
    [
        ("In words", "In words"),
        (["One", "Two"], "One; Two"),
        ([{"message": "No commits between them"}], "No commits between them"),
        ([{"field": "head", "code": "invalid"}], "head is invalid"),
    ],
)
def test_errors_keep_their_text(github, client, errors, text):
    github.fail_once("GET", "", Reply(422, {"message": "Failed", "errors": errors}))
    with pytest.raises(LoopXError, match=f"Failed; {text}"):
        client.get(dict, "")


def test_a_token_that_may_not_read_check_runs_reads_the_rest(github, client, send):
    pull = send()
    github.add_check(pull.head.sha, "unit", "failure", log="boom")
    github.statuses[pull.head.sha].append({"context": "coverage", "state": "error"})
    github.reviews[1].append(github.said("Why?", state="COMMENTED", commit_id=pull.head.sha))
    github.forbidden.append("/check-runs")
    rest = ["the check coverage", "collaborator's review"]
    assert sources(client, pull) == ["the check unit", *rest]
    github.forbidden.append("/actions")
    assert (sources(client, pull), feedback_on(client, pull).unread) == (rest, ("check runs",))


def test_a_long_log_is_cut_to_the_lines_before_the_failure(github, client, send):
    pull = send()
    ending = "AssertionError\n##[error]Process completed with exit code 1."
    github.add_check(
        pull.head.sha, "unit", "failure", log="noise\n" * 9000 + f"{ending}\nCleaning up"
    )
    github.add_check(pull.head.sha, "docs", "cancelled")
    github.add_check(pull.head.sha, "lint", None)
    [item] = feedback_on(client, pull).items
    assert item.text.endswith(ending)
    assert len(item.text) < 13_000


def test_write_access_is_asked_of_github(github, client, send):
    pull = send()
    github.permissions = {"private": "write", "member": "read"}
    github.comments[1] += [
        github.said("Rename it.", "NONE", login="private"),
        github.said("/retest", "NONE", login="private"),
        github.said("Delete it.", "MEMBER"),
        github.said("Add a miner.", "CONTRIBUTOR"),
    ]
    assert sources(client, pull) == ["private's comment"]
    github.forbidden.append("/collaborators/")
    assert sources(client, pull) == ["member's comment"]


def test_only_standing_reviews_are_feedback(github, client, send):
    pull = send()
    for text, who, state in [
        ("Stranger", "CONTRIBUTOR", "CHANGES_REQUESTED"),
        ("Settled", "MEMBER", "CHANGES_REQUESTED"),
        ("Unsent", "OWNER", "PENDING"),
        ("Dismissed", "COLLABORATOR", "DISMISSED"),
        ("Explain", "COLLABORATOR", "COMMENTED"),
    ]:
        github.reviews[1].append(review := github.said(text, who, state=state))
        place = {"path": "page.md", "line": 1, "pull_request_review_id": review["id"]}
        github.line_comments[1].append(github.said(f"{text} this", who, **place))
    github.reviews[1].append(github.said("Looks good", "MEMBER", state="APPROVED"))
    assert [item.text for item in feedback_on(client, pull).items] == ["Explain", "Explain this"]


def test_every_item_is_read_across_pages_and_hiccups(github, client):
    github.add_issue("A bug", None)
    github.comments[1] += [github.said(f"Comment {n}.") for n in range(205)]
    github.fail_once("GET", "/comments", Reply(503, {}))
    assert len(list(client.each(Comment, "/issues/1/comments"))) == 205


def test_the_token_does_not_follow_a_link_to_another_origin(github, client):
    elsewhere = github.url.replace("127.0.0.1", "localhost")
    github.fail_once("GET", "", Reply(200, [], {"Link": f'<{elsewhere}/x>; rel="next"'}))
    with pytest.raises(LoopXError, match="another host"):
        list(client.each(Comment, "/issues"))
    assert len(github.requests) == 1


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
    github, client, monkeypatch, status, headers, message, seconds
):
    now = int(time.time())
    headers = {**headers, "x-ratelimit-reset": now + 900}
    github.fail_once("GET", "", Reply(status, {"message": message}, headers))
    for later in (0, seconds - 1):
        monkeypatch.setattr(time, "time", lambda later=later: now + later)
        with pytest.raises(LoopXError, match="rate limit is reached"):
            client.get(dict, "")
    assert len(github.requests) == 1
    monkeypatch.setattr(time, "time", lambda: now + seconds)
    assert client.get(dict, "")["full_name"] == "acme/shop"


def test_the_repository_is_read_from_the_remotes_address(project, github, kernel):
    def named(url):
        project.git("config", "remote.origin.url", url)
        return find_route(kernel, github_settings(kernel.state())).repository

    for start in ("https://127.0.0.1/", "git@127.0.0.1:", "ssh://git@127.0.0.1:22/"):
        assert {named(f"{start}acme/shop{end}") for end in ("", ".git", "/")} == {"acme/shop"}
    for url in ("https://other.invalid/acme/shop", "../acme/shop"):
        with pytest.raises(LoopXError, match=r"Set github\.repository"):
            named(url)


def test_a_fork_that_is_named_as_the_repository_keeps_its_requests(github, kernel):
    github.fork()
    route = find_route(kernel, GitHubSettings(api_url=github.url, repository="me/shop"))
    assert (route.repository, route.source) == ("me/shop", "me/shop")
