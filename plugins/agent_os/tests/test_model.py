"""What a model's server may send, and what the owner and the model then hear."""

import itertools
import json
import threading
import time

import pytest
from hypothesis import given, strategies as st
from loopx_agent_os import Ending, Endpoint, Retry, Text
from loopx_agent_os.endpoint import chat_url
from loopx_agent_os.stream import Assembler
from loopx_agent_os.testing import Raw, Say

from loopx_core import FailureKind, LoopXError, Usage


def error(status, message, *headers):
    return Raw(status, json.dumps({"error": {"message": message}}).encode(), headers)


def endless(piece):
    return Raw(body=(time.sleep(0.001) or piece for _ in itertools.count()))


def test_text_arrives_live_and_reasoning_is_sent_back_by_another_worker(open_session, model):
    hold, events = threading.Event(), []
    model.steps += [Say("One two", hold=hold), Say("Three")]
    result = open_session().run("Count.", listen=lambda e: (events.append(e), hold.set()))
    assert events == [Text("One"), Text(" two"), Usage(120)]
    assert (result.ending, result.text, result.usage) == (Ending.ANSWERED, "One two", Usage(120))
    open_session().run("More.")
    assert model.requests[-1]["messages"][2] == {
        "role": "assistant",
        "content": "One two",
        "reasoning_content": "Scripted thought.",
    }


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("ipython", '{"code": "1'), "not valid JSON"),
        (("ipython", '["1"]'), "a string named `code`"),
        (("ipython", '{"code": 1}'), "a string named `code`"),
        (("ipython", '{"code": "1", "timeout": 5}'), "Unknown arguments: timeout"),
        (("ipython", "[" * 5000 + "]" * 5000), "nested deeper"),
        (("bash", '{"code": "ls"}'), "There is no tool named 'bash'"),
    ],
)
def test_a_malformed_call_is_explained_and_the_history_stays_valid(
    open_session, model, told, call, cause
):
    model.steps += [Say(calls=(call,)), Say("Sorry.")]
    result = open_session().run("Go.")
    assert (result.text, result.cells) == ("Sorry.", ())
    assert cause in told()
    (kept,) = model.requests[-1]["messages"][2]["tool_calls"]
    assert kept["function"] == {"name": "ipython", "arguments": "{}"}


@pytest.mark.parametrize(
    ("reply", "cause"), [(Say("I", code="1", finish="length"), "cut off"), (Say(), "empty")]
)
def test_a_cut_off_or_empty_reply_is_not_acted_on(open_session, model, told, reply, cause):
    model.steps += [reply, Say("Short.")]
    result = open_session().run("Go.")
    assert (result.text, result.cells) == ("Short.", ())
    assert cause in told()


@pytest.mark.parametrize(
    ("reply", "exact"),
    [
        (error(503, "Busy", ("Retry-After", "0")), True),
        (Say("Half", finish="insufficient_system_resource"), True),
        (Raw(body=b"\n\n\n"), False),
        (Raw(body=b'data: {"choices": [{"delta": {"content": "Half"}}]}\n\n'), False),
        (Raw(body=b'data: {"error": {"message": "Overloaded"}}\n\n'), False),
        (Raw(body=b"<html>Sign in</html>"), False),
    ],
)
def test_a_passing_fault_is_tried_again_and_charged(open_session, model, told, reply, exact):
    events = []
    model.steps += [reply, Say("Whole.")]
    result = open_session().run("Go.", listen=events.append)
    assert result.text == "Whole."
    assert sum(isinstance(event, Retry) for event in events) == 1
    assert (result.usage.tokens, result.usage.tokens_exact) == (model.tokens, exact)
    assert "Half" not in told()


