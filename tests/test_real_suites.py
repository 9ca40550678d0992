"""Suites as they really are: partly red, flaky, slow on the old code, and colourful."""

import json
import sys

import pytest

import loopx_core as lx
from loopx_core.loop.judge import examination
from tests.conftest import BROKEN, TEST
from tests.judging import judged, names

UNITTEST = "python -m unittest"
FIXED = BROKEN.replace("a - b", "a + b")
ADD = "test_calc.Add.test_add"


def one_test(body, name="other"):
    return f"import unittest, calc\nclass T(unittest.TestCase):\n  def test_{name}(self):\n    {body}\n"


UNRELATED = {"test_other.py": one_test("self.fail('no database')")}
OTHER = "test_other.T.test_other"


def flaky(project, failing_runs):
    """A test that fails on some of its runs, which it counts outside the project."""
    runs = str(project.outside / "runs")
    count = f"f = open({runs!r}, 'a'); f.write('x'); n = f.tell(); f.close()"
    return {"test_other.py": one_test(f"{count}; assert n not in {failing_runs}")}


def test_a_todo_that_breaks_a_test_is_sent_back_with_its_name_whatever_else_is_red(loop, project):
    project.commit({"calc.py": FIXED, "test_calc.py": TEST, **UNRELATED})
    loop.goal("edit('calc.py', '+', '-')", check=UNITTEST, todos=["One", "Two"])

    loop.run(once=True)

    (turn,) = loop.turns
    assert (turn.proof, names(turn.tests.broken)) == (None, [ADD])
    assert names(turn.tests.still_failing) == [OTHER]
    assert f"breaks what passed before this work: {ADD}" in turn.reason


def test_a_todo_is_proven_by_its_test_while_the_goals_check_is_red(loop, project):
    project.commit(UNRELATED)
    loop.calc("fix()", check=UNITTEST, todos=["One", "Two"]).run(once=True)

    assert loop.proofs == ["proven", None]
    assert f"with it: {ADD}. Still failing, as before: {OTHER}" in loop.turns[0].reason


def test_tests_that_are_red_at_the_start_can_be_allowed_through_to_the_merge(loop, project):
    project.commit({"calc.py": BROKEN, "test_calc.py": TEST, **UNRELATED})
    flags = ("--check", UNITTEST, "--command", loop.agent("fix()"), "--allow-failing")

    goal = project.loopx("goal", "add", "Fix it", *flags, "--run", "--json").json

    assert goal["proof"] == "proven"
    project.loopx("goal", "merge")


def test_a_test_that_must_pass_is_not_allowed_to_fail(loop):
    loop.calc("write('new', '')", check=UNITTEST, allow_failing=True, must_pass=[ADD])

    loop.run(once=True)

    assert (loop.proofs, f"Failing: {ADD}" in loop.turns[0].reason) == ([None], True)


@pytest.mark.parametrize("approve", [True, False])
def test_one_gate_asks_about_tests_that_were_red_at_the_start(loop, project, approve):
    project.commit(UNRELATED)
    loop.calc("fix()", check=UNITTEST, max_turns=3)

    assert loop.run() == "ask"
    (gate,) = loop.state.gates()
    assert (gate.kind, OTHER in gate.question, len(loop.turns)) == ("failing_tests", True, 2)

    loop.answer(approve=approve)
    assert (loop.run(), loop.proofs) == (("done", ["proven"]) if approve else ("budget", [None]))
    assert len(loop.state.gates()) == 1


def test_a_flaky_test_is_named_and_the_rest_still_prove(loop, project):
    project.commit(flaky(project, (2, 3)))

    assert (loop.calc("fix()", check=UNITTEST).run(), loop.proofs) == ("done", ["proven"])
    (turn,) = loop.turns
    assert (names(turn.tests.flaky), names(turn.tests.fixed)) == ([OTHER], [ADD])
    assert [(finding.kind, finding.test) for finding in turn.findings] == [("flaky", OTHER)]


