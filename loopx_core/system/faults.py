"""Named points at which a test can kill the process, to show that recovery works from each."""

import os
import signal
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
    "channel.called",
    "channel.writing",
    "channel.written",
    "branch.moving",
    "branch.moved",
    "rewrite.prepared",
    "rewrite.recorded",
    "sync.moved",
    "merge.checked",
    "merge.moving",
    "merge.applying",
    "merge.staged",
    "merge.applied",
    "merge.recorded",
)
"""The core's own. Dropping, revising and syncing all pass those of `rewrite` and `branch`."""

_passed: Counter[str] = Counter()


def fault_point(name: str) -> None:
    """Mark a place at which a test can kill the process. Otherwise this does nothing.

    With `LOOPX_FAULT=name` or `name:N`, the process dies by SIGKILL on its first or Nth pass.
    A plugin names its points `PLUGIN.EVENT`, and need not declare them.
    """
    armed, _, nth = os.environ.get("LOOPX_FAULT", "").partition(":")
    if name == armed:
        _passed[name] += 1
        if str(_passed[name]) == (nth or "1"):
            os.kill(os.getpid(), signal.SIGKILL)
