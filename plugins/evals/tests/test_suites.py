"""Reading suites and baselines."""

import pytest
from loopx_evals.results import Results
from loopx_evals.suite import Suite

from loopx_core import LoopXError

HEAD = 'name = "s"\nversion = 1\n'
CASE = '[[case]]\nid = "a"\nprompt = """Say\nx."""\n'
EXPECT = 'expect.answer.contains = ["x"]\n'


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    text = HEAD + CASE + EXPECT + 'files."a.txt" = """1\n2"""\n'
    (tmp_path / "clean").write_bytes(text.encode())
    (tmp_path / "windows").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Suite.load(tmp_path / "windows") == Suite.load(tmp_path / "clean")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name = ", "not valid TOML"),
        (HEAD, "needs at least one case"),
        ("format = 2\n" + HEAD + CASE + EXPECT, "has format 2"),
        ('name = "s"\n' + CASE + EXPECT, "version: is required"),
        (HEAD + (CASE + EXPECT) * 2, "more than one case has the id 'a'"),
        (HEAD + CASE, "case a: it expects nothing"),
        (HEAD + CASE + "expect.tools = {}", "expect.tools checks nothing"),
        (HEAD + CASE + 'expect.answer.contain = ["x"]', "Did you mean 'contains'"),
        (HEAD + CASE + 'expect.answer.contains = "x"', "must be a list"),
        (HEAD + CASE + 'expect.answer.contains = [" "]', "matches anything"),
        (HEAD + CASE + 'expect.answer.matches = "("', "not a regular expression"),
        (HEAD + CASE + 'expect.completion.proof = "sure"', "case a: expect.completion.proof"),
        (HEAD + CASE + EXPECT + 'files.a.py = ""', "put quotes around"),
        (HEAD + CASE + EXPECT + 'files."../a" = ""', "not a path inside"),
        (HEAD + CASE + EXPECT + 'files.".git/config" = ""', "not a path inside"),
        (HEAD + CASE + EXPECT + "input.x = " + "[" * 200 + "]" * 200, "nested deeper"),
    ],
)
def test_a_bad_suite_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(LoopXError, match=cause):
        Suite.load(tmp_path / "suite.toml")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid JSON"),
        ('{"cases": [], "cases": []}', "comes twice"),
        ("[]", "holds no scores"),
        ('{"format": 9, "cases": []}', "has format 9"),
        ('{"format": 1, "cases": []}', "suite: is required"),
    ],
)
def test_a_bad_baseline_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "baseline.json").write_text(text)
    with pytest.raises(LoopXError, match=cause):
        Results.load(tmp_path / "baseline.json")
