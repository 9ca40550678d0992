"""What a run tells whoever watches it."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from loopx_core.state.values import Turn


class RunEventKind(StrEnum):
    """A turn is started, shows activity, is checked and is settled. A goal may be waiting."""

    STARTED = "started"
    ACTIVITY = "activity"
    CHECKING = "checking"
    SETTLED = "settled"
    WAITING = "waiting"
    NOTICE = "notice"


class RunEvent(NamedTuple):
    """`text` is one redacted line for a person. Events come from several threads."""

    kind: RunEventKind
    goal: str
    text: str
    turn: Turn | None = None


Listener: TypeAlias = Callable[[RunEvent], None]
