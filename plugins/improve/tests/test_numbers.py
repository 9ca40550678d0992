"""Numbers are read as tools print them, and noise is not taken for a gain."""

import random

import pytest
from loopx_improve.comparing import compare_noisy
from loopx_improve.numbers import Unreadable, read
from loopx_improve.settings import Aim

from loopx_core import Output


def number(text, **aim):
    return read(Aim(**aim), Output(0, text, "")).number


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("TOTAL    1204    157    87%\n", 87),
        ("1,204 errors", 1204),
        ("1\u202f204", 1204),
        ("1,204,000.5", 1204000.5),
        ("mean: 1.2e-3", 0.0012),
        ("\ufeff      12\r\n\r\n", 12),
        ("\x1b[31m7\x1b[0m", 7),
        ("delta −0.5", -0.5),
        ("score .75.", 0.75),
        ("3 errors in py311 and utf8", 3),
        ("12 errors\nDone, with info\n", 12),
        ("1, 2, 3", 3),
        ("took 0.125", 0.125),
    ],
)
def test_the_last_number_is_read(text, value):
    assert number(text) == pytest.approx(value)


@pytest.mark.parametrize(
    "text",
    [
        "1,5",
        "0,125",
        "1.204,5",
        "v 1.2.3",
        "12:30",
        "0m1.5s",
        "3/10",
        "0x10",
        "2026-01-02",
        "1e999",
    ],
)
def test_an_ambiguous_number_gets_a_message(text):
    with pytest.raises(Unreadable, match="could mean several numbers"):
        number(text)


@pytest.mark.parametrize("text", ["", "all good", "5 runs, mean NaN", "-inf"])
def test_no_number_is_no_number(text):
    with pytest.raises(Unreadable):
        number(text)


@pytest.mark.parametrize(("text", "value"), [("900 ms", 0.9), ("1.5s", 1.5), ("2 min", 120)])
def test_a_number_is_converted_to_the_unit_that_it_began_in(text, value):
    assert number(text, unit="s") == pytest.approx(value)


def test_a_unit_of_another_kind_is_refused():
    with pytest.raises(Unreadable, match="unit was s, and is now kB"):
        number("3 kB", unit="s")


@pytest.mark.parametrize(
    ("text", "value"),
    [("Found 1,204 errors in 3 files\r\n", 1204), ("Success: no issues in 9 files", 0)],
)
def test_a_pattern_picks_the_number(text, value):
    assert number(text, pattern=r"Found (\S+) error|^Success") == value


def test_a_key_picks_the_number_from_json():
    text = 'Running 2 cases\n{\n  "results": [{"mean": 1.5}], "count": 2\n}\n[2] done\n'

    assert number(text, key="results.0.mean") == 1.5
    with pytest.raises(Unreadable, match="no valid JSON with the key"):
        number(text, key="results.1.mean")


@pytest.mark.parametrize(("change", "least", "most"), [(0, 0, 19), (0.5, 0, 2), (-4, 990, 1000)])
def test_of_a_thousand_noisy_attempts_only_true_gains_land(change, least, most):
    chance = random.Random(1)

    def compare():
        return compare_noisy(
            Aim(), lambda: chance.gauss(10, 1), lambda: chance.gauss(10 + change, 1)
        )

    assert least <= sum(compare().is_gain for _ in range(1000)) <= most
