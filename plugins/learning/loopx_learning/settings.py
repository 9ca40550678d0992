"""The table `[learning]`."""

import attrs
from attrs.validators import ge, le, matches_re

from loopx_core import Budget, Duration, State

NAME = "learning"
PORT = 8643
NO_PRICES = "A cost budget cannot hold until you set agent-os.input_price and output_price."


@attrs.frozen(kw_only=True)
class LearningSettings:
    """The README says what each one does."""

    max_turns: Budget = Budget(200, 86400)
    max_tokens: Budget = Budget()
    max_cost: Budget = Budget()
    max_handoffs: int = attrs.field(default=3, validator=ge(0))
    jobs: int = attrs.field(default=3, validator=ge(1))
    worker_jobs: int = attrs.field(default=64, validator=ge(1))
    kernels: int = attrs.field(default=40, validator=ge(1))
    takeover: Duration = attrs.field(default=Duration(20), converter=Duration)
    url: str = attrs.field(
        default=f"http://127.0.0.1:{PORT}", validator=matches_re(r"https?://[^/\s]+/?")
    )
    retention: float = attrs.field(default=0.9, validator=[ge(0.7), le(0.99)])


def settings_of(state: State) -> LearningSettings:
    return state.settings().table(NAME, LearningSettings)


def has_prices(state: State) -> bool:
    """Whether the cost of a reply can be known."""
    from loopx_agent_os import AgentSettings

    return state.settings().table("agent-os", AgentSettings).priced
