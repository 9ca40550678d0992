"""Landlock, by which a Linux process gives up rights. It needs no namespace and no package."""

import os
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from loopx_core import Access, LoopXError, Manifest, Policy, Rule, digest_of
from loopx_core.builtin.sandboxes import landlock_launcher as launcher

_OLDEST = 3  # Before this version, Landlock lets a program truncate any file.
_PLAIN_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_USUAL_IN_HOME = (".cache", ".config", ".local/share", ".local/state")


class Landlock:
    """Landlock can only allow, and what it allows for a folder holds all the way down.

    So a folder above a guarded path is allowed entry by entry, and takes no new entries.
    """

    manifest = Manifest(api_version=1, summary="Confines with Landlock, on Linux")
    rank = 20

    def obstacle(self, policy: Policy) -> str:
        if sys.platform != "linux":
            return "It needs Linux."
        if launcher.version() < _OLDEST:
            return "It needs Linux 6.2 or later, with `landlock` among the kernel's `lsm` modules."
        if not policy.network:
            return "It cannot cut all of the network. bubblewrap can."
        return ""

    def wrap(self, policy: Policy, argv: Sequence[str]) -> list[str]:
        devices = [""] if policy.devices else _PLAIN_DEVICES
        rules = [*(Rule(Path("/dev", name), Access.WRITE) for name in devices), *policy.rules]
        temporary = Path(os.environ.get("TMPDIR") or "/tmp").resolve()
        own_temporary = "" if _takes_new_files(policy, temporary) else _folder_for(policy.cwd)
        if own_temporary:
            rules.append(Rule(Path(own_temporary), Access.WRITE))
        home = Path.home().resolve()
        if policy.access(home) is Access.WRITE and not _takes_new_files(policy, home):
            for name in _USUAL_IN_HOME:
                (home / name).mkdir(mode=0o700, parents=True, exist_ok=True)
        words = [f"{access}={path}" for path, access in rules]
        return [sys.executable, "-I", "-S", launcher.__file__, own_temporary, *words, "--", *argv]


def _takes_new_files(policy: Policy, folder: Path) -> bool:
    guarded = (rule.path for rule in policy.rules if rule.access is not Access.WRITE)
    is_split = any(path.is_relative_to(folder) for path in guarded)
    return policy.access(folder) is Access.WRITE and not is_split


def _folder_for(cwd: Path) -> str:
    """A temporary folder for the programs that start in `cwd`. The system clears it in time."""
    temporary = Path(os.environ.get("TMPDIR") or "/tmp").resolve()
    folder = temporary / f"loopx-{os.geteuid()}-{digest_of(str(cwd))[:12]}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid():
        raise LoopXError(f"{folder} is not a folder of yours. Remove it.")
    return str(folder)
