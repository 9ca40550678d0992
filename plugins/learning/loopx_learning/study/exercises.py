"""Exercises. LoopX marks the answers, and gives the solution only after the hints."""

from collections.abc import Iterator
from functools import partial
from typing import Literal, TypedDict

import attrs

from loopx_core import Kernel, Operation, Refused, State

from ..shelf import Shelf, written_text
from ..spaces import holder
from . import cards, marking, mastery, mistakes
from .marking import Form

_MAX_ITEMS = 8
_RECENT = 300


class ExerciseSoFar(TypedDict):
    """What the learner can see of an exercise."""

    number: int
    state: Literal["open", "solved", "revealed"]
    topic: str
    question: str
    choices: list[str]
    hints_given: list[str]
    hints_left: int
    misses: list[str]


@attrs.frozen(kw_only=True)
class Exercise:
    """Any of `answers` is right. The first `hinted` hints have been given."""

    number: int = 0
    place: str = ""
    topic: str
    question: str
    form: Form
    answers: tuple[str, ...]
    hints: tuple[str, ...]
    choices: tuple[str, ...] = ()
    within: float = 0
    case_sensitive: bool = False
    explanation: str = ""
    hinted: int = 0
    misses: tuple[str, ...] = ()
    solved: bool = False
    revealed: bool = False

    @property
    def closed(self) -> bool:
        return self.solved or self.revealed

    @property
    def hints_left(self) -> int:
        return len(self.hints) - self.hinted

    @property
    def solution(self) -> str:
        return f"{self.answers[0]}\n\n{self.explanation}".strip()

    def accepts(self, given: str) -> bool:
        return any(self._matches(given, right) for right in self.answers)

    def _matches(self, given: str, right: str) -> bool:
        if self.form is Form.NUMBER:
            return marking.near(given, right, self.within)
        if self.form is Form.CHOICE:
            pick = partial(marking.choice, choices=self.choices, case_sensitive=self.case_sensitive)
            return pick(given) == pick(right)
        return marking.same(given, right, case_sensitive=self.case_sensitive)

    def so_far(self) -> ExerciseSoFar:
        return ExerciseSoFar(
            number=self.number,
            state="solved" if self.solved else "revealed" if self.revealed else "open",
            topic=self.topic,
            question=self.question,
            choices=list(self.choices),
            hints_given=list(self.hints[: self.hinted]),
            hints_left=self.hints_left,
            misses=list(self.misses),
        )


EXERCISES = Shelf("exercise", Exercise)
_COPIES = Shelf("copy", int)
"""The numbers of a learner's own copies of a shared room's exercises."""


def as_seen(own: State, room: State, number: int) -> Exercise | None:
    """An exercise of the space `room`, with this learner's tries."""
    if holder(room) != holder(own) and (copy := _COPIES.find(own, holder(room), number)):
        return attrs.evolve(EXERCISES.get(own, copy), number=number)
    return EXERCISES.find(room, number)


def own_number(own: Kernel, room: State, number: int) -> int:
    """Under which this learner works on it. Of a shared room's, that is a copy in their space."""
    if holder(room) == holder(own):
        return number
    exercise = EXERCISES.get(room, number)

    def change(state: State) -> Iterator[Operation]:
        if not _COPIES.find(state, holder(room), number):
            copy = EXERCISES.next_number(state)
            yield EXERCISES.put(attrs.evolve(exercise, number=copy), copy)
            yield _COPIES.put(copy, holder(room), number)

    own.apply_transition(change)
    return _COPIES.get(own.state(), holder(room), number)


def set_in(state: State, place: str) -> list[Exercise]:
    """A place's latest exercises, newest first."""
    return [each for each in EXERCISES.latest(state, limit=_RECENT) if each.place == place]


def add(kernel: Kernel, proposed: Exercise, key: str = "") -> Exercise:
    exercise = attrs.evolve(
        proposed,
        topic=mastery.topic_name(proposed.topic),
        question=written_text(proposed.question, "The question", 3000),
        answers=_items(proposed.answers, "answers", 1, 200),
        hints=_items(proposed.hints, "hints", 1, 1000),
        choices=_items(proposed.choices, "choices", 2 if proposed.form is Form.CHOICE else 0, 200),
        explanation=written_text(proposed.explanation, "The explanation", 3000, optional=True),
    )
    if exercise.choices and exercise.form is not Form.CHOICE:
        raise Refused("Only an exercise of the form 'choice' has choices.")
    if exercise.within < 0:
        raise Refused("`within` cannot be negative.")
    for each in (*exercise.answers, *exercise.choices):
        exercise.accepts(each)  # What cannot be marked is refused now, and not when it is answered.

    def change(state: State) -> Iterator[Operation]:
        number = EXERCISES.next_number(state)
        yield EXERCISES.put(attrs.evolve(exercise, number=number), number)

    return EXERCISES.change(kernel, change, key)


def answer(kernel: Kernel, number: int, given: str) -> Exercise:
    """A miss is logged, and the first one makes a flashcard that is due at once."""
    given = written_text(given, "The answer", 200)

    def change(state: State) -> Iterator[Operation]:
        exercise = _open(state, number)
        if exercise.accepts(given):
            helped = exercise.hinted or exercise.misses
            yield EXERCISES.put(attrs.evolve(exercise, solved=True), number)
            yield from mastery.observe(state, exercise.topic, 0.5 if helped else 1)
            return
        if given in exercise.misses:
            raise Refused("You have tried that answer already.")
        yield EXERCISES.put(attrs.evolve(exercise, misses=(*exercise.misses, given)), number)
        yield mistakes.logged(state, exercise.topic, exercise.question, given, exercise=number)
        yield from _not_known(state, exercise)

    return EXERCISES.change(kernel, change)


def hint(kernel: Kernel, number: int, key: str = "") -> str:
    def change(state: State) -> Iterator[Operation]:
        exercise = _open(state, number)
        if not exercise.hints_left:
            raise Refused("Every hint has been given. What is left is the solution.")
        yield EXERCISES.put(attrs.evolve(exercise, hinted=exercise.hinted + 1), number)

    hinted = EXERCISES.change(kernel, change, key)
    return hinted.hints[hinted.hinted - 1]


def reveal(kernel: Kernel, number: int, key: str = "") -> str:
    def change(state: State) -> Iterator[Operation]:
        exercise = EXERCISES.get(state, number)
        if not exercise.closed:
            if exercise.hints_left:
                raise Refused(f"Hints come before the answer: {exercise.hints_left} left to give.")
            yield from _not_known(state, exercise)
        yield EXERCISES.put(attrs.evolve(exercise, revealed=not exercise.solved), number)

    return EXERCISES.change(kernel, change, key).solution


def _open(state: State, number: int) -> Exercise:
    exercise = EXERCISES.get(state, number)
    if exercise.closed:
        raise Refused(f"Exercise {number} is finished.")
    return exercise


def _not_known(state: State, exercise: Exercise) -> Iterator[Operation]:
    """Once for an exercise, however many tries it takes."""
    if not exercise.misses:
        front = exercise.question + "\n" + "".join(f"\n• {each}" for each in exercise.choices)
        yield cards.due_now(state, exercise.topic, front.strip(), exercise.solution)
        yield from mastery.observe(state, exercise.topic, 0)


def _items(texts: tuple[str, ...], what: str, least: int, chars: int) -> tuple[str, ...]:
    if not least <= len(texts) <= _MAX_ITEMS:
        raise Refused(f"This exercise needs {least} to {_MAX_ITEMS} {what}, not {len(texts)}.")
    return tuple(written_text(text, f"One of the {what}", chars) for text in texts)
