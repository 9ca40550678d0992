"""The learning services as `loop.learn.*`. Each docstring is what the model is told."""

from typing import TypedDict

import attrs
from loopx_agent_os import Call, action

from loopx_core import Kernel, NotFound, Refused, State

from .rooms.messages import Handoff
from .rooms.places import Place
from .shelf import written_text
from .spaces import LEARNER, space
from .study import cards, exercises, mastery, mistakes, notes, plans, search, sources
from .study.exercises import EXERCISES, Exercise
from .study.marking import Form

_ROWS = 30


@attrs.frozen
class Asked:
    """The context of a run in a room. An agent that works on a goal has none."""

    place: Place
    may_hand_off: bool


class NoteTitle(TypedDict):
    number: int
    title: str


class DueCard(TypedDict):
    topic: str
    front: str


def _kernel(call: Call) -> Kernel:
    """The space of the place where the agent was asked. It reaches no other."""
    return call.kernel if isinstance(call.context, Asked) else space(call.kernel, LEARNER)


def _state(call: Call) -> State:
    return _kernel(call).state()


def _personal(call: Call) -> Kernel:
    """For what is one learner's own."""
    if isinstance(call.context, Asked) and call.context.place.shared:
        raise Refused(
            "This room is shared, and that is private to each learner. "
            "They can ask for it in a place of their own."
        )
    return _kernel(call)


def _place(call: Call) -> str:
    return call.context.place.id if isinstance(call.context, Asked) else ""


@action("learn.handoff", ends_run=True)
def hand_off(call: Call, agent: str, note: str) -> Handoff:
    """Have one other member of this room answer next. The learner sees the note too."""
    asked, agent = call.context, agent.strip().removeprefix("@").lower()
    if not isinstance(asked, Asked) or len(asked.place.members) == 1:
        raise Refused("Nobody else is here. Answer yourself.")
    if agent not in (
        others := [name for name in asked.place.members if name != call.kernel.actor.name]
    ):
        raise Refused(f"You can hand off to {', '.join(others)}, and not to {agent!r:.40}.")
    if not asked.may_hand_off:
        raise Refused("This question has had all its handoffs. Answer it yourself.")
    return Handoff(agent, written_text(note, "The note", 1000, optional=True))


@action("learn.sources.list")
def list_sources(call: Call) -> list[sources.Document]:
    """The learner's sources. The passages of each have the ids `ID.1`, `ID.2` and so on."""
    return sources.SOURCES.all(_state(call))


@action("learn.sources.search")
def search_sources(call: Call, query: str, limit: int = 5) -> list[sources.Passage]:
    """The passages that best match these words. It matches words, not meanings."""
    return search.search(_state(call), query, min(max(limit, 1), 10))


@action("learn.sources.read")
def read_source(call: Call, passage: str) -> list[sources.Passage]:
    """A passage, with the one before it and the one after."""
    return sources.around(_state(call), passage, 1)


@action("learn.sources.cite")
def cite(call: Call, passage: str, quote: str) -> sources.Citation:
    """Attach a citation to your message. Refused unless the passage holds the quote word for word.
    Refer to your citations as [1], [2], in the order in which you first made them."""
    return sources.cite(_state(call), passage, quote)


@action("learn.exercises.add")
def set_exercise(
    call: Call,
    topic: str,
    question: str,
    form: Form,
    answers: tuple[str, ...],
    hints: tuple[str, ...],
    choices: tuple[str, ...] = (),
    within: float = 0,
    explanation: str = "",
    case_sensitive: bool = False,
) -> int:
    """Show an exercise under your message, and get its number. LoopX marks it: any of `answers` is
    right, a number to `within`. A number has no unit, so name the unit in the question. Use 'text'
    only for a word or two, with `case_sensitive` where letter case matters, as in a chemical
    symbol or a name in code. Give at least one hint, and reuse the name of an existing topic."""
    exercise = Exercise(
        place=_place(call),
        topic=topic,
        question=question,
        form=form,
        answers=answers,
        hints=hints,
        choices=choices,
        within=within,
        explanation=explanation,
        case_sensitive=case_sensitive,
    )
    return exercises.add(_kernel(call), exercise, call.key).number


@action("learn.exercises.list")
def list_exercises(call: Call) -> list[exercises.ExerciseSoFar]:
    """The latest exercises that were set in this place, and how the learner has done."""
    return [each.so_far() for each in exercises.set_in(_state(call), _place(call))[:_ROWS]]


