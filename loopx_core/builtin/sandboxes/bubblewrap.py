"""bubblewrap, which gives a program its own view of the files, and its own table of processes."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from loopx_core import Access, Manifest, Policy, Rule

_MEND = (
    "If the system forbids user namespaces, as Ubuntu does since 24.04, give bwrap an AppArmor "
    "profile that allows `userns`."
)


class Bubblewrap:
    manifest = Manifest(api_version=1, summary="Confines with bubblewrap, on Linux")
    rank = 10

    def obstacle(self, policy: Policy) -> str:
        if sys.platform != "linux":
            return "It needs Linux."
        if not (program := shutil.which("bwrap")):
            return "`bwrap` is not installed. Install the package bubblewrap."
        return _trial(program, policy.network)

    def wrap(self, policy: Policy, argv: Sequence[str]) -> list[str]:
        return _command(shutil.which("bwrap") or "bwrap", policy, argv)


def _command(program: str, policy: Policy, argv: Sequence[str]) -> list[str]:
    # Not --die-with-parent: if LoopX dies, its watcher gives an agent time to save its session.
    words = [program, "--unshare-pid", "--cap-drop", "ALL"]
    if os.geteuid() == 0 and policy.network:
        # Without it root cannot start a sandbox inside this one, as some agents do.
        # A program with no network is no such agent.
        words += ["--cap-add", "CAP_SETFCAP"]
    if not policy.network:
        words.append("--unshare-net")
    words += ["--ro-bind", "/", "/", "--proc", "/proc"]
    words += (
        ["--dev-bind", "/dev", "/dev"] if policy.devices else ["--dev", "/dev", "--unshare-ipc"]
    )
    for rule in sorted({*policy.rules, *_pins(policy)}):
        words += _mount(rule)
    for path, access in policy.rules:  # Last, since what shows through needs a place made for it.
        if access is Access.HIDE and path.is_dir():
            words += ["--remount-ro", str(path)]
    return [*words, "--chdir", str(policy.cwd), "--", *argv]


def _mount(rule: Rule) -> list[str]:
    path = str(rule.path)
    if rule.access is Access.WRITE:
        return ["--bind-try", path, path]
    if rule.access is Access.READ:
        return ["--ro-bind-try", path, path]
    return ["--tmpfs", path] if rule.path.is_dir() else ["--ro-bind", os.devnull, path]


def _pins(policy: Policy) -> Iterator[Rule]:
    """The writable folders above a guarded one. Unless they are mounts, they can be moved away."""
    guarded = (rule.path for rule in policy.rules if rule.access is not Access.WRITE)
    for folder in {parent for path in guarded for parent in path.parents}:
        if policy.access(folder) is Access.WRITE:
            yield Rule(folder, Access.WRITE)


@cache
def _trial(program: str, network: bool) -> str:
    policy = Policy(cwd=Path("/"), network=network, devices=True)
    argv = _command(program, policy, ["/bin/sh", "-c", ""])
    tried = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if not tried.returncode:
        return ""
    cause = " ".join(tried.stderr.split()) or f"bwrap exited with {tried.returncode}"
    return f"{cause.removesuffix('.')}. {_MEND}"
