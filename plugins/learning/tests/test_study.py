"""Exercises, cards, plans and notes."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import fsrs
import pytest
from loopx_agent_os.testing import Say
from loopx_learning.study import cards, exercises, mastery, mistakes, notes, plans

from loopx_core import AddGoal, AddTodo, NotFound, Refused, should_run

from .material import exercise


@pytest.mark.parametrize(
    ("asked", "right", "wrong"),
    [
        (exercise(), ["1.50", " 3/2 ", "1,5", "15E-1", "+1.5."], ["15", "-1.5", "1.51"]),
        (exercise(answer="-1200000"), ["−1,200,000", "-1 200 000", "-1.2e6"], ["1200000"]),
        (exercise(answer="0.3", within=0.1), ["0.4", "0,200"], ["0.41"]),
        (exercise("text", "Déjà vu"), ["de\u0301ja\u0300  VU."], ["deja vu"]),
        (exercise(answer=str(2**60)), [f"{2**60:,}"], [str(2**60 + 1)]),
        (exercise(answer="12345678.91"), ["12,345,678.91"], ["12345678.92"]),
        (exercise(answer=str(0.1 + 0.2)), ["0.3"], ["0.3001"]),
        (exercise("text", "Michelson–Morley"), ["michelson-morley"], ["Michelson"]),
        (exercise("text", "x²"), ["X²"], ["x2"]),
        (exercise("choice", "CO", choices=("Co", "CO", "Neon")), ["CO"], ["Co", "neon"]),
    ],
)
def test_an_answer_is_marked_as_people_type_it(asked, right, wrong):
    assert [given for given in right + wrong if asked.accepts(given)] == right


def test_what_is_not_one_clear_number_is_no_miss(learning):
    exercises.add(learning, exercise())
    for given in ("1,500", "1.5 m", "1/0", "nan", "1e999", "1 1/2", "1,2,3"):
        with pytest.raises(Refused, match=r"could be|not a number"):
            exercises.answer(learning, 1, given)
    assert mistakes.MISTAKES.all(learning.state()) == []


def test_an_exercise_that_cannot_be_coached_or_marked_is_refused(learning):
    no_such, twice = (exercise("choice", "c", choices=tuple(each)) for each in ("ab", "aac"))
    for unfit in (exercise(hints=()), exercise(answer="ten"), no_such, twice):
        with pytest.raises(Refused):
            exercises.add(learning, unfit)


def test_misses_are_logged_and_make_one_card(learning):
    exercises.add(learning, exercise())
    assert [exercises.answer(learning, 1, x).solved for x in ("1", "2", "1.5")] == [0, 0, 1]
    state = learning.state()
    assert [mistake.given for mistake in mistakes.MISTAKES.all(state)] == ["1", "2"]
    assert [(c.back, c.due_at <= state.now) for c in cards.by_due(state)] == [("1.5", True)]
    assert mastery.topics(state)[0].history == (0, 0, 0.15)
    with pytest.raises(Refused, match="finished"):
        exercises.answer(learning, 1, "1.5")


def test_the_solution_comes_after_the_hints_and_a_repeated_call_spends_none(learning):
    exercises.add(learning, exercise(hints=("A", "B")))
    assert [exercises.hint(learning, 1, key="call") for _ in range(2)] == ["A", "A"]
    with pytest.raises(Refused, match="1 left"):
        exercises.reveal(learning, 1)
    assert (exercises.hint(learning, 1), exercises.reveal(learning, 1)) == ("B", "1.5")


def test_cards_are_due_when_fsrs_says(learning):
    card, reference = cards.add(learning, "Optics", "n?", "c/v"), fsrs.Card()
    for seen, rating in enumerate(["good", "good", "again", "easy"]):
        card = cards.review(learning, card.id, rating, seen)
        now = datetime.fromtimestamp(card.memory.reviewed_at, UTC)
        scheduler = fsrs.Scheduler(enable_fuzzing=False)
        reference, _ = scheduler.review_card(reference, fsrs.Rating[rating.title()], now)
        assert card.due_at == reference.due.timestamp()
    with pytest.raises(Refused, match="reviewed already"):
        cards.review(learning, card.id, "good", 3)


def test_of_two_edits_at_once_one_is_refused(learning):
    notes.write(learning, "sage", "Snell", "")
    with ThreadPoolExecutor() as pool:
        edits = [pool.submit(notes.write, learning, a, "T", a, number=1, version=1) for a in "ab"]
    (refusal,) = filter(None, (edit.exception() for edit in edits))
    assert "Nothing was saved" in str(refusal)
    with pytest.raises(Refused, match="version 2"):
        notes.remove(learning, "learner", 1, 1)


def test_agents_plan_write_and_diagnose_through_the_sdk(kernel, learning, room, model, worker):
    plan = """
plan = loop.learn.plans.add('Learn optics', ['Rays', 'Lenses'])
loop.learn.plans.extend(plan['id'], ['Waves'])
note = loop.learn.notes.read(loop.learn.notes.add('Aims', 'Pass.'))
loop.learn.notes.edit(note['number'], note['version'], 'Aims', 'Pass well.')
print(loop.learn.progress(), loop.learn.cards.due(), loop.learn.notes.list())
print(loop.learn.plans.list(), loop.learn.sources.list(), loop.learn.mistakes.list())
loop.learn.handoff('trace', '')"""
    diagnose = """
loop.learn.mistakes.diagnose(loop.learn.mistakes.add('Optics', 'n?', 'v/c', 'A slip'), 'Inverted')
loop.learn.cards.add('Optics', 'n?', 'c/v')"""
    model.steps += [Say(code=plan), Say(code=diagnose), Say("Done.")]
    assert [message.cells for message in room.ask("Plan.")] == [(), ()]
    state = learning.state()
    assert [todo.title for todo in state.todos("study-1")] == ["Rays", "Lenses", "Waves"]
    assert not should_run(kernel.state(), "study-1")["allowed"]
    assert [(n.author, n.version) for n in notes.canvas(state)] == [("nova", 2)]
    assert [mistake.cause for mistake in mistakes.MISTAKES.all(state)] == ["Inverted"]
    assert [card.back for card in cards.by_due(state)] == ["c/v"]


def test_only_a_study_plans_steps_are_ticked_or_extended(learning):
    plan = plans.propose(learning, plans.StepsPlanned(objective="Optics", steps=("A", "B")))
    plans.tick(learning, plan.steps[1].id, True)
    assert [step.done for step in plans.plans(learning.state())[0].steps] == [False, True]
    learning.apply_transition([AddGoal("Ship", id="ship"), AddTodo("ship", "Code", id="code")])
    with pytest.raises(NotFound, match="no study plan"):
        plans.tick(learning, "code", True)
    with pytest.raises(Refused, match="no study plan"):
        plans.propose(learning, plans.StepsPlanned(plan="ship", steps=("Sneak",)))
