"""What replies spend, held to the kernel's own rule for budgets. A reply is one turn.

Each learner has an account of their own, in their space, which pays for what they ask anywhere.
"""

from collections.abc import Iterator
from typing import Any

import attrs

from loopx_core import Budget, Kernel, Operation, Settings, Shortfall, Spend, State, shortfall

from ..people import learners
from ..settings import NAME, NO_PRICES, LearningSettings, has_prices, settings_of
from ..shelf import Shelf
from ..spaces import holder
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


def is_account(key: str) -> bool:
    return key.partition("/")[0] in (_CHARGES.name, _TOTAL.name)


def reserve(kernel: Kernel, reply: Reply) -> bool:
    """Count the turn before it runs, so that no crash makes it free. False if there is no room."""
    charge = _Charge(reply.started_at, reply.id, _RESERVED)

    def change(state: State) -> Iterator[Operation]:
        if not (_CHARGES.find(state, charge.id) or short(kernel)):
            yield _CHARGES.put(charge, charge.id)
            yield _TOTAL.put(spent(state) + _RESERVED)

    return bool(
        kernel.apply_transition(change).evidence or _CHARGES.find(kernel.state(), charge.id)
    )


def settle(kernel: Kernel, reply: Reply, used: Spend) -> None:
    """Add what the reply used, once."""
    charge = _Charge(reply.started_at, reply.id, _RESERVED + used)

    def change(state: State) -> Iterator[Operation]:
        yield _CHARGES.put(charge, charge.id)
        yield _TOTAL.put(spent(state) + used)

    kernel.apply_transition(change, key=f"charge/{charge.id}")


def budgets(kernel: Kernel) -> LearningSettings:
    """The settings, with what the owner has set for this learner."""
    own = learners.get(kernel, holder(kernel)).budgets
    changes: dict[str, Any] = {name: learners.budget(name, text) for name, text in own.items()}
    return attrs.evolve(settings_of(kernel.state()), **changes)


def short(kernel: Kernel, running: Spend | None = None) -> Shortfall | None:
    """The budget that forbids a new reply or, given what one has used, its next step."""
    return short_of(kernel.state(), budgets(kernel), running)


def short_of(state: State, own: LearningSettings, running: Spend | None = None) -> Shortfall | None:
    if own.max_cost.amount is not None and not has_prices(state):
        return Shortfall("max_cost", NO_PRICES, None)
    used = running or Spend()
    turns = own.max_turns if running is None else Budget()
    limits = Settings(max_turns=turns, max_tokens=own.max_tokens, max_cost=own.max_cost)

    def since(start: float) -> Iterator[tuple[float, Spend]]:
        yield state.now, used
        before = None
        while charges := _CHARGES.latest(state, limit=100, before=before):
            yield from ((charge.at, charge.spend) for charge in charges if charge.at > start)
            if charges[-1].at <= start:
                return
            before = charges[-1].id

    found = shortfall(limits, spent(state) + used, since, state.now)
    return found and found._replace(
        reason=found.reason.replace(found.setting, f"{NAME}.{found.setting}")
    )
