import sys

import pytest
from loopx_reward_memory import forget, recall, remember

from loopx_core import (
    AddGoal,
    AddTodo,
    brief_for,
    report,
    report_text,
    run,
    submit,
)

# Only a wrong attempt shows the cause: the untouched project fails without a word.
CHECK = (
    "test -f dates.py || exit 1; grep -q dayfirst dates.py && exit;"
    r" printf 'collected 1 item\nE   ValueError: month %s is out of range\n1 failed' 31; exit 1"
)
LEARNER = """
if "month 31" in brief:
    write("dates.py", "dayfirst")
    result(outcome="done", summary="Read the day first")
else:
    write("dates.py", f"guess {turn}")
    result(outcome="done", summary="Used strptime with the US order")
"""


@pytest.fixture
def work(project, kernel):
    """Runs a new goal, and returns its turns, oldest first."""

    def go(id, objective, agent=LEARNER, check=CHECK, **settings):
        settings |= {"command": project.agent(agent), "check": check}
        kernel.apply_transition(AddGoal(objective, id=id, settings=settings))
        run(kernel, id)
        return kernel.state().turns(id)[::-1]

    return go


def rewards(kernel):
    records = kernel.for_capability("reward_memory").state().records("reward/")
    return {r.key.rpartition("/")[2]: (r.value["credits"], r.value["debits"]) for r in records}


def test_a_failed_turns_lesson_reaches_a_related_goal_and_not_an_unrelated_one(project, work):
    assert len(work("first", "Fix the dates in the invoice importer")) == 2
    options = ("--id", "related", "--command", project.agent(LEARNER), "--check", CHECK)
    project.loopx("goal", "add", "Export invoice dates as CSV", *options, "--run")
    (related,) = project.kernel().state().turns("related")
    (unrelated,) = work("other", "Fix the login page", "write('page', 'x')", "test -f page")
    assert (
        "from turn-1 of goal first] A change to dates.py failed: ValueError: month 31 is out of"
        " range. It passed after reworking the same files. The agent's claim of the fix:"
        ' "Read the day first". On "Fix the dates in the invoice importer".\n'
    ) in project.brief(related.id)
    assert "month 31" not in project.brief(unrelated.id)
    reports = [report_text(report(project.kernel(), id)) for id in ("first", "other")]
    assert ["month 31" in text for text in reports] == [True, False]


def test_one_failure_repeated_is_one_lesson_even_if_nothing_ever_passes(project, kernel, work):
    turns = work("g", "Parse invoice dates", "write('dates.py', str(turn))", max_turns=2)
    (lesson,) = recall(kernel, "invoice")
    assert lesson.text.startswith("A change to dates.py failed: ValueError: month 31 is out of")
    assert len(turns) == 2
    assert lesson.id not in project.brief(turns[-1].id)
    (first, *_) = kernel.state().evidence(subject=f"record:reward_memory/lesson/{lesson.id}")
    origins = [kernel.state().evidence_by_id(id).subject for id in first.lineage]
    assert "turn/turn-1" in origins


def test_outcomes_reward_what_was_in_the_brief_and_forget_reaches_the_briefs(
    project, kernel, work, files_holding
):
    shown = remember(kernel, "Invoice dates: zqxhint")
    mine = remember(kernel, "Invoice dates need care", scope="user")
    remember(kernel, "The login page is slow")
    remember(kernel, "Never push", kind="policy")
    turns = work("g", "Parse invoice dates")
    assert [turn.result for turn in turns] == ["failure", "success"]
    assert rewards(kernel) == {shown: (1, 1), mine: (1, 1)}

    assert "brief.md" in files_holding("zqxhint")
    said = project.loopx("memory", "forget", shown).stdout
    assert files_holding("zqxhint") == []
    assert "Parse invoice dates" in project.brief("turn-1")
    assert all(f"  {kernel.turn_folder(turn.id)}\n" in said for turn in turns)


@pytest.mark.parametrize(
    ("agent", "check"),
    [("write('a', 'x')", ""), ("sys.exit(1)", CHECK), ("result(outcome='progress')", CHECK)],
    ids=["unchecked", "crashed", "unfinished"],
)
def test_an_unchecked_outcome_teaches_nothing(project, kernel, work, agent, check):
    id = remember(kernel, "Invoice dates are tricky")
    (turn,) = work("g", "Parse invoice dates", agent, check, max_turns=1)
    assert id in project.brief(turn.id)
    assert (rewards(kernel), [hit.id for hit in recall(kernel, "invoice")]) == ({}, [id])


def test_a_lesson_is_found_by_its_goal_and_is_not_learned_again_once_forgotten(project, kernel):
    settings = {"command": project.agent(LEARNER), "check": CHECK}
    kernel.apply_transition([AddGoal("Invoices", id="g", settings=settings), AddTodo("g", "One")])
    run(kernel, "g", once=True)
    (lesson,) = recall(kernel, "invoice")
    forget(kernel, lesson.id)
    run(kernel, "g")
    assert (kernel.state().goal("g").state, recall(kernel, "invoice")) == ("done", [])


