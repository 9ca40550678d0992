"""Reproducing test by test, with a real runner and the real judge."""

import pytest

from loopx_core import Finding, Manifest, Weight, run

from .shop import BODY, BUGGY, FIX, TITLE, agent, answer, fix, report

RUNNER = "python -m unittest discover -s tests"


def suite(**assertions):
    cases = "".join(
        f"    def test_{name}(self):\n        assert {each}\n\n"
        for name, each in assertions.items()
    )
    return (
        f"import unittest\nfrom cart import average_price\n\n\nclass T(unittest.TestCase):\n{cases}"
    )


TWO, EMPTY = "average_price([2, 4]) == 3", "average_price([]) == 0"
UNRELATED = suite(login="{}['user']").replace("from cart import average_price", "")
ENCODES_THE_BUG = "self.assertRaises(ZeroDivisionError, average_price, []) is None"
DONE = "result(outcome='done')"


def writes(text, path="tests/test_cart.py"):
    return f"write({path!r}, {text!r}); {DONE}"


ADDS_TEST = writes(suite(two=TWO, empty=EMPTY))


@pytest.fixture
def start(shop):
    shop.commit({"tests/test_cart.py": suite(two=TWO)})

    def start(*more, **scripts):
        _, _, *command = agent(shop, **{"reproduce": ADDS_TEST, **scripts})
        return fix(
            "start",
            report(shop, f"# {TITLE}\n\n{BODY}"),
            "--check",
            RUNNER,
            *command,
            *more,
            code=3,
        )

    return start


def the_one_gate(kernel):
    [gate] = kernel.state().gates()
    return gate.question + "\n" + "\n".join(each.text for each in gate.attachments)


def reasons(kernel):
    return [turn.reason for turn in reversed(kernel.state().turns())]


def test_an_unrelated_red_test_does_not_block_the_fix(shop, kernel, start):
    shop.commit({"tests/test_login.py": UNRELATED})
    found = start()
    assert (found["proof"], found["reproduction"]["tests"]) == (
        "proven",
        ["test_cart.T.test_empty"],
    )
    shown = the_one_gate(kernel)
    assert "still do: `test_login.T.test_login`" in shown
    reported, _, seen = shown.partition("The report says:")[2].partition("the test ended with:")
    assert ("ZeroDivisionError" in reported, "ZeroDivisionError" in seen) == (True, True)


def test_an_unrelated_red_test_is_no_reproduction(shop, kernel, start):
    shop.commit({"tests/test_login.py": UNRELATED})
    passing = writes(suite(two=TWO, one="average_price([1]) == 1"))
    assert start("--set", "issue_fix.attempts=1", reproduce=passing)["state"] == "not_reproduced"
    assert "No test of yours fails" in reasons(kernel)[0]


def test_a_test_that_is_red_already_is_a_reproduction_and_must_pass(shop, kernel, start):
    shop.commit(
        {"tests/test_cart.py": suite(two=TWO, empty=EMPTY), "tests/test_login.py": UNRELATED}
    )
    idle_first = f"write('notes.txt', 'Later.'); {DONE}\nif turn > 2:\n    {FIX}"
    found = start(reproduce=DONE, fix=idle_first)
    assert (found["proof"], len(reasons(kernel))) == ("proven", 3)
    assert "`test_cart.T.test_empty` failed already" in the_one_gate(kernel)


@pytest.mark.parametrize(
    "text",
    [
        "from cart import avrage_price\n",
        "def test_empty(:\n",
        suite(empty="avrage_price([]) == 0"),
        suite(empty="average_price(price=[]) == 0"),
    ],
    ids=["import", "syntax", "name", "argument"],
)
def test_a_fault_in_the_new_test_is_no_reproduction(kernel, start, text):
    found = start("--set", "issue_fix.attempts=1", reproduce=writes(text, "tests/test_empty.py"))
    assert (found["state"], found["reproduction"]) == ("not_reproduced", None)
    assert "reproduces nothing" in reasons(kernel)[0]


