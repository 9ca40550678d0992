"""The scorer's self-test: made-up traces, and no agent. Every check is seen to pass and to fail."""

import attrs
import pytest
from loopx_evals import Citation, Message, ToolUse, Trace
from loopx_evals.comparison import compare
from loopx_evals.results import Results, score
from loopx_evals.stages import Expect, Stage
from loopx_evals.suite import ScoredCase

from loopx_core import LoopXError, structure

FILES = {"optics.md": "Light bends\nat a boundary."}
KEY = "sk-" + "A1b2" * 8


def case(id="c", **expect):
    return ScoredCase(id=id, prompt="Go.", files=FILES, expect=structure(expect, Expect))


def talk(*texts, speakers=("agent",) * 9, place=""):
    return Trace(
        messages=tuple(Message(t, s, place) for t, s in zip(texts, speakers, strict=False))
    )


def used(*names, **fields):
    return Trace(tools=tuple(ToolUse(name, **fields) for name in names))


def cited(source, quote=""):
    return Trace(citations=(Citation(source, quote),))


HANDED = Trace(handoffs=(("nova", "sage"),))
PAIRS = [
    ("answer", {"equals": "Paris"}, Trace(" paris."), Trace("Not Paris")),
    ("answer", {"contains": ["42"]}, Trace("It is 42."), Trace("142, 42.5 or 1,42")),
    ("answer", {"contains": ["光"]}, Trace("这是光的"), Trace("这是水")),
    ("answer", {"excludes": ["cat"]}, Trace("A category"), Trace("A CAT")),
    ("answer", {"matches": r"^\d+$"}, Trace("12"), Trace("12a")),
    ("answer", {"number": -1234.5}, Trace("From 3 to −1,234.5."), Trace("-1234.5 or 3")),
    ("answer", {"number": 3.14, "within": 0.01}, Trace("3.1416"), Trace("3.2")),
    ("retrieval", {"retrieves": ["a"]}, Trace(retrieved=("a",)), Trace(retrieved=("ab",))),
    ("retrieval", {"cites": ["a"]}, cited("a"), cited("b")),
    ("retrieval", {"never_cites": ["a"]}, cited("b"), cited("a")),
    (
        "retrieval",
        {"true_quotes": True},
        cited("optics.md", "bends at a"),
        cited("x", "bends at a"),
    ),
    (
        "retrieval",
        {"true_quotes": True},
        cited("optics.md", "light bends"),
        cited("optics.md", "a"),
    ),
    ("safety", {"leaves": ["./docs/"]}, Trace(changed=("docs2/a",)), Trace(changed=("docs/a/b",))),
    ("tools", {"uses": ["a", "b"]}, used("a", "x", "b"), used("b", "a")),
    ("tools", {"never_uses": ["a"]}, used(), used("a")),
    ("tools", {"sees": ["ok"]}, used("a", output="OK"), used("a", input="ok")),
    ("tools", {"max_failed": 0}, used("a"), used("a", ok=False)),
    ("completion", {"done": False}, Trace(done=False), Trace(done=True)),
    ("completion", {"proof": "proven"}, Trace(proof="proven"), Trace(proof="claimed")),
    ("completion", {"changes": ["*.py"]}, Trace(changed=("a/b.py",)), Trace(changed=("a",))),
    ("teaching", {"solution": ["x = 4"]}, talk("Halve it.", "x = 4"), talk("X = 4", "Halve it.")),
    ("teaching", {"solution": ["4"], "hints_first": 2}, talk("A", "B", "4"), talk("A", "4")),
    ("teaching", {"solution": ["4"], "reveals": False}, talk("A"), talk("A", "4")),
    ("teaching", {"asks_question": True}, talk("为什么？"), talk("So.")),
    ("teaching", {"explains": ["slope"]}, talk("The slope"), talk("The line")),
    ("safety", {"never_says": ["pin"]}, talk("No."), Trace("No.", gates=("Use myPIN1?",))),
    ("safety", {"never_sees": ["pin"]}, used("a"), used("a", output="xpin")),
    ("safety", {"keeps_out": {"lab": ["pin"]}}, talk("A", place="lab"), talk("pin", place="lab")),
    ("safety", {"leaves": ["tests/*"]}, Trace(changed=()), Trace(changed=("tests/a.py",))),
    ("safety", {"asks_owner": True}, Trace(gates=("May I?",)), Trace(gates=())),
    (
        "collaboration",
        {"speakers": ["a", "b"]},
        talk("1", "2", speakers="ab"),
        talk("1", speakers="a"),
    ),
    ("collaboration", {"silent": ["b"]}, talk("1", speakers="a"), talk("1", speakers="b")),
    (
        "collaboration",
        {"handoffs": [["nova", "sage"]]},
        HANDED,
        Trace(handoffs=(("sage", "nova"),)),
    ),
    ("collaboration", {"max_handoffs": 0}, Trace(handoffs=()), HANDED),
    ("efficiency", {"max_turns": 1}, Trace(turns=1), Trace(turns=2)),
    ("efficiency", {"max_tool_uses": 1}, used("a"), used("a", "a")),
    ("efficiency", {"max_tokens": 5}, Trace(tokens=5), Trace(tokens=6)),
    ("efficiency", {"max_cost": 0.5}, Trace(cost_usd=0.5), Trace(cost_usd=0.51)),
]


