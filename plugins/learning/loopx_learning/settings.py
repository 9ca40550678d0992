"""The table `[learning]`."""

import attrs
from attrs.validators import ge, le

from loopx_core import Budget, State

NAME = "learning"


@attrs.frozen(kw_only=True)
class LearningSettings:
    """The README says what each one does."""

    max_turns: Budget = Budget(200, 86400)
    max_tokens: Budget = Budget()
    max_cost: Budget = Budget()
    max_handoffs: int = attrs.field(default=3, validator=ge(0))
    jobs: int = attrs.field(default=3, validator=ge(1))
    retention: float = attrs.field(default=0.9, validator=[ge(0.7), le(0.99)])


def settings_of(state: State) -> LearningSettings:
    return state.settings().table(NAME, LearningSettings)
