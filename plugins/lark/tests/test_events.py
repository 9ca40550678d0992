"""Clicks and messages on their way in."""

import json
import sys
from contextlib import ExitStack, closing
from copy import copy
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from loopx_core import (
    AddGoal,
    Configure,
    GateState,
    GoalState,
    Health,
    OpenGate,
    Scope,
    SetGoalState,
    http_request,
    run_background,
)
from loopx_core.testing import TestProject, wait_until
from plugins.lark.tests.hosting import packet, wait_for_health, watching, with_card
from plugins.lark.tests.standin import (
    CHAT,
    LOST,
    SECRETS,
    Refusal,
    callback,
    click,
    message,
    sealed,
    signature,
)


@pytest.fixture
def card(kernel, lark):
    kernel.apply_transition(OpenGate("Ship it?"))
    run_background(kernel)
    return copy(lark.messages[0])


@pytest.fixture
def other(tmp_path, lark):
    """A second project of the same owner, with a paused goal."""
    with TestProject(tmp_path / "other").kernel() as kernel:
        kernel.apply_transition([AddGoal("Far", id="far"), SetGoalState("far", GoalState.PAUSED)])
        run_background(kernel)
        yield kernel


def reply_to(lark, id):
    return wait_until(lambda: [sent for sent in lark.messages if sent.thread == id])[0]


def test_a_running_goal_is_approved_from_its_card_through_an_outage(project, kernel, lark, webhook):
    agent = project.agent("""
        if "Use port 8080" in brief:
            write("done.txt", "8080")
        else:
            result(outcome="blocked", question="Which port?")
    """)
    settings = {"check": "test -f done.txt", "command": agent}
    kernel.apply_transition(AddGoal("Serve", id="serve", settings=settings))
    lark.down = True
    running = project.start("run", "serve", "--watch")
    wait_for_health(kernel, Health.FAILING)
    assert kernel.state().gate("g1").state is GateState.OPEN
    assert (packet(kernel).figures["backlog"] > 0, lark.messages) == (True, [])

    lark.fail("POST .*/messages", LOST)
    lark.down = False
    wait_until(lambda: lark.messages and webhook.is_up())
    wait_for_health(kernel, Health.OK)
    approval = click(lark.messages[0], answer="Use port 8080")
    lark.down = True
    replies = [with_card(lambda: callback(webhook.url, approval).json()) for _ in range(2)]
    assert replies[0] == replies[1]
    assert replies[0]["toast"] == {"type": "success", "content": "Approved by owner:lark/ou_owner."}
    assert running.wait(90) == 0
    assert kernel.state().goal("serve").proof == "proven"

    lark.down = False
    run_background(kernel)
    card, report = lark.messages
    assert card.text.endswith("Approved by owner:lark/ou_owner. Use port 8080")
    assert (report.title, card.buttons) == ("project: goal serve is done", {})
    assert len(kernel.state().evidence(kind="gate.approved")) == 1
    assert packet(kernel).figures == {"backlog": 0}
    kept = b"".join(path.read_bytes() for path in kernel.home.rglob("*") if path.is_file())
    assert not any(secret.encode() in kept for secret in [*SECRETS.values(), *lark.tokens])


def test_only_an_owner_decides_and_only_the_first_click_counts(kernel, card, webhook):
    with webhook.served(kernel):
        stranger = callback(webhook.url, click(card, by="ou_stranger")).json()
        assert kernel.state().gate("g1").state is GateState.OPEN
        first = callback(webhook.url, click(card, "Reject", answer="No")).json()
        second = callback(webhook.url, click(card, "Approve")).json()
    assert (stranger["toast"]["type"], "card" in stranger) == ("error", False)
    assert [first["toast"]["type"], second["toast"]["type"]] == ["success", "info"]
    assert first["card"] == second["card"]
    assert "Rejected by owner:lark/ou_owner. No" in json.dumps(first["card"]["data"])
    assert kernel.state().gate("g1").state is GateState.REJECTED


def test_a_click_for_another_subject_or_store_decides_nothing(kernel, card, webhook):
    with webhook.served(kernel):
        for change in ({"digest": "old"}, {"project": "elsewhere"}, {"gate": "g9"}, {"approve": 1}):
            event = click(card)
            event["event"]["action"]["value"] = card.buttons["Approve"] | change
            assert callback(webhook.url, event).json()["toast"]["type"] == "error"
    assert kernel.state().gate("g1").state is GateState.OPEN


def test_a_callback_that_is_not_larks_is_refused(kernel, card, webhook):
    event = click(card)
    good, plain = sealed(event), json.dumps(event).encode()
    wrong_token = sealed(event | {"header": event["header"] | {"token": "другой"}})
    challenge = {"type": "url_verification", "challenge": "abc"}
    signed = [plain, wrong_token, sealed(event, "another key"), sealed([]), b"\xff", b"[" * 9999]
    attempts = [(body, signature(body)) for body in signed]
    attempts += [(good, {}), (good, signature(good, "another key")), (good + b" ", signature(good))]
    attempts += [(sealed(challenge | {"token": "wrong"}), {})]
    with webhook.served(kernel):
        for body, headers in attempts:
            reply = http_request("POST", webhook.url, body=body, headers=headers)
            assert (reply.status, reply.json()) == (401, {})
        address = urlsplit(webhook.url)
        with closing(HTTPConnection(address.netloc, timeout=60)) as connection:
            connection.request("POST", address.path, headers={"Content-Length": str(2 << 20)})
            assert connection.getresponse().status == 413
        body = sealed(challenge | {"token": SECRETS["LARK_VERIFICATION_TOKEN"]})
        assert http_request("POST", webhook.url, body=body).json() == {"challenge": "abc"}
    assert kernel.state().gate("g1").state is GateState.OPEN


