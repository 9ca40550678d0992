"""Who gets in, and what each role sees."""

import re
import socket
from contextlib import suppress

import httpx
import pytest
from loopx_workspace import Access, Pages
from loopx_workspace.server import Server
from loopx_workspace.testing import Workspace
from loopx_workspace.tokens import Tokens

from loopx_core import (
    AddTodo,
    EditGoal,
    LoopXError,
    Manifest,
    Metric,
    Note,
    OpenGate,
    PutRecord,
    Section,
    StoreFault,
    Visibility,
    hookimpl,
    run,
)
from plugins.workspace.tests.reading import paths

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def stranger(workspace):
    client = workspace.client()
    del client.headers["Authorization"]
    return client


def test_every_address_needs_a_token(kernel, workspace, stranger):
    for path in [*paths(kernel, "GET"), "/events", "/static/workspace/app.js", "/nowhere"]:
        assert stranger.get(path).status_code == 401, path
    for path in paths(kernel, "POST"):
        assert stranger.post(path, headers={"Origin": workspace.url("")}).status_code == 401, path
    assert stranger.get("/", headers={"Authorization": "Bearer loopx_wrong"}).status_code == 401
    assert stranger.get("/", params={"token": workspace.token()}).status_code == 401


def test_only_the_owner_decides(kernel, workspace, goal, at):
    api = f"/api/projects/{kernel.project_id}"
    allowed = {
        Access.VIEWER: {"/logout"},
        Access.AGENT: {"/logout", f"{api}/todos", f"{api}/gates"},
    }
    for role, expected in allowed.items():
        client = workspace.client(role)
        assert {p for p in paths(kernel, "POST") if client.post(p).status_code != 403} == expected
        for path in (f"{goal}/settings", f"{at}/health"):
            assert client.get(path).status_code == 403


def test_the_link_sets_a_cookie_that_only_our_own_pages_can_post_with(
    kernel, workspace, stranger, goal
):
    login = stranger.get(workspace.login_link())
    assert login.headers["location"] == "/"
    assert re.search("HttpOnly.*SameSite=lax", login.headers["set-cookie"])
    assert stranger.get("/").status_code == 200

    def pause(**headers):
        return stranger.post(f"{goal}/state", data={"state": "paused"}, headers=headers).status_code

    assert [pause(), pause(Origin="null"), pause(Origin="http://127.0.0.1:1")] == [403] * 3
    assert kernel.state().goal("ship").state == "active"
    assert pause(Origin=workspace.url("")) == 303
    stranger.post("/logout", headers={"Origin": workspace.url("")})
    assert stranger.get("/").status_code == 401


def test_another_host_name_is_refused(workspace):
    client, lookalike = workspace.client(), f"loopx-{'0' * 16}.localhost.other.example"
    for host in ("other.example", "localhost.other.example", "localhost:1@x", "", lookalike):
        response = client.get("/", headers={"Host": host})
        assert response.status_code == 400, host
        assert "--allow-host" in response.text


def test_each_role_signs_in_under_a_lasting_name_of_its_own(kernel):
    def sign_in(secret, browser="Firefox/140.0", **headers):
        headers |= {"User-Agent": browser}
        reply = client.get(f"{server.url}/login", params={"token": secret}, headers=headers)
        return httpx.URL(reply.headers.get("location", "")).host, "set-cookie" in reply.headers

    tokens = Tokens(kernel)
    owner, viewer = (tokens.issue("a", role)[1] for role in (Access.OWNER, Access.VIEWER))
    once = tokens.issue("a", Access.OWNER, once=True)[1]
    with httpx.Client(trust_env=False, timeout=60) as client:
        with Server(kernel, "127.0.0.1", 0) as server:
            (ours, cookie), (theirs, _) = sign_in(owner), sign_in(viewer)
        assert ours.endswith(".localhost")
        assert not cookie
        assert theirs not in ("", ours)
        with Server(kernel, "127.0.0.1", 0, ["box.example:8080"]) as server:
            assert sign_in(once) == sign_in(owner, Host=theirs) == (ours, False)
            assert sign_in(once, Host=ours) == ("", True)
            assert sign_in(once) == sign_in("loopx_wrong") == ("", False)
            assert sign_in(owner, Host="box.example:8080") == ("", True)


def test_safari_signs_in_on_loopback_only_under_a_name_that_the_owner_allowed(kernel):
    safari = {"User-Agent": "Mozilla/5.0 (Macintosh) Version/18.0 Safari/605.1.15"}
    query = {"token": Tokens(kernel).issue("a", Access.OWNER, once=True)[1]}
    with httpx.Client(trust_env=False, timeout=60, headers=safari) as client:
        with Server(kernel, "127.0.0.1", 0) as server:
            refused = client.get(f"{server.url}/login", params=query)
        assert (refused.status_code, dict(client.cookies)) == (403, {})
        assert "--allow-host 127.0.0.1" in refused.text
        with Server(kernel, "127.0.0.1", 0, ["127.0.0.1"]) as server:
            client.get(f"{server.url}/login", params=query)
            assert client.get(server.url).status_code == 200


def test_a_cookie_on_loopback_opens_nothing_once_its_server_or_its_sign_in_has_ended(
    kernel, workspace, stranger
):
    [(name, cookie)] = stranger.get(workspace.login_link()).cookies.items()
    with Workspace(kernel) as later:
        its_name = f"loopx{httpx.URL(later.url()).port}"
        for header in ({"Cookie": f"{its_name}={cookie}"}, {"Authorization": f"Bearer {cookie}"}):
            assert stranger.get(later.url(), headers=header).status_code == 401
    kept = {"Cookie": f"{name}={cookie}"}
    assert stranger.get("/", headers=kept).status_code == 200
    stranger.post("/logout", headers={"Origin": workspace.url("")})
    assert stranger.get("/", headers=kept).status_code == 401


