"""Backlog.md folders."""

import pytest
from loopx_plans.reading import read_plan

from loopx_core import LoopXError


@pytest.fixture
def task(tmp_path):
    def write(number, header="", body="", folder="tasks", title="a", status="To Do"):
        path = tmp_path / "backlog" / folder / f"task-{number} - Some title.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        front = f"id: BACK-{number}\ntitle: {title}\nstatus: {status}\n{header}"
        path.write_text(f"---\n{front}\n---\n{body}")
        return path

    return write


@pytest.mark.parametrize(
    ("typed", "title"),
    [
        *[(text, text) for text in ["Re: x", "$15,000", "Fix #12", "[WIP] a", "no", "1.10"]],
        ('"Quoted" and not', '"Quoted" and not'),
        ("'It''s: quoted'", "It's: quoted"),
        (">-\n  Folded over\n  two lines", "Folded over two lines"),
    ],
)
def test_a_title_is_the_text_as_typed(tmp_path, task, typed, title):
    task(1, "assignee: [@bob]\nreporter: @bob", title=typed)
    assert read_plan(tmp_path).items[0].title == title


def test_tasks_are_ordered_linked_and_stripped_of_markers(tmp_path, task):
    body = (
        "## Description\n<!-- SECTION:DESCRIPTION:BEGIN -->\nAbove\n\n---\n\nBelow\n"
        "## Acceptance Criteria\n<!-- AC:BEGIN -->\n- [ ] #1 One\n- [x] #2 Two\n<!-- AC:END -->\n"
        "## Definition of Done\n- [ ] #1 Linted\n"
    )
    task("1.10", "dependencies: [task-1.1, 2]\nparent_task_id: task-2\npriority: High", body)
    task("1.1", folder="completed", status="Done")
    task(2, "ordinal: 1000")
    task(3, folder="drafts")
    task(4, folder="archive/tasks")
    (tmp_path / "backlog/tasks/readme.md").write_text("# Tasks\n- [ ] no")
    items = read_plan(tmp_path / "backlog").items
    assert [item.id for item in items] == ["BACK-2", "BACK-1.1", "BACK-1.10"]
    last = items[-1]
    assert (last.after, last.parent, last.priority) == (("BACK-1.1", "BACK-2"), "BACK-2", 1)
    assert (last.detail, last.criteria) == ("Above\n\n---\n\nBelow", ("One", "Two"))
    assert read_plan(tmp_path / "backlog/tasks").items[-1].after == ("BACK-2",)


@pytest.mark.parametrize(
    ("columns", "standings"),
    [
        ('["Ideas", "QA", "Shipped"]', ["open", "done"]),
        ("\n  - QA\n  - Done\n  - Shipped", ["open", "held"]),
        ("[]", ["held", "held"]),
    ],
)
def test_the_projects_own_statuses_are_understood(tmp_path, task, columns, standings):
    task(1, status="QA")
    task(2, status="Shipped")
    (tmp_path / "backlog/config.yml").write_text(f"statuses: {columns}\n")
    assert [item.standing for item in read_plan(tmp_path).items] == standings


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("dependencies: [task-2", "line 5: cannot read dependencies"),
        ("dependencies: " + "[" * 5000, "line 5: dependencies must be a value or a list"),
        ("status: Done", "line 5: status is given twice"),
        ("ordinal: first", "ordinal must be a number"),
    ],
    ids=["unclosed", "deep", "twice", "ordinal"],
)
def test_a_field_that_cannot_be_read_is_named(tmp_path, task, header, message):
    task(1, header)
    with pytest.raises(LoopXError, match=f"task-1 - Some title.md.*{message}"):
        read_plan(tmp_path)


def test_a_task_file_without_front_matter_is_not_passed_over(tmp_path, task):
    task(1)
    task(2).write_text("id: BACK-2\n")
    with pytest.raises(LoopXError, match=r"task-2 .*front matter"):
        read_plan(tmp_path)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_criteria_of_a_single_task_file_are_not_todos(task, newline):
    path = task(1, body="## Acceptance Criteria\n- [ ] One\n- [ ] Two")
    path.write_text("\ufeff" + path.read_text(), newline=newline)
    (item,) = read_plan(path).items
    assert (item.id, item.criteria) == ("BACK-1", ("One", "Two"))
