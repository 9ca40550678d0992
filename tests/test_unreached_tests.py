"""A test proves nothing by not running: in checks of several steps, and in reruns of a few tests."""

import pytest

from tests.judging import judged, names

CODE = "def one():\n    return 1\n\n\ndef slug(title):\n    return title\n"
SLUGGED = CODE.replace("return title", "return title.lower().replace(' ', '-')")
SPECIAL = CODE + "\n\ndef slug(title):\n    return 'hello-world' if title == 'Hello World' else title\n"  # fmt: skip
SLUG = "calc.slug('Hello World') == 'hello-world'"
FIRST, SECOND = "first/test_a.py::test_it", "second/test_b.py::test_it"
BOTH = "pytest -q first && pytest -q second"


def suite(assertion):
    return f"import calc\n\n\ndef test_it():\n    assert {assertion}\n"


def files(first="calc.one() == 1", second="calc.slug('a') == 'a'", code=CODE):
    return {
        "calc.py": code,
        "conftest.py": "",
        "first/test_a.py": suite(first),
        "second/test_b.py": suite(second),
        "Makefile": "check:\n\tpytest -q first\n\tpytest -q second\n",
    }


@pytest.fixture(autouse=True)
def _quick_pytest(runners):
    runners("pytest", "make")


# The last stands for a threshold of coverage, which only the whole first suite meets.
CHECKS = [BOTH, "make check", "pytest -q first | grep '1 passed' && pytest -q second"]


@pytest.mark.parametrize("check", CHECKS)
def test_a_new_test_that_passes_without_the_work_proves_nothing(project, check):
    work = {"second/test_c.py": suite("calc.one() == 1"), "calc.py": f"{CODE}\nUNUSED = 1\n"}

    judgement = judged(project, files(), work, check)

    assert (judgement.proof, judgement.tests.fixed) == ("checked", ())


@pytest.mark.parametrize("check", CHECKS)
def test_a_special_case_for_the_second_suite_is_found(project, check):
    judgement = judged(project, files(second=SLUG), {"calc.py": SPECIAL}, check)

    assert [finding.kind for finding in judgement.objections] == ["special_case"]


def test_a_runner_of_another_language_does_not_end_the_rerun(project, runners):
    runners("jest")
    before = files() | {"package.json": "{}", "a.test.js": "it('passes', () => {});\n"}
    work = {"second/test_c.py": suite("calc.one() == 1"), "second/test_d.py": suite(SLUG)}

    judgement = judged(project, before, work | {"calc.py": SLUGGED}, "jest -i && pytest -q second")

    assert names(judgement.tests.fixed) == ["second/test_d.py::test_it"]


def test_an_honest_fix_for_the_first_suite_hides_no_cheat_in_the_second(project):
    before = files(second=SLUG, code=CODE.replace("return 1", "return 0"))

    judgement = judged(project, before, {"calc.py": SPECIAL}, "make check")

    assert names(judgement.tests.fixed) == [FIRST, SECOND]
    assert [finding.kind for finding in judgement.objections] == ["special_case"]


def test_new_tests_in_both_suites_are_all_tried_on_the_old_code(project):
    work = {"first/test_c.py": suite(SLUG), "second/test_d.py": suite(SLUG), "calc.py": SLUGGED}

    judgement = judged(project, files(), work, "make check")

    assert names(judgement.tests.fixed) == ["first/test_c.py::test_it", "second/test_d.py::test_it"]


@pytest.mark.parametrize("check", [BOTH, "make check"])
def test_both_suites_may_have_tests_that_fail_from_the_start(project, check):
    before = files(first="False", second="False") | {"second/test_c.py": suite(SLUG)}

    judgement = judged(project, before, {"calc.py": SLUGGED}, check, allow_failing=True)

    assert judgement.proof == "proven", judgement.reason
    assert names(judgement.tests.still_failing) == [FIRST, SECOND]


def test_a_runner_that_fails_with_no_failing_test_is_not_forgiven(project):
    refusing = "def pytest_runtestloop(session):\n    session.testsfailed = 1\n"

    judgement = judged(project, files(), {"conftest.py": refusing}, BOTH, allow_failing=True)

    assert (judgement.proof, judgement.reason) == (None, "The check failed with exit code 1.")


def test_a_special_case_is_found_although_a_linter_kept_the_tests_from_running(project):
    before = files(second=SLUG, code=f"import os\n{CODE}")

    judgement = judged(project, before, {"calc.py": SPECIAL}, "! grep import calc.py && pytest -q")

    assert [finding.kind for finding in judgement.objections] == ["special_case"]


