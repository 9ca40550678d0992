"""Exercises, flashcards, plans and progress."""

from collections.abc import Sequence

from starlette.responses import Response

from loopx_core import Refused

from ..study import cards, exercises, mastery, mistakes, plans
from .frame import Seat, get, post, saved, whole

_ROWS = 20
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))
_PLOT_WIDTH, _PLOT_HEIGHT = 260, 80


def _exercise(seat: Seat) -> int:
    return exercises.own_number(seat.kernel, seat.room.state(), whole(seat.params["number"]))


@post("/exercises/{number}/answer", in_rooms=True)
def answer(seat: Seat) -> Response:
    given = seat.form.get("answer", "")
    solved = exercises.answer(seat.kernel, _exercise(seat), given).solved
    return seat.back("Right." if solved else "Not yet.")


@post("/exercises/{number}/hint", in_rooms=True)
def hint(seat: Seat) -> Response:
    exercises.hint(seat.kernel, _exercise(seat))
    return seat.back()


@post("/exercises/{number}/solution", in_rooms=True)
def solution(seat: Seat) -> Response:
    exercises.reveal(seat.kernel, _exercise(seat))
    return seat.back()


@get("/cards")
def show_cards(seat: Seat) -> Response:
    state, deck = seat.state, cards.by_due(seat.state)
    due = [card for card in deck if card.due_at <= state.now]
    after = {r: cards.reviewed(state, card, r).due_at for card in due[:1] for r in cards.RATINGS}
    first = whole(seat.query.get("skip"))
    return seat.render(
        "cards.html",
        due=due,
        listed=[(card, _span(card.due_at - state.now)) for card in deck[first : first + _ROWS]],
        total=len(deck),
        back=max(first - _ROWS, 0) if first else None,
        forward=first + _ROWS if first + _ROWS < len(deck) else None,
        ratings={rating: _span(moment - state.now) for rating, moment in after.items()},
    )


@post("/cards")
def add_card(seat: Seat) -> Response:
    topic, front, back = _card_typed(seat)
    known = cards.find(seat.state, front, back)
    if known and known.topic == mastery.topic_name(topic):
        raise Refused(f"You have that card already, under {known.topic}.")
    if known:
        cards.edit(seat.kernel, known.id, topic, front, back)
        return seat.back(f"You had that card under {known.topic}. It is now under {topic.strip()}.")
    cards.add(seat.kernel, topic, front, back)
    return seat.back("Added.")


@get("/cards/{card}")
def show_card(seat: Seat) -> Response:
    return seat.render("card.html", card=cards.CARDS.get(seat.state, seat.params["card"]))


@post("/cards/{card}")
def edit_card(seat: Seat) -> Response:
    changed = cards.edit(seat.kernel, seat.params["card"], *_card_typed(seat))
    return seat.redirect(seat.url("/cards"), saved(changed))


def _card_typed(seat: Seat) -> tuple[str, str, str]:
    return seat.form.get("topic", ""), seat.form.get("front", ""), seat.form.get("back", "")


@post("/cards/{card}/review")
def review(seat: Seat) -> Response:
    rating, reviews = seat.form.get("rating", ""), whole(seat.form.get("reviews"))
    cards.review(seat.kernel, seat.params["card"], rating, reviews)
    return seat.back()


@post("/cards/{card}/remove")
def remove_card(seat: Seat) -> Response:
    cards.remove(seat.kernel, seat.params["card"])
    return seat.redirect(seat.url("/cards"), "Removed.")


@get("/progress")
def show_progress(seat: Seat) -> Response:
    state, deck = seat.state, cards.by_due(seat.state)
    return seat.render(
        "progress.html",
        topics=[(topic, _points(topic.history)) for topic in mastery.topics(state)],
        due=[card for card in deck if card.due_at <= state.now],
        this_week=sum(0 < card.due_at - state.now <= 7 * 86400 for card in deck),
        mistakes=mistakes.MISTAKES.latest(state, limit=_ROWS),
        mistakes_made=mistakes.MISTAKES.last_number(state),
        plans=plans.plans(state),
    )


@post("/steps/{step}")
def tick(seat: Seat) -> Response:
    plans.tick(seat.kernel, seat.params["step"], seat.form.get("done") == "yes")
    return seat.back()


@post("/plans/{plan}/archive")
def archive(seat: Seat) -> Response:
    plans.archive(seat.kernel, seat.params["plan"])
    return seat.back("Archived.")


def _span(seconds: float) -> str:
    size, unit = next((each for each in _UNITS if seconds >= each[0] - 1), _UNITS[-1])
    return f"{max(round(seconds / size), 1)} {unit}"


def _points(history: Sequence[float]) -> list[tuple[float, float]]:
    step = _PLOT_WIDTH / (len(history) - 1)
    return [(round(n * step, 1), round(_PLOT_HEIGHT * (1 - y), 1)) for n, y in enumerate(history)]
