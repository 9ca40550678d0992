"""Spend stops near the cap, and no turn is paid for that could not finish."""

import sys
import threading

import pytest

import loopx_core as lx
from loopx_core.loop.work.context import RunContext


class Spender:
    """Spends ten cents and 100 tokens a step, until its turn is over."""

    def __init__(self, steps=1000):
        self.steps, self.shown, self.offered = steps, [], []

    def run(self, request):
        self.offered.append(request.cost_left)
        (request.workdir / request.todo.id).write_text(request.turn)
        for step in range(1, self.steps + 1):
            usage = lx.Usage(100 * step, step / 10)
            request.checkpoint(lx.Receipt(usage=usage))
            self.shown.append(lx.status(request.kernel).spent.cost_usd)
            if request.over:
                break
        return lx.Receipt(usage=usage)


@pytest.mark.parametrize(
    "budget", [{"max_cost": 0.5}, {"max_cost": "0.5/day"}, {"max_tokens": 500}]
)
def test_a_turn_is_stopped_at_the_budget_and_its_spend_shows_meanwhile(loop, budget):
    loop.kernel.register("spender", spender := Spender(), kind="provider")
    loop.goal(provider="spender", check="false", **budget).run(once=True)

    (turn,) = loop.turns
    assert (turn.failure, turn.files_changed) == ("budget", 1)
    assert spender.shown == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert (loop.state.goal("g").spent.cost_usd, loop.state.goal("g").spent.tokens) == (0.5, 500)


def test_turns_side_by_side_share_what_is_left(loop):
    loop.kernel.register("spender", spender := Spender(), kind="provider")
    loop.goal(provider="spender", check="false", max_cost=2, todos="AB")

    assert loop.run(jobs=2) == "budget"
    assert max(spender.offered) == 1
    assert 2 <= loop.state.goal("g").spent.cost_usd <= 2.4


@pytest.mark.parametrize(("approve", "decision"), [(True, "done"), (False, "halted")])
def test_a_cost_that_nobody_reports_is_a_gate(loop, approve, decision):
    loop.goal("write(todo, '')", max_cost=0.01, todos="ABC")
    assert (loop.run(), len(loop.turns)) == ("ask", 1)
    assert "reported no cost" in loop.state.gate("g1").question

    loop.answer(approve=approve)

    assert loop.run() == decision


def test_waiting_for_another_turns_check_is_free(loop, monkeypatch):
    asking, alone = threading.Event(), RunContext.alone

    def noting(context, name, stop):
        if name == "check":
            asking.set()
        return alone(context, name, stop)

    monkeypatch.setattr(RunContext, "alone", noting)
    lock = loop.kernel.project_folder / "locks" / "check"
    loop.goal("write('a', '')", check="true", preflight=False)
    runner = threading.Thread(target=loop.run)
    with lx.file_lock(lock):
        runner.start()
        assert asking.wait(60)
        runner.join(0.5)
    runner.join()

    (turn,) = loop.turns
    charged = loop.state.goal("g").spent.seconds
    assert turn.waited > 0
    assert charged == pytest.approx(turn.ended_at - turn.started_at - turn.waited, abs=0.01)


def test_a_first_check_that_times_out_costs_no_turn(loop):
    loop.goal(check="sleep 60", check_timeout=0.2)

    with pytest.raises(lx.LoopXError, match="did not end in"):
        loop.run()
    assert loop.turns == []


def test_a_mistyped_check_of_a_todo_costs_it_no_turn(loop):
    mistyped = lx.AddTodo("g", "B", settings={"check": "pytset -q"})
    loop.goal("write(todo, '')", todos=["A", mistyped])

    with pytest.raises(lx.LoopXError, match="check of todo t2 cannot start: pytset is not"):
        loop.run()
    assert [turn.todo for turn in loop.turns] == ["t1"]


LOADS_ENV = """\
import os
values = dict(line.strip().split("=") for line in open(".env")) if os.path.exists(".env") else {}
assert values["SERVICE_URL"] and os.path.exists("done")
"""


@pytest.mark.parametrize("check", [f"{sys.executable} -S check.py", ". ./.env && test -f done"])
def test_a_check_that_needs_an_ignored_env_file_stops_first_or_gets_it(loop, project, check):
    project.commit({".gitignore": ".env\n", "check.py": LOADS_ENV, ".env": "SERVICE_URL=here\n"})
    loop.goal("write('done', '')", check=check)
    with pytest.raises(lx.LoopXError, match=r"(?s)\.env, which .*`copy`"):
        loop.run()
    assert loop.turns == []

    project.write({".worktreeinclude": ".env\n"})

    assert (loop.run(), loop.proofs) == ("done", ["proven"])


def test_a_check_that_direnv_blocks_stops_first_with_the_cause(loop, project, program):
    project.commit({".envrc": "export SERVICE_URL=here\n"})
    loop.goal("write('done', '')", check=f"{program('direnv')} exec . test -f done")

    with pytest.raises(lx.LoopXError, match=r"\.envrc is blocked"):
        loop.run()
    assert loop.turns == []


def test_a_wait_is_polled_while_other_todos_are_ready(loop):
    agent = "result(wait_for='true') if turn == 1 else write(todo, '')"
    loop.goal(agent, todos="ABCD").run()

    assert [turn.todo for turn in loop.turns] == ["t1", "t1", "t2", "t3", "t4"]
