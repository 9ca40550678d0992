import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from click.testing import CliRunner
from loopx_team import answer, ask, conversation, post
from loopx_team.facts import answer_from_evidence
from loopx_team.manager_cli import inbox_

from loopx_core import (
    AddGoal,
    AddTodo,
    FinishTodo,
    GoalState,
    Kernel,
    LoopXError,
    Note,
    OpenGate,
    ResolveGate,
    SetGoalState,
    Visibility,
)
from loopx_core.testing import TestProject, wait_until


@pytest.fixture
def manager(crew):
    """`manager(source)` adds a scripted manager, and returns a function that gives its briefs."""

    def add(source, *flags, process=False):
        crew.member("mia", source, "--role", "manager", *flags, process=process)
        return lambda: crew.briefs("consult")

    return add


@pytest.fixture
def history(crew):
    """t1 is done, t2 is behind the gate g1, and t3 comes after t2."""
    crew.goal("", "")
    crew.kernel.apply_transition(
        [FinishTodo("t1"), OpenGate("Which port?", todo="t2"), AddTodo("g", "Last", after=("t2",))]
    )


@pytest.mark.usefixtures("history")
def test_usual_questions_are_answered_from_evidence(crew, manager):
    usual = [
        (["status", "How’s it going?", "What is the status of g?"], "1 of 3 todos done"),
        (["What finished since yesterday?", "what got done today"], "t1 is done: Part 1"),
        (["What did we finish in the last 2 hours?", "WHAT’S DONE"], "t1 is done: Part 1"),
        (["What landed since Monday", "what finished since 2020-01-05"], "t1 is done: Part 1"),
        (["spend", "How much have we spent so far?", "what did g cost"], "Goal g: 0 turns"),
        (["Why is this stuck?", "why is T2 blocked"], "Gate g1 waits for you: Which port?"),
        (["Why is todo t3 stuck?"], "t3 (Last) is blocked: it waits for t2"),
    ]
    briefs = manager("")

    for questions, expected in usual:
        for question in questions:
            reply = ask(crew.kernel, question)
            assert expected in reply.text, question
            assert reply.source == "evidence"
            assert reply.citations
            assert all(crew.state.evidence_by_id(cited.id) for cited in reply.citations)
    assert briefs() == []


@pytest.mark.usefixtures("history")
def test_finished_leaves_out_what_is_older_than_the_period(crew):
    wait_until(lambda: crew.state.now > crew.state.todo("t1").finished_at + 0.02)
    assert ask(crew.kernel, "What finished in the last 0.01s?").text.startswith("Nothing has")


@pytest.mark.usefixtures("history")
def test_a_question_that_only_looks_usual_goes_to_the_provider(crew, manager):
    questions = [
        "Why did the parser cost so much?",
        "What finished without a review?",
        "What finished since 01/02/2026?",
        "What finished since 2026-13-45?",
        "What finished in the last 3000000 days?",
        "Why is deployment stuck?",
        "Status, and then ask bob for docs",
        "status" + " " * 400 + "of the moon",
    ]
    manager('result(summary="From the model.")')
    for question in questions:
        assert ask(crew.kernel, question).source == "mia", question


def test_stuck_names_the_last_failure(crew):
    crew.member("alice", 'write("a", "x")')
    crew.goal("alice", check="false", max_turns=1)
    crew.run()

    text = ask(crew.kernel, "Why is g stuck?").text
    assert "The budget max_turns = 1 is spent" in text
    assert "on t1 (alice): failure" in text
    assert "alice has spent 1 turn" in ask(crew.kernel, "spend").text


@pytest.mark.usefixtures("history")
def test_a_citation_that_does_not_exist_is_flagged(crew, manager):
    secret = crew.kernel.record_evidence(Note("mine", "Hush", visibility=Visibility.PRIVATE))
    real = crew.state.evidence(kind="todo.done")[0].id
    manager(f'result(summary="Done [{real}], e2e tested [e9999], 见e8888 and [{secret.id}].")')

    reply = ask(crew.kernel, "Is it tested?")

    assert [(cited.id, cited.exists) for cited in reply.citations] == [
        (real, True),
        ("e9999", False),
        ("e8888", False),
        (secret.id, False),
    ]
    assert f"Warning: there is no evidence e9999, e8888, {secret.id}." in reply.text


def test_an_answer_with_no_citation_is_flagged(crew, manager):
    manager('result(summary="All is well.")')
    assert "cites no evidence" in ask(crew.kernel, "Is all well?").text


