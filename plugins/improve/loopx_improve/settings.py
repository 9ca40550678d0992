"""What a goal measures, and where it is to get to."""

from enum import StrEnum

from attrs import frozen

from loopx_core import Settings

NAME = "improve"


class Better(StrEnum):
    LOWER = "lower"
    HIGHER = "higher"


@frozen(kw_only=True)
class Aim:
    """The table `[improve]` of a goal's settings. `loopx improve` fills it in."""

    measure: str = ""
    pattern: str = ""
    key: str = ""
    better: Better = Better.LOWER
    target: float | None = None
    patience: int = 5
    """How many attempts in a row may gain nothing before the goal stops."""
    jobs: int = 1
    noisy: bool = False
    unit: str = ""
    """What the measure printed after its number at the start. Later numbers are converted to it."""
    may_exit_1: bool = False
    """Whether exit code 1 is how the measure says that it found something, as linters do."""

    def gain(self, old: float, new: float) -> float:
        """By how much `new` is better. Negative for a loss."""
        return old - new if self.better is Better.LOWER else new - old

    def is_reached(self, number: float) -> bool:
        return self.target is not None and self.gain(self.target, number) >= 0

    def shown(self, number: float) -> str:
        digits = (
            f"{number:,.0f}" if number == round(number) or abs(number) >= 1e4 else f"{number:.4g}"
        )
        return f"{digits}{self.unit}" if self.unit in ("", "%") else f"{digits} {self.unit}"

    def __str__(self) -> str:
        if self.target is None:
            return f"{self.better} is better"
        return (
            f"{'at most' if self.better is Better.LOWER else 'at least'} {self.shown(self.target)}"
        )


def aim_of(settings: Settings) -> Aim | None:
    aim = settings.table(NAME, Aim)
    return aim if aim.measure else None
