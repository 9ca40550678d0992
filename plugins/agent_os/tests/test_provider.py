"""`--provider agent-os`, through the real command."""

import json
import threading

import psutil
import pytest
from loopx_agent_os.testing import Raw, Say

from loopx_core import (
    AddGoal,
    AddTodo,
    GateState,
    ResolveGate,
    SteerGoal,
    Usage,
    WithdrawSteer,
    consult,
    run,
)
from loopx_core.testing import has_ended, wait_until

BROKEN = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": """\
import unittest
from calc import add

class Sums(unittest.TestCase):
    def test_add(self):
        assert add(2, 3) == 5
""",
}
NO_CELL = (("bash", "{}"),)


def add_goal(kernel, **settings):
    kernel.apply_transition(AddGoal("Do it", id="g", settings={"provider": "agent-os", **settings}))


def test_a_failing_test_is_proven_through_a_compaction_an_approval_and_a_killed_kernel(
    project, kernel, model, told
):
    project.commit(BROKEN)
    model.steps += [
        Say(code="source = open('calc.py').read(); print('old ' * 2000)", prompt_tokens=7600),
        Say(code="import os; assert 'a - b' in source; os.kill(os.getpid(), 9)"),
        Say(code="open(loop.home / 'runs', 'a').write('x'); loop.evidence.add('add subtracts')"),
        Say(
            code="text = open('calc.py').read()\nopen('calc.py', 'w').write(text.replace('-', '+'))"
        ),
        Say(code="loop.report('done', 'add now adds', decisions=['Kept the test'])"),
    ]
    project.loopx(
        *("goal", "add", "Make the tests pass", "--check", "python -S -m unittest"),
        *("--provider", "agent-os", "--set", "agent-os.context_tokens=10000"),
        *("--set", "agent-os.approve=evidence.add"),
    )
    project.loopx("run", code=3)
    assert "A scripted summary." in told()
    assert "old old" not in told()
    assert "The kernel died" in told()
    (gate,) = kernel.state().gates()
    assert "loop.evidence.add(summary='add subtracts')" in gate.question
    assert kernel.state().evidence(kind="agent.note") == []

    kernel.apply_transition(ResolveGate(gate.id, approve=True))
    project.loopx("run")
    state = kernel.state()
    goal, (todo,) = state.goal(), state.todos()
    assert (goal.state, goal.proof, todo.proof) == ("done", "proven", "proven")
    assert [turn.summary for turn in state.turns(limit=1)] == ["add now adds"]
    assert project.git("diff", "--name-only", "main", goal.branch) == "calc.py"
    assert (goal.spent.turns, goal.spent.tokens, goal.spent.tokens_exact) == (2, model.tokens, True)
    assert [note.summary for note in state.evidence(kind="agent.note")] == ["add subtracts"]
    assert [path.read_text() for path in kernel.home.glob("agents/*/agent-os/runs")] == ["x"]
    assert sum("tools" not in request for request in model.requests) == 1


def test_in_the_sandbox_a_cell_has_its_workdir_and_its_home_but_no_store(kernel, model, program):
    program("bwrap")
    add_goal(kernel, check="test -f made", sandbox=True)
    cell = f"""\
