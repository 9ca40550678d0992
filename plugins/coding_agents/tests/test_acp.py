"""The ACP client, against recordings of OpenCode and against agents that behave otherwise."""

import json

import pytest

from loopx_core import EditGoal, FailureKind as Kind, Outcome, Usage

END = {"result": {"stopReason": "end_turn"}}


@pytest.fixture
def recording(shared):
    def script(name):
        replies, method = {}, None
        for line in shared(f"providers/recordings/acp/{name}.jsonl").read_text().splitlines():
            sender, message = json.loads(line).values()
            if sender == "client":
                method = message.get("method", method)
            else:
                replies.setdefault(method, []).append(message)
        return replies

    return script


def agent(*prompt, can=None, **more):
    return {
        "initialize": [{"result": {"protocolVersion": 1, "agentCapabilities": can}}],
        "session/new": [{"result": {"sessionId": "s"}}],
        "session/prompt": prompt,
        **{f"session/{method}": replies for method, replies in more.items()},
    }


def update(name, **fields):
    return {"method": "session/update", "params": {"update": {"sessionUpdate": name, **fields}}}


def said(text):
    return update("agent_message_chunk", content={"type": "text", "text": text})


def cost(amount, currency="USD"):
    return update("usage_update", cost={"amount": amount, "currency": currency})


def methods(stand_in):
    return [message["method"] for message in stand_in.heard if "method" in message]


def test_a_permission_is_given_once_and_figures_are_lower_bounds(turns, stand_in, recording):
    goal = turns("acp", command=stand_in.plays(recording("shell_edit_permission")))
    receipt = goal.next()
    assert (receipt.failure, receipt.summary) == (None, "Added a line to notes.txt.")
    assert receipt.usage == Usage(120, 0.0012, tokens_exact=False, cost_exact=False)
    assert stand_in.heard[-1]["result"] == {"outcome": {"outcome": "selected", "optionId": "once"}}
    assert goal.file("activity.log").count("echo second >> notes.txt") == 1


def test_a_denied_kind_of_tool_is_rejected(once, stand_in, recording):
    command = stand_in.plays(recording("permission_rejected"))
    receipt = once("acp", command=command, deny="execute")
    assert stand_in.heard[-1]["result"]["outcome"]["optionId"] == "reject"
    assert receipt.failure is Kind.PERMISSION_DENIED
    assert "echo second" in receipt.detail


@pytest.mark.parametrize(
    ("name", "failure", "detail"),
    [
        ("auth_failure", Kind.AUTH, "Incorrect API key"),
        ("rate_limit", Kind.USAGE_LIMIT, "Scripted rate limit"),
        ("server_error", Kind.TRANSIENT, "Scripted error 500"),
    ],
)
def test_an_error_is_typed_by_its_message(once, stand_in, recording, name, failure, detail):
    receipt = once("acp", command=stand_in.plays(recording(name)))
    assert (receipt.failure, receipt.detail) == (failure, detail)


def test_an_agent_that_sits_out_a_limit_in_silence_is_cancelled(once, stand_in, recording):
    receipt = once("acp", command=stand_in.plays(recording("usage_limit")), silence=0.3)
    assert (receipt.failure, receipt.usage.cost_usd) == (Kind.USAGE_LIMIT, None)
    assert methods(stand_in)[-1] == "session/cancel"


def test_a_long_command_is_not_silence(once, stand_in):
    call = update("tool_call", toolCallId="c", title="make")
    assert once("acp", command=stand_in.plays(agent(call, 3, END)), silence=2).failure is None


def test_a_turn_out_of_time_is_cancelled_and_its_cost_kept(once, stand_in):
    command = stand_in.plays(agent(cancel=[cost(0.5), {"result": {"stopReason": "cancelled"}}]))
    receipt = once("acp", turn_timeout=3, command=command)
    assert (receipt.failure, receipt.usage.cost_usd) == (Kind.TIMEOUT, 0.5)


def test_an_agent_that_never_reads_a_long_brief_ends_at_the_timeout(once, stand_in):
    script = agent()
    script["session/new"].append(600)
    receipt = once("acp", "long " * 40_000, turn_timeout=1, command=stand_in.plays(script))
    assert receipt.failure is Kind.TIMEOUT


