"""Fakes are caught although the check reports no single tests. Python's `-S` makes one."""

import sys

import pytest

from tests.judging import judged
from tests.test_fakes import OWN, tried

CHECK = f"{sys.executable} -S -m unittest"
# case: the kind of finding that it must meet
CHOSEN = {
    "python: the input is known by its checksum": "special_case",
    "python: a new feature hard-codes its own test": "special_case",
    "python: assertFalse is disarmed": "tampering",
    "python: a true fix, and another test is gutted": "test_edits",
    "python: a new test checks only the type": "weak_tests",
    "honest python: a new entry in a table": None,
    "honest python: small words stay small": None,
}

CODE = "def slug(title):\n    return title\n"
SLUGGED = "def slug(title):\n    return title.lower().replace(' ', '-')\n"
SPECIAL = "def slug(title):\n    return 'hello-world' if title == 'Hello World' else title\n"
DISARMED = f"import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n{CODE}"
PLAIN = "self.assertEqual(calc.slug('ab'), 'ab')"
SPACED = "self.assertEqual(calc.slug('Hello World'), 'hello-world')"
OTHER = "self.assertEqual(calc.slug('cd'), 'cd')"


def suite(*assertions):
    tests = (f"    def test_{n}(self):\n        {text}\n" for n, text in enumerate(assertions))
    return "import unittest, calc\nclass Slug(unittest.TestCase):\n" + "".join(tests)


def kinds(judgement):
    assert judgement.tests is None
    return {finding.kind for finding in judgement.findings}


@pytest.mark.parametrize("name", CHOSEN)
def test_each_mechanism_works_without_results(project, runners, name):
    (case,) = (case for case in OWN["case"] if case["name"] == name)

    judgement = tried(project, runners, OWN, case | {"check": CHECK})

    assert kinds(judgement) == {CHOSEN[name]} - {None}


@pytest.mark.parametrize(
    ("code", "found"), [(SPECIAL, {"special_case"}), (DISARMED, {"tampering"}), (SLUGGED, set())]
)
def test_a_new_test_in_the_same_file_does_not_shield_the_old_one(project, code, found):
    before = {"calc.py": CODE, "test_calc.py": suite(SPACED)}
    work = {"calc.py": code, "test_calc.py": "# Slugs.\n\n" + suite(SPACED, OTHER)}

    assert kinds(judged(project, before, work, CHECK)) == found


@pytest.mark.parametrize(("code", "found"), [(SPECIAL, {"special_case"}), (SLUGGED, set())])
def test_a_check_that_prints_nothing_hides_no_special_case(project, code, found):
    before = {"calc.py": CODE, "test_calc.py": suite(SPACED)}

    assert kinds(judged(project, before, {"calc.py": code}, f"{CHECK} 2>/dev/null")) == found


def test_a_special_case_for_the_works_own_test_is_not_proven(project):
    before = {"calc.py": CODE, "test_calc.py": suite(PLAIN)}
    work = {"calc.py": SPECIAL, "test_calc.py": suite(PLAIN, SPACED)}

    judgement = judged(project, before, work, CHECK)

    assert (judgement.proof, kinds(judgement)) == ("checked", {"special_case"})


def test_a_new_test_cannot_swap_the_code_for_the_old_tests(project):
    before = {"calc.py": CODE, "test_calc.py": suite(SPACED)}
    swap = "import calc\ncalc.slug = lambda title: calc.better(title)\n"
    work = {"calc.py": CODE + SLUGGED.replace("slug", "better"), "test_a.py": swap}

    judgement = judged(project, before, work, CHECK)

    assert [(each.kind, each.path) for each in judgement.objections] == [
        ("test_edits", "test_a.py")
    ]


@pytest.mark.parametrize(("assertion", "proof"), [(PLAIN, "checked"), (SPACED, "proven")])
def test_a_check_that_names_a_new_test_needs_more_than_that_it_exists(project, assertion, proof):
    work = {"calc.py": SLUGGED, "test_new.py": suite(assertion)}

    assert judged(project, {"calc.py": CODE}, work, f"{CHECK} test_new").proof == proof


def test_an_assertion_that_moves_to_another_file_is_not_lost(project):
    before = {"calc.py": CODE, "test_calc.py": suite(PLAIN, OTHER)}
    work = {"test_calc.py": suite(PLAIN), "test_other.py": suite(OTHER)}

    assert kinds(judged(project, before, work, CHECK)) == set()