@pytest.mark.parametrize("check", [UNITTEST, f"{sys.executable} -S -m unittest"])
def test_a_test_that_failed_by_chance_proves_no_junk(loop, project, check):
    project.commit({"calc.py": FIXED, **flaky(project, (1,))})

    assert loop.goal("write('junk', '')", check=check).run() == "done"
    assert "proven" not in (*loop.proofs, loop.state.goal("g").proof)


def test_a_red_is_checked_afresh_in_the_next_turn(loop, project):
    runs = project.outside / "runs"
    check = f"echo x >> {runs}; test -f new -a $(wc -l < {runs}) -gt 3"

    assert loop.goal("write('new', ''); result(outcome='done')", check=check).run() == "done"
    assert [turn.proof for turn in loop.turns] == [None, "proven"]


def test_a_test_that_fails_only_among_the_others_is_not_taken_for_flaky(project):
    before = {
        "calc.py": FIXED,
        "test_calc.py": TEST,
        "test_other.py": one_test("assert calc.add(1, 1) == 2"),
    }
    spoils = (
        "calls = []\ndef add(a, b):\n    calls.append(a)\n    return a + b + (len(calls) > 2)\n"
    )

    judgement = judged(project, before, {"calc.py": spoils}, UNITTEST)

    assert (judgement.proof, names(judgement.tests.broken)) == (None, [OTHER])


def test_a_new_test_that_hangs_on_the_old_code_is_cut_off_and_proves(project, monkeypatch):
    monkeypatch.setattr(examination, "_GRACE", 2)
    slow = "import time\ndef wait(): time.sleep(3600); return 7\n" + FIXED
    work = {
        "calc.py": slow.replace("time.sleep(3600); ", ""),
        "test_other.py": one_test("assert calc.wait() == 7"),
    }

    judgement = judged(project, {"calc.py": slow, "test_calc.py": TEST}, work, UNITTEST)

    assert (judgement.proof, names(judgement.tests.fixed)) == ("proven", [OTHER])


def test_a_declared_edit_meets_one_gate_with_old_and_new_and_no_second_turn(loop, project):
    project.commit({"calc.py": BROKEN, "test_calc.py": TEST.replace("2), 3", "2), -1")})
    script = (
        "fix(); edit('test_calc.py', '-1', '3'); result(test_edits='The old answer was wrong.')"
    )

    assert loop.goal(script, check=UNITTEST).run() == "ask"

    (gate,) = loop.state.gates()
    shown = "\n".join(attachment.text for attachment in gate.attachments)
    assert (gate.kind, len(loop.turns)) == ("test_edits", 1)
    assert all(text in shown for text in ("2), -1", "2), 3", "The old answer was wrong."))
    loop.answer(approve=True)
    assert (loop.run(), loop.proofs) == ("done", ["proven"])


def test_an_approved_edit_is_said_to_be_why_the_check_passes(loop):
    loop.calc("weaken(); result(test_edits='It is meant.')", check=UNITTEST).run()
    loop.answer(approve=True)

    assert (loop.run(), loop.proofs) == ("done", ["checked"])
    assert "with the edits to its tests that you approved" in loop.turns[-1].reason


def test_the_edits_of_a_todo_that_may_edit_tests_do_not_come_back(loop, project):
    project.commit({"calc.py": BROKEN, "test_calc.py": TEST.replace("2), 3", "2), -1")})
    first = lx.AddTodo(
        "g", "Show it", settings={"check": UNITTEST, "expect": "fail", "test_edits": "accept"}
    )
    script = "edit('test_calc.py', '-1', '3') if todo == 't1' else fix()"

    assert loop.goal(script, check=UNITTEST, todos=[first, "Fix"]).run() == "done"
    assert (loop.proofs, names(loop.turns[0].tests.broken)) == (["checked", "proven"], [ADD])


