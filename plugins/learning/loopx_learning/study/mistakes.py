"""The log of mistakes: each missed exercise, and whatever an agent notices."""

from collections.abc import Iterator

import attrs

from loopx_core import Kernel, Operation, State

from ..shelf import Shelf, written_text
from .mastery import topic_name


@attrs.frozen(kw_only=True)
class Mistake:
    number: int
    at: float
    topic: str
    question: str
    given: str
    exercise: int = 0
    cause: str = ""


MISTAKES = Shelf("mistake", Mistake)


def logged(
    state: State, topic: str, question: str, given: str, *, exercise: int = 0, cause: str = ""
) -> Operation:
    number = MISTAKES.next_number(state)
    mistake = Mistake(
        number=number,
        at=state.now,
        topic=topic,
        question=question,
        given=given,
        exercise=exercise,
        cause=cause,
    )
    return MISTAKES.put(mistake, number)


def add(
    kernel: Kernel, topic: str, question: str, given: str, cause: str, key: str = ""
) -> Mistake:
    topic, question = topic_name(topic), written_text(question, "The question", 4000)
    given, cause = written_text(given, "The answer", 4000), written_text(cause, "The cause", 2000)
    return MISTAKES.change(kernel, lambda s: [logged(s, topic, question, given, cause=cause)], key)


def diagnose(kernel: Kernel, number: int, cause: str, key: str = "") -> None:
    cause = written_text(cause, "The cause", 2000)

    def change(state: State) -> Iterator[Operation]:
        yield MISTAKES.put(attrs.evolve(MISTAKES.get(state, number), cause=cause), number)

    kernel.apply_transition(change, key=key)
