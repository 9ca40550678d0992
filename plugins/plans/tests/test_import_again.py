"""Importing a plan that was imported before, and writing back to it."""

import json

import pytest
from hypothesis import given, strategies as st
from loopx_plans.importing import Request, prepare
from loopx_plans.reading import parse_plan

from loopx_core import (
    AddGoal,
    AddTodo,
    CancelTodo,
    ClaimTodo,
    EditTodo,
    FinishTodo,
    GateState,
    GoalState,
    LoopXError,
    ReleaseTodo,
    SetGoalState,
    merge_goal,
    run,
    submit,
)


@pytest.fixture
def todos(kernel):
    return lambda goal=None: [(todo.title, todo.status) for todo in kernel.state().todos(goal)]


def test_what_changed_in_the_plan_is_carried_over(load, todos):
    load("- [ ] Add login\n- [ ] Write teh docs\n- [x] Set up CI\n- [ ] Old idea\n")
    account = load("- [ ] Urgent\n- [ ] Write the docs\n- [x] Add login\n- [ ] Set up CI\n")
    assert (account["added"], account["updated"], account["new_goal"]) == (1, 4, False)
    assert dict(todos()) == {
        "Urgent": "ready",
        "Write the docs": "ready",
        "Add login": "done",
        "Set up CI": "ready",
        "Old idea": "deferred",
    }
    ready = [title for title, status in todos() if status == "ready"]
    assert ready == ["Urgent", "Write the docs", "Set up CI"]


def test_what_happened_in_loopx_stands(load, kernel, todos):
    plan = "- [ ] a\n- [ ] b\n- [ ] c\n"
    load(plan)
    review = AddTodo("plan", "review", id="review")
    edit = EditTodo("c", priority=0, after=("review",))
    kernel.apply_transition([FinishTodo("a"), CancelTodo("b"), review, edit])
    before = todos()
    assert load(plan)["updated"] == 0
    assert todos() == before
    load(plan + "  More about c.\n")
    assert kernel.state().todo("c").after == ("review",)


def test_new_work_is_not_mistaken_for_finished_work_of_a_similar_name(load, todos):
    load("- [x] Add the login page\n")
    load("- [ ] Add the logout page\n")
    assert todos() == [("Add the login page", "done"), ("Add the logout page", "ready")]


def test_items_with_one_title_keep_their_own_todos_when_another_is_put_first(load, kernel):
    load("## Cart\n- [ ] Write tests\n")
    kernel.apply_transition(FinishTodo("write-tests"))
    account = load("## Search\n- [ ] Write tests\n## Cart\n- [ ] Write tests\n", "--write-back")
    assert (account["added"], account["updated"]) == (1, 0)
    text = (kernel.root / "plan.md").read_text()
    assert text == "## Search\n- [ ] Write tests\n## Cart\n- [x] Write tests\n"


def test_an_item_can_be_ticked_before_those_that_it_depends_on(load, kernel):
    load("- [ ] T001 a\n- [ ] T002 b (depends on T001)\n- [ ] T003 c\n")
    load("- [ ] T001 a\n- [x] T002 b (depends on T001)\n- [ ] T003 c\n")
    second, third = kernel.state().todos()[1:]
    assert (second.proof, second.after, third.blocked_by) == ("claimed", ("T001",), ("T001",))


def test_tasks_that_swap_places_wait_the_other_way_round(load, kernel):
    load("- [ ] T001 a\n- [ ] T002 b\n")
    load("- [ ] T002 b\n- [ ] T001 a\n")
    assert [(t.id, t.after) for t in kernel.state().todos()] == [("T002", ()), ("T001", ("T002",))]


def test_a_tick_waits_while_an_agent_holds_the_todo(load, kernel, todos):
    load("- [ ] a\n")
    kernel.apply_transition(ClaimTodo("a", "claude"))
    assert "claude is working on it" in load("- [x] a\n")["notes"][0]
    kernel.apply_transition(ReleaseTodo("a"))
    load(None)
    assert todos() == [("a", "done")]


def test_an_older_copy_of_the_plan_does_not_undo_checked_work(load, project, kernel, todos):
    load("- [ ] a\n", "--check", "test -f a.txt")
    project.write({"a.txt": ""})
    assert submit(kernel, "a").proof == "proven"
    load("- [x] a\n")
    assert "loopx todo reopen a" in load("- [ ] a\n")["notes"][0]
    assert todos() == [("a", "done")]


def test_a_finished_item_that_was_cleared_away_is_no_missing_dependency(load, todos):
    load("- [x] T001 a\n- [ ] T002 b (depends on T001)\n")
    load("- [ ] T002 b (depends on T001)\n")
    assert todos() == [("a", "done"), ("b (depends on T001)", "ready")]


