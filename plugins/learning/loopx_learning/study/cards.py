"""Flashcards, scheduled by FSRS."""

from collections.abc import Iterator
from datetime import UTC, datetime

import attrs
import fsrs

from loopx_core import DeleteRecord, Kernel, Operation, Refused, State, digest_of

from ..settings import settings_of
from ..shelf import Shelf, written_text
from . import mastery

RATINGS = {rating.name.lower(): rating for rating in fsrs.Rating}
_RESULTS = {"again": 0.0, "hard": 0.5, "good": 1.0, "easy": 1.0}


@attrs.frozen
class Memory:
    """What FSRS knows of a card, in fields of our own so that its format can change."""

    phase: int
    step: int | None
    stability: float | None
    difficulty: float | None
    reviewed_at: float


@attrs.frozen(kw_only=True)
class Flashcard:
    id: str
    topic: str
    front: str
    back: str
    due_at: float
    reviews: int = 0
    memory: Memory | None = None


CARDS = Shelf("card", Flashcard)


def due_now(state: State, topic: str, front: str, back: str) -> Operation:
    """One that exists keeps what FSRS has learnt of it."""
    id = _id(front, back)
    card = Flashcard(id=id, topic=topic, front=front, back=back, due_at=state.now)
    return CARDS.put(attrs.evolve(CARDS.find(state, id) or card, topic=topic, due_at=state.now), id)


def find(state: State, front: str, back: str) -> Flashcard | None:
    return CARDS.find(state, _id(*_sides(front, back)))


def add(kernel: Kernel, topic: str, front: str, back: str, key: str = "") -> Flashcard:
    topic, (front, back) = mastery.topic_name(topic), _sides(front, back)
    return CARDS.change(kernel, lambda state: [due_now(state, topic, front, back)], key)


def edit(kernel: Kernel, id: str, topic: str, front: str, back: str) -> bool:
    """The card keeps its schedule. False if it was like that already."""
    topic, (front, back) = mastery.topic_name(topic), _sides(front, back)

    def change(state: State) -> Iterator[Operation]:
        old = CARDS.get(state, id)
        new = attrs.evolve(old, id=_id(front, back), topic=topic, front=front, back=back)
        if new.id != id:
            if CARDS.find(state, new.id):
                raise Refused("Another card has that front and back. Remove one of the two.")
            yield DeleteRecord(CARDS.key(id))
        if new != old:
            yield CARDS.put(new, new.id)

    return bool(kernel.apply_transition(change).evidence)


def remove(kernel: Kernel, id: str) -> None:
    kernel.apply_transition(lambda state: [DeleteRecord(CARDS.key(CARDS.get(state, id).id))])


def _id(front: str, back: str) -> str:
    """A card is known by its two sides."""
    return digest_of(f"{front}\0{back}")[:16]


def _sides(front: str, back: str) -> tuple[str, str]:
    return written_text(front, "The front", 4000), written_text(back, "The back", 4000)


def by_due(state: State) -> list[Flashcard]:
    return sorted(CARDS.all(state), key=lambda card: card.due_at)


def review(kernel: Kernel, id: str, rating: str, reviews: int) -> Flashcard:
    """`reviews` is the count that the learner saw, so that two tabs cannot rate one showing."""
    if rating not in RATINGS:
        raise Refused(f"A rating is one of {', '.join(RATINGS)}, not {rating!r:.40}.")

    def change(state: State) -> Iterator[Operation]:
        card = CARDS.get(state, id)
        if card.reviews != reviews:
            raise Refused("That card has been reviewed already.")
        yield CARDS.put(reviewed(state, card, rating), id)
        yield from mastery.observe(state, card.topic, _RESULTS[rating])

    return CARDS.change(kernel, change)


def reviewed(state: State, card: Flashcard, rating: str) -> Flashcard:
    """The card after that rating, now. With no fuzz, the page can say what each rating will do."""
    scheduler = fsrs.Scheduler(desired_retention=settings_of(state).retention, enable_fuzzing=False)
    before = fsrs.Card(card_id=1, due=_moment(card.due_at))
    if known := card.memory:
        before.state, before.step = fsrs.State(known.phase), known.step
        before.stability, before.difficulty = known.stability, known.difficulty
        before.last_review = _moment(known.reviewed_at)
    after, _ = scheduler.review_card(before, RATINGS[rating], _moment(state.now))
    memory = Memory(after.state.value, after.step, after.stability, after.difficulty, state.now)
    return attrs.evolve(card, due_at=after.due.timestamp(), reviews=card.reviews + 1, memory=memory)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