@pytest.mark.parametrize(
    ("reply", "fault", "cause"),
    [
        (
            error(401, "Bad key scripted-key"),
            FailureKind.AUTH,
            "Bad key [key]. Check DEEPSEEK_API_KEY.",
        ),
        (error(402, "Insufficient Balance"), FailureKind.AUTH, "no balance"),
        (error(400, "Maximum context length"), FailureKind.SETUP, "alone do not fit"),
        (
            Raw(429, b'{"error": {"message": "Quota gone", "code": "insufficient_quota"}}'),
            FailureKind.AUTH,
            "Quota gone. The account has no balance",
        ),
        (
            Raw(400, b'[{"error": {"message": "No such model"}}]'),
            FailureKind.SETUP,
            "No such model",
        ),
        (Raw(body=b'[{"error": {"code": 403, "message": "Denied"}}]'), FailureKind.AUTH, "Denied"),
        (error(429, "Slow down", ("Retry-After", "3600")), FailureKind.USAGE_LIMIT, "Slow down"),
        (Raw(body=b'{"error": {"code": 401, "message": "No"}}'), FailureKind.AUTH, "an error: No"),
        (Say("x", finish="content_filter"), FailureKind.ERROR, "withheld"),
        (Say("x", finish="novel"), FailureKind.ERROR, "ended with 'novel'"),
        (endless(b"data: " + b"x" * 500_000), FailureKind.ERROR, "limit of 8 MiB"),
    ],
)
def test_a_final_fault_is_named_and_not_retried(open_session, model, reply, fault, cause):
    model.steps += [reply, Say("Later.")]
    session = open_session()
    result = session.run("Go.", run="r")
    assert (result.ending, result.failure) == (Ending.FAILED, fault)
    assert cause in result.text
    assert session.run("Go.", run="r").text == "Later."
    assert [message["role"] for message in model.requests[-1]["messages"]] == ["system", "user"]


def test_a_stream_that_never_ends_meets_the_deadline_or_the_stop(open_session, model):
    model.steps += [endless(b": keep-alive\n\n"), Say("Never", hold=threading.Event())]
    result = open_session(request_timeout=0.5).run("Go.")
    assert (result.failure, result.usage.tokens) == (FailureKind.TRANSIENT, None)
    assert "request_timeout" in result.text
    heard = []
    result = open_session().run("Go.", listen=heard.append, stop=lambda: bool(heard))
    assert result.ending is Ending.STOPPED


def test_a_server_that_does_not_stream_serves_too_and_cached_tokens_cost_less(open_session, model):
    usage = {"prompt_tokens": 1000, "prompt_cache_hit_tokens": 600, "completion_tokens": 10}
    choice = {"message": {"content": "Plain."}, "finish_reason": "stop"}
    model.steps += [Raw(body=b"\n" + json.dumps({"choices": [choice], "usage": usage}).encode())]
    result = open_session(input_price=10, cached_price=1, output_price=100).run("Go.")
    assert (result.text, result.usage) == ("Plain.", Usage(1010, 0.0056))


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1))), st.integers(1, 40))
def test_a_reply_is_the_same_however_its_bytes_are_split(pieces, size):
    chunks = [{"delta": {"content": piece}} for piece in pieces] + [{"finish_reason": "stop"}]
    lines = (json.dumps({"choices": [chunk]}, ensure_ascii=False) for chunk in chunks)
    body = "".join(f"data: {line}\r\n\r\n" for line in lines).encode()
    assembler = Assembler(len)
    for start in range(0, len(body), size):
        assembler.feed(body[start : start + size])
    assert assembler.finish().message.text == "".join(pieces)


@pytest.mark.parametrize("tail", ["", "/", "/chat/completions", " \n"])
def test_the_address_is_read_as_people_type_it(monkeypatch, tail):
    monkeypatch.setenv("DEEPSEEK_BASE_URL", f"http://127.0.0.1:1/v1{tail}")
    assert chat_url(Endpoint.from_environment()) == "http://127.0.0.1:1/v1/chat/completions"


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({}, "Set DEEPSEEK_API_KEY"),
        ({"DEEPSEEK_API_KEY": "“key”"}, "Copy it again"),
        ({"DEEPSEEK_BASE_URL": "localhost:8000"}, "must be a URL"),
    ],
)
def test_a_bad_environment_says_what_to_set(monkeypatch, environment, cause):
    for name, value in ({"DEEPSEEK_BASE_URL": ""} | environment).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(LoopXError, match=cause):
        Endpoint.from_environment()
