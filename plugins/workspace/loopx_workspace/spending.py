"""A goal's spend against each of its budgets, as a figure and as a plot."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from loopx_core import Budget, Duration, Goal, Settings, Spend, State, Turn
from loopx_workspace.templating import money, short

_HEADROOM = 1.15


class Measure(NamedTuple):
    title: str
    setting: str
    field: str
    exact: str
    show: Callable[[float], str]

    def of(self, spend: Spend) -> float | None:
        amount: float | None = getattr(spend, self.field)
        return amount

    def is_exact(self, spend: Spend) -> bool:
        return not self.exact or getattr(spend, self.exact)


_MEASURES = (
    Measure("Turns", "max_turns", "turns", "", lambda turns: f"{turns:,.0f}"),
    Measure("Cost", "max_cost", "cost_usd", "cost_exact", money),
    Measure("Tokens", "max_tokens", "tokens", "tokens_exact", short),
    Measure("Time", "max_time", "seconds", "", lambda seconds: str(Duration(seconds))),
)


class Meter(NamedTuple):
    """What counts against a budget now: this round's spend, or that within a rolling window."""

    measure: Measure
    budget: Budget
    used: float | None
    exact: bool

    @property
    def figure(self) -> str:
        if self.used is None:
            return "unknown"
        return f"{'' if self.exact else '≥ '}{self.measure.show(self.used)}"

    @property
    def cap(self) -> str:
        if self.budget.amount is None:
            return ""
        window = f" per {Duration(self.budget.window)}" if self.budget.window else ""
        return self.measure.show(self.budget.amount) + window

    @property
    def share(self) -> float:
        if self.budget.amount is None:
            return 0
        return min(1, (self.used or 0) / self.budget.amount) if self.budget.amount else 1


def meters(state: State, goal: Goal, settings: Settings) -> list[Meter]:
    found = []
    for measure in _MEASURES:
        budget: Budget = getattr(settings, measure.setting)
        spends = [goal.round_spent]
        if budget.window:
            spends = [turn.spend for turn in state.turns(goal.id, since=state.now - budget.window)]
        known = [amount for spend in spends if (amount := measure.of(spend)) is not None]
        used = sum(known) if known or not any(spend.turns for spend in spends) else None
        found.append(Meter(measure, budget, used, all(map(measure.is_exact, spends))))
    return found


class Plot(NamedTuple):
    """`line` is an SVG path in a box of 100 by 100, and `cap` is the budget's height in it."""

    line: str
    cap: float | None
    since: float
    until: float


def plot(
    meter: Meter, turns: Sequence[tuple[Turn, Spend]], since: float, now: float
) -> Plot | None:
    """Steps up to the meter's figure. `turns` are the latest, newest first, and need not be all."""
    since = now - meter.budget.window if meter.budget.window else since
    counted = [(turn, spend) for turn, spend in turns if turn.started_at >= since]
    if not (counted and meter.used):
        return None
    start, end = counted[-1][0].started_at, max(turn.ended_at or now for turn, _ in counted)
    top = max(meter.used, meter.budget.amount or 0) * _HEADROOM

    def height(amount: float) -> float:
        return round(100 - 100 * max(amount, 0) / top, 2)

    total, steps = meter.used, []
    for turn, spend in counted:
        across = 2 + 96 * (turn.started_at - start) / max(end - start, 1e-3)
        steps.append(f"H{across:.2f}V{height(total)}")
        total -= meter.measure.of(spend) or 0
    cap = None if meter.budget.amount is None else height(meter.budget.amount)
    return Plot(f"M0 {height(total)}{''.join(reversed(steps))}H100", cap, start, end)
