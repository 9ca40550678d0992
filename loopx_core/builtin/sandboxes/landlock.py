"""Landlock, by which a Linux process gives up rights. It needs no namespace and no package."""

import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopx_core import Access, Manifest, Policy, Rule
from loopx_core.builtin.sandboxes import landlock_launcher as launcher
from loopx_core.builtin.sandboxes.temporary import own_temporary, shared_temporary

_OLDEST = 3  # Before this version, Landlock lets a program truncate any file.
_PLAIN_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")
_USUAL_IN_HOME = (".cache", ".config", ".local/share", ".local/state")
#: The folder that a tool makes in the home folder when it is first used.
_OF_TOOLS = {
    "bun": ".bun",
    "bundle": ".bundle",
    "cargo": ".cargo",
    "dotnet": ".nuget",
    "gem": ".gem",
    "go": "go",
    "gradle": ".gradle",
    "mvn": ".m2",
    "npm": ".npm",
    "yarn": ".yarn",
}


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
        temporary = ""
        if not _takes_new_files(policy, shared_temporary()):
            temporary = str(own_temporary(policy.cwd))
            rules.append(Rule(Path(temporary), Access.WRITE))
        home = Path.home().resolve()
        if policy.access(home) is Access.WRITE and not _takes_new_files(policy, home):
            _make_usual_folders(home)
        words = [f"{access}={path}" for path, access in rules]
        return [sys.executable, "-I", "-S", launcher.__file__, temporary, *words, "--", *argv]


def _make_usual_folders(home: Path) -> None:
    """Those that programs would make for themselves, if the home folder took new entries."""
    missing = (tool for tool, name in _OF_TOOLS.items() if not (home / name).exists())
    for name in (*_USUAL_IN_HOME, *(_OF_TOOLS[tool] for tool in missing if shutil.which(tool))):
        with suppress(OSError):  # A program that needs it will say so.
            (home / name).mkdir(mode=0o700, parents=True, exist_ok=True)


def _takes_new_files(policy: Policy, folder: Path) -> bool:
    guarded = (rule.path for rule in policy.rules if rule.access is not Access.WRITE)
    is_split = any(path.is_relative_to(folder) for path in guarded)
    return policy.access(folder) is Access.WRITE and not is_split