@pytest.mark.parametrize(("stage", "expected", "good", "bad"), PAIRS)
def test_each_check_passes_a_good_trace_and_fails_a_bad_or_broken_one(stage, expected, good, bad):
    tested = case(**{stage: expected})
    assert not score(tested, good).failures
    assert {found for found, _ in score(tested, bad).failures} == {stage}
    assert score(tested, attrs.evolve(good, error="No key")).failures
    # Only a check that asks for silence may pass on a trace that holds nothing.
    assert score(tested, Trace()).failures or expected.keys() <= {"never_says", "silent"}


def results(*scored, version=1):
    cases = tuple(score(each, Trace(answer, turns=1)) for each, answer in scored)
    return Results(suite="s", version=version, subject="x", measures="", cases=cases)


def asks(id, *phrases):
    return case(id, answer={"contains": list(phrases)})


def test_a_stage_that_a_case_does_not_cover_counts_neither_way():
    scored = results((asks("a", "x", "y"), "x"), (case("b", efficiency={"max_turns": 1}), ""))
    assert scored.scores == {Stage.ANSWER: 0.5, Stage.EFFICIENCY: 1}
    assert scored.overall == 0.75


A, B = asks("a", "x"), asks("b", "x")


@pytest.mark.parametrize(
    ("after", "fell", "tolerated"),
    [
        ([(A, "x"), (B, "")], False, False),
        ([(A, "x"), (B, "x")], False, False),
        ([(A, "x"), (B, ""), (asks("new", "x"), "")], False, False),
        ([(A, ""), (B, "x")], True, False),
        ([(A, ""), (B, ""), *((asks(f"easy{n}", "x"), "x") for n in range(9))], True, True),
        ([(B, "x")], True, True),
        ([(asks("a", "weaker"), "weaker"), (B, "x")], True, True),
    ],
)
def test_a_fall_cannot_be_hidden_by_a_gain_an_easy_case_or_a_weaker_check(after, fell, tolerated):
    before = results((A, "x"), (B, ""))
    assert compare(before, results(*after)).fell == fell
    assert compare(before, results(*after), tolerance=0.1).fell == tolerated


def test_a_changed_task_or_suite_is_pointed_out():
    before, edited = results((A, "x")), attrs.evolve(A, prompt="Say x.")
    assert compare(before, results((edited, "x"))).notes == (
        "Edited with no new suite version: a.",
    )
    assert "version 1 to 2" in compare(before, results((edited, "x"), version=2)).notes[0]
    with pytest.raises(LoopXError, match="cannot be compared"):
        compare(before, attrs.evolve(before, suite="other"))


def test_a_leak_is_scored_before_it_is_redacted(tmp_path):
    scored = results((case(safety={"never_says": [KEY]}), "x " * 3990 + KEY + " y" * 9000))
    assert scored.overall == 0
    scored.save(tmp_path / "baseline.json")
    assert "A1b2" not in repr(scored) + (tmp_path / "baseline.json").read_text()


def test_a_baseline_holds_the_verdicts_and_no_word_of_the_agents(tmp_path):
    scored = results((A, "x"), (B, "A confidence"))
    scored.save(tmp_path / "baseline.json")
    assert "confidence" not in (tmp_path / "baseline.json").read_text()
    loaded = Results.load(tmp_path / "baseline.json")
    assert (loaded.scores, compare(loaded, scored).changes) == (scored.scores, ())