def test_a_plan_that_was_moved_keeps_its_goal(load, project):
    load("- [ ] a\n- [ ] b\n")
    (project.root / "plan.md").unlink()
    account = load("- [ ] a\n- [ ] b\n- [ ] c\n", name="docs/todo.md")
    assert (account["goal"], account["added"]) == ("plan", 1)


def test_two_plans_can_share_a_goal(load, kernel, todos):
    kernel.apply_transition(AddGoal("Ship", id="ship"))
    for name in ("a", "b", "a"):
        load(f"- [ ] {name}\n", "--goal", "ship", name=f"{name}.md")
    assert todos("ship") == [("a", "ready"), ("b", "ready")]


def test_the_next_feature_in_the_same_file_does_not_overwrite_the_last(load, kernel, todos):
    def feature(name):
        return {"description": name, "userStories": [{"id": "US-001", "title": f"Build {name}"}]}

    load(feature("albums"), name="prd.json")
    with pytest.raises(LoopXError, match="another plan"):
        load(feature("search"), name="prd.json")
    kernel.apply_transition(SetGoalState("prd", GoalState.ARCHIVED))
    assert load(None, name="prd.json")["goal"] == "prd-2"
    assert todos() == [("Build albums", "ready"), ("Build search", "ready")]


def test_write_back_changes_one_byte_for_each_finished_item(load, printed, project, kernel):
    template = "\ufeff# Plan\r\n- [{}] Café \r\n- [ ] Tea"
    load(template.format(" "))
    kernel.apply_transition(FinishTodo("cafe"))
    assert load(None, "--write-back", "--dry-run")["ticked"] == ["cafe"]
    assert (project.root / "plan.md").read_bytes() == template.format(" ").encode()
    assert "Ticked: cafe." in printed("plan.md", "--write-back")
    assert (project.root / "plan.md").read_bytes() == template.format("x").encode()


def test_write_back_ticks_nothing_until_the_work_is_merged(load, project, kernel):
    goal = load("- [ ] a\n", "--command", "echo A > a.txt")["goal"]
    run(kernel)
    early = load(None, "--write-back")
    assert early["ticked"] == []
    assert early["notes"][0].endswith(f"loopx goal merge {goal}")
    merge_goal(kernel, goal)
    assert load(None, "--write-back")["ticked"] == ["a"]


def test_write_back_does_not_tick_what_the_owner_has_just_unticked(load, todos):
    load("- [x] a\n")
    assert load("- [ ] a\n", "--write-back")["ticked"] == []
    assert todos() == [("a", "ready")]


def test_write_back_to_another_format_is_refused_before_anything_is_imported(load, todos):
    with pytest.raises(LoopXError, match="--write-back needs"):
        load({"tasks": [{"id": 1, "title": "a"}]}, "--write-back")
    assert todos() == []


STATUSES = {
    "pending": "open",
    "blocked": "open",
    "deferred": "open",
    "done": "done",
    "cancelled": "cancelled",
}
TASKS = st.dictionaries(
    st.sampled_from("abcd"),
    st.tuples(st.sampled_from(list(STATUSES)), st.lists(st.sampled_from("abcd"), max_size=2)),
    min_size=1,
)


@given(versions=st.lists(TASKS, min_size=2, max_size=4))
def test_after_any_edits_the_todos_agree_with_the_plan(kernel, versions):
    def load(tasks):
        plan = parse_plan(json.dumps({"tasks": tasks}), "plan")
        request = Request(plan=plan, source="plan", goal=goal, settings={}, skip_invalid=False)
        own = kernel.for_capability("plans")
        own.apply_transition(lambda state: prepare(state, request).operations)

    goal = kernel.apply_transition(AddGoal("Any")).ids("goal.added")[0]
    for version in versions:
        names = list(version)
        tasks = [
            {
                "id": id,
                "title": id,
                "status": status,
                "dependencies": [other for other in after if other in names[:place]],
            }
            for place, (id, (status, after)) in enumerate(version.items())
        ]
        load(tasks)
    head = kernel.state().head()
    load(tasks)
    state = kernel.state()
    assert state.head() == head
    found = {todo.title: todo for todo in state.todos(goal)}
    assert len(found) == len(state.todos(goal)) == len(set().union(*versions))
    held = {gate.todo for gate in state.gates(goal, state=GateState.OPEN)}
    for task in tasks:
        todo = found[task["id"]]
        assert todo.state == STATUSES[task["status"]]
        assert (todo.status == "deferred") == (task["status"] == "deferred")
        assert (todo.id in held) == (task["status"] == "blocked")
        assert {found[other].id for other in task["dependencies"]} == set(todo.after)
