"""LoopX's own agent runtime: a model loop over one IPython kernel.

Everything that is not named here, or in `testing`, is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Every `loopx run` imports this package for the provider's manifest, so names load on first use.
_MODULES = {
    "actions": "Call action",
    "conversations": "Conversations",
    "endpoint": "Endpoint",
    "events": "CellStarted Compacted Event Retry Text",
    "history": "Ending",
    "output": "Cell CellStatus",
    "run": "Result",
    "session": "Agent AgentSession",
    "settings": "AgentSettings",
}

if TYPE_CHECKING:
    from .actions import Call, action
    from .conversations import Conversations
    from .endpoint import Endpoint
    from .events import CellStarted, Compacted, Event, Retry, Text
    from .history import Ending
    from .output import Cell, CellStatus
    from .run import Result
    from .session import Agent, AgentSession
    from .settings import AgentSettings
else:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Agent",
    "AgentSession",
    "AgentSettings",
    "Call",
    "Cell",
    "CellStarted",
    "CellStatus",
    "Compacted",
    "Conversations",
    "Ending",
    "Endpoint",
    "Event",
    "Result",
    "Retry",
    "Text",
    "action",
]
