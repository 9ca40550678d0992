"""What the pages say in a browser is so, and is in a page's words."""

import pytest
from loopx_workspace.speech import spoken
from playwright.sync_api import expect

from loopx_core import (
    AddGoal,
    AddTodo,
    CancelTodo,
    Finding,
    FinishTodo,
    OpenGate,
    ResolveGate,
    SteerGoal,
    Weight,
    run,
)


def started(kernel, id="work", **settings):
    kernel.apply_transition(AddGoal("Work", id=id, settings=settings))
    run(kernel, id)


def test_a_done_goal_with_another_objective_is_not_proven(kernel, workspace, page, at):
    started(kernel, command="touch work", check="test -f work")
    page.goto(workspace.url(f"{at}/goals/work/settings"))
    expect(page.locator("#standing")).to_contain_text("Proven")
    page.get_by_label("Objective").fill("Something else")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_contain_text("active again")
    expect(page.locator("#standing")).to_contain_text("Next is t2: Something else")


def test_a_gate_shows_the_turn_that_it_judged(project, kernel, workspace, page, at):
    agent = project.agent("""
        if turn == 1:
            result(outcome="blocked", question="Which file?", summary="I am stuck.")
        else:
            write("work", "")
            result(outcome="done", summary="All passes now.")
    """)
    started(kernel, command=agent, check="test -f work")
    kernel.apply_transition(ResolveGate("g1", approve=True, answer="Mend __mul__ *only*."))
    run(kernel)
    page.goto(workspace.url(f"{at}/gates/g1"))
    expect(page.locator("main")).to_contain_text("I am stuck.")
    expect(page.locator("main")).not_to_contain_text("Passed")
    expect(page.locator("#answer")).to_contain_text("Mend __mul__ *only*.")


def test_a_failure_that_repeats_still_shows_its_output(kernel, workspace, page, at):
    started(kernel, command="touch same", check="echo The sum is wrong; false", max_turns=2)
    page.goto(workspace.url(f"{at}/turns/turn-2?show=check"))
    expect(page.locator("#files")).to_contain_text("The sum is wrong")


def test_a_crashed_agent_shows_the_end_of_its_output(kernel, workspace, page, at):
    started(kernel, command="echo No licence file >&2; exit 3", max_turns=1)
    page.goto(workspace.url(f"{at}/goals/work/timeline"))
    expect(page.locator("#turn-1")).to_contain_text("exited with 3. Its output ends: No licence")


def test_counts_hold_what_was_given_up_and_leave_reviews_out(kernel, workspace, page, goal):
    more = [AddTodo("ship", "Fourth"), AddTodo("ship", "Fifth"), AddTodo("ship", "R", reviews="t1")]
    kernel.apply_transition(more)
    kernel.apply_transition([FinishTodo(id) for id in ("t1", "t2", "t3", "t6")])
    kernel.apply_transition([CancelTodo("t4"), CancelTodo("t5")])
    expect(page.locator("#goals")).to_contain_text("3 of 5 todos done, 2 cancelled")
    page.goto(workspace.url(goal))
    for text in ("3 of 5 done", "3 claimed", "2 cancelled"):
        expect(page.locator("#figures")).to_contain_text(text)
    expect(page.locator("#lane-done h2")).to_have_text("Done 3 and 1 review")
    expect(page.locator("#todo-t6")).to_contain_text("Reviewed")


def test_home_covers_all_goals_and_a_todo_has_its_cost(project, kernel, workspace, page, at):
    agent = project.agent('result(outcome="progress", usage={"cost_usd": 1.25})')
    started(kernel, "old", command=agent, max_turns=2)
    started(kernel, "older", command=agent, max_turns=1)
    kernel.apply_transition([AddGoal(f"Newer {number}") for number in range(30)])
    expect(page.locator("#goals")).to_contain_text("20 more goals")
    expect(page.get_by_role("heading", level=1)).to_have_text("2 things need you")
    expect(page.locator("#spent")).to_have_text("3 turns spent, $3.75")
    page.goto(workspace.url(f"{at}/todos/t1"))
    expect(page.locator(".facts").last).to_contain_text("$2.50")


