import re

import pytest

from loopx_core import AddTodo, CancelTodo, LoopXError, ResolveGate, claim_todo, should_run
from loopx_core.testing import wait_until

HELPS = 'write("helper.txt", str(attempt)); result(outcome="done", summary="Wrote the helper.")'


def asks(*whom):
    """Asks in its first turn, and finishes in its second."""
    requests = [{"to": who, "brief": f"Help number {n}"} for n, who in enumerate(whom)]
    return f"say(ask={requests}) if attempt == 1 else write(f'{{todo}}.txt', 'x')"


def test_the_asker_waits_with_no_turn_and_resumes_with_the_report(crew):
    crew.member("alice", asks("bob") + "\nassert attempt == 1 or (workdir / 'helper.txt').exists()")
    crew.member("bob", HELPS)
    crew.goal("alice")

    assert crew.run() == "done"

    assert crew.turns() == ["alice:t1", "bob:t2", "alice:t1"]
    assert crew.notes() == ["asked", "adopted", "reported", "accepted"]
    assert "alice asks this todo of you" in crew.briefs("t2")[0]
    resumed = crew.briefs("t1")[1]
    assert "Wrote the helper." in resumed
    cited = re.search(r"Evidence: (e\d+), (e\d+)", resumed).groups()
    assert [crew.state.evidence_by_id(id).kind for id in cited] == ["todo.done", "turn.finished"]


def test_the_peers_spend_counts_against_the_asking_goal(crew):
    crew.member("alice", asks("bob"))
    crew.member("bob", 'write("a", "x"); result(usage={"tokens": 900})')
    crew.goal("alice", max_tokens=500)

    assert crew.run() == "budget"
    assert crew.turns() == ["alice:t1", "bob:t2"]
    assert crew.state.goal("g").spent.tokens == 900


def test_a_peer_can_report_with_no_change_and_an_asker_can_finish_with_none(crew):
    crew.member(
        "alice", "say(ask=[{'to': 'bob', 'brief': 'Port?'}]) if attempt == 1 else say('done')"
    )
    crew.member("bob", "say('done', 'It is 8080.')")
    crew.goal("alice")

    assert crew.run() == "done"
    assert "It is 8080." in crew.briefs("t1")[1]


def test_a_long_request_reaches_the_peer_whole_in_a_bounded_brief(crew):
    crew.member("alice", "say(ask=[{'to': 'bob', 'brief': 'é' * 3990 + ' The end.'}])")
    crew.member("bob", "write('size', str(len(brief.encode())))")
    crew.goal("alice")
    crew.run(once=True)
    crew.run(once=True)

    assert "é The end." in crew.briefs("t2")[0]
    assert int(crew.project.git("show", "loopx/g:size")) < 4200


def test_the_owners_request_can_carry_a_check(crew):
    crew.member("bob", HELPS)
    crew.goal()
    crew.text("request", "Write it", "--to", "bob", "--check", "grep -q 2 helper.txt")
    crew.run()

    assert crew.turns() == ["bob:t1", "bob:t1"]
    assert "Proof: proven" in crew.gate().attachments[0].text


def test_a_report_is_sent_back_once_however_often_that_is_said(crew):
    crew.member(
        "alice",
        """
        write("a.txt", str(attempt))
        back = [{"request": "t2", "reason": "Cover the empty case."}]
        say("done", ask=[{"to": "bob", "brief": "Help"}] * 2, send_back=back * (attempt > 1) * 2)
        """,
    )
    crew.member("bob", HELPS)
    crew.goal("alice")

    assert crew.run() == "done"

    assert crew.turns() == ["alice:t1", "bob:t2", "alice:t1", "bob:t2", "alice:t1"]
    assert crew.notes() == ["asked", "adopted", "reported", "sent_back", "reported", "accepted"]
    assert "It was sent back: Cover the empty case." in crew.briefs("t2")[1]
    assert crew.project.git("show", "loopx/g:helper.txt") == "2"


def test_a_rejection_reaches_the_asker_and_none_of_its_work_lands_whatever_the_outcome(crew):
    outcomes = {"t2": "progress", "t3": "done", "t4": "blocked"}
    crew.member("alice", asks("bob", "bob", "bob"))
    rejects = f"say({outcomes}[todo], decision='reject', reason='Not mine.')"
    crew.member("bob", f"write(todo, 'x'); {rejects}")
    crew.goal("alice")

    assert crew.run() == "done"
    assert crew.briefs("t1")[1].count("rejected. Not mine.") == 3
    assert crew.landed() == ["README.md", "t1.txt"]


def test_a_deferred_request_waits_and_then_goes_on(crew):
    crew.member("alice", asks("bob"))
    defers = "say(decision='defer', reason='Busy.', defer_for='1s')"
    crew.member("bob", f"if attempt == 1: {defers}\nelse: {HELPS}")
    crew.goal("alice")

    assert crew.run() == "done"

    assert crew.notes() == ["asked", "deferred", "adopted", "reported", "accepted"]
    second, first = crew.state.turns(todo="t2")
    assert second.started_at - first.ended_at >= 0.9


def test_a_request_that_cannot_be_made_comes_back_with_the_reason(crew):
    reasons = {
        "bbo": "No member or role is named 'bbo'. Did you mean 'bob'?",
        "gone": "gone was removed from the team.",
        "poor": "poor has spent the budget max_turns = 0.",
        "alice": "That would be a circular wait",
    }
    crew.member("alice", asks(*reasons))
    crew.member("bob")
    crew.member("poor", "", "--max-turns", "0")
    crew.member("gone")
    crew.text("remove", "gone")
    crew.goal("alice")

    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "alice:t1"]
    for who, reason in reasons.items():
        assert f"to {who} was not made. {reason}" in crew.briefs("t1")[1]


