"""What replies spend, held to the kernel's own rule for budgets. A reply is one turn."""

from collections.abc import Iterator

import attrs
from loopx_agent_os import AgentSettings

from loopx_core import Budget, Operation, Settings, Shortfall, Spend, State, shortfall

from ..settings import NAME, settings_of
from ..shelf import Shelf
from .queue import Reply


@attrs.frozen
class _Charge:
    at: float
    reply: str
    spend: Spend

    @property
    def id(self) -> str:
        return f"{self.at:017.6f}-{self.reply}"


_CHARGES = Shelf("charge", _Charge)
_TOTAL = Shelf("spent", Spend)
_RESERVED = Spend(turns=1)


def spent(state: State) -> Spend:
    return _TOTAL.find(state) or Spend()


def reserve(state: State, reply: Reply) -> Iterator[Operation]:
    """Count the turn before it runs, so that no crash can make it free."""
    charge = _Charge(reply.started_at, reply.id, _RESERVED)
    yield _CHARGES.put(charge, charge.id)
    yield _TOTAL.put(spent(state) + _RESERVED)


def settle(state: State, reply: Reply, used: Spend) -> Iterator[Operation]:
    charge = _Charge(reply.started_at, reply.id, _RESERVED + used)
    yield _CHARGES.put(charge, charge.id)
    yield _TOTAL.put(spent(state) + used)


def blind(state: State) -> str:
    """A warning, if there is a budget for cost and no way to know the cost."""
    priced = state.settings().table("agent-os", AgentSettings).priced
    if priced or settings_of(state).max_cost.amount is None:
        return ""
    return f"{NAME}.max_cost cannot hold until you set agent-os.input_price and output_price."


def short(state: State, running: Spend | None = None) -> Shortfall | None:
    """The budget that forbids a new reply or, given what one has used, its next step."""
    own, used = settings_of(state), running or Spend()
    turns = own.max_turns if running is None else Budget()
    budgets = Settings(max_turns=turns, max_tokens=own.max_tokens, max_cost=own.max_cost)

    def since(start: float) -> Iterator[tuple[float, Spend]]:
        yield state.now, used
        before = None
        while charges := _CHARGES.latest(state, limit=100, before=before):
            yield from ((charge.at, charge.spend) for charge in charges if charge.at > start)
            if charges[-1].at <= start:
                return
            before = charges[-1].id

    found = shortfall(budgets, spent(state) + used, since, state.now)
    return found and found._replace(
        reason=found.reason.replace(found.setting, f"{NAME}.{found.setting}")
    )
