import pytest
from loopx_issue_fix.reports import Report
from loopx_issue_fix.symptoms import compare

CRASH = "An empty cart crashes in average_price\nZeroDivisionError: division by zero"
WRONG = "The average price of a cart is rounded down"
FILES = ("tests/test_cart.py", "test/cart.js", "cart_test.go")


def fit(text, failure, test="test_cart"):
    report = Report(name="bug", title=text.partition("\n")[0], text=text)
    return compare(report, failure, test, FILES).fit


def says(error, place="tests/test_cart.py"):
    kind = error.partition(":")[0]
    return f">       assert average_price([]) == 0\nE       {error}\n\n{place}:4: {kind}"


@pytest.mark.parametrize(
    ("report", "failure"),
    [
        (CRASH, says("ZeroDivisionError: division by zero", "cart.py")),
        (WRONG, says("AssertionError: assert 2 == 2.5")),
        (WRONG, "cart_test.go:9: averagePrice() = 2, want 2.5"),
        ("The cart crashes when empty", says("IndexError: out of range", "cart.py")),
        (
            "A cart panics\npanic: runtime error: integer divide by zero",
            "--- FAIL: TestCart\npanic: runtime error: integer divide by zero [recovered]",
        ),
        (
            "Cannot use the cart\nImportError: cannot import name 'Mapping' from 'collections'",
            says("ImportError: cannot import name 'Mapping' from 'collections' (/a/b.py)"),
        ),
        (
            "A cart has no total\nAttributeError: 'Cart' object has no attribute 'total'",
            says("AttributeError: 'Cart' object has no attribute 'total'"),
        ),
    ],
)
def test_the_reported_failure_is_recognised(report, failure):
    assert fit(report, failure) == "same"


@pytest.mark.parametrize("report", [CRASH, WRONG, f"{CRASH}\nImportError: no module named 'x'"])
@pytest.mark.parametrize(
    "failure",
    [
        says("ImportError: cannot import name 'avrage_price' from 'cart'"),
        says("ModuleNotFoundError: No module named 'kart'"),
        says("SyntaxError: '(' was never closed"),
        says("NameError: name 'avrage_price' is not defined"),
        says("AttributeError: module 'cart' has no attribute 'avrage'"),
        says("TypeError: average_price() got an unexpected keyword argument 'price'"),
        "def test_cart(kart):\nE       fixture 'kart' not found",
        "TypeError: cart.avrage is not a function\n    at Test.run (/w/test/cart.js:3:9)\n"
        "    at node:internal/runner.js:1:1",
        "./cart_test.go:9:2: undefined: avragePrice\nFAIL shop [build failed]",
        "error[E0425]: cannot find function `avrage` in this scope\n assert_eq!(avrage(), 0);",
    ],
)
def test_a_test_that_is_at_fault_reproduces_nothing(report, failure):
    assert fit(report, failure) == "unsound"


@pytest.mark.parametrize(
    ("report", "failure", "test"),
    [
        (CRASH, says("KeyError: 'price'", "cart.py"), "test_cart"),
        (CRASH, says("AssertionError: assert 1 == 2"), "test_cart"),
        (WRONG, says("KeyError: 'price'", "cart.py"), "test_cart"),
        (WRONG, "E   assert False\ntests/test_x.py:2: AssertionError", "test_x"),
        (CRASH, "E   ZeroDivisionError\ntests/test_x.py:2: ZeroDivisionError", "test_x"),
    ],
)
def test_another_failure_is_not_taken_for_it(report, failure, test):
    assert fit(report, failure, test) == "unclear"
