"""The workspace's page: each goal's number by turn, with the cost of each gain."""

from collections.abc import Sequence

from attrs import frozen
from loopx_workspace import Access, Pages, Visit

from .records import STANDINGS, Attempt, Standing, latest_attempts
from .settings import NAME, Aim, aim_of
from .texts import fate, summary

_LEFT, _RIGHT, _TOP, _BOTTOM = 8, 620, 26, 206
_GOALS, _ATTEMPTS = 20, 200

pages = Pages("loopx_improve", capability=NAME)


@frozen
class Point:
    x: float
    y: float
    landed: bool
    label: str


@frozen
class Chart:
    """In the coordinates of the drawing. `line` is the path of the best number so far."""

    line: str
    points: list[Point]
    levels: list[tuple[float, str]]
    target: float | None


@pages.get("/", access=Access.VIEWER, menu="Numbers", icon="chart")
def show(visit: Visit) -> object:
    state, goals = visit.state, []
    standings = STANDINGS.all(state)
    newest = sorted(map(state.goal, standings), key=lambda goal: -goal.created_at)
    for goal in newest[:_GOALS]:
        if aim := aim_of(state.settings(goal.id)):
            standing, attempts = standings[goal.id], latest_attempts(state, goal.id, _ATTEMPTS)
            goals.append(
                {
                    "goal": goal,
                    "aim": aim,
                    "summary": summary(aim, standing),
                    "chart": chart(aim, standing, attempts),
                    "rows": [(each, fate(aim, each)) for each in reversed(attempts)],
                }
            )
    return visit.render("numbers.html", goals=goals, older=len(newest) - len(goals))


def chart(aim: Aim, standing: Standing, attempts: Sequence[Attempt]) -> Chart:
    given = [standing.start, aim.target, *(attempt.number for attempt in attempts)]
    numbers = [number for number in given if number is not None]
    low, high = min(numbers), max(numbers)

    def height(number: float) -> float:
        share = (number - low) / (high - low) if high > low else 0.5
        return round(_BOTTOM - share * (_BOTTOM - _TOP), 1)

    line, points = [f"M{_LEFT} {height(standing.start)}"], []
    for index, attempt in enumerate(attempts, 1):
        x = round(_LEFT + index / len(attempts) * (_RIGHT - _LEFT), 1)
        line.append(f"H{x} V{height(attempt.best)}")
        number = attempt.best if attempt.number is None else attempt.number
        points.append(
            Point(x, height(number), attempt.landed, f"{attempt.turn}: {fate(aim, attempt)}")
        )
    levels = [(height(number), aim.shown(number)) for number in dict.fromkeys((low, high))]
    return Chart(" ".join(line), points, levels, None if aim.target is None else height(aim.target))