def test_a_gate_speaks_as_a_page_and_the_owners_words_stay(kernel, workspace, page, goal, at):
    question = "The budget max_turns = 4 is spent. Raise it: loopx goal set ship --max-turns AMOUNT"
    gate = OpenGate(question, kind="team.proposal", on_reject="A comment (-m) goes to `bot`.")
    kernel.apply_transition([gate, SteerGoal("ship", "Keep `max_turns`\n  and __mul__")])
    page.goto(workspace.url(f"{at}/gates/g1"))
    expect(page.locator("#heading")).to_contain_text("The turn budget of 4 is spent")
    expect(page.locator("#heading")).to_contain_text("Proposal")
    expect(page.locator("#answer")).to_contain_text("A comment goes to bot.")
    page.get_by_role("link", name="the goal's settings").click()
    page.get_by_role("link", name="Board").click()
    assert page.locator("#about .typed").inner_text() == "Keep `max_turns`\n  and __mul__"


@pytest.mark.parametrize(
    ("message", "html"),
    [
        ("See: loopx gate show g1", 'See: <a href="/p/p/gates/g1">gate g1</a>'),
        ("Start: loopx run a [e3]", "Start: <code>loopx run a</code> [e3]"),
        ("(see: loopx health)", '(see: <a href="/p/p/health">Health</a>)'),
        ("max_cost: must be <5", "Cost budget: must be &lt;5"),
        ("In src/max_turns.py and max_turns_left", "In src/max_turns.py and max_turns_left"),
        ("Run `loopx gate show <b>`", "Run <code>loopx gate show &lt;b&gt;</code>"),
    ],
)
def test_commands_become_links_and_settings_words(message, html):
    assert spoken(message, "p") == html


def test_a_provider_beside_a_command_is_refused(kernel, workspace, page, goal):
    page.goto(workspace.url(f"{goal}/settings"))
    page.locator("[name=provider]").fill("claude")
    page.locator("[name=command]").fill("./agent")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("not both")
    assert kernel.state().goal().settings == {}


def test_a_shared_link_keeps_its_query_through_signing_in(workspace, page, at):
    page.context.clear_cookies()
    link = workspace.url(f"{at}/evidence?kind=a.b&subject=todo%2Ft1")
    page.goto(link)
    page.get_by_label("Token").fill(workspace.token())
    page.keyboard.press("Enter")
    expect(page).to_have_url(link)


def test_health_stays_up_when_the_settings_cannot_be_read(project, workspace, page, goal, at):
    project.write({"loopx.toml": "max_turns = ["})
    assert page.goto(workspace.url(f"{at}/health")).status == 200
    expect(page.get_by_role("heading", level=1)).to_contain_text("attention")
    expect(page.locator("#health")).to_contain_text("loopx.toml is not valid TOML")


def test_health_links_a_goals_fault_to_its_mend(kernel, workspace, page, at):
    kernel.apply_transition(AddGoal("Work", id="work", settings={"command": "cluade -p"}))
    page.goto(workspace.url(f"{at}/health"))
    expect(page.locator("#health")).to_contain_text("cluade is not installed")
    page.get_by_role("link", name="the goal's settings").click()
    page.locator("[name=command]").fill("true")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#toast")).to_contain_text("Saved")
    page.get_by_role("link", name="Health").click()
    expect(page.locator("#health")).not_to_contain_text("Failing")


def test_merge_is_not_offered_after_a_deferred_edit_was_rejected(
    project, kernel, workspace, page, at
):
    project.commit({"tests/check.sh": "false\n"})
    edit = "echo true > tests/check.sh"
    started(kernel, command=edit, check="sh tests/check.sh", test_edits="defer")
    kernel.apply_transition(ResolveGate("g1", approve=False))
    assert kernel.state().goal().unmerged
    page.goto(workspace.url(f"{at}/goals/work"))
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(page.get_by_role("button", name="Merge")).to_have_count(0)


def test_any_verifiers_findings_show_with_the_work(kernel, workspace, page, at, axe):
    class Picky:
        def verify(self, work):
            return [
                Finding("style", "It uses <b>tabs</b>.", path="work", line=1, detail="1: tab"),
                Finding("size", "It is short.", Weight.NOTE),
            ]

    kernel.register("picky", Picky(), "verifier")
    started(kernel, command="echo $LOOPX_TURN > work", check="test -f work")
    turn = kernel.state().turns(limit=1)[0].id
    for path in ("gates/g1", "todos/t1", f"turns/{turn}", "goals/work/report.html"):
        page.goto(workspace.url(f"{at}/{path}"))
        expect(page.get_by_role("list", name="Findings").get_by_role("listitem")).to_contain_text(
            ["Objection It uses <b>tabs</b>. work:1 Found by picky", "Note It is short."]
        )
    axe(page)
