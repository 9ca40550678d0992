import pytest
from loopx_reward_memory.rules.reach import Reach, reach_of
from loopx_reward_memory.rules.stance import contradicts, repeats

REACHES = {
    Reach.EVERYWHERE: [
        "Never break public API",
        "No new dependencies.",
        "This is wrong. Don’t add dependencies.",
        "Use httpx, not requests",
        "Public functions need docstrings",
        "Add a changelog entry",
        "Fine this once, but never commit generated files",
        "公共接口不要改动",
    ],
    Reach.RELATED_WORK: [
        "Rename parse_date to read_date",
        "Focus on the parser first",
        "Don't change that",
        "Add a test for empty input",
        "The importer is still broken on leap days",
        "Too heavy",
        "Why not the standard library?",
        "This never worked on Windows",
    ],
    Reach.ITS_GOAL: ["Skip the docs for now", "Don't publish yet"],
    Reach.NOWHERE: ["", "No.", "no, try again", "Never mind", "Keep going!"],
}


@pytest.mark.parametrize(("reach", "texts"), REACHES.items())
def test_wording_decides_how_far_a_remark_reaches(reach, texts):
    assert {text: reach_of(text) for text in texts} == dict.fromkeys(texts, reach)


@pytest.mark.parametrize(
    ("new", "old", "same"),
    [
        ("DON'T break the public API!", "Never break public API", True),
        ("I told you: do not add new deps", "Never add a dependency.", True),
        ("Prefer httpx over requests", "Use httpx instead of requests", True),
        ("Don't forget to update the changelog", "Always update the changelog", True),
        ("Never edit src/a.py", "Never edit src/b.py", False),
        ("Never edit tests", "Never edit tests without asking", False),
        ("Use requests, not httpx", "Use httpx, not requests", False),
        ("Run lint before tests", "Run tests before lint", False),
    ],
)
def test_a_repeat_asks_for_nothing_new(new, old, same):
    assert repeats(new, old) is same


@pytest.mark.parametrize(
    ("new", "old", "opposed"),
    [
        ("Use requests, not httpx", "Use httpx, never requests", True),
        ("Use spaces for indentation", "Use tabs for indentation", True),
        ("You may add dependencies now", "Never add dependencies", True),
        ("Never use mocks", "Use mocks for the network", True),
        ("Keep lines under 100 characters", "Keep lines under 80 characters", True),
        ("Use mocks for the network", "Never use mocks", False),
        ("Use fixtures for tests", "Use pytest for tests", False),
        ("Support Python 3", "Support Python 2", False),
        ("Use argparse, not click", "Always pin the click version", False),
        ("Never use tabs", "Never use spaces", False),
    ],
)
def test_a_contradiction_is_about_the_same_thing(new, old, opposed):
    assert contradicts(new, old) is opposed
