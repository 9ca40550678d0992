"""How a memory's record of outcomes weighs on its rank."""

import math

import attrs

from loopx_core import PutRecord, State


@attrs.frozen
class Reward:
    """How often a memory was in the brief of a turn that passed its check, and one that failed."""

    credits: int = 0
    debits: int = 0

    @property
    def weight(self) -> float:
        """The factor on a memory's score: 1 when untried, and always between 0 and 1.3."""
        return self._hope() / Reward()._hope()

    def _hope(self) -> float:
        # The mean of a Beta posterior plus one standard deviation. The mean alone would let a
        # misleading memory stay for ever beside helpful ones, with its rivals never tried.
        trials = self.credits + self.debits + 2
        mean = (self.credits + 1) / trials
        return mean + math.sqrt(mean * (1 - mean) / (trials + 1))


def reward_of(state: State, key: str) -> Reward:
    """What the memory with this key has earned in this project."""
    record = state.record(f"reward/{key}")
    return Reward(**record.value) if record else Reward()


def settle(state: State, key: str, *, helped: bool, by: str) -> PutRecord:
    """Credit or debit a memory. The record is apart from the memory, whose text is written once."""
    old = reward_of(state, key)
    new = Reward(old.credits + helped, old.debits + (not helped))
    return PutRecord(f"reward/{key}", new, summary=f"{'credit' if helped else 'debit'} from {by}")
