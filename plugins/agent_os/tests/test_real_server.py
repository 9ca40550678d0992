"""Agent OS on the server of llama.cpp, with a model that answers badly. See `real_server`."""

import json

from loopx_agent_os import Agent, AgentSession, AgentSettings, Compacted, Ending, Retry, Text

from loopx_core import FailureKind, GoalState

from .real_server.stand_in import CONTEXT

CALL = {"chat_template_kwargs": {"copy_a_call": True}}
WORDS = {"tool_choice": "none"}


def session(kernel, **settings):
    return AgentSession(kernel, Agent("ada", "Be brief."), "s", settings=AgentSettings(**settings))


def spent(model):
    return sum(usage["total_tokens"] for usage in model.sent("usage"))


def test_an_answer_streams_and_is_counted(kernel, real_model):
    events = []
    with session(kernel) as ada:
        result = ada.run("What is the capital of France?", listen=events.append)
    pieces = [event.text for event in events if isinstance(event, Text)]
    assert (result.ending, "".join(pieces)) == (Ending.ANSWERED, result.text)
    assert (len(pieces) > 1, "Paris" in result.text) == (True, True)
    assert (result.usage.tokens, result.usage.tokens_exact) == (spent(real_model), True)


def test_a_call_runs_and_its_result_is_taken_back(kernel, real_model):
    real_model.options += [CALL, WORDS]
    with session(kernel, max_steps=2) as ada:
        result = ada.run("What is 6 times 7?")
    assert [cell.output for cell in result.cells] == ["42"]
    assert real_model.scripted.requests[1]["messages"][-1]["content"] == result.cells[0].output


def test_a_call_that_is_cut_off_is_not_run(kernel, real_model):
    real_model.options += [CALL | {"max_tokens": 24}, WORDS]
    events = []
    with session(kernel, max_steps=2) as ada:
        result = ada.run("What is 6 times 7?", listen=events.append)
    assert "tool_calls" in str(real_model.replies[0])
    assert (result.cells, Retry("The model's reply was cut off.") in events) == ((), True)


def test_a_malformed_call_is_not_taken_for_an_answer(kernel, real_model):
    broken = '<tool_call>\n{"name": "ipython", "arguments": {"code": print(1)}}\n</tool_call>'
    real_model.options += [WORDS | {"grammar": f"root ::= {json.dumps(broken)}"}, WORDS]
    with session(kernel, max_steps=2) as ada:
        result = ada.run("What is the capital of France?")
    assert result.cells == ()
    assert "could not be read" in real_model.scripted.requests[1]["messages"][-1]["content"]


def test_a_stopped_reply_frees_the_server(kernel, real_model):
    real_model.options += [WORDS | {"ignore_eos": True, "max_tokens": 2000}, WORDS]
    heard = []
    with session(kernel, max_steps=1) as ada:
        stopped = ada.run("Tell a story.", listen=heard.append, stop=lambda: bool(heard))
        ada.run("What is the capital of France?")
    assert (stopped.ending, stopped.usage.tokens) == (Ending.STOPPED, None)
    assert [reply["whole"] for reply in real_model.replies] == [False, True]


def test_a_full_context_is_refused_once_and_then_summarised(kernel, real_model):
    real_model.options += [{}, {}, {"max_tokens": 20}, WORDS]
    events = []
    with session(kernel, max_steps=2) as ada:
        too_long = ada.run("refraction " * CONTEXT)
        result = ada.run("What is the capital of France?", listen=events.append)
    assert (too_long.failure, f"({CONTEXT} tokens)" in too_long.text) == (FailureKind.SETUP, True)
    assert Compacted(1) in events
    assert [reply["status"] for reply in real_model.replies] == [400, 400, 200, 200]
    assert result.failure is None


def test_a_goal_is_not_done_because_the_model_says_so(project, kernel, real_model):
    real_model.options += [CALL, WORDS]
    project.commit({"sum.txt": "5\n"})
    goal = "Write 4 into sum.txt", "--check", "grep -qx 4 sum.txt", "--provider", "agent-os"
    project.loopx("goal", "add", *goal, "--max-turns", "1", "--set", "agent-os.max_steps=2")
    project.loopx("run", code=None)
    (turn,) = kernel.state().turns()
    assert real_model.scripted.requests[1]["messages"][-1]["role"] == "tool"
    assert turn.spend.tokens == spent(real_model) > 0
    assert kernel.state().goal().state is not GoalState.DONE
