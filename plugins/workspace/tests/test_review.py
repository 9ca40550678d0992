"""The review page, piece by piece. test_review_journey.py goes through it from end to end."""

import html
import re

import pytest
from loopx_workspace import Access
from loopx_workspace.review.comments import Comments
from loopx_workspace.versions import version
from playwright.sync_api import expect

from loopx_core import AddGoal, AddTodo, Finding, Weight, run
from plugins.workspace.tests.reading import Elements, words

JSON = {"Accept": "application/json"}
NUMBERS = "".join(f"line {n}\n" for n in range(1, 41))
AGENT = """
text = open("a.txt").read()
if "In all." in brief:
    write("a.txt", text.replace("first", "first, revised"))
elif todo == "t1":
    write("a.txt", text.replace("line 30\\n", "first <wbr onload=x>\\n"))
else:
    write("a.txt", "second\\n" * 3 + text)
    write(f"b/{todo}.txt", "more\\n")
"""


class Picky:
    def verify(self, work):
        if 30 not in work.added_lines("a.txt"):
            return []
        return [Finding("style", "It is terse.", Weight.NOTE, path="a.txt", line=30)]


@pytest.fixture
def review(project, kernel, at):
    """`t1` changes line 30, and has a finding there. `t2` needs it, and moves it down by three."""
    project.commit({"a.txt": NUMBERS})
    kernel.register("picky", Picky(), "verifier")
    kernel.apply_transition(
        [
            AddGoal("Work", id="work", settings={"command": project.agent(AGENT)}),
            AddTodo("work", "First"),
            AddTodo("work", "Second", settings={"check": "grep -q first a.txt"}),
        ]
    )
    run(kernel)
    return f"{at}/goals/work/review"


def sources(response):
    found = Elements(response.text).found
    return [attributes["data-source"] for _, attributes in found if "data-source" in attributes]


def line_above(response, note):
    rows = html.unescape(response.text).split("<tr")
    return rows[next(n for n, row in enumerate(rows) if note in row) - 1]


def comment(client, review, line, text="Change it."):
    shown = dict(client.get(sources(client.get(review))[0]).url.params)
    form = shown | {"line": line, "text": text}
    return client.post(f"{review}/comments", data=form, headers=JSON)


def test_a_finding_stays_on_its_line_when_later_work_moves_it(workspace, review):
    client = workspace.client()
    for address, number in ((review, 33), (f"{review}?part=t1", 30)):
        file = client.get(sources(client.get(address))[0])
        row = line_above(file, "It is terse.")
        assert (f"on line {number}" in row, "+first <wbr onload=x>" in row) == (True, True)
        assert "wbr" not in [tag for tag, _ in Elements(file.text).found]


def test_comments_go_to_the_todo_that_wrote_their_line_as_one_revision(kernel, workspace, review):
    client = workspace.client()
    notices = [comment(client, review, line, f"On {line}.") for line in ("+33", "-30", "+2")]
    assert [re.findall(r"t\d", each.json()["notice"]) for each in notices] == [
        ["t1"],
        ["t1"],
        ["t2"],
    ]
    assert "No todo's work has this line" in comment(client, review, "+15").json()["error"]

    asked = client.post(f"{review}/t1/revise", data={"text": "In all."}, headers=JSON)
    assert (asked.status_code, kernel.state().todo("t1").state) == (428, "done")
    client.post(f"{review}/t1/revise", data={"text": "In all.", "agreed": asked.json()["agreed"]})

    [said] = kernel.state().todo("t1").comments
    assert said.startswith("In all.\n\n")
    assert "At a.txt:30:\n> +first <wbr onload=x>\n\nOn +33." in said
    assert "At a.txt, removed line 30:\n> -line 30\n\nOn -30." in said
    run(kernel)
    assert re.findall(r"\d+ comments? for t\d", words(client.get(review))) == ["1 comment for t2"]


def test_comments_are_sent_once_though_the_server_dies_before_it_clears_them(
    kernel, workspace, review, monkeypatch
):
    client = workspace.client()
    comment(client, review, "+2")
    monkeypatch.setattr(Comments, "remove", lambda *_: None)
    client.post(f"{review}/t2/revise")
    assert len(kernel.state().todo("t2").comments) == 1
    assert Comments(kernel, "work").all() == {}

    run(kernel)
    comment(client, review, "+2")  # The same words again are a new comment.
    assert len(Comments(kernel, "work").all()) == 1


