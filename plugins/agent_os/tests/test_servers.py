"""The habits of servers other than DeepSeek's."""

import json
import threading

import pytest
from loopx_agent_os import Compacted, Ending
from loopx_agent_os.testing import Raw, Say


def streamed(*deltas):
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
    return Raw(body="".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices).encode())


def piece(arguments, name="ipython", **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


def test_reasoning_is_not_sent_to_a_server_that_gave_none(open_session, model):
    model.reasons, model.steps = False, [Say("One."), Say("Two.")]
    session = open_session()
    assert [session.run("Go.").text for _ in range(2)] == ["One.", "Two."]
    assert len(model.requests) == 2


def test_an_empty_reasoning_is_sent_back_to_the_server_that_gave_it(open_session, model):
    model.steps += [streamed({"reasoning_content": "", "content": "One."}), Say("Two.")]
    assert [open_session().run("Go.").text for _ in range(2)] == ["One.", "Two."]
    assert len(model.requests) == 2


@pytest.mark.parametrize("first", [True, False])
def test_a_conversation_moves_to_a_server_of_the_other_kind(open_session, model, first):
    model.reasons, model.steps = first, [Say("One."), Say("Two.")]
    open_session().run("Go.")
    model.reasons = not first
    assert open_session().run("Go.").text == "Two."


@pytest.mark.parametrize(
    "pieces",
    [
        [piece('{"code": "1"}', id="a"), piece('{"code": "2"}', id="b")],
        [piece('{"code": "1"}', id=""), piece('{"code": "2"}', id="")],
        [piece('{"code": "1"}', id="a", index=0), piece('{"code": "2"}', id="b", index=0)],
        [piece('{"code":', id="a"), piece('"1"}', name=None), piece({"code": "2"}, id="b")],
        [piece('{"code":', index=0), piece('{"code": "2"}', index=1), piece('"1"}', index=0)],
    ],
    ids=["no index", "no id either", "one index", "in pieces", "the name repeated"],
)
def test_two_calls_stay_two(open_session, model, pieces):
    model.reasons, model.steps = False, [streamed(*pieces), Say("Done.")]
    assert [cell.output for cell in open_session().run("Go.").cells] == ["1", "2"]


def test_extra_content_is_sent_back_by_another_worker(open_session, model):
    signed = {"google": {"thought_signature": "c2lnbmVk"}}
    call = piece("{", id="a", extra_content=signed)
    answer = streamed({"content": "Sorry.", "extra_content": signed})
    model.reasons, model.steps = False, [streamed(call), answer, Say("Done.")]
    assert [open_session().run("Go.").text for _ in range(2)] == ["Sorry.", "Done."]
    _, _, called, _, answered, _ = model.requests[-1]["messages"]
    assert called["tool_calls"][0]["extra_content"] == answered["extra_content"] == signed


@pytest.mark.parametrize(
    "reply",
    [
        Say('<tool_call>\n{"name": "ipython", "arguments": {"code": 1'),
        Say('{"name": "ipython", "parameters": {}}'),
        Raw(400, b'{"error": {"message": "Failed to call", "code": "tool_use_failed"}}'),
    ],
)
def test_a_call_that_the_server_could_not_read_is_no_answer(open_session, model, told, reply):
    model.reasons, model.steps = False, [reply, Say("In words, then.")]
    assert open_session().run("Go.").text == "In words, then."
    assert "could not be read" in told()


@pytest.mark.parametrize(
    "error",
    [
        {"message": "This model's maximum context length is 2048 tokens."},
        {"message": "Too long.", "code": "context_length_exceeded"},
    ],
)
def test_a_full_context_is_summarised_with_no_setting(open_session, model, told, error):
    full, events = Raw(400, json.dumps({"error": error}).encode()), []
    model.steps += [Say("word " * 1500), full, Say("It fits.")]
    session = open_session()
    session.run("First.")
    assert session.run("Second.", listen=events.append).text == "It fits."
    assert Compacted(2) in events
    assert ("A scripted summary." in told(), "word word" in told()) == (True, False)


def test_the_model_is_told_what_it_had_written_when_it_was_stopped(open_session, model, told):
    model.steps += [Say("Half", hold=threading.Event()), Say("Yes.")]
    heard, session = [], open_session()
    assert (
        session.run("Go.", listen=heard.append, stop=lambda: bool(heard)).ending is Ending.STOPPED
    )
    session.run("What did you mean?")
    assert "You had written:\nHalf" in told()
