"""What turns spend, and whether a budget allows another."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from attrs import evolve, frozen

from loopx_core.state.settings import Settings
from loopx_core.state.units import Budget, Duration


@frozen
class Usage:
    """What one turn used. None is unknown; a figure that is not `exact` is a lower bound."""

    tokens: int | None = None
    cost_usd: float | None = None
    tokens_exact: bool = True
    cost_exact: bool = True

    def beyond(self, earlier: "Usage") -> "Usage":
        """What was used since `earlier`."""
        tokens = None if self.tokens is None else self.tokens - (earlier.tokens or 0)
        cost = None if self.cost_usd is None else self.cost_usd - (earlier.cost_usd or 0)
        return evolve(self, tokens=tokens, cost_usd=cost)

    def or_else(self, known: "Usage") -> "Usage":
        """With those figures of `known` that this lacks, as lower bounds."""
        usage = self
        if self.tokens is None and known.tokens is not None:
            usage = evolve(usage, tokens=known.tokens, tokens_exact=False)
        if self.cost_usd is None and known.cost_usd is not None:
            usage = evolve(usage, cost_usd=known.cost_usd, cost_exact=False)
        return usage


@frozen
class Spend:
    """A sum of turns. None is unknown; a figure that is not `exact` is a lower bound."""

    turns: int = 0
    tokens: int | None = None
    cost_usd: float | None = None
    seconds: float = 0.0
    tokens_exact: bool = True
    cost_exact: bool = True

    @classmethod
    def of(cls, spends: Iterable["Spend"]) -> "Spend":
        """The sum of many."""
        every = list(spends)
        ran = [s for s in every if s.seconds or s.tokens is not None or s.cost_usd is not None]
        tokens = [s.tokens for s in ran if s.tokens is not None]
        costs = [s.cost_usd for s in ran if s.cost_usd is not None]
        return cls(
            sum(s.turns for s in every),
            sum(tokens) if tokens else None,
            round(sum(costs), 9) if costs else None,
            round(sum(s.seconds for s in ran), 3),
            len(tokens) == len(ran) and all(s.tokens_exact for s in every),
            len(costs) == len(ran) and all(s.cost_exact for s in every),
        )

    def plus(self, usage: Usage, *, turns: int, seconds: float) -> "Spend":
        tokens, cost = usage.tokens, usage.cost_usd
        return Spend(
            self.turns + turns,
            self.tokens if tokens is None else (self.tokens or 0) + tokens,
            self.cost_usd if cost is None else round((self.cost_usd or 0) + cost, 9),
            round(self.seconds + seconds, 3),
            self.tokens_exact and usage.tokens_exact and tokens is not None,
            self.cost_exact and usage.cost_exact and cost is not None,
        )

    def so_far(self, usage: Usage) -> "Spend":
        """With more of a running turn's usage. Whether that is exact is known once it ends."""
        total = self.plus(usage, turns=0, seconds=0)
        return evolve(self, tokens=total.tokens, cost_usd=total.cost_usd)

    def __add__(self, other: "Spend") -> "Spend":
        if other == Spend(turns=other.turns):  # No agent ran, so nothing is unknown.
            return evolve(self, turns=self.turns + other.turns)
        usage = Usage(other.tokens, other.cost_usd, other.tokens_exact, other.cost_exact)
        return self.plus(usage, turns=other.turns, seconds=other.seconds)

    def __str__(self) -> str:
        parts = ["1 turn" if self.turns == 1 else f"{self.turns} turns"]
        if not (self.seconds or self.tokens or self.cost_usd):
            return parts[0]
        if self.seconds:
            parts.append(str(Duration(self.seconds)))
        if self.tokens is not None:
            parts.append(f"{'' if self.tokens_exact else 'at least '}{self.tokens:,} tokens")
        elif self.cost_usd is not None:
            parts.append("tokens unknown")
        if self.cost_usd is None:
            parts.append("cost unknown")
        else:
            digits = 4 if 0 < self.cost_usd < 0.1 else 2
            parts.append(f"{'' if self.cost_exact else 'at least '}${self.cost_usd:,.{digits}f}")
        return ", ".join(parts)


class Shortfall(NamedTuple):
    """A spent budget. A rolling one has room again at `until`."""

    setting: str
    reason: str
    until: float | None


_MEASURES = {
    "max_turns": "turns",
    "max_tokens": "tokens",
    "max_cost": "cost_usd",
    "max_time": "seconds",
}


def room(setting: str, budget: Budget, spends: Iterable[Spend]) -> float:
    """What these leave of a budget that has an amount. It is negative once they have overspent."""
    used: float = sum(getattr(spend, _MEASURES[setting]) or 0 for spend in spends)
    return (budget.amount or 0) - used


def shortfall(
    settings: Settings,
    spent: Spend,
    since: Callable[[float], Iterable[tuple[float, Spend]]],
    now: float,
) -> Shortfall | None:
    """The budget that forbids another turn, if any.

    `since(t)` gives the start and spend of each turn begun after `t`, newest first.
    """
    found = []
    for setting, measure in _MEASURES.items():
        budget = getattr(settings, setting)
        if budget.amount is None:
            continue
        reason = f"The budget {setting} = {budget} is spent."
        if budget.window is None or budget.amount == 0:
            if (getattr(spent, measure) or 0) >= budget.amount:
                return Shortfall(setting, reason, None)
            continue
        total = 0.0
        for started, spend in since(now - budget.window):
            total += getattr(spend, measure) or 0
            if total >= budget.amount:
                found.append(Shortfall(setting, reason, started + budget.window))
                break
    return max(found, key=lambda short: short.until or 0, default=None)
