"""What the pages say and what their forms do, with no script."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from itertools import combinations
from threading import Event

import pytest
from attrs import field, frozen
from hypothesis import given, strategies as st
from loopx_workspace import Pages, graph
from loopx_workspace.spending import meters, plot
from loopx_workspace.testing import Workspace
from loopx_workspace.views import goals

from loopx_core import (
    AddGoal,
    AddTodo,
    Duration,
    EditGoal,
    GoalState,
    Manifest,
    Note,
    OpenGate,
    ResolveGate,
    SetGoalState,
    Todo,
    claim_todo,
    hookimpl,
    run,
)
from plugins.workspace.tests.reading import Elements, words
from plugins.workspace.tests.scenes import Releases


@pytest.fixture
def client(workspace):
    return workspace.client()


def test_a_stale_gate_form_is_refused(kernel, client, at):
    def approve(gate, **form):
        return client.post(f"{at}/gates/{gate}", data={"verdict": "approve", **form})

    kernel.apply_transition(OpenGate("Publish?", key="k", digest="first"))
    kernel.apply_transition(OpenGate("Publish?", key="k", digest="second"))
    assert "was withdrawn" in words(approve("g1", digest="first"))
    assert "about something else now" in words(approve("g2", digest="first"))
    assert "does not say what it showed" in words(approve("g2"))
    assert "Choose Approve or Reject" in words(approve("g2", digest="second", verdict="maybe"))
    assert kernel.state().gate("g2").state == "open"
    assert approve("g2", digest="second", verdict="reject", answer="No.\r\nLater.").is_redirect
    assert "already rejected" in words(approve("g2", digest="second"))
    assert kernel.state().gate("g2").answer == "No.\nLater."


def test_each_card_says_why_its_goal_is_or_is_not_running(kernel, client, goal):
    assert "Not running Ship it It waits for loopx run . Next is t1" in words(client.get("/"))
    kernel.apply_transition(EditGoal("ship", settings={"max_turns": 0}))
    home = words(client.get("/"))
    assert "1 thing needs you" in home
    assert "It has spent its turn budget of 0." in home
    kernel.apply_transition(EditGoal("ship", settings={"max_turns": 5}))
    claim_todo(kernel, "ada")
    home = words(client.get("/"))
    assert "Running now First ship ada" in home
    assert "Running Ship it Working on t1: First" in home


def test_the_gates_of_an_archived_goal_need_nobody(kernel, client, goal, at):
    kernel.apply_transition([OpenGate("Old?", goal="ship"), OpenGate("Asked?"), OpenGate("New?")])
    kernel.apply_transition(
        [SetGoalState("ship", GoalState.ARCHIVED), ResolveGate("g2", approve=True)]
    )
    home = client.get("/")
    assert "1 thing needs you" in words(home)
    assert "<title>(1) " in home.text
    assert "Old?" not in home.text
    assert re.search(r'gates/(\w+)">Next gate', client.get(f"{at}/gates/g2").text)[1] == "g3"
    assert re.search(r"loopx_gates_open\{.*\} 1", client.get("/metrics").text)
    with client.stream("GET", "/events") as stream:
        event = next(line for line in stream.iter_lines() if "New?" in line and "Asked" not in line)
    assert "Old?" not in event


@pytest.fixture
def done(kernel, at):
    """The path of a goal that is proven, and not merged."""
    settings = {"command": "echo 1 > work", "check": "test -f work && test ! -f clash"}
    kernel.apply_transition(AddGoal("Work", id="work", settings=settings))
    run(kernel)
    return f"{at}/goals/work"


def test_merging_waits_for_gates_and_for_the_check(project, kernel, client, done):
    kernel.apply_transition(OpenGate("Is it right?", goal="work"))
    assert "1 thing needs you" in words(client.get("/"))
    assert "It is done, but a gate waits" in words(client.get(done))
    assert not any(f"{done}/merge" in client.get(path).text for path in ("/", done))
    kernel.apply_transition(ResolveGate("g1", approve=True))
    assert all(f"{done}/merge" in client.get(path).text for path in ("/", done))

    project.commit({"clash": ""})
    assert "on the merged result. Nothing was changed" in words(client.post(f"{done}/merge"))
    assert not (project.root / "work").exists()
    assert 'name="no_check"' in client.get(done).text
    assert client.post(f"{done}/merge", data={"no_check": ""}).is_redirect
    assert (project.root / "work").exists()


def test_saving_another_check_says_that_it_reopens_the_goal(kernel, client, done):
    shown = kernel.state().settings("work").check
    form, accept = {"shown:check": shown, "check": "true"}, {"Accept": "application/json"}
    saved = client.post(f"{done}/settings", data=form, headers=accept)
    assert "The goal is active again" in saved.json()["notice"]


def test_bad_settings_in_a_project_are_named_and_hide_nothing_else(project, kernel, client, goal):
    kernel.apply_transition(OpenGate("Still here?"))
    project.write({"loopx.toml": "max_turns = ["})
    home = words(client.get("/"))
    assert "loopx.toml is not valid TOML" in home
    assert "Still here?" in home
    assert re.search(r"loopx_project_readable\{.*\} 0", client.get("/metrics").text)


def test_a_new_goal_with_a_bad_value_is_not_added(kernel, client):
    for form, cause in (
        ({"objective": " "}, "The objective cannot be empty"),
        ({"objective": "A", "max_cost": "five"}, "Cost budget: must be an amount"),
        ({"objective": "A", "provider": "claude", "command": "x"}, "not both"),
        ({"objective": "A", "project": "nowhere"}, "There is no project"),
    ):
        assert cause in words(client.post("/goals", data=form))
    assert kernel.state().goals() == []


@frozen
class Options:
    depth: int = 3
    loud: bool = False
    folders: tuple[str, ...] = ()
    pause: Duration | None = None
    names: Mapping[str, str] = field(factory=dict)


class Tuned(Releases):
    manifest = Manifest(api_version=1, settings=Options)


def test_settings_change_only_what_was_edited(kernel, client, goal):
    kernel.register("tuned", Tuned())
    kernel.apply_transition(EditGoal("ship", settings={"check": "a\nb", "max_cost": 5}))
    inputs = Elements(client.get(f"{goal}/settings").text).found
    shown = {a["name"]: a["value"] for _, a in inputs if a.get("name", "").startswith("shown:")}
    form = shown | {name.removeprefix("shown:"): value for name, value in shown.items()}
    kernel.apply_transition(EditGoal("ship", settings={"max_turns": 9}))  # Somebody else does.

    refused = client.post(f"{goal}/settings", data=form | {"tuned.depth": "deep", "check": "c"})
    assert "depth: must be a whole number" in words(refused)
    form |= {"max_cost": "", "tuned.depth": " 5 ", "tuned.loud": "true", "tuned.pause": "2m"}
    form |= {"tuned.folders": "a b\r\n\r\nc\r\n", "tuned.names": '{"x": "y"}'}
    del form["plugins.tuned"]
    assert client.post(f"{goal}/settings", data=form).is_redirect

    settings = kernel.state().settings("ship")
    assert (settings.check, settings.max_turns.amount) == ("a\nb", 9)
    assert settings.max_cost.amount is None
    assert settings.table("tuned", Options) == Options(5, True, ("a b", "c"), 120, {"x": "y"})
    assert not kernel.state().is_enabled("tuned", "ship")


def test_a_capabilitys_board_and_sections_appear(kernel, client, goal, at):
    kernel.register("releases", Releases())
    for path in (goal, at):
        assert "Release 2.4 releases Draft 4 Release notes" in words(client.get(path))
    assert "Changelog releases Checkout takes saved cards" in words(client.get(goal))


def test_a_long_list_says_how_much_more_there_is(kernel, client, goal):
    kernel.apply_transition([AddTodo("ship", f"Step {n}", after=("t1",)) for n in range(97)])
    assert "Waiting 97" in (board := words(client.get(goal)))
    assert "and 87 more" in board
    assert "Step 96" not in words(client.get(f"{goal}/todos?list=Waiting"))
    assert "Step 96" in words(client.get(f"{goal}/todos?list=Waiting&from=75"))
    assert "82 todos are left out" in words(client.get(f"{goal}/graph"))


def test_turns_are_paged_and_spend_is_plotted(project, kernel, client, at, monkeypatch):
    monkeypatch.setattr(goals, "_TURNS", 2)
    agent = project.agent("""
        write("a", str(turn))
        result(outcome="progress", usage={"cost_usd": 1} if turn > 1 else {})
    """)
    settings = {"command": agent, "max_turns": 3}
    kernel.apply_transition(AddGoal("Spend", id="spend", settings=settings))
    run(kernel)
    kernel.apply_transition(EditGoal("spend", settings={"max_cost": "4/day"}))
    first = client.get(f"{at}/goals/spend/timeline")
    assert re.findall(r"turn-\d", words(first)) == ["turn-3", "turn-2"]
    older = client.get(re.search(r'href="([^"]*)">Older turns', first.text)[1])
    assert re.findall(r"turn-\d", words(older)) == ["turn-1"]

    spend = words(client.get(f"{at}/goals/spend/spend"))
    assert "Cost ≥ $2.00 of $4.00 per 1d" in spend
    assert "Tokens unknown , with no budget The provider does not report this" in spend
    state = kernel.state()
    cost = meters(state, state.goal(), state.settings("spend"))[1]
    drawn = plot(cost, [(turn, turn.spend) for turn in state.turns()], 0, state.now)
    dollars = [
        4 * (100 - float(y)) / (100 - drawn.cap) for y in re.findall(r"V([\d.]+)", drawn.line)
    ]
    assert dollars == pytest.approx([0, 1, 2], abs=0.01)

    (kernel.turn_folder("turn-3") / "output.log").write_bytes(b"\xff" * 2**20 + b"\x1b[31mThe end")
    output = client.get(f"{at}/turns/turn-3?show=output")
    assert "The first 768.0 KiB are not shown" in words(output)
    assert "\ufffdThe end" in output.text
    (kernel.turn_folder("turn-3") / "diff.patch").unlink()
    assert "its files have expired" in words(client.get(f"{at}/turns/turn-3"))


def test_evidence_is_filtered_paged_and_traced(kernel, client, at):
    last = kernel.record_evidence(Note("a.root", "The root"))
    for number in range(60):
        last = kernel.record_evidence(Note("a.step", f"Step {number}.", lineage=(last.id,)))
    first = client.get(f"{at}/evidence?kind=a.step")
    older = client.get(unescape(re.search(r'href="([^"]*)">Older evidence', first.text)[1]))
    steps = re.findall(r"Step (\d+)", words(first) + words(older))
    assert steps == [str(number) for number in reversed(range(60))]
    assert "The root" not in words(older)
    traced = words(client.get(f"{at}/evidence/{last.id}"))
    assert re.findall(r"Step (\d+)", traced) == steps[:13]
    assert "It goes further back" in traced
    assert "The root" in words(client.get(f"{at}/evidence/e5"))


def test_a_wrong_address_says_what_is_wrong(client, goal, at):
    for path, status, cause in (
        ("/nowhere", 404, "There is no such page"),
        ("/p/user/evidence", 404, "There is no project"),
        (f"{at}/goals/shop", 404, "Did you mean 'ship'?"),
        (f"{at}/goals/%00/todos", 404, "There is no goal"),
        (f"{at}/evidence?before=-1", 400, "before must be a whole number"),
        (f"{at}/evidence?kind=%00", 400, "control characters"),
        (f"{goal}/todos?list=Odd", 404, "There are: Waiting"),
    ):
        response = client.get(path)
        assert response.status_code == status
        assert cause in words(response)


@given(st.lists(st.sets(st.integers(0, 12), max_size=3), max_size=12))
def test_the_graph_runs_left_to_right_and_no_boxes_overlap(dependencies):
    todos = [
        Todo(
            id=str(number),
            goal="g",
            title="t",
            after=tuple(str(other) for other in after if other < number),
            position=number,
            created_at=0,
        )
        for number, after in enumerate(dependencies)
    ]
    drawn = graph.lay_out(todos)
    nodes = {node.todo.id: node for node in drawn.nodes}
    assert len(nodes) + len(drawn.loose) == len(todos)
    assert all(nodes[id].x < nodes[todo.id].x for todo in todos for id in todo.after)
    for one, other in combinations(drawn.nodes, 2):
        assert one.x != other.x or abs(one.y - other.y) > graph.HEIGHT
    assert all(0 <= node.y <= drawn.height - graph.HEIGHT + 1e-6 for node in drawn.nodes)


def test_health_names_a_plugin_that_is_failing(kernel, client, at):
    kernel.register("hollow", object())
    health = words(client.get(f"{at}/health"))
    assert "attention hollow Failing The capability hollow cannot be loaded" in health
    assert "No worker is running" in health


def test_an_open_health_page_does_not_probe_again_after_each_commit(kernel, client, at):
    probes = []

    class Probed:
        @hookimpl
        def health(self):
            probes.append(None)

    kernel.register("probed", Probed())
    for headers, count in (({}, 1), ({"LoopX-Version": "1"}, 1), ({}, 2)):
        assert client.get(f"{at}/health", headers=headers).is_success
        assert len(probes) == count


def test_a_slow_page_does_not_hold_up_the_updates_of_others(kernel):
    pages, begun, release = Pages("loopx_workspace"), Event(), Event()
    pages.get("/")(lambda _: [begun.set(), release.wait(120)])
    with Workspace(kernel, {"slow": pages}) as workspace, ThreadPoolExecutor() as pool:
        client = workspace.client()
        with client.stream("GET", "/events") as stream:
            latest = str(kernel.wait_for_change(None, 0))
            next(line for line in stream.iter_lines() if f'"version": "{latest}"' in line)
        headers = {"LoopX-Version": latest}
        slow = pool.submit(client.get, workspace.url(plugin="slow"), headers=headers)
        try:
            assert begun.wait(60)
            assert client.get("/", headers=headers).is_success
        finally:
            release.set()
        assert slow.result().json() == [None, True]