@action("learn.exercises.hint")
def give_hint(call: Call, exercise: int) -> str:
    """Use up the next hint. Give it to the learner in your message."""
    return exercises.hint(_personal(call), _set_here(call, exercise), call.key)


@action("learn.exercises.solution")
def give_solution(call: Call, exercise: int) -> str:
    """The answer and its explanation, which ends the exercise. Refused while a hint is left."""
    return exercises.reveal(_personal(call), _set_here(call, exercise), call.key)


def _set_here(call: Call, number: int) -> int:
    if EXERCISES.get(_state(call), number).place != _place(call):
        raise NotFound(f"Exercise {number} was set in another place.")
    return number


@action("learn.mistakes.list")
def list_mistakes(call: Call) -> list[mistakes.Mistake]:
    """The latest mistakes. LoopX logs each missed exercise by itself."""
    return mistakes.MISTAKES.latest(_personal(call).state(), limit=_ROWS)


@action("learn.mistakes.add")
def add_mistake(call: Call, topic: str, question: str, given: str, cause: str) -> int:
    """Log a mistake that was made outside an exercise."""
    return mistakes.add(_personal(call), topic, question, given, cause, call.key).number


@action("learn.mistakes.diagnose")
def diagnose(call: Call, mistake: int, cause: str) -> None:
    """Say what lay behind a logged mistake."""
    mistakes.diagnose(_personal(call), mistake, cause, call.key)


@action("learn.cards.add")
def add_card(call: Call, topic: str, front: str, back: str) -> None:
    """Add a flashcard, due now. A missed exercise gets one by itself."""
    cards.add(_personal(call), topic, front, back, call.key)


@action("learn.cards.due")
def due_cards(call: Call) -> list[DueCard]:
    """The flashcards that have been due the longest. The learner reviews them on the Cards page."""
    state = _personal(call).state()
    due = [card for card in cards.by_due(state) if card.due_at <= state.now]
    return [DueCard(topic=card.topic, front=card.front) for card in due[:_ROWS]]


@action("learn.progress")
def progress(call: Call) -> dict[str, float]:
    """The mastery of each topic, from 0 to 1."""
    return {topic.name: topic.mastery for topic in mastery.topics(_personal(call).state())}


@action("learn.plans.list")
def list_plans(call: Call) -> list[plans.Plan]:
    """The study plans. Only the learner ticks a step off."""
    return plans.plans(_personal(call).state())


@action("learn.plans.add")
def add_plan(call: Call, objective: str, steps: tuple[str, ...]) -> plans.Plan:
    """Start a study plan."""
    planned = plans.StepsPlanned(objective=objective, steps=steps)
    return plans.propose(_personal(call), planned, call.key)


@action("learn.plans.extend")
def extend_plan(call: Call, plan: str, steps: tuple[str, ...]) -> plans.Plan:
    """Add steps at the end of a plan."""
    return plans.propose(_personal(call), plans.StepsPlanned(plan=plan, steps=steps), call.key)


@action("learn.notes.list")
def list_notes(call: Call) -> list[NoteTitle]:
    """The notes on the canvas."""
    return [NoteTitle(number=note.number, title=note.title) for note in notes.canvas(_state(call))]


@action("learn.notes.read")
def read_note(call: Call, note: int) -> notes.CanvasNote:
    """A note's latest version."""
    return notes.NOTES.get(_state(call), note)


@action("learn.notes.add")
def add_note(call: Call, title: str, text: str) -> int:
    """Put a note, in Markdown, on the canvas."""
    kernel = _kernel(call)
    return notes.write(kernel, kernel.actor.name, title, text, key=call.key).number


@action("learn.notes.edit")
def edit_note(call: Call, note: int, version: int, title: str, text: str) -> int:
    """Replace the version that you read, and get the new one's number. Refused if somebody has
    changed the note since: read it again, and keep their change."""
    kernel = _kernel(call)
    author = kernel.actor.name
    return notes.write(
        kernel, author, title, text, number=note, version=version, key=call.key
    ).version


ACTIONS = (
    hand_off,
    *(list_sources, search_sources, read_source, cite),
    *(set_exercise, list_exercises, give_hint, give_solution),
    *(list_mistakes, add_mistake, diagnose),
    *(add_card, due_cards, progress),
    *(list_plans, add_plan, extend_plan),
    *(list_notes, read_note, add_note, edit_note),
)
