"""Checklists and spec-kit's tasks.md."""

import re

import pytest
from hypothesis import given, settings, strategies as st
from loopx_plans.outline import outline
from loopx_plans.plan import Format, Standing
from loopx_plans.reading import parse_plan
from markdown_it import MarkdownIt

from loopx_core import LoopXError


def read(text):
    return parse_plan(text, "plan.md")


def titles(text):
    return [item.title for item in read(text).items]


def test_a_checklist_gives_ids_details_priorities_and_parents():
    plan = read(
        "# Shop\n## High Priority\n"
        "- [ ] **#12** Take payments\n  by card\n\n  Use the sandbox.\n"
        "  - [X] Pick a provider\n"
        "## Low priority\n1. [ ] **Backend**: tidy up\n"
    )
    pay, pick, tidy = plan.items
    assert (plan.format, plan.objective) == (Format.CHECKLIST, "Shop")
    assert (pay.id, pay.title, pay.priority) == ("12", "Take payments", 1)
    assert pay.detail == "by card\n\nUse the sandbox.\n\nSection: High Priority"
    assert (pick.id, pick.parent, pick.standing) == ("pick-a-provider", "12", Standing.DONE)
    assert (tidy.title, tidy.priority, tidy.pending) == ("**Backend**: tidy up", 3, True)


@pytest.mark.parametrize(
    "noise",
    [
        "```\n- [ ] no\n```",
        "~~~md\n```\n- [ ] no\n~~~",
        "````\n```\n- [ ] no\n```\n````",
        "  ```\n  - [ ] no\n  ```",
        "- ```\n  - [ ] no\n  ```",
        "<!--\n- [ ] no\n-->",
        "<!-- - [ ] no -->",
        "- [2026-01-29] note",
        "- [x](https://example.com) a link",
        "- [1] a footnote",
        "- a plain bullet",
        "- [ ]",
        "---",
        "\n```not a fence``` here",
        "\nWrite `<!--` to start a comment.",
    ],
)
def test_what_only_looks_like_a_task_is_none(noise):
    assert titles(f"- [ ] one\n{noise}\n- [ ] two\n") == ["one", "two"]


@pytest.mark.parametrize("opener", ["```", "<!--"])
def test_an_unclosed_block_that_hides_tasks_is_named(opener):
    with pytest.raises(LoopXError, match=f"plan.md: line 2: {opener} is never closed"):
        read(f"- [ ] one\n{opener}\n- [ ] two\n")


def test_two_rules_around_tasks_are_not_front_matter():
    assert titles("---\nPlan\n- [ ] one\n---\n- [ ] two\n") == ["one", "two"]


@pytest.mark.parametrize(
    ("line", "standing"),
    [
        *[(f"{box} a", "open") for box in ["- []", "-[ ]", "* [~]", "> + [\xa0]", "2) [ ]"]],
        *[(f"{box} a", "done") for box in ["- [x]", "- [X ]", "\t- [✔️]", "• [x]"]],
        ("- [!] a", "held"),
        ("- [?] a", "held"),
        ("- [-] a", "cancelled"),
    ],
)
def test_boxes_as_people_type_them(line, standing):
    assert [(item.title, item.standing) for item in read(line).items] == [("a", standing)]


@pytest.mark.parametrize(
    "heading", ["## Optional", "## ✨ NICE-TO-HAVE:", "Future\n---", "## Deferred ##"]
)
def test_open_items_under_an_optional_heading_are_deferred(heading):
    plan = read(f"{heading}\n- [ ] a\n### More\n- [ ] b\n- [x] c\n## Optional work first\n- [ ] d")
    assert [item.standing for item in plan.items] == ["deferred", "deferred", "done", "open"]


def test_made_ids_never_collide():
    plan = read("- [ ] Test\n- [ ] Test\n- [ ] Test 2\n- [ ] 测试\n- [ ] 5\n- [ ] **#5** five")
    assert [item.id for item in plan.items] == ["test", "test-2", "test-2-2", "item", "5-2", "5"]


def test_lists_nested_past_the_limit_are_refused():
    with pytest.raises(LoopXError, match="limit of 100"):
        read("".join(f"{'  ' * depth}- [ ] a\n" for depth in range(101)))


