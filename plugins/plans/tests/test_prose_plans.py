"""Kiro, task sections, numbered plans, and what is out of scope."""

import pytest
from loopx_plans.plan import Format
from loopx_plans.reading import parse_plan

from loopx_core import FinishTodo, LoopXError

KIRO = """\
# Implementation Plan: Albums

- [-] 1. Store albums
  - [x] 1.1 Load
    - Read the file
    - _Requirements: 1.2_
  - [ ]* 1.2 Fuzz it
- [ ] 1.3 Save
  - [ ] It is atomic

- [ ]\\* 2. Add themes
  - [ ] 2.1 Dark
- [x]* 3. Add logs
"""
SECTIONS = """\
# Cache plan

### Task 1: Add the key
- [x] Write the test
- [x] Make it pass

---

### Task 2: Add `get`

**Files:**
- Create: cache.py

- [x] **Step 1: Write the test**

```python
# Task 9: not a heading
```

- [ ] **Step 2: Make it pass**
#### Afterwards
- [ ] Commit

### Task 3 - Tune it (optional)
Try other sizes.

## Success criteria
- [ ] It is fast
"""
NUMBERED = """\
# Move the blog

## Steps
1. Export the posts
   1. Drafts too
   - And images
2) Convert them

## Risks
1. Links break

## Non-goals
1. A new theme
"""


def read(text, format=None):
    return parse_plan(text, "plan.md", format=format)


def standings(text):
    return [(item.id, item.title, item.standing) for item in read(text).items]


def test_kiro_in_progress_is_open_and_a_star_is_optional(load, kernel):
    assert load(KIRO)["format"] == "kiro"
    todos = {todo.id: todo for todo in kernel.state().todos()}
    assert {id: (todo.title, todo.status) for id, todo in todos.items()} == {
        "1": ("Store albums", "blocked"),
        "1.1": ("Load", "done"),
        "1.2": ("Fuzz it", "deferred"),
        "1.3": ("Save", "ready"),
        "2": ("Add themes", "deferred"),
        "2.1": ("Dark", "deferred"),
        "3": ("Add logs", "done"),
    }
    assert todos["1"].after == ("1.3",)
    assert todos["1.1"].detail == "- Read the file\n- _Requirements: 1.2_"
    assert todos["1.3"].criteria == ("It is atomic",)


def test_a_checklist_whose_items_start_with_a_quantity_is_not_kiro():
    assert read("- [-] 3 retries\n- [ ] 2 queues\n").format is Format.CHECKLIST


def test_a_task_section_is_one_todo_with_its_steps_as_detail():
    plan = read(SECTIONS)
    assert standings(SECTIONS) == [
        ("task-1", "Add the key", "done"),
        ("task-2", "Add `get`", "open"),
        ("task-3", "Tune it (optional)", "deferred"),
    ]
    assert plan.items[0].detail == "- [x] Write the test\n- [x] Make it pass"
    assert plan.items[1].detail == SECTIONS[SECTIONS.index("**Files") :].partition("\n\n### ")[0]
    assert plan.notes == ("Left out checkboxes, which are in no task's section: line 28.",)


def test_a_task_of_subtasks_is_done_when_they_are():
    text = "## Task 1: A\n### Task 1.1: B\n- [x] b\n## Task 2: C\n### Task 2.1: D\n- [ ] d\n"
    assert [(item.standing, item.parent) for item in read(text).items] == [
        ("done", None),
        ("done", "task-1"),
        ("open", None),
        ("open", "task-2"),
    ]


def test_renumbered_tasks_keep_their_todos(load, kernel):
    load("## Task 1: Parse dates\n- [ ] a\n## Task 2: Draw the chart\n- [ ] b\n")
    kernel.apply_transition(FinishTodo("task-1"))
    load("## Task 1: Log in\n## Task 2: Parse dates\n- [ ] a\n## Task 3: Draw the chart\n- [ ] b\n")
    assert kernel.state().todo("task-1").title == "Parse dates"
    ready = kernel.state().todos(status="ready")
    assert [todo.title for todo in ready] == ["Log in", "Draw the chart"]


@pytest.mark.parametrize(
    ("text", "todo", "ticks"),
    [(SECTIONS, "task-2", ["] **Step 2", "] Commit"]), (KIRO, "1.3", ["] 1.3"])],
)
def test_writing_back_ticks_just_that_tasks_boxes(project, load, kernel, text, todo, ticks):
    load(text)
    kernel.apply_transition(FinishTodo(todo))
    assert load(None, "--write-back")["ticked"] == [todo]
    for tick in ticks:
        text = text.replace(f"[ {tick}", f"[x{tick}")
    assert (project.root / "plan.md").read_text() == text


def test_a_numbered_plan_is_imported_without_its_risks_and_non_goals():
    plan = read(NUMBERED)
    assert [(item.title, item.standing) for item in plan.items] == [
        ("Export the posts", "open"),
        ("Convert them", "open"),
    ]
    assert plan.items[0].detail.startswith("1. Drafts too\n- And images")
    assert [note.rpartition(" ")[2] for note in plan.notes] == ["10.", "13."]


@pytest.mark.parametrize(
    "text", ["## Phase 1\n1. a\n## Phase 2\n1. b\n", "## Server\n1. a\n## Client\n2. b\n"]
)
def test_numbered_lists_that_are_parts_of_one_plan_are_all_work(text):
    assert [item.title for item in read(text).items] == ["a", "b"]


@pytest.mark.parametrize(
    "heading",
    ["## Out of scope", "## 5. NON-GOALS", "**Out-of-scope (for v1):**", "\nOut of scope:"],
)
@pytest.mark.parametrize("item", ["- [ ] Work", "- [ ] 1. Work", "- [ ] T001 Work", "1. Work"])
def test_what_is_out_of_scope_is_not_work_and_is_named(heading, item):
    plan = read(f"{item}\n{heading}\n{item.replace('1', '2')} not\n")
    assert [found.title for found in plan.items] == ["Work"]
    assert "out of scope: line" in plan.notes[0]


def test_a_heading_that_only_mentions_scope_is_work():
    assert len(read("## Out of scope errors in the parser\n- [ ] a\n").items) == 1


@pytest.mark.parametrize(
    ("text", "format", "count"),
    [
        ("- [-] 1. a\n- [ ] b\n- [ ] c\n", Format.KIRO, 3),
        ("## Task 1: a\n- [ ] b\n## Backlog\n- [ ] c\n- [ ] d\n", Format.CHECKLIST, 3),
        ("1. a\n2. b\n## Acceptance criteria\n- [ ] c\n", Format.NUMBERED, 2),
        ("## Today\n1. a\n## Why it broke\n1. b\n", Format.NUMBERED, 2),
    ],
)
def test_a_plan_that_can_be_read_in_two_ways_is_refused_until_the_owner_says(text, format, count):
    with pytest.raises(LoopXError, match=f"(?s)two ways.*--format {format}"):
        read(text)
    assert len(read(text, format).items) == count


@pytest.mark.parametrize("text", [KIRO, SECTIONS, NUMBERED])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_line_ends_make_no_difference(text, ending):
    assert read(text.replace("\n", ending)) == read(text)


def test_a_task_goes_on_past_a_heading_that_got_out_of_a_sample():
    text = "### Task 1: A\n- [x] Step 1: Write\n## Sample\n- [ ] Step 2: Commit\n## End\n- [ ] b\n"
    (task,) = read(text).items
    assert (task.standing, task.detail[-6:]) == ("open", "Commit")
