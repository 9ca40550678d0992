"""The JSON API and the metrics."""

import json
import os
import re
import subprocess

import pytest
from loopx_workspace import Access
from prometheus_client.parser import text_string_to_metric_families

from loopx_core import Configure, EditGoal, FinishTodo, OpenGate
from plugins.workspace.tests.reading import ENDPOINTS, README, example
from plugins.workspace.tests.scenes import Releases


@pytest.fixture
def api(kernel):
    return f"/api/projects/{kernel.project_id}"


def test_the_readme_lists_every_route_and_its_example_runs(workspace, goal, program):
    prefix = "/api/projects/{project}"
    routes = {(e.method, e.path.removeprefix(prefix)) for e in ENDPOINTS if prefix in e.path}
    listed = re.findall(r"\| `(GET|POST) …(\S+)`", README.replace("/GATE/", "/{gate}/"))
    assert set(listed) == routes
    program("curl")
    script = example("sh", "curl").replace("http://127.0.0.1:8642", workspace.url(""))
    environment = os.environ | {"no_proxy": "*"}
    ran = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, env=environment)
    assert '"name": "project"' in ran.stdout, ran.stderr


def test_an_owner_and_an_agent_work_through_the_api(kernel, workspace, api):
    owner, agent = workspace.client(), workspace.client(Access.AGENT)
    made = owner.post(f"{api}/goals", json={"objective": "Ship", "settings": {"max_turns": 5}})
    assert (made.status_code, made.json()["id"]) == (201, "ship")
    assert agent.post(f"{api}/todos", json={"title": "Build"}).json()["id"] == "t1"
    assert agent.post(f"{api}/todos", json={"title": "B", "check": "true"}).status_code == 403
    gate = agent.post(f"{api}/gates", json={"question": "May I?", "todo": "t1"}).json()
    assert gate["opened_by"] == "agent:test"
    assert agent.get(f"{api}/status").json()["goals"][0]["decision"] == "ask"
    assert agent.get(f"{api}/todos?status=ready").json() == []

    answer = f"{api}/gates/{gate['id']}/answer"
    assert owner.post(answer, json={"approve": True, "digest": "other"}).status_code == 400
    assert owner.post(answer, json={"approve": True, "digest": ""}).json()["state"] == "approved"
    assert [todo["id"] for todo in agent.get(f"{api}/todos?status=ready").json()] == ["t1"]
    assert agent.get(f"{api}/gates").json() == []
    assert len(agent.get(f"{api}/gates?state=approved&goal=ship").json()) == 1
    first, second = agent.get(f"{api}/evidence?limit=2").json()
    assert agent.get(f"{api}/evidence?limit=1&since={first['seq']}").json() == [second]


# These are frozen. A later version may add a field, and never takes one away.
FIELDS = {
    "projects": "id name",
    "status": "goals gates open_gates running finished served now",
    "goals": """id title objective settings steering round state reason decision until spent proof
        todos_done todos_total base head branch unmerged created_at finished_at""",
    "todos": """id goal title detail criteria state status priority position after blocked_by gates
        deferred assignee tags settings check claim wait progress proof created_at finished_at""",
    "gates": """id question kind state goal todo blocks attachments key digest on_approve on_reject
        add_if_approved add_if_rejected data capability opened_by opened_at position answer
        withdrawn resolved_by resolved_at""",
    "evidence": """id seq at kind actor capability scope goal todo subject visibility summary data
        erased signature lineage""",
    "event": "version gates",
    "event's gate": "url project question opened_at",
    "form": "location notice",
    "error": "error",
}


def test_every_json_reply_has_its_fields(workspace, api, at):
    client, answer = workspace.client(), {"approve": True, "digest": ""}
    posts = [("goals", {"objective": "Ship"}), ("todos", {"title": "Build"})]
    posts += [("gates", {"question": "May I?"}), ("gates", {"question": "And this?"})]
    replies = [(name, client.post(f"{api}/{name}", json=body).json()) for name, body in posts]
    replies += [("gates", client.post(f"{api}/gates/g1/answer", json=answer).json())]
    for name in ("goals", "todos", "gates", "evidence"):
        replies += [(name, client.get(f"{api}/{name}").json()[0])]
    status = client.get(f"{api}/status").json()
    replies += [("status", status), ("goals", status["goals"][0]), ("gates", status["gates"][0])]
    replies += [("projects", client.get("/api/projects").json()[0])]
    with client.stream("GET", "/events") as stream:
        event = json.loads(next(line for line in stream.iter_lines() if "And this" in line)[5:])
    replies += [("event", event), ("event's gate", event["gates"][0])]
    form = {"data": {"state": "paused"}, "headers": {"Accept": "application/json"}}
    replies += [("form", client.post(f"{at}/goals/ship/state", **form).json())]
    replies += [("error", client.get(f"{api}/todos?goal=none").json())]

    assert {name for name, _ in replies} == set(FIELDS)
    for name, reply in replies:
        assert set(FIELDS[name].split()) <= set(reply), name


def test_bad_input_gets_an_error_that_names_it(kernel, workspace, api, goal):
    client, before = workspace.client(), kernel.state().head()
    for body, cause in (
        (b"", "not valid JSON"),
        (b'{"title": "x", "title": "y"}', "comes twice"),
        (b"[]", "must be an object"),
        (b'{"titel": "x"}', "Did you mean 'title'?"),
        (b'{"title": "x", "priority": "1"}', "priority: must be a whole number"),
        (b'{"title": "\xe9"}', "not UTF-8"),
        (b"[" * 100_000, "nested deeper"),
    ):
        response = client.post(f"{api}/todos", content=body)
        assert response.status_code == 400
        assert cause in response.json()["error"]
    assert "from 0 to 1000" in client.get(f"{api}/todos?limit=5000").json()["error"]
    assert "must be one of" in client.get(f"{api}/todos?status=odd").json()["error"]
    assert client.get("/api/nothing").json() == {"error": "There is no such page."}
    assert kernel.state().head() == before


def test_json_is_read_as_curl_and_windows_send_it(workspace, api, goal):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    body = '\ufeff{\r\n"title": "Café"}\r\n'.encode()
    assert (
        workspace.client().post(f"{api}/todos", content=body, headers=form).json()["title"]
        == "Café"
    )


def test_metrics(kernel, workspace, goal):
    kernel.register("releases", Releases())
    kernel.apply_transition(Configure({"plugins.releases": False}))
    kernel.apply_transition(EditGoal("ship", settings={"plugins.releases": True}))
    kernel.apply_transition([FinishTodo("t1"), OpenGate("May I?")])
    scrape = workspace.client(Access.VIEWER).get("/metrics").text
    samples = [s for family in text_string_to_metric_families(scrape) for s in family.samples]

    def value(name, **labels):
        (found,) = (s for s in samples if s.name == name and labels.items() <= s.labels.items())
        return found.value

    assert value("loopx_gates_open", project="project") == 1
    assert value("loopx_todos", goal="ship", status="ready") == 2
    assert value("loopx_todos_done", proof="claimed") == 1
    assert (value("loopx_spent_turns"), value("loopx_budget_turns")) == (0, 50)
    assert value("loopx_drafts", goal="ship") == 4
