"""Reports that lead to no fix end with a draft reply, and little or nothing is spent."""

import pytest

from loopx_core import GoalState, LoopXError, SetGoalState

from .shop import BODY, PASSING, TITLE, agent, fix, printed, report

ASKS = """result(tried=['A cart of one @bob'], data={'issue_fix': {
    'cannot_reproduce': True, 'questions': ['What is in the cart?']}})"""
FIXED_ALREADY = f"""
write('tests/test_one.py', {PASSING!r})
result(outcome='done', data={{'issue_fix': {{'already_fixed': True}}}})"""


def test_a_report_with_too_little_in_it_costs_no_turn(shop, kernel):
    found = fix("start", report(shop, "It doesn't work, please help"), *agent(shop), code=3)
    assert (found["state"], kernel.state().turns()) == ("not_reproduced", [])
    assert "Which version" in printed("reply", "bug")
    with pytest.raises(LoopXError, match="no issue to reply to"):
        fix("reply", "bug", "--send")


def test_the_owner_can_have_it_tried_all_the_same(shop, kernel):
    fix("start", report(shop, "Prices are broken"), *agent(shop), code=3)
    kernel.apply_transition(SetGoalState("bug", GoalState.ACTIVE))
    found = fix("resume", "bug", code=3)
    assert (found["state"], found["reply"]) == ("review", None)


def test_an_issue_that_a_commit_closes_costs_no_turn_unless_it_is_reopened(shop, github, kernel):
    github.add_issue(TITLE, BODY)
    commit = shop.commit({"cart.py": "# Mended.\n"}, "Guard the division\n\nFixes #1")
    found = fix("start", "1", *agent(shop, reproduce=ASKS), code=3)
    assert (found["reply"]["fixed_already"], kernel.state().turns()) == (True, [])
    assert commit[:10] in found["reply"]["text"]

    github.issues[1]["state_reason"] = "reopened"
    assert not fix("start", "1", code=3)["reply"]["fixed_already"]


def test_a_bug_that_is_fixed_already_ends_after_one_turn(shop, kernel):
    found = fix("start", report(shop), *agent(shop, reproduce=FIXED_ALREADY), code=3)
    assert "seems to be fixed already" in found["reply"]["text"]
    assert (len(kernel.state().turns()), kernel.state().gates()) == (1, [])


def test_a_reply_goes_out_once_and_only_when_the_owner_sends_it(shop, github, kernel):
    github.add_issue(TITLE, BODY)
    draft = fix("start", "1", *agent(shop, reproduce=ASKS), code=3)["reply"]["text"]
    assert ("- What is in the cart?" in draft, "@bob" in draft) == (True, False)
    assert github.comments[1] == []

    assert "#issuecomment-" in fix("reply", "issue-1", "--send")["reply"]["url"]
    with pytest.raises(LoopXError, match="sent already"):
        fix("reply", "issue-1", "--send")

    [comment] = github.comments[1]
    assert comment["body"].startswith(draft)
    fix("start", "1", code=3)
    assert len(kernel.state().turns()) == 1, "Our own reply is no news."
