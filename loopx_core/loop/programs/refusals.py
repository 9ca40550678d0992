"""Finding, in what a program printed, the paths that its confinement kept it from writing."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from loopx_core.loop.programs.policy import Access, Policy

_SIGNS = (b"read-only file system", b"permission denied", b"operation not permitted")
_PATH = re.compile(r"(?<![\w./~-])/[^\s'\"`‘’:,;\\()\[\]]+")
_REACH, _LINES = 400, 200


def refused_paths(output: bytes, policy_of: Callable[[], Policy]) -> list[Path]:
    """Those that the owner could write, and the program could not."""
    paths = dict.fromkeys(Path(os.path.normpath(name)) for name in _named(output))
    if not paths:
        return []
    policy = policy_of()
    return [path for path in paths if _is_refused(Path(os.path.realpath(path)), policy)]


def _named(output: bytes) -> Iterator[str]:
    folded = output.lower()
    for sign in _SIGNS:
        at = len(folded)
        for _ in range(_LINES):
            if (at := folded.rfind(sign, 0, at)) < 0:
                break
            # A line ends in a stream of JSON too.
            before = re.split(rb"\n|\\n", output[max(at - _REACH, 0) : at])[-1]
            after = re.split(rb"\n|\\n", output[at : at + _REACH])[0]
            # The first path on a line may be that of the program which complains.
            yield from _PATH.findall((before + after).decode(errors="replace").replace("\0", ""))[
                -1:
            ]


def _is_refused(path: Path, policy: Policy) -> bool:
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    if not os.access(nearest, os.W_OK) or nearest == nearest.parent:
        return False
    if policy.access(path) is not Access.WRITE:
        return True
    # Not every sandbox lets a program make a new entry in a folder above a guarded one.
    guarded = (rule.path for rule in policy.rules if rule.access is not Access.WRITE)
    return nearest != path and any(nearest in each.parents for each in guarded)