import os
open('made', 'w'), open(loop.home / 'kept', 'w')
loop.report('done', str(os.path.isfile({kernel.store.location!r})))
"""
    model.steps += [Say(code=cell)]
    run(kernel)
    (turn,) = kernel.state().turns()
    assert (turn.summary, turn.proof) == ("False", "proven")
    assert len(list(kernel.home.glob("agents/*/agent-os/kept"))) == 1


def test_a_killed_loopx_takes_its_kernel_along_and_the_next_goes_on(project, kernel, model, told):
    add_goal(kernel, check="test -f made")
    began = project.outside / "began"
    cell = f"import time; open('made', 'w'); open({str(began)!r}, 'w')"
    model.steps += [Say(code=f"{cell}; time.sleep(600)"), Say(code="loop.report('done', 'Made')")]
    process = project.start("run")
    wait_until(began.exists)
    started = psutil.Process(process.pid).children(recursive=True)
    ipython = next(each for each in started[::-1] if each.cmdline()[-1].endswith("sdk.py"))
    process.kill()
    process.wait()
    wait_until(lambda: has_ended(ipython))
    run(kernel)
    assert "was not run again" in told()
    goal = kernel.state().goal()
    assert (goal.proof, goal.spent.tokens, goal.spent.tokens_exact) == ("proven", 240, False)


def test_a_steer_that_replaces_another_is_heard(kernel, model, told):
    add_goal(kernel)
    kernel.apply_transition(SteerGoal("g", "Use tabs"))

    def replace(request):
        kernel.apply_transition([WithdrawSteer("g", "Use tabs"), SteerGoal("g", "Use spaces")])
        return Say(calls=NO_CELL)

    model.steps += [replace, Say("Done.")]
    run(kernel, once=True)

    assert told().endswith("Use spaces")


def test_an_assignee_has_its_own_home_hears_steering_and_is_stopped_in_its_cell(
    kernel, model, told
):
    add_goal(kernel)
    kernel.apply_transition(AddTodo("g", "Look", assignee="../Ann Lee"))
    stop = threading.Event()

    def steered(request):
        kernel.apply_transition(SteerGoal("g", "Mind the docs"))
        return Say(calls=NO_CELL)

    model.steps += [
        steered,
        Say(code="import time; loop.evidence.add(loop.home.name); time.sleep(600)"),
    ]
    loop = threading.Thread(target=run, args=(kernel,), kwargs={"stop": stop})
    loop.start()
    try:
        (note,) = wait_until(lambda: kernel.state().evidence(kind="agent.note"))
    finally:
        stop.set()
        loop.join()
    assert note.summary == "agent-os-Ann-Lee"
    assert told().endswith("Mind the docs")
    (turn,) = kernel.state().turns()
    assert (turn.failure, turn.usage) == ("interrupted", Usage(240))


@pytest.mark.parametrize("budget", [{"max_tokens": 300}, {"max_cost": "0.25/day"}])
def test_a_budget_ends_the_turn_between_steps(kernel, model, budget):
    add_goal(kernel, **budget, **{"agent-os.input_price": 1000})
    model.steps += [Say(calls=NO_CELL)] * 12
    assert "is spent" in run(kernel, once=True)["reason"]
    spent = kernel.state().goal().spent
    assert (spent.turns, spent.tokens, spent.cost_usd) == (1, 360, 0.3)


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "DEEPSEEK_API_KEY"), (404, "DEEPSEEK_MODEL"), (422, "Invalid")]
)
def test_a_bad_key_model_or_setting_stops_at_once_and_asks_the_owner(kernel, model, status, advice):
    add_goal(kernel)
    model.steps += [Raw(status, json.dumps({"error": {"message": "Invalid"}}).encode())]
    run(kernel)
    (gate,) = kernel.state().gates(state=GateState.OPEN)
    assert advice in gate.question
    assert len(model.requests) == 1


def test_it_answers_a_question_outside_any_goal_and_can_only_report(kernel, model, told):
    add_goal(kernel)
    report = "loop.report('done', 'Two.', data={'team': {}})"
    model.steps += [Say("One."), Say(code="loop.todos.add('More')"), Say(code=report)]
    one, two = (consult(kernel, "Well?", settings={"provider": "agent-os"}) for _ in range(2))
    assert (one.failure, one.summary, one.usage.tokens) == (None, "One.", 120)
    assert (two.summary, two.data) == ("Two.", {"team": {}})
    assert "loop.todos.add is not among your actions" in told()


def test_a_rate_limit_is_waited_out_and_costs_no_turn(kernel, model):
    add_goal(kernel)
    model.steps += [Raw(429, headers=(("Retry-After", "3600"),))]
    run(kernel, once=True)
    state = kernel.state()
    assert state.limited_until("agent-os") == pytest.approx(state.now + 3600, abs=120)
    assert (state.goal().spent.turns, state.gates()) == (0, [])


def test_with_no_key_the_owner_is_told_what_to_set_before_any_turn(project, kernel):
    add_goal(kernel)
    ran = project.loopx("run", code=None)
    assert ran.code
    assert "Set DEEPSEEK_API_KEY" in ran.stdout + ran.stderr
    assert kernel.state().goal().spent.turns == 0
