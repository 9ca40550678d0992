"""How well each topic is known: a running average of results, in which the latest count most."""

from collections.abc import Iterator

import attrs

from loopx_core import Operation, State, digest_of

from ..shelf import Shelf, written_text

_WEIGHT = 0.3
_KEPT = 100


@attrs.frozen
class Topic:
    """`history` is the mastery, from 0 to 1, after each of the latest results."""

    name: str
    at: float
    results: int
    history: tuple[float, ...]

    @property
    def mastery(self) -> float:
        return self.history[-1]


_TOPICS = Shelf("topic", Topic)


def topic_name(text: str) -> str:
    return " ".join(written_text(text, "The topic", 60).split())


def topics(state: State) -> list[Topic]:
    """The latest practised first."""
    return sorted(_TOPICS.all(state), key=lambda topic: -topic.at)


def observe(state: State, name: str, result: float) -> Iterator[Operation]:
    """`result` is 1 for right, 0.5 for right with help, and 0 for wrong."""
    id = digest_of(name.casefold())[:16]
    old = _TOPICS.find(state, id) or Topic(name, 0, 0, (0.0,))
    mastery = round(old.mastery + _WEIGHT * (result - old.mastery), 4)
    history = (*old.history, mastery)[-_KEPT:]
    yield _TOPICS.put(Topic(old.name, state.now, old.results + 1, history), id)