def test_a_request_comes_back_when_its_peer_leaves_before_it_is_done(crew):
    crew.member("alice", asks("bob"))
    crew.member("bob", HELPS)
    crew.goal("alice")
    crew.run(once=True)
    crew.text("remove", "bob")

    assert crew.run() == "done"
    assert "returned. bob was removed from the team." in crew.briefs("t1")[1]


def test_the_asker_learns_that_the_owner_cancelled_its_request(crew):
    crew.member("alice", asks("bob"))
    crew.member("bob", HELPS)
    crew.goal("alice")
    crew.run(once=True)
    crew.kernel.apply_transition(CancelTodo("t2"))

    assert crew.run() == "done"
    assert "(Help number 0): cancelled." in crew.briefs("t1")[1]


def test_requests_are_dropped_with_the_todo_that_made_them(crew):
    crew.member("alice", asks("bob"))
    crew.member("bob", asks("carol"))
    crew.member("carol", HELPS)
    crew.goal("alice")
    crew.run(once=True)
    crew.run(once=True)
    crew.kernel.apply_transition([CancelTodo("t1"), AddTodo("g", "Other", assignee="carol")])

    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "bob:t2", "carol:t4"]


def test_a_circular_wait_and_a_chain_that_is_too_deep_are_refused(crew):
    crew.member("alice", asks("bob"))
    crew.member("bob", asks("alice", "carol"))
    crew.member("carol", asks("dave"))
    crew.member("dave", HELPS)
    crew.goal("alice")

    assert crew.run() == "done"

    assert crew.turns() == ["alice:t1", "bob:t2", "carol:t3", "carol:t3", "bob:t2", "alice:t1"]
    assert "circular wait" in crew.briefs("t2")[1]
    assert "nest at most 2 deep" in crew.briefs("t3")[1]


def test_a_member_who_only_delegates_is_not_stalled(crew):
    crew.member("alice", "say('done', ask=[{'to': 'bob', 'brief': f'Step {min(attempt, 4)}'}])")
    crew.member("bob", "write(todo, 'x')")
    crew.goal("alice")

    assert crew.run() == "done"
    assert (crew.landed(), crew.state.gates()) == (["README.md", "t2", "t3", "t4", "t5"], [])


def test_fan_out_is_capped(crew):
    crew.member("alice", asks("bob", "bob", "bob"))
    crew.member("bob", "write(todo, 'x')")
    crew.goal("alice", team_max_requests=2)

    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "bob:t2", "bob:t3", "alice:t1"]
    assert "The limit of 2 requests" in crew.briefs("t1")[1]


def test_a_peer_that_dies_loses_its_claim_and_the_request_goes_on(crew):
    crew.member("alice", asks("bob"))
    crew.member("bob", f"if attempt == 1: os.kill(os.getpid(), 9)\n{HELPS}", process=True)
    crew.goal("alice", backoff="0.1s")
    crew.run(once=True)
    claim_todo(crew.kernel, "bob", todo="t2", seconds=0.3)
    wait_until(lambda: should_run(crew.state, "g")["allowed"])

    assert crew.run() == "done"
    assert crew.turns() == ["alice:t1", "bob:t2", "bob:t2", "alice:t1"]
    assert crew.notes() == ["asked", "adopted", "reported", "accepted"]


def test_a_bad_message_is_named_in_the_next_brief_and_its_turn_is_charged(crew):
    mistakes = [
        ({"asks": []}, "there is no 'asks'. Did you mean 'ask'?"),
        ({"ask": [{"to": "bob"}]}, "ask[0].brief: is required"),
        ({"ask": [{"to": "bob", "brief": " "}]}, "needs a brief"),
        ({"ask": [{"to": "bob", "brief": "x", "check": "true"}]}, "there is no 'check'"),
        ({"ask": [{"to": "bob", "brief": "x" * 40_000}]}, "limit of 32,000 characters"),
        ({"decision": "reject"}, "reason: is required to reject"),
        ({"send_back": [{"request": "t9", "reason": "No."}]}, "you have no such report"),
    ]
    said = [*(words for words, _ in mistakes), {}]
    crew.member("alice", f"write('a', str(attempt)); say('done', **{said}[attempt - 1])")
    crew.member("bob")
    crew.goal("alice")

    assert crew.run() == "done"
    for (_, cause), brief in zip(mistakes, crew.briefs("t1")[1:], strict=True):
        assert cause in brief
    assert crew.json("list")[0]["spent"]["turns"] == len(said)


def test_the_owner_asks_sends_back_and_accepts(crew):
    crew.member("bob", HELPS)
    crew.goal()
    first = crew.json("request", "Write the helper", "--to", "bob")
    assert crew.json("request", "Write  the helper\n", "--to", "Bob") == first

    crew.run()
    assert "Wrote the helper." in crew.gate().attachments[0].text
    crew.kernel.apply_transition(ResolveGate(crew.gate().id, approve=False, answer="Shorter."))
    crew.run()
    crew.kernel.apply_transition(ResolveGate(crew.gate().id, approve=True))

    assert "It was sent back: Shorter." in crew.briefs("t1")[1]
    assert crew.notes() == ["asked", "adopted", "reported", "sent_back", "reported", "accepted"]
    with pytest.raises(LoopXError, match="No member or role is named 'eve'"):
        crew.text("request", "Help", "--to", "eve")


def test_the_owner_hears_of_a_rejection(crew):
    crew.member("bob", "say(decision='reject', reason='No access.')")
    crew.goal()
    crew.text("request", "Deploy it", "--to", "bob")
    crew.run(once=True)

    assert "was rejected: No access." in crew.gate().question
