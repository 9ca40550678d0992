"""Memory for LoopX: lessons, policies and documents, ranked by what worked."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Hit", "Kind", "forget", "recall", "remember", "reward"]

if TYPE_CHECKING:
    from .api import Hit, Kind, forget, recall, remember, reward
else:
    # Every write imports this package for its hooks, and most need nothing else of it.
    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(import_module(f"{__name__}.api"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