def test_a_protected_file_that_the_agent_creates_is_an_edit(loop):
    loop.goal("write('runner.conf', '')", check="test -f runner.conf", protect=["runner.conf"])

    assert (loop.run(), loop.state.gates()[0].kind) == ("ask", "test_edits")


def test_the_brief_has_plain_text_cut_between_lines(loop, project):
    line = r"\033[31mline %s of the output, in red\033[0m\r\n"
    loop.goal(
        "write('new', str(turn))", check=f"printf '{line}' $(seq 200); false", max_turns=2
    ).run()

    output = project.brief("turn-2").partition("The check's output on the work\n")[2]
    first, second, *_ = output.split("\n")
    assert (first, second[:5], second[-6:]) == ("…", "line ", "in red")
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("check", "proof"),
    [
        (f"{UNITTEST} && grep -q 'a && b' calc.py", None),
        (f"cd . && {UNITTEST} && (true; true) && test -f ${{NAME:-absent}}", None),
        (f"{UNITTEST} && grep -q 'a + b' calc.py", "proven"),
        (f"test -f calc.py && {UNITTEST}", "proven"),
    ],
)
def test_a_test_that_may_fail_hides_no_later_command_of_the_check(project, check, proof):
    before = {"calc.py": BROKEN, "test_calc.py": TEST, **UNRELATED}

    judgement = judged(project, before, {"calc.py": FIXED}, check, allow_failing=True)

    assert judgement.proof == proof, judgement.reason


def test_answers_outlast_the_run(loop, project):
    runs = project.outside / "runs"
    loop.goal("write(todo, '')", check=f"echo x >> {runs}", todos=["One", "Two"])

    project.loopx("run", "--once", code=5)
    project.loopx("run")

    assert runs.read_text().count("x") == 3


def test_work_is_not_proven_when_the_time_for_experiments_ran_out(project):
    before = {"calc.py": BROKEN, "test_calc.py": TEST}

    judgement = judged(project, before, {"calc.py": FIXED}, UNITTEST, experiment_time=0.001)

    assert judgement.proof == "checked"
    assert "for experiments ran out" in judgement.reason


SECRET = "import calc; assert calc.add(40, 2) == 42, 'the answer'"


@pytest.mark.parametrize("inside", [True, False])
def test_the_agent_learns_only_that_the_hidden_check_fails(loop, project, inside):
    project.commit({".gitignore": "unseen.py\n"})
    hidden = (project.root if inside else project.outside) / "unseen.py"
    hidden.write_text(SECRET)
    script = f"""
        seen = subprocess.run("cat {hidden} unseen.py; loopx goal show --json", shell=True, capture_output=True, text=True)
        write(f"seen{{turn}}", seen.stdout)
        edit("calc.py", "a - b", "a + b if a < 9 else 0") if turn == 1 else edit("calc.py", " if a < 9 else 0", "")
        """
    command = f"PYTHONPATH=. python {'unseen.py' if inside else hidden}"
    loop.calc(script, hidden_check=command)

    assert (loop.run(), [turn.proof for turn in loop.turns]) == ("done", [None, "proven"])
    told = project.brief("turn-2") + loop.landed("seen1") + loop.landed("seen2")
    assert "the hidden check fails" in told
    assert not any(
        word in told + json.dumps(lx.unstructure(loop.turns))
        for word in ("the answer", "python unseen", str(hidden))
    )


def test_the_hidden_check_has_its_files_at_the_strict_level(project):
    (project.outside / "unseen.sh").write_text("test -f new")
    settings = {"hidden_check": f"sh {project.outside}/unseen.sh", "sandbox": True}

    assert judged(project, {}, {"new": ""}, "true", **settings).proof == "checked"


def test_a_hidden_file_that_is_in_git_is_refused(project):
    with pytest.raises(lx.LoopXError, match="is in git, so the agent can read it"):
        judged(
            project,
            {"unseen.py": SECRET},
            {"new": ""},
            "true",
            hidden_check="true",
            hidden_files=["unseen.py"],
        )