BLOCKS = [
    "- [ ] top",
    "- [x] top\n  - [ ] inner\n    more",
    "1. [ ] top\n   ```\n   - [ ] code\n   ```",
    "- plain\n  - [x] inner",
    "```\n- [ ] code\n```",
    "~~~~\n~~~\n- [ ] code\n~~~~",
    "<!--\n- [ ] hidden\n-->",
    "> - [ ] quoted",
    "## Heading",
    "Some prose.",
    "***",
]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.sampled_from(BLOCKS), max_size=8), st.sampled_from(["\n", "\n\n"]))
def test_the_scanner_finds_the_boxes_that_commonmark_finds(blocks, joint):
    text = joint.join(block.replace("1.", "\n1.") for block in blocks)
    tokens = MarkdownIt().parse(text)
    expected = [
        inline.map[0] + 1
        for item, inline in zip(tokens, tokens[2:], strict=False)
        if item.type == "list_item_open" and re.match(r"\[[ x]\] ", inline.content)
    ]
    assert [box.line for box in outline(text).boxes] == expected


SPEC = """\
# Tasks: Photo albums

## Phase 1: Setup
- [x] T001 Create the project
- [ ] T002 [P] Add a linter
- [ ] **T002b** [P] Add a formatter, unlike T001

## Phase 2: Albums
**Goal**: Albums can be made.

**Independent Test**: Make one
and see it.

- [ ] T003 [US1] Add the model in src/album.py
      (depends on T001–T002b) and test it
  - [ ] It has a name
- [ ] Remember the milk

## Dependencies
- T002 depends on T003, says this prose.

## Phase 3: Polish
- [ ] T004 Write docs. Depends on T3, and T002 for the style.
"""


def test_spec_kit_tasks_keep_ids_wrapped_text_and_what_their_phase_is_for():
    plan = read(SPEC)
    model = plan.items[3]
    assert (plan.format, plan.objective) == (Format.SPEC_KIT, "Photo albums")
    assert {item.id: item.after for item in plan.items} == {
        "T001": (),
        "T002": (),
        "T002b": (),
        "T003": ("T001", "T002", "T002b"),
        "T004": ("T003", "T002"),
    }
    assert model.title == "Add the model in src/album.py (depends on T001–T002b) and test it"
    assert model.detail == "User story: US1\n\nPhase 2: Albums\nIts goal: Albums can be made."
    assert model.criteria == ("It has a name", "Once the whole phase is done: Make one and see it.")
    assert [item.stage for item in plan.items] == [1, 2, 2, 3, 4]
    assert plan.notes == ("Checkboxes with no task id were not imported: line 17.",)


@pytest.mark.parametrize(
    ("phrase", "after"),
    [
        ("(depends on T001, T003)", ("T001", "T003")),
        ("DEPENDS ON: `t001` & **T002**", ("T001", "T002")),
        ("depends on T001-T003", ("T001", "T002", "T003")),
        ("depends on T002 through T004", ("T002", "T003")),
        ("depends on T001 - see T002", ("T001",)),
        ("depends on T001 to pass, as T002 does", ("T001",)),
        ("depends on T009", ("T009",)),
        ("no longer depends on T001", ()),
        ("depends on the schema of T001", ()),
    ],
)
def test_only_ids_right_after_depends_on_are_dependencies(phrase, after):
    text = "".join(f"- [ ] T00{n} a\n" for n in (1, 2, 3)) + f"- [ ] T004 b {phrase}"
    assert read(text).items[-1].after == after


def test_ranges_that_grow_with_the_square_are_refused():
    text = "".join(f"- [ ] T{n} a (depends on T1–T{n})\n" for n in range(1, 1500))
    with pytest.raises(LoopXError, match="limit of 1,000,000"):
        read(text)


def test_colour_codes_are_named_and_hide_no_item():
    with pytest.raises(LoopXError, match=r"plan\.md: line 2 has a terminal's colour codes"):
        read("- [ ] One\n\x1b[32m- [ ] Two\x1b[0m\n")