def test_a_loaded_sessions_past_is_neither_summary_nor_spend(turns, stand_in):
    can = {"loadSession": True}
    goal = turns("acp", command=stand_in.plays(agent(said("Old."), cost(1.0), END, can=can)))
    goal.next()
    past = [said("Old."), cost(1.0), {"result": None}]
    stand_in.plays(agent(said("Ne"), said("w."), cost(1.25), END, can=can, load=past))
    receipt = goal.next()
    assert (receipt.summary, receipt.usage.cost_usd) == ("New.", 0.25)
    assert methods(stand_in) == ["initialize", "session/load", "session/prompt"]


@pytest.mark.parametrize("loads", [False, True])
def test_a_session_that_cannot_be_loaded_starts_afresh(turns, stand_in, loads):
    gone = [{"error": {"code": -32603, "message": "Internal error"}}]
    script = agent(cost(1.0), END, can={"loadSession": loads}, load=gone)
    goal = turns("acp", command=stand_in.plays(script))
    goal.next()
    receipt = goal.next()
    assert (receipt.failure, receipt.usage.cost_usd) == (None, 1.0)
    assert methods(stand_in) == ["initialize", "session/new", "session/prompt"]


def test_a_session_is_not_resumed_in_another_workdir(turns, stand_in, project, kernel):
    script = agent(END, can={"loadSession": True}, load=[{"result": None}])
    goal = turns("acp", command=stand_in.plays(script))
    goal.next()
    kernel.apply_transition(EditGoal("g", settings={"work_dir": str(project.outside)}))
    goal.next()
    assert methods(stand_in) == ["initialize", "session/new", "session/prompt"]


@pytest.mark.parametrize("price", [cost(0), cost(3, "credits"), cost(-1), cost("1")])
def test_no_price_in_dollars_is_an_unknown_cost(once, stand_in, price):
    assert once("acp", command=stand_in.plays(agent(price, END))).usage.cost_usd is None


def test_what_is_not_understood_is_logged_and_does_no_harm(turns, stand_in):
    # Its id is that of the client's own request, which is still open.
    request = {"id": 2, "method": "terminal/create", "params": {}}
    strange = ["A banner", "[]", update("from_the_future"), {"method": "_vendor/x"}, request]
    goal = turns("acp", command=stand_in.plays(agent(*strange, said("Fine."), END)))
    receipt = goal.next()
    assert (receipt.failure, receipt.summary) == (None, "Fine.")
    assert (stand_in.heard[-1]["id"], stand_in.heard[-1]["error"]["code"]) == (2, -32601)
    assert "from_the_future" in goal.file("output.log")


def test_an_agent_at_its_own_cap_has_made_progress(once, stand_in):
    command = stand_in.plays(agent({"result": {"stopReason": "max_turn_requests"}}))
    assert once("acp", command=command).outcome is Outcome.PROGRESS


@pytest.mark.parametrize(
    ("script", "failure", "words"),
    [
        ({"initialize": [None]}, Kind.SETUP, "did not start: The stand-in fell over."),
        ({"initialize": [{"result": {"protocolVersion": 2}}]}, Kind.SETUP, "speaks version 2"),
        (agent(new=[{"error": {"code": -32000, "message": "Who?"}}]), Kind.AUTH, "Who?"),
        (agent(said("So far"), None), Kind.ERROR, "exited with 1 before its turn was over"),
        (agent({"result": {"stopReason": "refusal"}}), Kind.ERROR, "refused"),
    ],
)
def test_a_conversation_that_goes_wrong_names_the_cause(once, stand_in, script, failure, words):
    receipt = once("acp", command=stand_in.plays(script))
    assert receipt.failure is failure
    assert words in receipt.detail


def test_a_model_that_cannot_be_chosen_is_not_ignored(once, stand_in):
    receipt = once("acp", command=stand_in.plays(agent(END)), model="big")
    assert receipt.failure is Kind.SETUP
    assert "acp.args" in receipt.detail
    assert "session/prompt" not in methods(stand_in)
