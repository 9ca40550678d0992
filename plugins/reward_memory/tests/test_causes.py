import pytest
from loopx_reward_memory.lessons.failure import cause_in


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("def test():\n>   assert f() == 2\nE   assert 1 == 2\n\nFAILED t.py\n", "assert 1 == 2"),
        ("Traceback (most recent call last):\n  raise KeyError(x)\nKeyError: 'a'", "KeyError: 'a'"),
        ("\x1b[31mTypeError: x is null\x1b[0m\r\n  at f (a.js:1)\r\n", "TypeError: x is null"),
        (
            "Compiling a\nerror[E0308]: mismatched types\n --> a.rs",
            "error[E0308]: mismatched types",
        ),
        ("--- FAIL: TestA\n  a_test.go:9: got 1, want 2\nFAIL", "a_test.go:9: got 1, want 2"),
        ("starting\n日付が違います\n\n", "日付が違います"),
        (
            "Failed example:\n    f()\nExpected:\n    2\nGot:\n    1\n*****\n1 items had failures:",
            "Expected: 2 Got: 1",
        ),
        ("", ""),
    ],
)
def test_the_line_that_names_the_cause_is_picked(output, cause):
    assert cause_in(output) == cause
