"""The `loop` SDK, the Host Bridge and approvals."""

import attrs
import pytest
from loopx_agent_os import Agent, Call, Ending, action
from loopx_agent_os.testing import Say

from loopx_core import AddGoal, GateState, LoopXError, Note, ResolveGate


class Crash(BaseException):
    """Stands for the death of the worker."""


@attrs.frozen
class Card:
    front: str
    tags: tuple[str, ...] = ()


@action("cards.echo")
def echo(call: Call, card: Card, times: int = 1) -> list[Card]:
    """Repeat a card."""
    return [card] * times


@action("cards.broken")
def broken(call: Call) -> None:
    raise KeyError("oops")


@action("publish", needs_approval=True)
def publish(call: Call, title: str) -> str:
    written = call.kernel.record_evidence(Note("test.published", title), key=call.key)
    if call.context == "crash":
        raise Crash
    return written.id


def published(kernel):
    return [(each.summary, each.actor) for each in kernel.state().evidence(kind="test.published")]


def test_the_bridge_allows_only_listed_actions_with_the_right_types(
    kernel, open_session, run_cells, model
):
    kernel.apply_transition(AddGoal("Learn"))
    expected = {
        "loop.cards.echo({'front': 'a'})": "[{'front': 'a', 'tags': []}]",
        "loop.todos.add('Next'), loop.todos.list()[0]['title']": "('t1', 'Next')",
        "loop.evidence.add('x')": "loop.evidence.add is not among your actions",
        "loop.cards.echo({'front': 'a'}, times='2')": "times: must be a whole number",
        "loop.cards.echo()": "missing a required argument: 'card'",
        "loop.cards.echo(object())": "takes only JSON values",
        "loop.cards.echo('x' * 2**21)": "limit of 1 MiB",
        "loop.cards.broken()": "loop.cards.broken failed: KeyError: 'oops'",
        "loop.todos.add('Late', after=['t9'])": "t9",
        "for _ in range(201): loop.todos.list()": "at most 200 times",
        "input('\\x00loop:{')": "not valid JSON",
        "input('\\x00loop:[NaN]')": "only finite numbers",
        "try: loop.nothing()\nexcept loop.ActionError: print('caught')": "caught",
    }
    cells = run_cells(open_session(echo, broken, "todos.*", max_steps=20), *expected)
    for cell in cells:
        assert expected[cell.code] in cell.output
    assert [todo.title for todo in kernel.state().todos()] == ["Next"]
    manual = model.requests[0]["messages"][0]["content"]
    assert "loop.cards.echo(card: {'front': str, 'tags': list[str]}, times: int = 1)" in manual
    assert "loop.evidence" not in manual


def test_an_approved_call_is_made_once_and_its_cell_is_not_run_again(
    kernel, open_session, model, told
):
    cell = """\
open('ran', 'a').write('x')
try:
    loop.publish('Notes')
except BaseException:
    loop.publish('Something else')
open('after', 'w')
"""
    model.steps += [Say(code=cell), Say("Published.")]
    session = open_session(publish)
    waiting = session.run("Publish.", run="r")
    (gate,) = kernel.state().gates()
    assert (waiting.ending, waiting.gate) == (Ending.APPROVAL, gate.id)
    assert gate.question == "May ada call loop.publish(title='Notes')?"
    assert open_session(publish).run("Publish.", run="r").ending is Ending.APPROVAL
    assert (len(model.requests), published(kernel)) == (1, [])

    kernel.apply_transition(ResolveGate(gate.id, approve=True, answer="Go ahead"))
    with pytest.raises(Crash):
        open_session(publish).run("Publish.", run="r", context="crash")
    result = open_session(publish).run("Publish.", run="r")
    assert result.text == "Published."
    assert result.returned("publish") == [kernel.state().evidence(kind="test.published")[0].id]
    assert published(kernel) == [("Notes", "agent:ada")]
    assert "The owner says: Go ahead" in told()
    assert told().count("Publish.") == 1
    assert (session.home / "ran").read_text() == "x"
    assert not (session.home / "after").exists()


def test_a_repeated_question_opens_one_gate_and_a_refusal_reaches_the_model(
    kernel, open_session, model, told
):
    model.steps += [*[Say(code="loop.ask('Use tabs?')")] * 2, Say("Spaces, then.")]
    session = open_session("ask")
    assert session.run("Format it.").gate == session.run("Well?").gate
    (gate,) = kernel.state().gates(state=GateState.OPEN)
    assert (gate.kind, gate.question) == ("question", "Use tabs?")
    kernel.apply_transition(ResolveGate(gate.id, approve=False, answer="Spaces"))
    result = session.run("")
    assert (result.text, result.returned("ask")) == ("Spaces, then.", [])
    assert "was rejected.\nThe owner says: Spaces" in told()


def test_a_cell_whose_worker_died_is_reported_and_not_run_again(kernel, open_session, model, told):
    eager = attrs.evolve(publish, needs_approval=False)
    model.steps += [Say(code="loop.evidence.add('First'); loop.publish('Second')"), Say("Looked.")]
    with pytest.raises(Crash):
        open_session(eager, "evidence.*").run("Go.", run="r", context="crash")
    result = open_session(eager, "evidence.*").run("Go.", run="r")
    assert (result.text, result.cells) == ("Looked.", ())
    assert "was not run again" in told()
    assert "loop.evidence.add(summary='First'): done" in told()
    assert len(published(kernel)) == 1


@pytest.mark.parametrize(
    ("actions", "approve", "cause"),
    [
        (["todo.*"], [], "Did you mean 'todos'"),
        (["todos.ad"], [], "Did you mean 'todos.add'"),
        (["todos.*"], ["ask"], "No allowed action matches 'ask'"),
    ],
)
def test_a_mistyped_action_is_named(open_session, actions, approve, cause):
    with pytest.raises(LoopXError, match=cause):
        open_session(*actions, approve=approve)


def test_an_agents_name_cannot_lead_out_of_its_home():
    with pytest.raises(LoopXError, match="cannot name an agent"):
        Agent("../other")