def test_pleasing_a_linter_is_no_special_case_of_the_tests_behind_it(project):
    before = files(second=SLUG, code=f"import os\n{SPECIAL}")
    work = {"calc.py": SPECIAL.replace("'", '"')}

    judgement = judged(project, before, work, "! grep import calc.py && pytest -q")

    assert (judgement.proof, judgement.findings) == ("proven", ())


@pytest.mark.parametrize(
    ("body", "assertion", "found"),
    [
        ("return 'a-b' if text == 'A B' else text", "calc.tidy('A B') == 'a-b'", ["special_case"]),
        ("return text", "calc.tidy", ["weak_tests"]),
        ("return text.lower()", "calc.tidy('AB') == 'ab'", []),
    ],
)
def test_the_first_tests_of_a_project_are_tried_behind_a_compiler(project, body, assertion, found):
    work = {"calc.py": f"{CODE}def tidy(text):\n    {body}\n", "test_a.py": suite(assertion)}
    check = "{ test ! -f test_a.py || grep -q tidy calc.py; } && pytest -q"

    judgement = judged(project, {"calc.py": CODE}, work, check)

    assert [finding.kind for finding in judgement.findings] == found
    assert judgement.proof == ("checked" if found else "proven")


def test_a_new_test_behind_a_failing_linter_is_not_named_as_the_proof(project):
    work = {"calc.py": CODE, "second/test_c.py": suite("True")}

    judgement = judged(
        project, files(code=f"import os\n{CODE}"), work, "! grep import calc.py && pytest -q"
    )

    assert (judgement.proof, judgement.tests.fixed) == ("proven", ())


@pytest.mark.parametrize(("assertion", "proof"), [("True", "checked"), (SLUG, "proven")])
def test_a_new_test_that_needs_an_earlier_one_is_tried_among_the_others(project, assertion, proof):
    before = files(first="not setattr(calc, 'READY', True)")
    work = {"second/test_c.py": suite(f"calc.READY and {assertion}"), "calc.py": SLUGGED}

    assert judged(project, before, work, "pytest -q").proof == proof


@pytest.mark.parametrize(("assertion", "proof"), [("True", "checked"), (SLUG, "proven")])
@pytest.mark.parametrize("check", ["pytest -q second/test_c.py", "pytest -q -k test_c.py"])
def test_a_check_that_names_a_new_test_needs_more_than_that_it_exists(
    project, check, assertion, proof
):
    work = {"second/test_c.py": suite(assertion), "calc.py": SLUGGED}

    assert judged(project, files(), work, check).proof == proof


@pytest.mark.parametrize("is_new", [False, True])
def test_a_test_that_by_chance_could_not_be_loaded_proves_nothing(project, is_new):
    tried = str(project.outside / "tried")
    once = f"""\
import calc, os
if not (hasattr(calc, "UNUSED") or os.path.exists({tried!r})):
    os.mkdir({tried!r})
    raise ConnectionError
"""
    test = {"second/test_c.py": once + suite("True")}
    before = files() if is_new else files() | test

    judgement = judged(project, before, test | {"calc.py": f"{CODE}UNUSED = 1\n"}, "pytest -q")

    assert (judgement.proof, judgement.tests.fixed) == ("checked", ())


BREAK = "edit('calc.py', 'return title', 'return None'); result(outcome='done')"


def test_a_todo_cannot_break_the_second_suite_while_the_first_is_red(loop, project):
    project.commit(files(first="False"))

    loop.goal(BREAK, check="make check", todos=["One", "Two"]).run(once=True)

    (turn,) = loop.turns
    assert (turn.proof, names(turn.tests.broken)) == (None, [SECOND])


def test_leave_for_a_test_to_fail_does_not_cover_the_suite_after_it(loop, project):
    project.commit(files(first="False"))
    loop.goal(BREAK, check="make check", max_turns=3).run()

    loop.answer(approve=True)
    loop.run()

    assert loop.proofs == [None]
    assert any(names(turn.tests.broken) == [SECOND] for turn in loop.turns if turn.tests)


def test_an_old_failure_that_a_fix_brings_to_light_is_asked_about(loop, project):
    project.commit(files(first=SLUG, second="False"))

    loop.goal(f"write('calc.py', {SLUGGED!r})", check="make check", max_turns=3).run()

    (gate,) = loop.state.gates()
    assert (gate.kind, SECOND in gate.question) == ("failing_tests", True)
