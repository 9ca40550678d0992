"""Outlasting a store that is unreachable for a while."""

import time
from collections.abc import Callable
from typing import TypeVar

from loopx_core.store.protocol import StoreUnavailable

T = TypeVar("T")

_PATIENCE = 60.0


def patiently(write: Callable[[], T]) -> T:
    """Call `write`, which must be safe to repeat, until the store takes it or a minute is up."""
    deadline, pause = time.monotonic() + _PATIENCE, 0.05
    while True:
        try:
            return write()
        except StoreUnavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(pause := min(pause * 2, 2))
