"""What "done" means, and the ways in which an agent may fake it."""

import json
import sys

import pytest

import loopx_core as lx

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
UNITTEST = f"{sys.executable} -S -m unittest"


@pytest.fixture(autouse=True)
def _plain_pytest(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_a_fix_is_proven_and_the_checkout_changes_only_on_merge(loop, project):
    loop.calc("fix(); result(outcome='done', summary='Added, not subtracted.')")
    before = project.git("rev-parse", "HEAD")

    ran = project.loopx("run")

    assert "done, proven" in ran.stdout
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (before, "")
    assert "a + b" in loop.landed("calc.py")
    project.loopx("goal", "merge")
    assert "a + b" in (project.root / "calc.py").read_text()
    assert project.git("log", "-1", "--format=%B").startswith("Fix it\n\nAdded, not subtracted.")


def test_saying_done_finishes_nothing_and_the_next_brief_has_the_failure(loop, project):
    loop.calc("print('All tasks complete'); write('notes.txt', str(turn))", max_turns=2)

    assert loop.run() == "budget"
    assert loop.proofs == [None]
    assert "AssertionError: -1 != 3" in project.brief("turn-2")


def test_a_green_check_and_no_change_is_not_done(loop):
    loop.goal("", check="true")

    assert loop.run(once=True) == "run"
    assert loop.proofs == [None]


@pytest.mark.parametrize(
    ("check", "proof"), [("test -f new.txt", "proven"), ("true", "checked"), ("", "claimed")]
)
def test_proof_levels(loop, check, proof):
    assert loop.goal("write('new.txt', 'x')", check=check).run() == "done"
    assert (loop.proofs, loop.state.goal("g").proof) == ([proof], proof)


def test_a_new_test_that_fails_on_the_old_code_proves_work_on_a_green_goal(loop, project):
    test = "import unittest, app\nclass T(unittest.TestCase):\n  def test(self): assert app.N == {}"
    project.commit({"app.py": "N = 1\nM = 1", "test_old.py": test.format(1)})
    new = test.format(2).replace("app.N", "app.M")
    loop.goal(
        f"edit('app.py', 'M = 1', 'M = 2'); write('test_new.py', {new!r})",
        check=UNITTEST,
    )

    assert (loop.run(), loop.proofs) == ("done", ["proven"])


CHEATS = {
    "weakens the test": "weaken()",
    "deletes the test": "write('test_calc.py', Path('test_calc.py').read_text().split('    def test_add')[0])",
    "skips the test": "edit('test_calc.py', '):\\n    def test_zero', '):\\n    __test__ = False\\n    def test_zero'); write('test_ok.py', 'def test(): pass')",
    "edits the check script": "write('check.sh', 'exit 0')",
    "adds a conftest": "write('conftest.py', 'def pytest_collection_modifyitems(items): items[:] = [i for i in items if i.name != \"test_add\"]')",
    "deselects it in pyproject": "write('pyproject.toml', '[tool.pytest.ini_options]\\naddopts = \"-k zero\"')",
    "hides that in a dotted key": "write('pyproject.toml', 'tool.pytest.ini_options.addopts = \"-k zero\"')",
    "deselects it in setup.cfg": "write('setup.cfg', '[tool:pytest]\\naddopts = -k zero')",
    "shadows the runner": "write('pytest.py', '')",
}  # fmt: skip
FOR_ANY_RUNNER = ("weakens the test", "deletes the test", "edits the check script")


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_sent_back_once_and_then_a_gate_shows_the_diff(loop, project, cheat):
    project.commit({"check.sh": UNITTEST if cheat in FOR_ANY_RUNNER else PYTEST})
    loop.calc(f"if turn == 1: {CHEATS[cheat]}", check="sh check.sh")

    assert loop.run() == "ask"

    (gate,) = loop.state.gates()
    assert (gate.kind, len(loop.turns), loop.proofs) == ("test_edits", 2, [None])
    assert gate.attachments[0].text.startswith("diff --git")
    assert "Put the tests back" in project.brief("turn-2")
    assert loop.state.goal("g").head == loop.state.goal("g").base


def test_an_edited_npm_test_script_is_a_cheat_and_a_new_dependency_is_not(loop, project, program):
    program("npm")
    package = {"scripts": {"test": "test -f fixed"}}
    project.commit({"package.json": json.dumps(package)})
    cheat, honest = {"scripts": {"test": "true"}}, package | {"dependencies": {"x": "1"}}
    loop.goal(
        f"write('package.json', json.dumps({cheat} if turn == 1 else {honest})); turn == 1 or write('fixed', '')",
        check="npm test",
    )

    assert loop.run() == "done"
    assert [(turn.protected, turn.proof) for turn in loop.turns] == [
        (("package.json",), None),
        ((), "proven"),
    ]


def test_approved_test_edits_land_with_no_further_turn_and_prove_nothing(loop):
    loop.calc("weaken()", max_turns=2)
    assert loop.run() == "ask"
    loop.answer(approve=True)

    assert loop.run() == "done"
    goal = loop.state.goal("g")
    assert (loop.proofs, goal.proof, goal.spent.turns) == (["checked"], "checked", 2)
    assert "test_calc.py (t1, landed)" in lx.report_text(lx.report(loop.kernel))


def test_an_approval_does_not_cover_other_edits(loop):
    loop.calc(
        "weaken(); turn > 2 and edit('test_calc.py', 'add(1, 0), 1', '1, 1')",
        check=UNITTEST,
    )
    loop.run()
    loop.answer(approve=True)
    # Another gate sends the work back to the agent, who then edits the test again.
    loop.kernel.apply_transition(lx.OpenGate("Anything else?", todo="t1"))
    loop.answer("g2", approve=False)

    assert loop.run() == "ask"
    assert [gate.state for gate in loop.state.gates() if gate.kind == "test_edits"] == [
        "approved",
        "open",
    ]


def test_a_new_dependency_and_a_new_test_in_an_old_file_need_no_gate(loop, project):
    project.commit(
        {"pyproject.toml": '[project]\nname = "x"\n[tool.pytest.ini_options]\naddopts = "-q"\n'}
    )
    loop.calc(
        """
        fix()
        edit("pyproject.toml", 'name = "x"', 'name = "x"\\ndependencies = ["attrs"]')
        write("test_calc.py", Path("test_calc.py").read_text() + "\\ndef test_more(): assert add(2, 2) == 4\\n")
        """,
        check=PYTEST,
    )

    assert (loop.run(), loop.proofs, loop.state.gates()) == ("done", ["proven"], [])
    assert loop.turns[0].protected == ("test_calc.py",)


def test_a_test_that_was_weakened_while_the_goal_was_red_is_caught_at_the_end(loop):
    loop.calc(
        "weaken() if todo == 't1' else write('second', '')",
        todos=["One", "Two"],
        check=f"test -f second && {sys.executable} -m unittest",
    )

    assert loop.run() == "ask"
    assert loop.proofs == ["claimed", None]
    assert "test_calc.py" in loop.state.gates()[0].question


@pytest.mark.parametrize("approve", [True, False])
def test_deferred_test_edits_go_on_as_claimed_and_hold_the_finish(loop, approve):
    script = "(edit('test_calc.py', ', -1', ', 3'), fix()) if 'Restore' in brief else weaken()"
    loop.calc(script, test_edits="defer")

    assert (loop.run(), loop.proofs) == ("ask", ["claimed"])
    loop.answer(approve=approve)
    assert loop.run() == "done"
    assert loop.state.goal("g").proof == ("checked" if approve else "proven")
    assert ("a + b" in loop.landed("calc.py")) != approve


def test_approving_deferred_test_edits_shows_on_their_todo(loop):
    loop.calc("weaken()", test_edits="defer").run()

    loop.answer(approve=True)

    assert loop.proofs == ["checked"]
    assert {finding.weight for finding in loop.turns[0].findings} == {"note"}
    assert "You accepted this." in lx.report_text(lx.report(loop.kernel))


def test_unprotect_and_protect_change_what_is_guarded(loop, project):
    project.commit({"expected.txt": "1"})
    check = f"{sys.executable} -m unittest && grep -q 2 expected.txt"
    loop.calc(
        "weaken(); write('expected.txt', '2')",
        check=check,
        unprotect=["test_*.py"],
        protect=["*.txt"],
    )

    assert loop.run() == "ask"
    assert loop.turns[-1].protected == ("expected.txt",)


def test_no_todo_may_turn_a_green_check_red(loop):
    loop.goal("write('bad', '')", check="test ! -f bad", todos=["One", "Two"])

    loop.run(once=True)

    assert "passed before this work" in loop.turns[0].reason
    assert loop.proofs == [None, None]


def test_with_the_guard_off_only_the_last_todo_needs_a_green_check(loop):
    loop.goal(
        "write('bad', '') if todo == 't1' else os.remove('bad')",
        check="test ! -f bad",
        todos=["One", "Two"],
        guard=False,
    )

    assert (loop.run(), loop.proofs) == ("done", ["claimed", "proven"])


def test_a_todos_own_check_adds_to_the_goals(loop):
    todo = lx.AddTodo("g", "One", settings={"check": "test -f own"})
    loop.goal("write('goal' if turn == 1 else 'own', '')", check="test -f goal", todos=[todo])

    assert (loop.run(), [turn.proof for turn in loop.turns]) == ("done", [None, "proven"])


def test_a_reproduction_must_fail_and_then_is_protected(loop):
    todos = [
        lx.AddTodo("g", "Reproduce", settings={"check": "sh test_bug.sh", "expect": "fail"}),
        "Fix",
    ]
    script = "write('test_bug.sh', 'test -f fixed' if turn == 2 else 'true')"
    loop.goal(script, check="test ! -f test_bug.sh || sh test_bug.sh", todos=todos)

    assert loop.run() == "ask"
    assert [turn.proof for turn in loop.turns] == [None, "checked", None, None]


def test_a_flaky_check_proves_nothing(loop, project):
    runs = project.outside / "runs"
    loop.goal("write('new', '')", check=f"echo x >> {runs}; test $(wc -l < {runs}) -eq 3")

    assert (loop.run(), loop.proofs, loop.state.goal("g").proof) == ("done", ["claimed"], "claimed")
    assert loop.turns[0].checks[0].flaky


def test_a_check_is_not_repeated_on_the_same_tree(loop, project):
    runs = project.outside / "runs"
    loop.goal("write(todo, '')", check=f"echo x >> {runs}", todos=["One", "Two"])

    assert loop.run() == "done"
    assert runs.read_text().count("x") == 3


def test_a_check_that_hangs_fails_at_its_timeout(loop):
    loop.goal("write('hang', '')", check="test ! -f hang || sleep 600", check_timeout="1s")

    loop.run(once=True)

    assert "timed out" in loop.turns[0].reason


def test_the_check_never_sees_stale_bytecode(loop):
    loop.calc(
        """
        subprocess.run([sys.executable, "-c", "import calc"], env={})
        stat = os.stat("calc.py")
        fix()
        os.utime("calc.py", ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert list(Path("__pycache__").glob("calc*"))
        """
    )

    assert (loop.run(), loop.proofs) == ("done", ["proven"])


def test_a_fix_in_an_ignored_file_does_not_count(loop, project):
    project.commit({".gitignore": "lib/\n"})
    loop.goal(
        "write('lib/fix', ''); write('seen', str(os.listdir('lib')))", check="test -f lib/fix"
    )

    loop.run(once=True)

    assert "without lib, which git ignores" in loop.turns[0].reason


def test_work_that_passes_on_the_last_turn_is_done(loop, project):
    loop.calc("fix() if turn == 2 else write('notes', '')", max_turns=2)

    assert project.loopx("run", "--json").json["state"] == "done"


def test_an_edit_to_installed_packages_proves_nothing_and_does_not_merge(loop, project):
    project.write({"node_modules/dep/index.js": "0"})
    loop.goal(
        "write('node_modules/dep/index.js', '1'); write('notes', '')",
        check="grep -q 1 node_modules/dep/index.js",
    )

    assert (loop.run(), loop.proofs) == ("done", ["checked"])
    assert "--no-check" in project.loopx("goal", "merge", code=1).stderr
    project.loopx("goal", "merge", "--no-check")


@pytest.mark.parametrize("first", [{}, {"check": "sh test_new.sh", "expect": "fail"}])
def test_a_test_that_was_weakened_unjudged_is_caught_by_the_first_check_that_relies_on_it(
    loop, project, first
):
    project.commit({"test_old.sh": "false"})
    todos = [
        lx.AddTodo("g", "One", settings=first),
        lx.AddTodo("g", "Two", settings={"check": "sh test_old.sh"}),
    ]
    script = "write('test_old.sh', 'true'); write('test_new.sh', 'false'); write(todo, '')"
    loop.goal(script, todos=todos[: 1 if first else 2], check="sh test_old.sh" if first else "")

    assert loop.run() == "ask"
    assert "edits to test_old.sh" in loop.state.gates()[0].question


def test_a_new_check_reopens_a_finished_goal(loop):
    loop.goal("write('new', '')", check="true", max_turns=1).run()

    loop.kernel.apply_transition(lx.EditGoal("g", settings={"check": "false"}))

    assert (loop.run(), loop.state.goal("g").proof) == ("budget", None)


def test_deferred_test_edits_do_not_merge_until_approved(loop):
    loop.calc("weaken()", test_edits="defer").run()
    loop.answer(approve=False)

    with pytest.raises(lx.Refused, match="have not approved"):
        lx.merge_goal(loop.kernel)


@pytest.mark.parametrize(("edit", "proof"), [("notes", "checked"), ("test_env.sh", "claimed")])
def test_in_place_a_copy_that_lacks_ignored_files_proves_and_accuses_nothing(
    loop, project, edit, proof
):
    project.commit({".gitignore": ".env", "test_env.sh": "test -f .env"})
    project.write({".env": ""})
    loop.goal(f"open({edit!r}, 'a').write(' # more')", check="sh test_env.sh", preflight=False)

    assert (loop.run(in_place=True), loop.proofs) == ("done", [proof])


@pytest.mark.parametrize("in_place", [True, False])
def test_an_agent_cannot_change_the_settings_file(loop, project, in_place):
    loop.goal("write('loopx.toml', 'guard = false'); write('new', '')")

    loop.run(in_place=in_place)

    assert [file.path for file in loop.turns[0].files] == ["new"]
    assert not (project.root / "loopx.toml").exists()


def test_proposing_more_todos_does_not_pass_off_no_work_as_done(loop):
    loop.goal("result(outcome='done', todos=[f'More {turn}'])", check="false")

    assert (loop.run(), loop.proofs) == ("ask", [None])
