"""A first import, from the command."""

import csv
import json

import pytest
from loopx_plans.reading import read_plan

from loopx_core import LoopXError, Proof, ResolveGate, should_run

SAMPLES = [
    "prd-ralph/prd.json",
    "prd-ralphmeter/prd.json",
    "checklist-ralph/fix_plan.md",
    "checklist-docx-cli/fix_plan.md",
    "speckit-jira/tasks.md",
    "speckit-jira-sync/tasks.md",
    "taskmaster-legacy/tasks.json",
    "taskmaster-tagged/tasks.json",
    "beads-ralph-tui/issues.jsonl",
    "beads-light-session/issues.jsonl",
    "backlog-md/",
]
FAULTY = {
    "tasks": [
        {"id": 1, "title": "Sound"},
        {"id": 1, "title": "Twin"},
        {"id": 2, "title": "Hen", "dependencies": [3]},
        {"id": 3, "title": "Egg", "dependencies": [2]},
        {"id": 4, "title": "Orphan", "dependencies": [9]},
    ]
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_real_plan_has_its_known_counts_and_imports_once(shared, load, kernel, sample):
    with shared("data/plans/expected.tsv").open() as file:
        row = next(row for row in csv.DictReader(file, delimiter="\t") if row["file"] == sample)
    path = shared(f"data/plans/{sample}")
    items = read_plan(path).items
    ids = {item.id for item in items}
    pairs = {(item.id, other) for item in items for other in item.after}
    edges = {pair for pair in pairs if pair[1] in ids}
    done = sum(item.standing == "done" for item in items)
    assert [len(items), done, len(edges), len(pairs - edges)] == [
        int(row[column]) for column in ("items", "done", "edges", "dangling")
    ]

    account = load(None, "--skip-invalid", name=path)
    todos = {todo.id: todo for todo in kernel.state().todos()}
    left_out = {
        id for fault in account["skipped"] if fault["kind"] == "cycle" for id in fault["ids"]
    }
    assert set(todos) == ids - left_out
    assert all(other in todos[id].after for id, other in edges if not {id, other} & left_out)
    assert sum(todo.proof is Proof.CLAIMED for todo in todos.values()) == account["done"]
    head = kernel.state().head()
    assert load(None, "--skip-invalid", name=path)["added"] == 0
    assert kernel.state().head() == head


def test_ids_order_dependencies_criteria_and_state_carry_over(load, kernel):
    stories = [
        {"id": "US-3", "title": "Last", "priority": 3},
        {"id": "US-1", "title": "Over", "priority": 1, "passes": True},
        {"id": "US-2", "title": "Next", "priority": 2, "dependsOn": ["US-1"], "notes": "Why"},
    ]
    stories[2]["acceptanceCriteria"] = ["It works"]
    plan = {"project": "Shop", "description": "Sell things", "userStories": stories}
    assert load(plan, "--check", "make test", name="prd.json")["goal"] == "shop"
    state = kernel.state()
    over, following, last = state.todos("shop")
    assert (state.goal().title, state.settings("shop").check) == ("Sell things", "make test")
    assert (over.id, over.proof, last.id) == ("US-1", Proof.CLAIMED, "US-3")
    assert (following.after, following.criteria) == (("US-1",), ("It works",))
    assert should_run(state)["task_id"] == "US-2"


def test_faults_are_all_named_and_nothing_is_imported(project, kernel, printed):
    project.write({"tasks.json": json.dumps(FAULTY)})
    error = project.loopx("import", "tasks.json", code=1).stderr
    assert "repeated id: 1 is used at task 1 and again at task 2" in error
    assert "cycle: 2 -> 3 -> 2" in error
    assert "missing dependency: 4 (task 5) depends on 9" in error
    assert kernel.state().goals() == []

    assert printed("tasks.json", "--skip-invalid").count("Left out:") == 3
    assert [(t.id, t.status) for t in kernel.state().todos()] == [("1", "ready"), ("4", "blocked")]
    skipped = project.loopx("import", "tasks.json", "--skip-invalid", "--json").json["skipped"]
    assert [(fault["kind"], fault["ids"]) for fault in skipped] == [
        ("repeated_id", ["1"]),
        ("cycle", ["2", "3"]),
        ("missing_dependency", ["4"]),
    ]


def test_a_dry_run_shows_the_todos_and_writes_nothing(project, kernel, printed):
    project.write({"plan.md": "- [ ] Paint the \x1b[31mshed\n"})
    said = printed("plan.md", "--dry-run")
    assert "open  Paint the shed" in said
    assert "New goal plan: 1 todo would be added" in said
    assert kernel.state().head()[0] == 0


def test_a_command_in_the_file_is_neither_run_nor_adopted(load, project, kernel):
    command = "touch ran"
    task = {"id": 1, "title": f"$({command})", "testStrategy": command, "check": command}
    load({"tasks": [task | {"settings": {"command": command}}], "check": command})
    state = kernel.state()
    assert (state.goal().settings, state.todo("1").settings) == ({}, {})
    assert not (project.root / "ran").exists()


@pytest.mark.parametrize(("approve", "status"), [(True, "ready"), (False, "cancelled")])
def test_a_blocked_item_waits_for_the_owner(load, kernel, approve, status):
    load("- [!] Risky\n- [-] Dropped\n## Optional\n- [ ] Extra\n")
    assert [todo.status for todo in kernel.state().todos()] == ["blocked", "cancelled", "deferred"]
    (gate,) = kernel.state().gates()
    kernel.apply_transition(ResolveGate(gate.id, approve=approve))
    load(None)
    assert kernel.state().todo("risky").status == status


def test_two_plans_with_the_same_ids_get_todos_of_their_own(load, kernel):
    load("# Tasks: Albums\n- [ ] T001 a\n", name="one/tasks.md")
    load("# Tasks: Search\n- [ ] T001 b\n- [ ] T002 c\n", name="two/tasks.md")
    load("# Tasks: Search\n- [ ] T001 b\n- [ ] T002 c\n- [ ] T003 d\n", name="two/tasks.md")
    assert [(todo.id, todo.after) for todo in kernel.state().todos("search")] == [
        ("search-T001", ()),
        ("search-T002", ("search-T001",)),
        ("search-T003", ("search-T002",)),
    ]


def test_ids_that_a_todo_cannot_have_are_replaced(load, kernel):
    ids = ["US 1", "us-1", "../x", "a.lock", "故事", "x" * 300]
    plan = {"stories": [{"id": id, "title": "a", "dependsOn": ids[:n]} for n, id in enumerate(ids)]}
    load(plan)
    assert kernel.state().todos()[-1].after == ("us-1", "us-1-2", "x", "a-lock", "item")
    assert load(plan)["added"] == 0


def test_github_issues_can_be_piped_in_and_a_shorter_list_drops_nothing(project, kernel, printed):
    issues = [{"number": n, "title": f"Bug {n}", "state": "OPEN"} for n in (7, 8, 9)]
    for listed in (issues[:2], issues[1:]):
        account = project.loopx("import", "-", "--json", stdin=json.dumps(listed)).json
        assert (account["format"], bool(account["added"])) == ("github", True)
    found = [(todo.goal, todo.status, todo.tags) for todo in kernel.state().todos()]
    assert found == [("issues", "ready", ("proposed",))] * 3


def test_a_goal_that_does_not_exist_is_not_made_by_a_typo(load):
    load("# Shop\n- [ ] a\n")
    with pytest.raises(LoopXError, match="Did you mean 'shop'"):
        load(None, "--goal", "shpo")


def test_an_agent_cannot_finish_its_todo_by_ticking_and_importing(load, kernel, monkeypatch):
    load("- [ ] a\n")
    monkeypatch.setenv("LOOPX_TURN", "turn-1")
    with pytest.raises(LoopXError, match="An agent cannot"):
        load("- [x] a\n")
    assert kernel.state().todo("a").state == "open"


def test_a_long_chain_needs_no_deep_recursion(load, kernel):
    tasks = [{"id": n, "title": "a", "dependencies": [n + 1]} for n in range(1500)]
    load({"tasks": [*tasks, {"id": 1500, "title": "first"}]})
    assert should_run(kernel.state())["task_id"] == "1500"
