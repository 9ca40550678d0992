import pytest

from loopx_core import (
    AddGoal,
    AddTodo,
    Configure,
    EditTodo,
    FinishTodo,
    Health,
    run_background,
)
from plugins.lark.tests.hosting import command, packet
from plugins.lark.tests.standin import BASE, LOST, Refusal


@pytest.fixture(autouse=True)
def todos(kernel, lark):
    link = f"https://example.invalid/base/{BASE}?table=tbl0&view=vew0"
    kernel.apply_transition([Configure({"lark.board": link}), AddGoal("Ship", id="ship")])
    kernel.apply_transition([AddTodo("ship", "=Pack <b>"), AddTodo("ship", "Post", after=("t1",))])


def change(kernel, *operations):
    kernel.apply_transition(operations)
    run_background(kernel)


def titles(lark):
    return [row["Todo"] for row in lark.rows]


def test_the_board_follows_the_todos_and_sends_only_what_changed(kernel, lark):
    change(kernel, AddTodo("ship", "Rest", priority=4))
    assert lark.rows[1] == {
        "Todo": "Post",
        "ID": "t2",
        "Goal": "ship",
        "Status": "blocked",
        "Priority": "2",
        "Waits for": "t1",
    }
    assert [(v["view_type"], v["group"]) for v in lark.table["views"]] == [("kanban", "Status")]
    lark.calls.clear()

    change(kernel, EditTodo("t3", detail="Not on the board"))
    assert lark.calls == []

    change(kernel, FinishTodo("t1"))
    (call,) = lark.calls
    assert [record["fields"]["ID"] for record in call.body["records"]] == ["t1", "t2"]
    assert [(row["Status"], row.get("Waits for")) for row in lark.rows[:2]] == [
        ("done", None),
        ("ready", None),
    ]


def test_many_todos_go_in_batches_and_comparing_them_writes_nothing(project, kernel, lark):
    change(kernel, *(AddTodo("ship", f"Todo {n}") for n in range(500)))
    assert [len(call.body["records"]) for call in lark.called("batch_")] == [500, 2]
    lark.calls.clear()
    assert project.loopx("lark", "sync", "--json").json == {
        "created": 0,
        "updated": 0,
        "advice": "",
    }
    assert (lark.writes, len(lark.called("search"))) == ([], 2)


@pytest.mark.parametrize(
    ("call", "fault", "times"),
    [
        ("POST .*tables$", LOST, 1),
        ("POST .*views$", LOST, 1),
        ("batch_create", LOST, 1),
        ("batch_create", LOST, 3),
        ("batch_create", Refusal(1254291, 200), 1),
    ],
)
def test_a_lost_reply_or_a_conflict_doubles_nothing(kernel, lark, call, fault, times):
    lark.fail(call, fault, times=times)
    run_background(kernel)
    run_background(kernel)
    assert (titles(lark), len(lark.table["views"])) == (["=Pack <b>", "Post"], 1)
    assert packet(kernel, "lark.board (sink)").status is Health.OK


def test_a_crash_after_a_batch_doubles_nothing(project, kernel, lark):
    project.loopx("lark", "sync", env={"LOOPX_FAULT": "lark.created"}, code=-9)
    change(kernel, EditTodo("t2", title="Send"))
    assert titles(lark) == ["=Pack <b>", "Send"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda lark: lark.tables.clear(),
        lambda lark: lark.table["records"].clear(),
        lambda lark: lark.table["fields"].pop(),
    ],
    ids=["table", "rows", "column"],
)
def test_what_was_deleted_in_lark_comes_back(kernel, lark, damage):
    run_background(kernel)
    damage(lark)
    change(kernel, EditTodo("t2", title="Send"))
    assert titles(lark) == ["=Pack <b>", "Send"]


def test_sync_mends_edits_and_leaves_the_owners_own_rows(kernel, lark):
    run_background(kernel)
    lark.table["name"] = "Renamed"
    lark.rows[0]["Status"] = "done"
    lark.table["records"]["own"] = {"Todo": "My own note"}
    assert command("sync") == "The board is up to date: 0 added, 1 changed.\n"
    assert [row.get("Status") for row in lark.rows] == [None, "ready", "blocked"]


def test_the_owner_is_told_once_when_the_view_cannot_be_grouped(kernel, lark):
    lark.fail("/group", Refusal(99991672), times=9)
    run_background(kernel)
    change(kernel, EditTodo("t2", title="Send"))
    assert ["group it by Status" in sent.text for sent in lark.messages] == [True]
    assert titles(lark) == ["=Pack <b>", "Send"]


def test_an_error_inside_a_200_shows_in_health(kernel, lark):
    lark.fail("batch_create", Refusal(1254302, 200))
    run_background(kernel)
    assert "Add the app to the base" in packet(kernel, "lark.board (sink)").summary


def test_a_goal_with_lark_off_stays_off_the_board(kernel, lark):
    quiet = AddGoal("Quiet", id="quiet", settings={"plugins.lark": False})
    change(kernel, quiet, AddTodo("quiet", "Hush"))
    assert titles(lark) == ["=Pack <b>", "Post"]


def test_a_board_that_is_set_in_a_file_is_filled_with_no_change_to_prompt_it(project, kernel, lark):
    change(kernel, Configure({"lark.board": None}))
    project.write({"loopx.toml": f'[lark]\nboard = "{BASE}"\n'})
    assert lark.tables == {}
    run_background(project.kernel())
    assert titles(lark) == ["=Pack <b>", "Post"]
