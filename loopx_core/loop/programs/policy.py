"""The seam for sandboxes. A sandbox starts a program under a policy, and knows nothing of turns."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from attrs import frozen


class Access(StrEnum):
    """What a program may do at a path and beneath it."""

    READ = "read"
    WRITE = "write"
    HIDE = "hide"
    """Its files can be neither read nor written."""
    EMPTY = "empty"
    """Hidden too. A sandbox that can do so puts an empty, writable folder there for the run."""


class Rule(NamedTuple):
    """The access to one path, which exists and has no link in it."""

    path: Path
    access: Access


@frozen(kw_only=True)
class Policy:
    """What a program that starts in `cwd` may read, write and reach.

    The machine is read-only, apart from `rules`. A folder's rule comes before those beneath it,
    which overrule it. Without `network`, not even loopback is shared. With `devices` the program
    has the machine's devices and shared memory, and otherwise only those like `/dev/null`.
    """

    cwd: Path
    rules: tuple[Rule, ...] = ()
    network: bool = True
    devices: bool = False

    def access(self, path: Path) -> Access:
        """What holds for a path that has no link in it."""
        for rule in reversed(self.rules):
            if path.is_relative_to(rule.path):
                return rule.access
        return Access.READ


class Confiner(Protocol):
    """A plugin of the kind `sandbox`. It has a `manifest`, and may be called from several threads.

    LoopX takes the first enabled one that has no obstacle, lowest `rank` first. One that has no
    such attribute has rank 0, and so goes before those that are built in.
    """

    def obstacle(self, policy: Policy) -> str:
        """Why it cannot hold all of this policy here, and the mend. Empty if it can.

        It is asked before every program, so it should remember what a trial has shown.
        """

    def wrap(self, policy: Policy, argv: Sequence[str]) -> list[str]:
        """The command line that runs `argv` under the policy.

        It must hand on the environment, the three standard streams and the exit code.
        """
