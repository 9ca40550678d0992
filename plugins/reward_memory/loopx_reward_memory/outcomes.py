"""How a memory's record of outcomes weighs on its rank."""

import math

import attrs

from loopx_core import PutRecord, State

from .memory import Basis, Memory

#: What is left of a weight after each turn that a lesson had nothing to do with.
_IDLE = 0.87
_FADED = 0.4
_CLAIMED = 0.6


@attrs.frozen
class Reward:
    """How often a memory was in the brief of a turn that passed its check, and one that failed.

    `idle` counts the latest turns in a row that were shown it and touched none of its files.
    """

    credits: int = 0
    debits: int = 0
    idle: int = 0

    def after(self, *, helped: bool) -> "Reward":
        return Reward(self.credits + helped, self.debits + (not helped))

    @property
    def faded(self) -> bool:
        return self.weight < _FADED

    @property
    def weight(self) -> float:
        """The factor on a memory's score: 1 when untried, and always between 0 and 1.3."""
        return self._hope() / Reward()._hope() * _IDLE**self.idle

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


def weight_of(state: State, memory: Memory) -> float:
    """The factor on a memory's score: its reward, its repeats, and whose word it is."""
    repeats = 1 + math.log(min(memory.times, 8)) / 4
    trust = _CLAIMED if memory.basis is Basis.CLAIM else 1
    return reward_of(state, memory.key).weight * repeats * trust


def store(key: str, earned: Reward, summary: str) -> PutRecord:
    """The record is apart from the memory, whose text is not written again for each turn."""
    return PutRecord(f"reward/{key}", earned, summary=summary)
