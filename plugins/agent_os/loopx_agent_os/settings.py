"""The runtime's settings."""

import attrs
from attrs.validators import ge

from loopx_core import JSON, Duration, RecordKind, Visibility

NAME = "agent-os"
"""Of the provider, its table of settings and its records."""

SESSIONS = RecordKind(
    "session/", dict[str, JSON], visibility=Visibility.PRIVATE, agents_may_write=True
)
"""The journal reads their fields, so that the provider's manifest need not import it."""


@attrs.frozen(kw_only=True)
class AgentSettings:
    """Caps and model options. The README says what each one does."""

    max_steps: int = attrs.field(default=12, validator=ge(1))
    cell_timeout: Duration = attrs.field(default=Duration(120), converter=Duration)
    output_chars: int = attrs.field(default=16_000, validator=ge(200))
    max_memory: int = attrs.field(default=0, validator=ge(0))
    max_disk: int = attrs.field(default=0, validator=ge(0))
    max_processes: int = attrs.field(default=0, validator=ge(0))
    context_tokens: int = attrs.field(default=1_000_000, validator=ge(1000))
    request_timeout: Duration = attrs.field(default=Duration(600), converter=Duration)
    retries: int = attrs.field(default=3, validator=ge(0))
    model: str = ""
    reasoning_effort: str = ""
    reply_tokens: int = attrs.field(default=0, validator=ge(0))
    input_price: float = attrs.field(default=0, validator=ge(0))
    cached_price: float = attrs.field(default=0, validator=ge(0))
    output_price: float = attrs.field(default=0, validator=ge(0))
    actions: tuple[str, ...] = ()
    approve: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()

    @property
    def limited(self) -> bool:
        return bool(self.max_memory or self.max_disk or self.max_processes)

    @property
    def priced(self) -> bool:
        return bool(self.input_price or self.output_price)
