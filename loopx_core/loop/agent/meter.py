"""Watching what a turn spends while it runs: to show it, and to stop the turn at the budget."""

import time

from loopx_core.loop.work.job import Job
from loopx_core.state.errors import Refused
from loopx_core.state.loop_operations import MeterTurn
from loopx_core.state.quota import Usage, room
from loopx_core.state.values import Turn

# Each write is evidence. So what is shown may lag by a tenth, for half a minute.
_GROWTH, _LONGEST_LAG = 1.1, 30.0


class Meter:
    """`spent` names the budget that the turn has used up, once it has."""

    def __init__(self, job: Job, turn: Turn) -> None:
        self._job, self._turn = job, turn
        self._charged, self._charged_at = Usage(), time.monotonic()
        self.spent = ""

    def share(self, setting: str) -> float | None:
        """This turn's part of what is left of a budget. The turns beside it need theirs."""
        job, left = self._job, self._left(setting)
        side_by_side = min(job.context.jobs, job.kernel.state().tally(job.goal).unfinished)
        return None if left is None else max(left, 0) / max(side_by_side, 1)

    def read(self, usage: Usage) -> None:
        """Take the turn's figures so far."""
        old = self._charged
        figures = {
            "max_tokens": (usage.tokens or 0, old.tokens or 0),
            "max_cost": (usage.cost_usd or 0, old.cost_usd or 0),
        }
        for setting, (now, before) in figures.items():
            if now and (left := self._left(setting)) is not None and now - before >= left:
                self.spent = f"{setting} = {getattr(self._job.settings, setting)}"
        is_old = time.monotonic() - self._charged_at > _LONGEST_LAG
        if any(now > before * (1 if is_old else _GROWTH) for now, before in figures.values()):
            self._charge(usage)

    def _left(self, setting: str) -> float | None:
        job = self._job
        if (budget := getattr(job.settings, setting)).amount is None:
            return None
        state = job.kernel.state()
        if budget.window is None:
            return room(setting, budget, [state.goal(job.goal).round_spent])
        turns = state.turns(job.goal, since=state.now - budget.window)
        return room(setting, budget, [turn.spend for turn in turns])

    def _charge(self, usage: Usage) -> None:
        metered = MeterTurn(self._turn.id, Usage(usage.tokens, usage.cost_usd, False, False))
        try:
            self._job.kernel.transact(lambda transaction: transaction.apply([metered]))
        except Refused:
            return  # Another worker has settled the turn, which will be interrupted.
        self._charged, self._charged_at = usage, time.monotonic()
