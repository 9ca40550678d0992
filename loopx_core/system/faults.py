"""Named points at which a test can kill the process, to show that recovery works from each."""

import os
from collections import Counter

POINTS = (
    "write.begun",
    "write.flushed",
    "write.committed",
    "turn.claimed",
    "turn.isolated",
    "turn.briefed",
    "turn.running",
    "turn.ran",
    "turn.snapshotted",
    "turn.checking",
    "turn.checked",
    "turn.settled",
    "turn.published",
    "merge.checked",
    "merge.applying",
    "merge.applied",
    "rewrite.prepared",
    "rewrite.recorded",
)
_ARMED, _, _NTH = os.environ.get("LOOPX_FAULT", "").partition(":")
_passed: Counter[str] = Counter()


def fault_point(name: str) -> None:
    """With `LOOPX_FAULT=name` or `name:N`, die by SIGKILL on the first or Nth pass."""
    if name == _ARMED:
        _passed[name] += 1
        if _passed[name] == int(_NTH or 1):
            os.kill(os.getpid(), 9)
