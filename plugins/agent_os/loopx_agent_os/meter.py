"""Adds up what a run's requests used."""

from loopx_core import Usage

from .settings import AgentSettings
from .stream import Tokens


class Meter:
    """An attempt whose usage never arrived makes the figures lower bounds. DeepSeek reports no
    cost, so cost is known only when the owner has set prices."""

    def __init__(self, settings: AgentSettings) -> None:
        self._settings = settings
        self._counted: list[Tokens] = []
        self._exact = True

    def charge(self, tokens: Tokens | None) -> None:
        if tokens is None:
            self._exact = False
        else:
            self._counted.append(tokens)

    @property
    def usage(self) -> Usage:
        if not self._counted and not self._exact:
            return Usage()
        total = sum(each.prompt + each.completion for each in self._counted)
        cost = round(sum(map(self._cost, self._counted)), 9) if self._settings.priced else None
        return Usage(total, cost, self._exact, self._exact)

    def _cost(self, tokens: Tokens) -> float:
        prices = self._settings
        cached = min(tokens.cached, tokens.prompt)
        return (
            (tokens.prompt - cached) * prices.input_price
            + cached * (prices.cached_price or prices.input_price)
            + tokens.completion * prices.output_price
        ) / 1e6
