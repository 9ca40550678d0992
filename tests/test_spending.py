"""Budgets, usage limits and waits."""

import time

import pytest

import loopx_core as lx
from loopx_core.testing import wait_until


class Scripted:
    """A provider that hands out receipts, and then does the work."""

    def __init__(self, *receipts):
        self.receipts, self.requests = list(receipts), []

    def run(self, request):
        self.requests.append((time.time(), request))
        if self.receipts:
            return self.receipts.pop(0)
        (request.workdir / request.todo.id).touch()
        return lx.Receipt(usage=lx.Usage(10))


def provide(loop, name, *receipts):
    loop.kernel.register(name, provider := Scripted(*receipts), "provider")
    return provider


def limit(seconds):
    return lx.Receipt(failure=lx.FailureKind.USAGE_LIMIT, reset_at=time.time() + seconds)


def test_a_mended_command_needs_no_answer_and_its_false_start_cost_nothing(loop):
    assert loop.goal(command="no-such-agent").run() == "ask"
    assert "No new work has landed" in lx.merge_goal(loop.kernel)

    loop.kernel.apply_transition(lx.EditGoal("g", settings={"command": "touch new"}))

    assert loop.run() == "done"
    (goal,) = lx.report(loop.kernel).goals
    assert (goal.status.spent, goal.status.spent.turns) == (goal.todos[0].spent, 1)


def test_a_usage_limit_is_slept_through_and_costs_no_turn(loop):
    provider = provide(loop, "a", receipt := limit(1.5))
    loop.goal(provider="a", stall_turns=1, max_turns=1)

    assert (loop.run(), loop.state.goal("g").spent.turns, loop.state.gates()) == ("done", 1, [])
    assert provider.requests[1][0] >= receipt.reset_at


def test_a_capability_can_move_a_todo_from_behind_a_usage_limit(loop):
    class Mover:
        @lx.hookimpl
        def transition(self, observation, state):
            if isinstance(observation, lx.TurnStarting) and state.limited_until("a"):
                yield lx.EditTodo(observation.todo, settings={"provider": "b"})

    provide(loop, "a", limit(3600))
    provide(loop, "b")
    loop.kernel.register("mover", Mover())

    assert loop.goal(provider="a").run() == "done"
    assert [turn.provider for turn in loop.turns] == ["a", "b"]


def test_the_next_provider_takes_over_for_every_goal_until_the_reset(loop):
    provide(loop, "a", limit(3600))
    provide(loop, "b")
    loop.goal(provider="a,b", todos=["One", "Two"])
    loop.run(once=True)
    loop.kernel.apply_transition(
        [lx.AddGoal("Other", settings={"provider": "a"}), lx.AddTodo("other", "x")]
    )
    assert lx.should_run(loop.state, "other")["decision"] == "wait"

    loop.run(once=True)
    loop.kernel.bookmarks(lx.Scope.USER).set("limit/a", time.time() - 1)
    loop.run()

    assert [turn.provider for turn in loop.turns] == ["a", "b", "a"]


def test_words_about_limits_in_the_output_do_nothing(loop):
    loop.goal("print('rate limit reached, usage limit, 429'); write('new', '')")

    assert (loop.run(), loop.turns[0].failure) == ("done", None)


def test_transient_failures_back_off(loop):
    provider = provide(loop, "a", *[lx.Receipt(failure=lx.FailureKind.TRANSIENT)] * 3)
    loop.goal(provider="a", backoff=0.1, stall_turns=1)

    assert loop.run() == "done"
    times = [at for at, _ in provider.requests]
    assert all(times[n + 1] - times[n] >= 0.1 * 2**n for n in range(3))


def test_a_bad_key_stops_at_once_and_asks(loop):
    provide(loop, "a", lx.Receipt(failure=lx.FailureKind.AUTH, detail="The key is wrong."))
    loop.goal(provider="a", todos=["One", "Two"])

    assert (loop.run(), len(loop.turns)) == ("ask", 1)
    assert "The key is wrong." in loop.state.gate("g1").question


def test_a_session_is_resumed_on_its_todo_and_not_on_the_next(loop):
    provider = provide(loop, "a", lx.Receipt(outcome=lx.Outcome.PROGRESS, session=lx.Session("s1")))
    loop.goal(provider="a", todos=["One", "Two"]).run()

    assert [request.session and request.session.id for _, request in provider.requests] == [
        None,
        "s1",
        None,
    ]


@pytest.mark.parametrize(
    ("budget", "turns"),
    [
        ({"max_turns": 2}, 2),
        ({"max_tokens": "2.5k"}, 3),
        ({"max_cost": "$1"}, 2),
        ({"max_time": "0.001s"}, 1),
    ],
)
def test_each_budget_holds(loop, project, budget, turns):
    loop.goal(
        "write(todo, ''); result(usage={'tokens': 1000, 'cost_usd': 0.5})",
        todos=list("abcde"),
        **budget,
    )

    assert (loop.run(), len(loop.turns)) == ("budget", turns)
    assert "goal set g --max-" in project.loopx("quota", "should-run", code=4).stdout
    assert len(loop.state.evidence(kind="quota.spent")) == 1


def test_a_cost_that_nobody_reports_is_unknown_and_is_pointed_out(loop):
    provide(loop, "a", lx.Receipt(outcome=lx.Outcome.PROGRESS))
    loop.goal(provider="a", max_cost=5).run()
    loop.answer(approve=True)
    loop.run()

    spent = loop.state.goal("g").spent
    assert spent.cost_usd is None
    assert str(spent).endswith("at least 10 tokens, cost unknown")
    assert "no figures for cost" in loop.notices


def test_todos_that_cannot_fit_in_the_budget_are_pointed_out(loop):
    loop.goal(todos=list("abc"), max_turns=2).run(once=True)

    assert "3 todos cannot fit in the 2 turns" in loop.notices


def test_a_rolling_budget_has_room_again(loop):
    loop.goal("write(todo, '')", todos=["One", "Two"], max_turns="1/2s")

    assert loop.run() == "done"
    assert loop.turns[1].started_at - loop.turns[0].started_at >= 2


def test_no_turn_starts_outside_the_hours(loop):
    hour = time.localtime().tm_hour
    loop.goal(todos=["One"], hours=f"{(hour + 2) % 24}:00-{(hour + 3) % 24}:00")

    assert (loop.run(once=True), loop.turns) == ("wait", [])
    assert time.localtime(lx.should_run(loop.state)["until"])[3:5] == ((hour + 2) % 24, 0)


def test_a_wait_for_a_command_costs_no_turn_and_survives_a_restart(loop, project):
    flag, polls = project.outside / "flag", project.outside / "polls"
    command = f"echo $LOOPX_TURN >> {polls}; test -f mine -a -f {flag}"
    loop.goal(
        f"write('mine', str(turn)); turn == 1 and result(outcome='wait', wait_for={command!r})",
        poll=0.1,
    )
    assert loop.run(once=True) == "wait"

    running = project.start("run")
    wait_until(lambda: polls.exists() and polls.read_text().count("\n") > 3)
    assert len(loop.turns) == 1
    flag.touch()

    assert (running.wait(), len(loop.turns)) == (0, 2)
    assert "has succeeded" in project.brief("turn-2")


def test_a_wait_ends_at_its_deadline(loop, project):
    loop.goal("result(wait_for='false', wait_seconds=0.5) if turn == 1 else write('new', '')")

    assert loop.run() == "done"
    assert loop.turns[1].started_at - loop.turns[0].ended_at >= 0.5
    assert "did not succeed in time" in project.brief("turn-2")
