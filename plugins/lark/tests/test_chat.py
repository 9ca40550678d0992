"""Cards and reports on their way out."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from loopx_core import (
    AddGoal,
    AddTodo,
    Attachment,
    Configure,
    GoalState,
    Health,
    OpenGate,
    ResolveGate,
    SetGoalState,
    WithdrawGate,
    report,
    report_text,
    run,
    run_background,
)
from loopx_core.testing import wait_until
from plugins.lark.tests.hosting import packet
from plugins.lark.tests.standin import CHAT, LOST, OWNER, SECRETS, Refusal, walk

SEND = "POST .*/messages$"


def ask(kernel, *questions, **fields):
    kernel.apply_transition([OpenGate(question, **fields) for question in questions])
    run_background(kernel)


def test_a_gate_is_one_card_that_says_what_each_answer_does(kernel, lark):
    diff = Attachment("The change", "-a < b\n+a <= b", "diff")
    ask(kernel, "Ship it?", attachments=(diff,), on_approve="It ships.", on_reject="It stays.")
    run_background(kernel)
    (card,) = lark.messages
    assert (card.to, card.title) == (CHAT, "project: gate g1 needs you")
    assert card.text == (
        "Ship it?\n--- The change ---\n-a < b\n+a <= b\nApprove: It ships.\nReject: It stays."
        "\nThe buttons work while this runs: loopx run --watch"
    )
    assert list(card.buttons) == ["Approve", "Reject"]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (ResolveGate("g1", approve=False, answer="Not yet"), "Rejected by owner. Not yet"),
        (WithdrawGate("g1"), "Withdrawn: it needs no answer."),
    ],
)
def test_the_card_shows_an_outcome_that_came_from_elsewhere(kernel, lark, answer, outcome):
    ask(kernel, "Ship it?")
    kernel.apply_transition(answer)
    run_background(kernel)
    (card,) = lark.messages
    assert (card.text, card.buttons) == (f"Ship it?\n{outcome}", {})


def test_a_gate_that_was_answered_meanwhile_sends_nothing(kernel, lark):
    kernel.apply_transition([OpenGate("Ship it?"), ResolveGate("g1", approve=True)])
    run_background(kernel)
    assert lark.calls == []


def test_turning_it_on_brings_the_cards_up_to_date_and_replays_nothing_else(kernel, lark):
    ask(kernel, "Answered while off?")
    kernel.apply_transition(Configure({"plugins.lark": False}))
    ask(kernel, "Open?", "Answered?")
    left_out = [AddGoal("Old"), AddGoal("Quiet", settings={"plugins.lark": False})]
    left_out += [OpenGate("Old?", goal="old"), OpenGate("Hush?", goal="quiet")]
    left_out += [SetGoalState("old", GoalState.ARCHIVED), ResolveGate("g3", approve=True)]
    kernel.apply_transition([*left_out, ResolveGate("g1", approve=True)])
    kernel.apply_transition(Configure({"plugins.lark": True}))
    lark.calls.clear()
    run_background(kernel)
    run_background(kernel)
    assert [card.title[9:] for card in lark.messages] == [
        "gate g1 was approved",
        "gate g2 needs you",
    ]
    assert len(lark.calls) == 2


def test_cards_go_to_the_goals_chat_or_else_the_first_owner(kernel, lark):
    own = AddGoal("Own", id="own", settings={"lark.chat": "oc_own"})
    kernel.apply_transition([Configure({"lark.chat": ""}), own, OpenGate("A?", goal="own")])
    ask(kernel, "B?")
    assert [card.to for card in lark.messages] == ["oc_own", OWNER]


def test_an_agents_words_are_plain_text_and_hold_no_secret(kernel, lark):
    words = '<at id=all></at> [here](https://example.invalid) **now** "}]}'
    ask(kernel, f"{words} {SECRETS['LARK_APP_SECRET']}", attachments=(Attachment(words, words),))
    (card,) = lark.messages
    assert card.text.startswith(f"{words} [redacted]\n")
    assert {node["tag"] for node in walk(card.content) if "content" in node} == {"plain_text"}


def test_a_huge_gate_fits_its_card_and_says_that_it_was_cut(kernel, lark):
    text = '"好"\n' * 4000
    ask(kernel, text, attachments=(Attachment("diff", text),), on_approve=text, on_reject=text)
    assert lark.refused == []
    assert "Read it all: loopx gate show g1" in lark.messages[0].text


def test_a_card_that_hides_the_end_of_a_diff_cannot_approve_it(kernel, lark):
    diff = "+# harmless\n" * 2000 + "-    assert total == 42\n"
    ask(kernel, "May this land?", attachments=(Attachment("diff", diff),))
    assert list(lark.messages[0].buttons) == ["Reject"]


def test_a_burst_keeps_within_the_chats_rate(kernel, lark):
    ask(kernel, *(f"Question {n}?" for n in range(7)))
    assert (len(lark.messages), lark.refused) == (7, [])
    assert len(lark.called("tenant_access_token")) == 1


@pytest.mark.parametrize("fault", [LOST, Refusal(230020), Refusal(230049, 200), Refusal(None, 502)])
def test_a_passing_fault_is_tried_again_with_no_duplicate(kernel, lark, fault):
    lark.fail(SEND, fault)
    ask(kernel, "Ship it?")
    assert (len(lark.messages), len(lark.called(SEND))) == (1, 2)


def test_a_rate_limit_is_waited_out(kernel, lark):
    lark.fail(SEND, Refusal(99991400, 429, {"x-ogw-ratelimit-reset": 1}))
    ask(kernel, "Ship it?")
    first, second = lark.called(SEND)
    assert second.at - first.at >= 1
    assert len(lark.messages) == 1


def test_no_call_is_made_during_a_long_rate_limit(kernel, lark):
    lark.fail(SEND, Refusal(99991400, 400, {"x-ogw-ratelimit-reset": 600}))
    ask(kernel, "Ship it?")
    run_background(kernel)
    assert len(lark.called(SEND)) == 1
    assert "rate limit ends in" in packet(kernel).summary


def test_a_token_is_renewed_before_it_expires_and_when_it_is_refused(kernel, lark):
    lark.token_life = 500
    ask(kernel, "One?")
    lark.token_life = 7200
    ask(kernel, "Two?")
    assert (len(lark.tokens), lark.refused) == (2, [])
    lark.tokens.clear()
    ask(kernel, "Three?")
    assert (len(lark.messages), lark.refused) == (3, [99991663])


def test_a_fault_of_the_set_up_shows_in_health_and_loses_nothing(kernel, lark):
    lark.fail(SEND, Refusal(230002, 200), after=1)
    ask(kernel, "One?", "Two?")
    found = packet(kernel)
    assert (found.status, found.figures["backlog"] >= 2) == (Health.FAILING, True)
    assert "error 230002: refused (log id log7). Add the bot to the chat." in found.summary
    run_background(kernel)
    assert [card.text[:4] for card in lark.messages] == ["One?", "Two?"]
    assert (len(lark.called(SEND)), packet(kernel).status) == (3, Health.OK)


def test_a_card_that_lark_never_takes_does_not_hold_up_the_next(kernel, lark):
    lark.fail(SEND, Refusal(230099))
    ask(kernel, "One?", "Two?")
    refused, card = lark.messages
    assert refused.text.endswith("(error 230099). See: loopx gate show g1")
    assert "g2" in card.title


def test_a_recalled_card_needs_no_outcome(kernel, lark):
    ask(kernel, "One?")
    lark.fail("PATCH", Refusal(230011), times=9)
    kernel.apply_transition(ResolveGate("g1", approve=True))
    ask(kernel, "Two?")
    assert (len(lark.messages), packet(kernel).status) == (2, Health.OK)


def test_a_report_goes_on_from_the_missing_part_after_a_crash(project, kernel, lark):
    todos = [AddTodo("big", f"{n} {'好' * 60}") for n in range(170)]
    big = AddGoal("Big", id="big", settings={"command": "true", "max_turns": 1})
    kernel.apply_transition([big, *todos])
    project.loopx("run", env={"LOOPX_FAULT": "lark.sent:2"}, code=-9)
    whole = report_text(report(kernel, "big"))
    assert len(lark.messages) == 2
    kernel.apply_transition(AddTodo("big", "A late todo that would shift every part", priority=0))
    run_background(kernel)

    assert [part.title[:5] for part in lark.messages] == ["(1/4)", "(2/4)", "(3/4)", "(4/4)"]
    assert " ".join(part.text for part in lark.messages).split() == whole.split()
    assert len(lark.called(SEND)) == 5


def test_a_hung_service_holds_up_no_turn_and_no_agent_sees_a_secret(project, kernel, lark):
    agent = project.agent('write("env.json", json.dumps(dict(os.environ)))')
    kernel.apply_transition([AddGoal("Look", id="look", settings={"command": agent})])
    kernel.apply_transition(OpenGate("Unrelated?"))
    lark.gate.clear()
    with ThreadPoolExecutor(1) as threads:
        running = threads.submit(run, kernel)
        try:
            wait_until(lambda: kernel.state().goal("look").proof)
            assert lark.messages == []
        finally:
            lark.gate.set()
    assert running.result()["decision"] == "done"
    seen = json.loads(project.git("show", "loopx/look:env.json"))
    assert "LOOPX_TURN" in seen
    assert not SECRETS.keys() & seen.keys()
