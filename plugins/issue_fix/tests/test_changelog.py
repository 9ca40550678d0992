import pytest
from loopx_issue_fix.changelog import habit_of

from .shop import FIX, agent, fix, report


def history(project, entry):
    for n in range(3):
        files = {"more.py": f"# {n}\n", "tests/data.txt": f"{n}\n"}
        head = project.commit(files | ({entry.format(n=n): f"- Mended {n}.\n"} if entry else {}))
    return head


@pytest.mark.parametrize(
    ("entry", "place"),
    [
        ("CHANGELOG.md", "CHANGELOG.md"),
        ("doc/whats-new.rst", "doc/whats-new.rst"),
        ("changelog/{n}.bugfix.rst", "changelog"),
        (".changeset/cats-{n}.md", ".changeset"),
        ("doc/whatsnew/fragments/{n}.bugfix", "doc/whatsnew"),
        ("history/store{n}.py", None),
        ("", None),
    ],
)
def test_the_habit_is_read_from_the_history(project, entry, place):
    habit = habit_of(project.root, history(project, entry))
    assert (habit and habit.place) == place


def test_the_agent_is_shown_the_habit_and_reminded_once(shop, kernel):
    history(shop, "CHANGELOG.md")
    assert fix("start", report(shop), *agent(shop), code=3)["state"] == "review"
    assert "+- Mended 2." in shop.brief("turn-2")
    assert "come with an entry in CHANGELOG.md" in shop.brief("turn-3")
    assert len(kernel.state().turns()) == 3


def test_a_fix_with_its_entry_goes_straight_through(shop, kernel):
    history(shop, "news/{n}.md")
    fix("start", report(shop), *agent(shop, fix=f"{FIX}; write('news/9.md', 'Mended.')"), code=3)
    assert len(kernel.state().turns()) == 2