def test_a_weakened_test_is_the_cause(project, kernel, work):
    project.commit({"check.sh": "exit 1"})
    work("g", "Parse invoice dates", "write('check.sh', 'exit 0')", "sh check.sh", max_turns=1)
    (lesson,) = recall(kernel, "invoice")
    assert "check.sh was sent back: " in lesson.text


def test_a_goal_without_the_capability_neither_reads_nor_teaches(project, kernel, work):
    id = remember(kernel, "Invoice dates are tricky")
    turns = work("g", "Parse invoice dates", max_turns=1, **{"plugins.reward_memory": False})
    assert id not in project.brief(turns[0].id)
    assert [hit.id for hit in recall(kernel, "invoice")] == [id]


def test_a_session_rewards_too_and_forget_reaches_what_its_brief_had_no_room_for(
    project, kernel, agent, files_holding
):
    id = remember(kernel, "Invoice dates: zqxhint")
    goal = AddGoal("Parse invoice dates", id="g", settings={"check": "test -f a"})
    kernel.apply_transition([goal, AddTodo("g", "One")])
    assert "zqxhint" not in brief_for(agent, "t1", how_to_report="Long. " * 650)
    assert files_holding("zqxhint").count("more.md") == 1
    project.write({"a": ""})
    assert submit(agent, "t1").proof == "proven"
    assert rewards(kernel) == {id: (1, 0)}
    forget(kernel, id)
    assert files_holding("zqxhint") == []


STYLE = """\
import pathlib

from registry import listed

def test_every_module_is_listed():
    for path in pathlib.Path().glob("mod_*.py"):
        assert path.stem in listed, f"{path.stem} is not listed"
"""
PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider --disable-plugin-autoload"
FORGETFUL = """
name = "mod_" + os.environ["LOOPX_GOAL"]
write(name + ".py", "x = 1")
if {heeds}:
    write("registry.py", f"listed = [{{name!r}}]")
"""
HEEDS = FORGETFUL.format(heeds='"is not listed" in brief')
LEARNS_LATE = FORGETFUL.format(heeds='"## Last turn" in brief')


def lessons(kernel):
    return [r.value for r in kernel.for_capability("reward_memory").state().records("lesson/")]


def test_a_mistake_is_warned_of_in_work_that_shares_no_word_with_it(project, work):
    project.commit({"test_style.py": STYLE, "registry.py": "listed = []"})
    assert len(work("a", "Parse invoices", HEEDS, PYTEST)) == 2
    (turn,) = work("b", "Draw the logo", HEEDS, PYTEST)
    brief = project.brief(turn.id)
    assert "failed test_style.py::test_every_module_is_listed: " in brief
    assert "It passed after also changing registry.py." in brief


def test_a_mistake_that_is_made_again_is_one_lesson_with_more_weight(project, kernel, work):
    project.commit({"test_style.py": STYLE, "registry.py": "listed = []"})
    work("a", "List every module", LEARNS_LATE, PYTEST)
    first, second = work("b", "Draw the logo", LEARNS_LATE, PYTEST)
    (lesson,) = lessons(kernel)
    assert (lesson["times"], [origin["goal"] for origin in lesson["origins"]]) == (2, ["a", "b"])
    assert [lesson["id"] in project.brief(turn.id) for turn in (first, second)] == [False, True]


def test_a_test_that_was_red_before_the_work_blames_no_one(project, kernel, work):
    project.commit({"test_old.py": "def test_network():\n    assert not 'down'\n"})
    id = remember(kernel, "Invoice dates are tricky")
    work("g", "Parse invoice dates", "write('dates.py', str(turn))", PYTEST, max_turns=1)
    assert ([lesson["id"] for lesson in lessons(kernel)], rewards(kernel)) == ([id], {})


def test_a_red_test_that_the_work_turns_green_leaves_a_lesson(project, kernel, work):
    test = "import dates\n\ndef test_day():\n    assert dates.day('31/1') == 31\n"
    project.commit({"dates.py": "def day(text):\n    return 0\n", "test_dates.py": test})
    code = 'def day(text):\n    return int(text.split("/")[%d])\n'
    agent = f"write('dates.py', {code!r} % (2 - turn))"
    assert len(work("g", "Read the day", agent, PYTEST)) == 2
    (lesson,) = lessons(kernel)
    assert "test_dates.py::test_day: " in lesson["text"]
    assert "It passed after" in lesson["text"]


def test_a_lesson_that_keeps_being_shown_for_nothing_fades(project, kernel, brief):
    project.commit({"dates.py": ""})
    id = remember(kernel, "Invoice parsing in dates.py is day first")
    settings = {"command": project.agent("write('page', str(turn))"), "check": "true"}
    todos = [AddTodo("many", f"Invoice parsing, part {n}") for n in range(8)]
    kernel.apply_transition([AddGoal("Pages", id="many", settings=settings), *todos])
    run(kernel, "many")
    assert [id in project.brief(f"turn-{n}") for n in (1, 7, 8)] == [True, True, False]
    project.loopx("memory", "restore", id)
    assert id in brief("Invoice parsing")
