import threading

import pytest
from loopx_reward_memory import recall
from loopx_reward_memory.openviking import OpenVikingHTTPClient, client_for, ingest_resources

from loopx_core import AddGoal, AddTodo, Configure, Health, LoopXError, health, run, run_background

from .standin import OpenViking

DOCS = "viking://resources/docs"
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def server(kernel, monkeypatch):
    with OpenViking() as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENVIKING_API_KEY", running.key)
        kernel.apply_transition(Configure({"openviking.url": running.url}))
        yield running
        running.shutdown()


@pytest.fixture
def client(server):
    return OpenVikingHTTPClient(server.url, server.key)


def test_a_folder_is_mirrored_across_pages_without_what_is_denied(project, kernel, server, client):
    names = ["a.md", "b & c.md", "logo.png", "secret/x.md", "sub/deep/文档.txt"]
    server.files = {f"{DOCS}/{name}": "ibis" for name in names}
    server.denied = {f"{DOCS}/secret"}
    assert project.loopx("memory", "ingest", DOCS, "--json").json["written"] == 3
    del server.files[f"{DOCS}/a.md"]
    kernel.apply_transition(ingest_resources(client, DOCS).transition)
    found = [hit.id for hit in recall(kernel, "ibis")]
    assert found == [f"{DOCS}/b & c.md", f"{DOCS}/sub/deep/文档.txt"]


def test_a_busy_server_is_asked_again_and_a_failing_one_is_not(server, client):
    server.files[f"{DOCS}/a.md"] = "ibis"
    server.faults = [503]
    assert client.read(f"{DOCS}/a.md") == "ibis"
    server.faults = [500]
    with pytest.raises(LoopXError, match="Try again"):
        client.read(f"{DOCS}/a.md")


@pytest.mark.parametrize("old", [True, False], ids=["0.4", "0.5"])
def test_a_file_is_written_again_even_while_its_folder_is_locked(server, client, old):
    server.old = old
    client.write(f"{DOCS}/a.md", "first")
    server.faults = [409]
    client.write(f"{DOCS}/a.md", "second")
    assert server.files == {f"{DOCS}/a.md": "second"}


def test_a_listing_that_0_4_cuts_off_is_read_whole(server, client):
    server.old, server.files = True, {f"{DOCS}/{n}.md": "" for n in range(1001)}
    assert set(client.files(DOCS)) == set(server.files)


def test_refusals_say_what_to_do(server, client):
    with pytest.raises(LoopXError, match="NOT_FOUND"):
        ingest_resources(client, DOCS)
    with pytest.raises(LoopXError, match="Invalid API Key\nSet OPENVIKING_API_KEY"):
        OpenVikingHTTPClient(server.url, "wrong").read(DOCS)


def test_no_address_is_assumed(kernel):
    with pytest.raises(LoopXError, match="set `url`"):
        client_for(kernel)


def test_the_report_is_off_until_enabled_then_public_and_periodic(kernel, server):
    kernel.apply_transition(AddGoal(f"Rotate {TOKEN} today", id="g"))
    run_background(kernel)
    assert server.files == {}
    kernel.apply_transition(Configure({"plugins.openviking": True}))
    run_background(kernel)
    uri = f"viking://resources/loopx/{kernel.project_id}/g.md"
    assert "Rotate [redacted] today" in server.files.pop(uri)
    run_background(kernel)
    assert server.files == {}

    kernel.apply_transition(AddTodo("g", "A later todo"))
    task, handle = kernel.plugins.load("task", "openviking"), kernel.for_capability("openviking")
    task.run(handle)
    assert server.files == {}
    kernel.apply_transition(Configure({"openviking.every": "0.001s"}))
    task.run(handle)
    assert "A later todo" in server.files[uri]


def test_a_failed_report_shows_in_health_and_is_sent_later(kernel, server):
    kernel.apply_transition([AddGoal("Ship", id="g"), Configure({"plugins.openviking": True})])
    server.faults = [500, 500]
    run_background(kernel)
    assert [p.status for p in health(kernel) if "openviking" in p.name] == [Health.FAILING]
    run_background(kernel)
    assert len(server.files) == 1


def test_a_run_reports_its_end_and_keeps_the_key_from_the_agent(project, kernel, server):
    agent = project.agent(
        "write('a', 'x'); result(summary=str('OPENVIKING_API_KEY' in os.environ))"
    )
    settings = {"command": agent, "check": "test -f a", "plugins.openviking": True}
    kernel.apply_transition(AddGoal("Ship", id="g", settings=settings))
    run(kernel, "g")
    assert kernel.state().turn("turn-1").summary == "False"
    (text,) = server.files.values()
    assert "proven" in text
