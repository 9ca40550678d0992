"""Telling a true gain from noise."""

from collections.abc import Callable, Sequence
from statistics import median

from attrs import frozen

from .settings import Aim

ROUNDS = 6
# With no true difference, 3 or fewer of the 36 pairs favour the old code in 7 of the 924 possible
# orders (the exact Mann-Whitney test). So chance alone lands under 1 attempt in 100.
_MOST_PAIRS_LOST = 3


@frozen
class Comparison:
    """The number before some work and after it, and whether that is a true gain."""

    old: float
    new: float
    is_gain: bool


def compare_steady(aim: Aim, old: float, new: float) -> Comparison:
    return Comparison(old, new, aim.gain(old, new) > 0)


def compare_noisy(
    aim: Aim, measure_old: Callable[[], float], measure_new: Callable[[], float]
) -> Comparison:
    """Measure both in turns, and stop as soon as a gain is out of reach.

    Each goes first in every other round, so that a machine that speeds up favours neither.
    """
    olds: list[float] = []
    news: list[float] = []
    sides = [(olds, measure_old), (news, measure_new)]
    for _ in range(ROUNDS):
        for numbers, measure in sides:
            numbers.append(measure())
        sides.reverse()
        if _pairs_lost(aim, olds, news) > _MOST_PAIRS_LOST:
            return Comparison(median(olds), median(news), is_gain=False)
    return Comparison(median(olds), median(news), is_gain=True)


def _pairs_lost(aim: Aim, olds: Sequence[float], news: Sequence[float]) -> int:
    return sum(aim.gain(old, new) <= 0 for old in olds for new in news)
