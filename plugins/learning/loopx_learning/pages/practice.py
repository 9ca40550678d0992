"""Exercises, flashcards, plans and progress."""

from collections.abc import Sequence

from loopx_workspace import Visit

from ..study import cards, exercises, mastery, mistakes, plans
from .frame import pages, render, whole

_ROWS = 20
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))
_PLOT_WIDTH, _PLOT_HEIGHT = 260, 80


@pages.post("/exercises/{number}/answer")
def answer(visit: Visit) -> object:
    given = visit.form.get("answer", "")
    solved = exercises.answer(visit.kernel, whole(visit.params["number"]), given).solved
    return visit.back("Right." if solved else "Not yet.")


@pages.post("/exercises/{number}/hint")
def hint(visit: Visit) -> object:
    exercises.hint(visit.kernel, whole(visit.params["number"]))
    return visit.back()


@pages.post("/exercises/{number}/solution")
def solution(visit: Visit) -> object:
    exercises.reveal(visit.kernel, whole(visit.params["number"]))
    return visit.back()


@pages.get("/cards")
def show_cards(visit: Visit) -> object:
    state, deck = visit.state, cards.by_due(visit.state)
    due = [card for card in deck if card.due_at <= state.now]
    after = {r: cards.reviewed(state, card, r).due_at for card in due[:1] for r in cards.RATINGS}
    return render(
        visit,
        "cards.html",
        due=due,
        later=[(card, _span(card.due_at - state.now)) for card in deck[len(due) :][:_ROWS]],
        more=len(deck) - len(due) - _ROWS,
        ratings={rating: _span(moment - state.now) for rating, moment in after.items()},
    )


@pages.post("/cards")
def add_card(visit: Visit) -> object:
    topic, front, back = (visit.form.get(name, "") for name in ("topic", "front", "back"))
    cards.add(visit.kernel, topic, front, back)
    return visit.back("Added.")


@pages.post("/cards/{card}/review")
def review(visit: Visit) -> object:
    rating, reviews = visit.form.get("rating", ""), whole(visit.form.get("reviews"))
    cards.review(visit.kernel, visit.params["card"], rating, reviews)
    return visit.back()


@pages.post("/cards/{card}/remove")
def remove_card(visit: Visit) -> object:
    cards.remove(visit.kernel, visit.params["card"])
    return visit.back("Removed.")


@pages.get("/progress")
def show_progress(visit: Visit) -> object:
    state, deck = visit.state, cards.by_due(visit.state)
    return render(
        visit,
        "progress.html",
        topics=[(topic, _points(topic.history)) for topic in mastery.topics(state)],
        due=[card for card in deck if card.due_at <= state.now],
        this_week=sum(0 < card.due_at - state.now <= 7 * 86400 for card in deck),
        mistakes=mistakes.MISTAKES.latest(state, limit=_ROWS),
        mistakes_made=mistakes.MISTAKES.last_number(state),
        plans=plans.plans(state),
    )


@pages.post("/steps/{step}")
def tick(visit: Visit) -> object:
    plans.tick(visit.kernel, visit.params["step"], visit.form.get("done") == "yes")
    return visit.back()


@pages.post("/plans/{plan}/archive")
def archive(visit: Visit) -> object:
    plans.archive(visit.kernel, visit.params["plan"])
    return visit.back("Archived.")


def _span(seconds: float) -> str:
    size, unit = next((each for each in _UNITS if seconds >= each[0] - 1), _UNITS[-1])
    return f"{max(round(seconds / size), 1)} {unit}"


def _points(history: Sequence[float]) -> list[tuple[float, float]]:
    step = _PLOT_WIDTH / (len(history) - 1)
    return [(round(n * step, 1), round(_PLOT_HEIGHT * (1 - y), 1)) for n, y in enumerate(history)]
