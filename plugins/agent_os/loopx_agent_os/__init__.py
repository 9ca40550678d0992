"""LoopX's own agent runtime: a model loop over one IPython kernel.

Everything that is not named here, or in `testing`, is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

# Every `loopx run` imports this package for the provider's manifest, so names load on first use.
_MODULES = {
    "actions": "Action Call action",
    "endpoint": "Endpoint",
    "events": "CellStarted Compacted Event Retry Text",
    "history": "Act ActStatus Ending",
    "output": "Cell CellStatus",
    "run": "Result",
    "session": "Agent AgentSession",
    "settings": "AgentSettings",
    "stream": "Fault",
}

if TYPE_CHECKING:
    from .actions import Action, Call, action
    from .endpoint import Endpoint
    from .events import CellStarted, Compacted, Event, Retry, Text
    from .history import Act, ActStatus, Ending
    from .output import Cell, CellStatus
    from .run import Result
    from .session import Agent, AgentSession
    from .settings import AgentSettings
    from .stream import Fault
else:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Act",
    "ActStatus",
    "Action",
    "Agent",
    "AgentSession",
    "AgentSettings",
    "Call",
    "Cell",
    "CellStarted",
    "CellStatus",
    "Compacted",
    "Ending",
    "Endpoint",
    "Event",
    "Fault",
    "Result",
    "Retry",
    "Text",
    "action",
]