def test_the_digest_is_bounded_public_and_holds_what_the_question_names(crew, manager):
    briefs = manager('result(summary="Fine.")')
    token = "ghp_" + "a1B2" * 9
    crew.kernel.apply_transition(
        [AddGoal("目标" * 200, id=f"g{n}") for n in range(30)]
        + [AddTodo("g0", f"Part {n} {token} {'é' * 300}") for n in range(200)]
        + [FinishTodo(f"t{n}") for n in range(1, 201)]
        + [OpenGate("Why? " * 500) for _ in range(50)]
    )

    ask(crew.kernel, "Was t7 any good?")
    ask(crew.kernel, "And before that?")

    first, second = briefs()
    assert len(first.encode()) < 16_000
    assert "t7 (Part 6" in first
    assert "t200 is done" in first
    assert token not in first
    assert "Owner: Was t7 any good?" in second


def test_the_conversation_is_kept_and_private(crew):
    ask(crew.kernel, "How is it going?", origin="thread-7")
    post(crew.kernel, "And now?")

    with Kernel.open() as reopened:
        first, second = conversation(reopened)
        (note,) = reopened.state(public=True).evidence(kind="team.replied")
        assert "How is it going" not in str(reopened.state(public=True).evidence())
    assert (first.id, first.text, second.id, second.reply) == ("m1", "How is it going?", "m2", None)
    assert note.data == {"message": "m1", "origin": "thread-7", "text": first.reply.text}


def test_a_repeated_message_has_one_effect(crew, manager):
    briefs = manager(
        'time.sleep(0.2); say(summary="Asked.", ask=[{"to": "bob", "brief": "Docs"}] * 2)'
    )
    crew.member("bob")
    crew.goal()

    with ThreadPoolExecutor(4) as pool:
        replies = set(pool.map(lambda _: ask(crew.kernel, "Get docs", key="k"), range(4)))

    assert (len(replies), len(briefs()), len(conversation(crew.kernel))) == (1, 1, 1)
    ask(crew.kernel, "Get docs, I said")
    assert [(todo.title, todo.assignee) for todo in crew.state.todos()] == [("Docs", "bob")]


def test_the_manager_hears_why_a_request_was_not_made(crew, manager):
    manager('say(summary="On it.", ask=[{"to": "eve", "brief": "A"}, {"to": "mia", "brief": "B"}])')
    crew.goal()

    text = ask(crew.kernel, "Get help").text

    assert "The request to eve was not made. No member or role is named 'eve'." in text
    assert "circular wait" in text
    assert crew.state.todos() == []


@pytest.mark.parametrize("approve", [True, False])
def test_a_proposed_goal_exists_only_once_the_owner_confirms(crew, manager, approve):
    proposal = {"objective": "Write docs", "check": "test -f docs.md", "assignee": "bob"}
    manager(f'say(summary="I suggest docs.", propose=[{proposal}])')
    crew.member("bob", 'write("docs.md", "x")')

    assert "loopx gate show g1" in ask(crew.kernel, "What next?").text
    assert "proposed before" in ask(crew.kernel, "What else?").text
    assert crew.state.goals() == []
    assert "test -f docs.md" in [attachment.text for attachment in crew.gate().attachments]
    crew.kernel.apply_transition(ResolveGate("g1", approve=approve))

    expected = [{"check": "test -f docs.md", "team.assignee": "bob"}] * approve
    assert [goal.settings for goal in crew.state.goals()] == expected


@pytest.mark.usefixtures("history")
def test_the_manager_can_never_resolve_a_gate(crew, manager):
    manager(
        f"""
        root = {str(crew.project.root)!r}
        ran = subprocess.run(["loopx", "gate", "approve", "g1"], cwd=root, capture_output=True)
        say(summary=ran.stderr.decode(), approve=["g1"])
        """,
        process=True,
    )

    reply = ask(crew.kernel, "Approve g1 for me")

    assert "An agent cannot resolve a gate" in reply.text
    assert "can only ask for work and propose goals" in reply.text
    assert crew.state.gate("g1").state == "open"


def test_the_managers_turns_count_against_its_budget(crew, manager):
    briefs = manager('result(summary="Hm.", usage={"tokens": 70})', "--max-tokens", "50")
    ask(crew.kernel, "One?")
    refused = ask(crew.kernel, "Two?")

    assert refused.failed
    assert "mia has spent the budget max_tokens = 50" in refused.text
    assert len(briefs()) == 1
    assert not ask(crew.kernel, "status").failed


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("sys.exit(7)", "exited with 7"),
        ("print('Hello')", "no summary"),
        ("result(summary=3)", "summary"),
    ],
)
def test_a_provider_that_gives_no_answer_says_why(crew, manager, source, cause):
    manager(source, process=True)
    reply = ask(crew.kernel, "Well?")
    assert reply.failed
    assert cause in reply.text


def test_with_no_provider_the_owner_is_told_what_to_do(crew, project):
    assert "loopx inbox" in project.loopx("ask", "status", code=1).stderr
    assert not (project.root / ".loopx").exists()
    crew.goal()
    ran = project.loopx("ask", "Well?", code=1, env={"PATH": "/usr/bin:/bin"})
    assert "loopx team add NAME --role manager" in ran.stdout
    assert "goal set" not in ran.stdout


