"""The stored conversation: repeats, steering, caps, compaction and erasure."""

import pytest
from click.testing import CliRunner
from hypothesis import given, strategies as st
from loopx_agent_os import Compacted, Ending, compaction
from loopx_agent_os.cli import command
from loopx_agent_os.history import Entry, History
from loopx_agent_os.messages import Message, Role, ToolCall
from loopx_agent_os.testing import Say

from loopx_core import LoopXError

NO_CELL = (("bash", "{}"),)


def test_a_finished_run_gives_its_answer_again_with_no_model_call(open_session, model):
    model.steps += [Say("First."), Say("Second.")]
    open_session().run("One", run="a")
    open_session().run("Two", run="b")
    again = open_session().run("One", run="a")
    assert (again.text, again.usage.tokens, len(model.requests)) == ("First.", 0, 2)


def test_steering_is_heard_between_steps_and_before_an_answer_stands(open_session, model):
    model.steps += [Say(calls=NO_CELL), Say("In English."), Say("En français.")]
    said = iter([[], ["Be brief"], ["In French"]])
    result = open_session().run("Go.", steer=lambda: next(said, []))
    assert result.text == "En français."
    assert [r["messages"][-1]["content"] for r in model.requests] == [
        "Go.",
        "Be brief",
        "In French",
    ]


def test_a_run_ends_at_its_steps_or_its_budget(open_session, model):
    model.steps += [Say(calls=NO_CELL)] * 20
    assert open_session().run("Go.").ending is Ending.OUT_OF_STEPS
    assert len(model.requests) == 12
    result = open_session().run("Go.", affords=lambda usage: usage.tokens < 200)
    assert (result.ending, result.usage.tokens) == (Ending.OUT_OF_BUDGET, 240)


def test_two_workers_cannot_interleave_one_session(open_session, model, told):
    def overtaken(request):
        open_session().run("Other.")
        return Say("Late.")

    model.steps += [overtaken, Say("Early."), Say("Fine.")]
    session = open_session()
    with pytest.raises(LoopXError, match="went on elsewhere"):
        session.run("Go.")
    session.run("Again.")
    assert told() == "Go.\nOther.\nEarly.\nAgain."


@pytest.mark.parametrize(("tokens", "compacts"), [(7400, False), (7500, True)])
def test_compaction_starts_at_three_quarters_of_the_context(
    open_session, model, told, tokens, compacts
):
    events = []
    long = Say("ancient " * 2000, prompt_tokens=tokens, completion_tokens=0)
    model.steps += [long, Say("Next."), Say("Last.")]
    open_session(context_tokens=10_000).run("Talk.")
    result = open_session(context_tokens=10_000).run("Go on.", listen=events.append)
    open_session(context_tokens=10_000).run("Finish.")
    assert (Compacted(2) in events) == ("A scripted summary." in told()) == compacts
    assert ("ancient" not in told()) == compacts
    assert "Go on." in told()
    assert result.usage.tokens == 120 * (1 + compacts)


@given(st.lists(st.lists(st.integers(1, 3000), max_size=4), min_size=1, max_size=20))
def test_compaction_never_parts_a_call_from_its_result(steps):
    history = History().after(Entry("r", (Message(Role.USER, "The brief"),)))
    for step, sizes in enumerate(steps):
        calls = tuple(ToolCall(f"{step}.{i}", "ipython", "{}") for i in range(len(sizes)))
        results = [Message(Role.TOOL, "x" * n, answers=f"{step}.{i}") for i, n in enumerate(sizes)]
        history = history.after(Entry("r", (Message(Role.ASSISTANT, "", calls=calls), *results)))
        if plan := compaction.plan(history, 2000):
            history = plan.apply(history, "Summary")
        asked = [call.id for message in history.messages for call in message.calls]
        assert asked == [m.answers for m in history.messages if m.role is Role.TOOL]
        assert [m.text for m in history.messages if m.role is Role.USER] == ["The brief"]
        assert history.tokens < 1500


def test_a_conversation_is_private_and_the_owner_can_read_and_erase_it(
    project, kernel, open_session, model, told
):
    model.steps += [Say("A confidence\0 \ud800."), Say("Afresh."), Say("Still here.")]
    session = open_session()
    session.run("Tell me.")
    assert "confidence" not in repr(kernel.state(public=True).evidence())
    assert [row["id"] for row in project.loopx("agent-os", "list", "--json").json] == ["s"]
    shown = CliRunner().invoke(command, ["show", "s"]).stdout
    assert shown == "user\n  Tell me.\n\nassistant\n  A confidence? ?.\n"
    first, _ = project.loopx("agent-os", "show", "s", "--json").json["messages"]
    assert first == {"role": "user", "text": "Tell me.", "cells": []}
    as_agent = CliRunner().invoke(command, ["show", "s"], env={"LOOPX_TURN": "turn-1"})
    assert "private" in str(as_agent.exception)

    assert project.loopx("agent-os", "forget", "s", "--json").json == {"id": "s"}
    assert "confidence" not in repr(kernel.state().evidence())
    assert "no session 's'" in str(CliRunner().invoke(command, ["show", "s"]).exception)
    session.run("Hello.")
    open_session().run("And?")
    assert told() == "Hello.\nAfresh.\nAnd?"