def test_a_port_is_taken_if_it_is_on_either_loopback_address(kernel):
    taken = []
    for address, family in (("127.0.0.1", socket.AF_INET), ("::1", socket.AF_INET6)):
        with suppress(OSError):  # Where there is no ::1, nothing can listen there.
            taken.append(socket.create_server((address, 0), family=family))
    assert taken
    for other in taken:
        with other, pytest.raises(LoopXError, match=r"already in use\. Choose another --host or"):
            Server(kernel, "127.0.0.1", other.getsockname()[1])


def test_only_the_owner_reads_all_of_an_error(kernel, monkeypatch, caplog):
    def fail(error):
        raise error

    pages, down = Pages("loopx_workspace"), StoreFault("No answer from db.internal.")
    pages.get("/bad", access=Access.VIEWER)(lambda _: fail(LoopXError(f"Bad value {KEY}.")))
    pages.get("/down", access=Access.VIEWER)(lambda _: fail(down))
    with Workspace(kernel, {"p": pages}) as workspace:
        owner, viewer = workspace.client(), workspace.client(Access.VIEWER)
        for path, detail in (("/bad", KEY), ("/down", "db.internal")):
            assert detail in owner.get(workspace.url(path, plugin="p")).text
            assert detail not in viewer.get(workspace.url(path, plugin="p")).text
        monkeypatch.setattr(Tokens, "find", lambda *_: fail(down))
        refused = viewer.get("/")
    assert (refused.status_code, "db.internal" in refused.text) == (503, False)
    assert "db.internal" in caplog.text


def test_a_login_never_leads_to_another_site(workspace, stranger):
    secret = workspace.token()
    for target in ("//other.example", "/\\other.example", "https://other.example", "/\t/other"):
        response = stranger.get("/login", params={"token": secret, "next": target})
        assert response.headers["location"] == "/"


def test_the_store_holds_no_secret_and_every_server_on_it_agrees(project, workspace, loopx_home):
    secret = workspace.token()
    stored = b"".join(path.read_bytes() for path in loopx_home.glob("store.db*"))
    assert b"workspace/token/" in stored
    assert secret.encode() not in stored
    with project.kernel() as kernel, Workspace(kernel) as second:
        client, headers = second.client(), {"Authorization": f"Bearer {secret}"}
        assert client.get("/", headers=headers).status_code == 200
        expired = Tokens(kernel).issue("old", Access.OWNER, seconds=-1)[1]
        assert client.get("/", headers={"Authorization": f"Bearer {expired}"}).status_code == 401


def test_revoking_a_token_ends_its_stream(kernel, workspace):
    with workspace.client().stream("GET", "/events") as response:
        events = (line for line in response.iter_lines() if line.startswith("data:"))
        next(events)
        Tokens(kernel).revoke("test")
        kernel.apply_transition(OpenGate("Asked after the revoke?"))
        assert "Asked after" not in "".join(events)


class Diary:
    manifest = Manifest(api_version=1)

    @hookimpl
    def project(self, surface, state):
        text = " ".join(record.value for record in state.records())
        return Section("Diary", text, metrics=(Metric("diary", 1, labels={"text": text}),))


def test_a_viewer_sees_nothing_private_on_any_page(project, kernel, workspace, goal, at):
    agent = project.agent('print("PRIVATE output"); write("a.txt", "PRIVATE diff")')
    kernel.apply_transition(EditGoal("ship", settings={"command": agent, "check": f"true {KEY}"}))
    run(kernel, once=True)
    kernel.register("diary", Diary())
    private = Visibility.PRIVATE
    kernel.for_capability("diary").apply_transition(PutRecord("a", "PRIVATE", visibility=private))
    note = kernel.record_evidence(Note("diary.x", "PRIVATE note", goal="ship", visibility=private))
    child = kernel.record_evidence(Note("diary.y", "Open", lineage=(note.id,)))
    kernel.apply_transition([AddTodo("ship", f"Use {KEY}"), OpenGate(f"{KEY}?", goal="ship")])

    def everything(client):
        addresses = [*paths(kernel, "GET", note.id), f"{at}/evidence/{child.id}"]
        addresses += [f"{at}/turns/turn-1?show={file}" for file in ("output", "activity", "brief")]
        version = str(kernel.wait_for_change(None, 0))
        with client.stream("GET", "/events") as stream:
            event = next(line for line in stream.iter_lines() if f'"version": "{version}"' in line)
        # As open pages ask after a commit, when they share what they can.
        responses = [client.get(a, headers={"LoopX-Version": version}) for a in addresses]
        assert max(response.status_code for response in responses) < 500
        return event + "".join(response.text for response in responses)

    owner, *others = map(workspace.client, (Access.OWNER, Access.VIEWER, Access.AGENT))
    for_owner = everything(owner)
    for text in ("PRIVATE output", "PRIVATE diff", "PRIVATE note", "<p>PRIVATE</p>", KEY):
        assert text in for_owner
    for other in others:
        assert re.findall(f".{{0,60}}(?:PRIVATE|{KEY})", everything(other)) == []


def test_a_body_past_the_limit_is_refused(workspace, goal):
    client = workspace.client()
    declared = client.post(f"{goal}/steer", content=bytes(33 * 2**20))
    assert (declared.status_code, declared.text) == (413, "A request can hold at most 32 MiB.\n")
    chunked = client.post(f"{goal}/steer", content=(bytes(2**20) for _ in range(33)))
    assert chunked.status_code == 413