def test_a_dropped_todo_can_be_reopened(kernel, workspace, review, at):
    client = workspace.client()
    client.post(f"{at}/todos/t2/cancel")
    assert len(sources(page := client.get(review))) == 1
    assert "t2 Second Dropped Reopen" in words(page)
    client.post(f"{at}/todos/t2/reopen")
    run(kernel)
    assert (len(sources(client.get(review))), kernel.state().goal().spent.turns) == (2, 2)


def test_work_that_came_after_the_reader_began_is_not_merged(project, kernel, workspace, review):
    client, began = workspace.client(), kernel.state().goal().head
    kernel.apply_transition(AddTodo("work", "Third"))
    run(kernel)
    page = client.get(review, params={"at": began})
    assert "The work has changed" in words(page)
    assert "Merge…" not in words(page)
    merge = review.replace("/review", "/merge")
    assert client.post(merge, data={"seen": version(began)}).status_code == 409
    assert not (project.root / "b").exists()


def test_work_that_was_merged_with_git_is_not_offered(project, workspace, review):
    project.git("merge", "-q", "loopx/work")
    client = workspace.client()
    assert "A merge would bring nothing" in words(client.get(review))
    assert "Merge" not in words(client.get(review.removesuffix("/review")))


def test_only_the_owner_reads_a_file_and_only_by_its_commits(workspace, review):
    client = workspace.client()
    [source, _] = sources(client.get(review))
    assert workspace.client(Access.VIEWER).get(source).status_code == 403
    assert client.get(f"{review}/file", params={"old": "--stat", "new": "HEAD"}).status_code == 400


def test_binary_huge_and_oddly_named_files_are_summarised_or_shown(project, kernel, workspace, at):
    agent = project.agent("""
        open("1 binary", "wb").write(b"\\0\\1")
        write("2 huge", "a line\\n" * 200_000)
        write("3 long", "a line\\n" * 3500)
        open(b"4 \\xff%41&*", "w").write("odd\\n")
    """)
    kernel.apply_transition(AddGoal("Work", id="work", settings={"command": agent}))
    run(kernel)
    client = workspace.client()
    binary, huge, long, odd = sources(client.get(f"{at}/goals/work/review"))
    assert all("It is not shown." in client.get(each).text for each in (binary, huge))
    assert "Show 502 more lines" in client.get(long).text
    assert client.get(f"{long}&all").text.count("+a line") == 3500
    assert "+odd" in client.get(odd).text


def test_it_is_read_commented_on_and_squashed_by_keyboard(project, workspace, review, page):
    page.goto(workspace.url(review))
    expect(page.locator(".file .added").first).to_be_visible()
    page.keyboard.press("n")
    expect(page.locator("#shown h2")).to_have_text("First")
    expect(page.locator(".file .added")).to_be_visible()
    for key in ("j", *["ArrowDown"] * 5, "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Be longer.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".comment")).to_contain_text("Be longer.")
    expect(page.get_by_role("button", name="Comment on line 30")).to_be_focused()

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Merge…").press("Enter")
    page.keyboard.press("Space")
    page.keyboard.press("Tab")
    page.keyboard.type("Both at once")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#files")).to_contain_text("A merge would bring nothing")
    assert project.git("log", "-2", "--format=%s") == "Both at once\nAdd files"


def test_a_file_loads_once_it_is_about_to_be_read(kernel, workspace, at, page):
    settings = {"command": "for n in $(seq 10 29); do seq 60 > $n.txt; done"}
    kernel.apply_transition(AddGoal("Work", id="work", settings=settings))
    run(kernel)
    page.goto(workspace.url(f"{at}/goals/work/review"))
    files = page.locator(".file")
    expect(files.first.locator(".added")).to_have_count(60)
    expect(files.last.locator(".added")).to_have_count(0)
    page.get_by_role("link", name="29.txt").click()
    expect(files.last.locator(".added")).to_have_count(60)
    expect(files.nth(10).locator(".added")).to_have_count(0)
