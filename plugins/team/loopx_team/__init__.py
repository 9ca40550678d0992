"""Named agents for LoopX. The public API is the owner's conversation with the manager."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Citation", "Message", "Reply", "answer", "ask", "conversation", "post"]

if TYPE_CHECKING:
    from loopx_team.manager import answer, ask
    from loopx_team.messages import Citation, Message, Reply, conversation, post
else:
    # Every write imports this package for its hooks, which need none of these.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "manager" if name in ("answer", "ask") else "messages"
        return getattr(import_module(f"{__name__}.{module}"), name)
