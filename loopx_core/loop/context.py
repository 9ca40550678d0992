"""What the jobs of one project share for as long as a run lasts."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.events import Listener, RunEvent, RunEventKind
from loopx_core.loop.vault import Vault
from loopx_core.state.errors import Forbidden, LoopXError
from loopx_core.state.redaction import redact
from loopx_core.state.settings import Settings
from loopx_core.state.values import CheckRun, Role, Turn
from loopx_core.system.files import file_lock
from loopx_core.system.git import GitError, git


class Interrupted(LoopXError):
    """The job was told to stop."""


class Answer(NamedTuple):
    """What a check said of a tree, when, and whether a red was tried again."""

    run: CheckRun
    at: float
    confirmed: bool = False


class Context:
    """`in_place` and `sandbox` are the run's flags, which add to the settings."""

    def __init__(
        self,
        kernel: Kernel,
        listener: Listener | None = None,
        *,
        in_place: bool = False,
        sandbox: bool = False,
    ) -> None:
        if kernel.root is None:
            raise LoopXError("This machine has no checkout of the project. Run LoopX in one.")
        self.kernel, self.root = kernel._core(), kernel.root
        self.worker = worker_name(kernel)
        self.answers: dict[tuple[object, ...], Answer] = {}
        self._listener = listener
        self._flags = {
            name: True for name, on in (("in_place", in_place), ("sandbox", sandbox)) if on
        }
        self._told: set[str] = set()

    @cached_property
    def vault(self) -> Vault:
        remote = self.kernel.state().settings().remote
        if remote and self.has_git:
            with suppress(GitError):  # If it is not the name of a remote, it is a URL or a path.
                remote = git("remote", "get-url", "--", remote, cwd=self.root)
        local = self.root / remote
        return Vault(self.kernel, str(local) if remote and local.exists() else remote)

    @property
    def has_git(self) -> bool:
        return (self.root / ".git").exists()

    def settings(self, goal: str, todo: str | None = None) -> Settings:
        return evolve(self.kernel.state().settings(goal, todo), **self._flags)  # type: ignore[arg-type]

    def tell(self, kind: RunEventKind, goal: str, text: str, turn: Turn | None = None) -> None:
        if self._listener:
            self._listener(RunEvent(kind, goal, redact(text, self.kernel._site.secrets), turn))

    def notice(self, goal: str, text: str) -> None:
        """Tell the owner something, once in a run."""
        if text not in self._told:
            self._told.add(text)
            self.tell(RunEventKind.NOTICE, goal, text)

    @contextmanager
    def alone(self, name: str, stop: threading.Event) -> Iterator[None]:
        """Be the only job on this machine that does `name` for the project."""
        pause = 0.002
        while not stop.is_set():
            with file_lock(self.kernel._site.folder / "locks" / name, wait=False) as held:
                if held:
                    yield
                    return
            time.sleep(pause := min(pause * 1.2, 0.1))
        raise Interrupted("Interrupted.")


def worker_name(kernel: Kernel) -> str:
    return f"run-{os.getpid()}@{kernel.machine}"


def require_owner(kernel: Kernel, what: str) -> None:
    if kernel.actor.role is Role.AGENT:
        refusal = Forbidden(f"An agent cannot {what}. Ask the owner.")
        kernel.record_evidence(refusal.problems)
        raise refusal


def fetch_snapshot(kernel: Kernel, commit: str) -> Path:
    """`State.snapshots`, once it has a commit that another machine may have made."""
    vault = Context(kernel).vault
    vault.need(commit)
    return vault.path
