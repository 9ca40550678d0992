"""How a memory's record of outcomes weighs on its rank."""

import math

import attrs


@attrs.frozen
class Reward:
    """How often a memory was in the brief of a turn that passed its check, and one that failed."""

    credits: int = 0
    debits: int = 0

    def __add__(self, other: "Reward") -> "Reward":
        return Reward(self.credits + other.credits, self.debits + other.debits)

    @property
    def weight(self) -> float:
        """The factor on a memory's score: 1 when untried, and always between 0 and 1.27."""
        return self._hope() / Reward()._hope()

    def _hope(self) -> float:
        # The mean of a Beta posterior plus one standard deviation. The mean alone would let a
        # misleading memory stay for ever beside helpful ones, with its rivals never tried.
        trials = self.credits + self.debits + 2
        mean = (self.credits + 1) / trials
        return mean + math.sqrt(mean * (1 - mean) / (trials + 1))