def test_a_click_that_finds_the_store_busy_is_answered_and_counts(
    kernel, card, webhook, monkeypatch
):
    monkeypatch.setattr("loopx_lark.listener._IN_TIME", 0.1)
    with webhook.served(kernel):
        with kernel.store.write(kernel.project_id):
            assert "busy" in callback(webhook.url, click(card)).json()["toast"]["content"]
        wait_until(lambda: kernel.state().gate("g1").state is GateState.APPROVED)


def test_a_webhook_needs_its_key(kernel, webhook, monkeypatch):
    monkeypatch.delenv("LARK_ENCRYPT_KEY")
    run_background(kernel)
    assert "LARK_ENCRYPT_KEY is not set" in packet(kernel, "lark.listen (task)").summary


def test_one_listener_serves_every_project_and_another_takes_over(kernel, other, lark, webhook):
    kernel.apply_transition([AddGoal("Near", id="near"), SetGoalState("near", GoalState.PAUSED)])
    other.apply_transition([OpenGate("One?"), OpenGate("Two?")])
    with ExitStack() as first:
        first.enter_context(webhook.served(kernel, "near"))
        with watching(other, "far"):
            wait_until(lambda: len(lark.messages) == 2)
            assert callback(webhook.url, click(lark.messages[0])).ok
            assert packet(other, "lark.listen (task)").status is Health.OK
            first.close()
            wait_until(webhook.is_up)
            assert callback(webhook.url, click(lark.messages[1])).ok
    assert [gate.state for gate in other.state().gates()] == [GateState.APPROVED] * 2


def test_a_message_finds_its_project_by_name_or_thread(kernel, other, card, lark, webhook):
    with webhook.served(kernel):
        for event in (
            message("om_vague", "status"),
            message("om_named", "Other： status"),
            message("om_next", "status", root_id="om_named"),
            message("om_card", "status", root_id=card.id),
        ):
            callback(webhook.url, event)
            reply_to(lark, event["event"]["message"]["message_id"])
    assert [sent.title for sent in lark.messages[1:]] == ["LoopX", "other", "other", "project"]
    assert lark.messages[1].text.startswith("Which project?")
    assert "far" in lark.messages[2].text


def test_without_the_team_plugin_a_message_gets_the_status(
    kernel, card, lark, webhook, monkeypatch
):
    monkeypatch.setitem(sys.modules, "loopx_team", None)
    with webhook.served(kernel):
        assert callback(webhook.url, message("om_x", "Hello", by="ou_stranger")).ok
        for _ in range(2):
            assert callback(webhook.url, message("om_a", "What is up?")).ok
            reply = reply_to(lark, "om_a")
        callback(webhook.url, message("om_b", "", message_type="image"))
        assert "only text" in reply_to(lark, "om_b").text
    assert "g1  Ship it?" in reply.text
    assert "loopx-team" in reply.text
    assert len(lark.called("/reply")) == 2


def test_a_reply_to_a_recalled_message_goes_to_its_chat(kernel, card, lark, webhook):
    lark.fail("/reply", Refusal(230011))
    with webhook.served(kernel):
        callback(webhook.url, message("om_a", "status"))
        (reply,) = wait_until(lambda: lark.messages[1:])
    assert (reply.to, reply.thread) == (CHAT, None)


def test_a_reply_that_no_chat_takes_is_given_up_after_a_day(
    kernel, card, lark, webhook, monkeypatch
):
    lark.fail("POST .*/messages", Refusal(230002), times=99)
    with webhook.served(kernel):
        callback(webhook.url, message("om_a", "status"))
        wait_for_health(kernel, Health.FAILING, "lark.listen (task)")
        monkeypatch.setattr("loopx_lark.inbox._REMEMBERED", 0)
        wait_for_health(kernel, Health.OK, "lark.listen (task)")
    assert kernel.for_capability("lark").bookmarks(Scope.USER).items("inbox/") == {}


def test_the_managers_reply_survives_a_crash_between_its_parts(project, kernel, lark, webhook):
    team = pytest.importorskip("loopx_team")
    paragraphs = [f"{n} {'word ' * 1400}end" for n in range(2)]
    manager = project.agent(f"result(summary={chr(10).join([paragraphs[0], '', paragraphs[1]])!r})")
    kernel.apply_transition(Configure({"command": manager}))
    row = [{"tag": "at", "user_id": "@_user_1"}, {"tag": "text", "text": " Think about "}]
    link = {"tag": "a", "text": "this", "href": "https://example.invalid/"}
    content = json.dumps(
        {"title": "", "content": [[*row, {"tag": "at", "user_id": "@_user_2"}], [link]]}
    )
    mentions = [{"key": "@_user_1", "name": "LoopX"}, {"key": "@_user_2", "name": "QA"}]
    event = message("om_a", "", message_type="post", content=content, mentions=mentions)

    crashing = project.start("run", "--watch", env={"LOOPX_FAULT": "lark.sent"})
    wait_until(webhook.is_up)
    callback(webhook.url, event)
    assert (crashing.wait(90), len(lark.messages)) == (-9, 1)
    with webhook.served(kernel):
        assert callback(webhook.url, event).ok
        wait_until(lambda: len(lark.messages) == 2)

    (asked,) = team.conversation(kernel)
    assert asked.text == "Think about @QA\nthis (https://example.invalid/)"
    assert [(s.title, s.thread) for s in lark.messages] == [
        (f"({n}/2) project", "om_a") for n in "12"
    ]
    assert "\n\n".join(sent.text for sent in lark.messages) == asked.reply.text