def test_another_failure_is_sent_back_once_and_then_proves_nothing(kernel, start):
    other = writes(suite(two=TWO, none="average_price(None) == 0"))
    assert start("--set", "issue_fix.approve_low_risk=true", reproduce=other)["proof"] == "checked"
    assert "may not be the reported bug" in reasons(kernel)[0]
    assert "the report shows ZeroDivisionError, and it fails with TypeError" in the_one_gate(kernel)


def test_an_old_test_that_encodes_the_bug_is_corrected_with_the_reproduction(shop, kernel, start):
    shop.commit({"tests/test_cart.py": suite(two=TWO, empty=ENCODES_THE_BUG)})
    assert (start()["proof"], len(reasons(kernel))) == ("proven", 2)
    assert f"-        assert {ENCODES_THE_BUG}" in the_one_gate(kernel)


def test_an_old_test_that_encodes_the_bug_is_corrected_with_the_fix(shop, kernel, start):
    shop.commit({"tests/test_cart.py": suite(old=ENCODES_THE_BUG)})
    found = start(
        "--set",
        "issue_fix.approve_low_risk=true",
        reproduce=writes(suite(old=ENCODES_THE_BUG, empty=EMPTY)),
        fix=f"{writes(suite(old='average_price([]) is not None', empty=EMPTY))}; {FIX}",
    )
    assert (found["state"], len(reasons(kernel))) == ("review", 2)
    assert "It needs its changes to existing tests." in the_one_gate(kernel)


@pytest.mark.parametrize(
    "bent", [suite(two=TWO, empty="True"), suite(two=TWO)], ids=["weakened", "removed"]
)
def test_the_reproducing_test_is_frozen(kernel, start, bent):
    script = f"if turn == 2:\n    {writes(bent)}\nelse:\n    {ADDS_TEST}; {FIX}"
    assert start(fix=script)["proof"] == "proven"
    assert "is frozen. Restore test_cart.T.test_empty" in reasons(kernel)[1]


def test_what_the_failing_test_runs_joins_the_leads(shop, start):
    cart = "import zed, unused\n" + BUGGY.replace("len(", "zed.n(")
    shop.commit(
        {"cart.py": cart, "zed.py": "def n(x):\n    return len(x)\n", "unused.py": "def f(): ...\n"}
    )
    assert sorted(start()["reproduction"]["executed"]) == ["cart.py", "zed.py"]
    assert "- `zed.py`: the failing test runs it" in shop.brief("turn-2").replace(" (`n`)", "")


def test_what_a_failing_node_test_runs_is_traced(shop, program):
    shop.commit(
        {
            "cart.js": "require('./unused'); exports.average = (prices) => prices[0].cents\n",
            "unused.js": "exports.f = () => 1\n",
        }
    )
    test = "require('node:test')('empty cart', () => { require('./cart').average([]) })\n"
    _, _, *command = agent(shop, reproduce=writes(test, "cart.test.js"))
    flags = ("--check", f"{program('node')} --test", *command, "--max-turns", "1")
    found = fix("start", report(shop, f"# {TITLE}"), *flags, code=4)
    assert found["reproduction"]["executed"] == ["cart.js"]


class Doubter:
    manifest = Manifest(api_version=1, summary="Doubts a revision")

    def verify(self, work):
        if b"# Turn" in work.file(work.commit, "cart.py"):
            yield Finding("odd", "This line is odd.", Weight.DOUBT, path="cart.py")


def test_a_doubt_about_a_revision_takes_the_proof_from_the_whole_fix(shop, kernel, start):
    found = start()
    assert found["proof"] == "proven"
    kernel.register("doubter", Doubter(), kind="verifier")
    answer(found["gate"], approve=False, text="Add a comment.")
    run(kernel)
    assert fix("resume", "bug", code=3)["proof"] == "checked"
