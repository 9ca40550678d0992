"""What the jobs of one project share for as long as a run lasts."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from attrs import evolve

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.events import Listener, RunEvent, RunEventKind
from loopx_core.loop.judge.answers import Answers
from loopx_core.loop.work.vault import Vault
from loopx_core.loop.work.workdir import Workdir
from loopx_core.state.errors import Forbidden, Interrupted, LoopXError
from loopx_core.state.settings import Settings
from loopx_core.state.values import Role, Turn
from loopx_core.system.checkout import Checkout
from loopx_core.system.files import file_lock


class RunContext:
    """`in_place` and `sandbox` are the run's flags, which add to the settings."""

    def __init__(
        self,
        kernel: Kernel,
        listener: Listener | None = None,
        *,
        in_place: bool = False,
        sandbox: bool = False,
        jobs: int = 1,
    ) -> None:
        if kernel.root is None:
            raise LoopXError("This machine has no checkout of the project. Run LoopX in one.")
        self.kernel, self.root = kernel.as_loop(), kernel.root
        self.worker, self.jobs = worker_name(kernel), jobs
        self.changed_by_hand: set[str] = set()
        """The goals whose branch the owner has changed since their work was last looked over."""
        self._answers: dict[str, Answers] = {}
        self._listener = listener
        self._flags = {
            name: True for name, on in (("in_place", in_place), ("sandbox", sandbox)) if on
        }
        self._told: set[str] = set()

    @cached_property
    def vault(self) -> Vault:
        state = self.kernel.state()
        return Vault(state.snapshots, Checkout(self.root), state.settings().remote)

    @property
    def owner(self) -> Checkout:
        return self.vault.owner

    def refresh(self) -> None:
        """Have later jobs read the owner's git configuration afresh."""
        vars(self).pop("vault", None)

    def answers(self, goal: str, epoch: object) -> Answers:
        """What a goal's checks have said. A new `epoch` forgets it all."""
        if goal not in self._answers or self._answers[goal].epoch != epoch:
            self._answers[goal] = Answers(self.kernel.project_folder / "answers" / goal, epoch)
        return self._answers[goal]

    def goal_folder(self, goal: str) -> Path:
        """Where a goal's workdirs are. The default has no dot-folder, which some tools refuse."""
        home = self.kernel.home
        default = "~/loopx-work" if home == Path("~/.loopx-core").expanduser() else home / "work"
        base = self.root / Path(self.settings(goal).work_dir or default).expanduser()
        project = self.kernel.state().project
        return base.resolve() / f"{project.name}-{project.id[:6]}" / goal

    def workdir(self, goal: str, slot: str) -> Workdir:
        own = self.kernel.project_folder / "slots" / goal / slot
        name = self.kernel.state().project.name
        return Workdir(self.vault, self.goal_folder(goal) / slot, own, name)

    def free_workdir(self, goal: str) -> Workdir:
        """Hold the first slot that no job holds, and that no unsettled turn has work in."""
        kernel, root = self.kernel, self.root
        if self.goal_folder(goal).is_relative_to(root) and not kernel.home.is_relative_to(root):
            raise LoopXError(
                f"The workdirs would be inside {root}. Set `work_dir` to a folder outside."
            )
        slot = 0
        while True:
            slot += 1
            workdir = self.workdir(goal, str(slot))
            if workdir.acquire():
                turns = kernel.state().turns(goal, running=True)
                if not any((t.machine, t.slot) == (kernel.machine, workdir.slot) for t in turns):
                    return workdir
                workdir.release()

    def settings(self, goal: str, todo: str | None = None) -> Settings:
        return evolve(self.kernel.state().settings(goal, todo), **self._flags)  # type: ignore[arg-type]

    def tell(self, kind: RunEventKind, goal: str, text: str, turn: Turn | None = None) -> None:
        if self._listener:
            self._listener(RunEvent(kind, goal, self.kernel.redact(text), turn))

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
            with file_lock(self.kernel.project_folder / "locks" / name, wait=False) as held:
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
    vault = RunContext(kernel).vault
    vault.need(commit)
    return vault.path