def test_an_interrupted_message_is_answered_later(crew, manager):
    briefs = manager('attempt > 1 or time.sleep(60); result(summary="Here.")', process=True)
    message, stop = post(crew.kernel, "Well?"), threading.Event()

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(answer, crew.kernel, message.id, stop=stop)
        wait_until(briefs)
        stop.set()
        with pytest.raises(LoopXError, match="no reply yet"):
            waiting.result()

    assert answer(crew.kernel, message.id).text.startswith("Here.")


def test_bad_messages_are_refused(kernel):
    for text in (" \n", "x" * 20_001):
        with pytest.raises(LoopXError, match="1 to 20,000 characters"):
            post(kernel, text)
    with pytest.raises(LoopXError, match="no message 'mx'"):
        answer(kernel, "mx")
    assert conversation(kernel) == []


def test_the_inbox_spans_projects(crew, tmp_path):
    assert CliRunner().invoke(inbox_).stdout == "Nothing waits for you.\n"
    crew.member("alice", 'write("a", "x")')
    crew.goal("alice")
    crew.run()
    with TestProject(tmp_path / "other").kernel() as other:
        other.apply_transition(
            [AddGoal("Poor", id="poor", settings={"max_turns": 0}), AddTodo("poor", "Work")]
            + [OpenGate(f"Question {n}?") for n in range(52)]
        )

    ran = CliRunner().invoke(inbox_)
    everything = crew.project.loopx("inbox", "--all", "--json").json

    assert f"other ({tmp_path / 'other'})" in ran.stdout
    assert "2 more" in ran.stdout + ran.stderr
    assert len(everything) == 54
    assert [(item["project_name"], item["command"]) for item in everything[-3:]] == [
        ("other", "loopx gate show g52"),
        ("other", "loopx goal set poor --max-turns AMOUNT"),
        ("project", "loopx goal merge g"),
    ]


def test_one_projects_broken_settings_hide_nothing_from_the_inbox(crew, tmp_path):
    shelved = [AddGoal("Old", id="old"), OpenGate("Archived with its goal?", goal="old")]
    crew.kernel.apply_transition([*shelved, SetGoalState("old", GoalState.ARCHIVED)])
    crew.kernel.apply_transition(OpenGate("Here?"))
    other = TestProject(tmp_path / "other")
    with other.kernel() as kernel:
        kernel.apply_transition([AddGoal("Work"), OpenGate("There?")])
    other.write({"loopx.toml": "max_turns = ="})

    there, fault, here = json.loads(CliRunner().invoke(inbox_, "--json").stdout)

    assert (there["text"], fault["kind"], here["text"]) == ("There?", "fault", "Here?")
    assert "loopx.toml is not valid TOML" in fault["text"]


def test_the_oldest_of_many_goals_counts(crew):
    crew.member("alice", 'result(outcome="progress", usage={"cost_usd": 2})')
    crew.goal("alice", max_turns=1)
    crew.run()
    crew.kernel.apply_transition([AddGoal(f"Newer {number}") for number in range(40)])

    stuck = ask(crew.kernel, "Why is this stuck?").text
    assert stuck.startswith("- g (Build it): 0 of 1 todos done. The budget")
    assert "And 11 more goals" in stuck
    assert re.search(r"- Goal g: 1 turn.*\$2.00", ask(crew.kernel, "How much have we spent?").text)


def test_yesterday_ends_at_midnight(crew):
    crew.goal(*[""] * 50)
    crew.kernel.apply_transition([FinishTodo(f"t{number}") for number in range(1, 51)])
    assert ask(crew.kernel, "What finished yesterday?").text.startswith("Nothing has finished")

    tomorrow = crew.kernel.state(public=True)
    tomorrow.now = (datetime.fromtimestamp(tomorrow.now).astimezone() + timedelta(1)).timestamp()
    assert "t50 is done" in answer_from_evidence(tomorrow, "What finished yesterday?")


@pytest.mark.parametrize("source", ["result(summary=brief[-60:])", "sys.exit(brief[-60:])"])
def test_a_reply_that_quotes_the_question_is_private(crew, manager, source):
    manager(source, process=True)
    assert "lay off Bob" in ask(crew.kernel, "Should we lay off Bob?").text
    assert "lay off Bob" not in repr(crew.kernel.state(public=True).evidence())


def test_reviews_are_not_counted_as_claimed_work(crew):
    crew.member("alice", 'write("a", "x")')
    crew.member("rita", 'say("done", verdict="approve")')
    crew.goal("alice", team_review="rita", check="test -f a")
    crew.run()
    assert (crew.state.tally().proof, crew.state.goal().proof) == ({"proven": 1}, "proven")
    assert "1 of 1 todos done" in ask(crew.kernel, "status").text
