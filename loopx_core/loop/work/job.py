"""A job: one workdir of one goal, held for a turn, a check or a merge."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from loopx_core.kernel.seams import Seams
from loopx_core.loop.events import RunEventKind
from loopx_core.loop.judge.answers import Answers
from loopx_core.loop.programs.channel import Channel
from loopx_core.loop.programs.ending import end_marked
from loopx_core.loop.programs.environment import agent_environment, turn_variables
from loopx_core.loop.programs.logs import Log
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.ports import reserved_port
from loopx_core.loop.programs.process import MARK, Exit
from loopx_core.loop.programs.sandbox import Sandbox, store_files
from loopx_core.loop.work import copies
from loopx_core.loop.work.confinement import confinement_notes, sandbox_of
from loopx_core.loop.work.context import RunContext
from loopx_core.loop.work.leftovers import Leftovers
from loopx_core.loop.work.workbench import Workbench
from loopx_core.loop.work.workdir import Workdir
from loopx_core.loop.work.worktree import Snapshot, snapshot_of
from loopx_core.state.chain import digest_of
from loopx_core.state.errors import LoopXError
from loopx_core.state.findings import Finding
from loopx_core.state.values import OBJECTIONS, TEST_EDITS, GateState, Turn
from loopx_core.system.checkout import Checkout
from loopx_core.system.patterns import literally


class Job(Workbench):
    """Takes a free workdir, unless it is given one that is held. Leaving the job gives it back."""

    def __init__(
        self,
        context: RunContext,
        goal: str,
        stop: threading.Event | None = None,
        workdir: Workdir | None = None,
    ) -> None:
        self.context, self.kernel, self.goal = context, context.kernel, goal
        self.turn: Turn | None = None
        settings, stop = context.settings(goal), stop or threading.Event()
        seams = Seams(self.kernel.plugins, settings, stop, self.kernel.bookmarks())
        super().__init__(
            context.vault, workdir or context.free_workdir(goal), settings, seams, stop
        )
        folder, slot = self.kernel.project_folder, self.workdir.slot
        # It names the slot, so whoever holds the slot next can end what a crash left running.
        self.mark = MARK + digest_of(f"{folder} {goal} {slot}")[:16]
        self._held = ExitStack()
        self._in_use = folder / "slots" / goal / f"{slot}.busy"
        self._channel = Channel(self.kernel, self.workdir.exchange, self.workdir.own / "channel")
        self._sandboxes: dict[tuple[object, ...], Sandbox | None] = {}
        self._last_place: Place | None = None
        self.waited = 0.0
        """How many seconds it has waited for other jobs."""

    def __enter__(self) -> Self:
        if self._in_use.exists():
            end_marked(self.mark)
        self._in_use.touch()
        return self

    def __exit__(self, *exception: object) -> None:
        self._channel.close()
        self._in_use.unlink(missing_ok=True)
        self._held.close()
        self.workdir.release()

    def assign(self, turn: Turn) -> None:
        self.turn, self.settings = turn, self.context.settings(turn.goal, turn.todo)

    def interrupt(self, reason: str) -> None:
        if not self.stop.is_set():
            self.stop_reason = reason
            self.stop.set()

    @property
    def in_place(self) -> bool:
        """Work that must not land is never done in the owner's own folder."""
        return self.settings.in_place and self.settings.lands

    @property
    def logs(self) -> Path:
        name = self.turn.id if self.turn else f"goal-{self.goal}"
        return self.kernel.project_folder / "turns" / name

    @property
    def result_file(self) -> Path:
        return self.workdir.exchange / "result.json"

    def leftovers(self, todo: str) -> Leftovers:
        return Leftovers(self.kernel.project_folder / "kept" / todo)

    @property
    def base(self) -> str:
        return self.kernel.state().goal(self.goal).base

    @property
    def answers(self) -> Answers:
        """An owner who answers a gate may have mended the machine, so old answers then lapse."""
        state = self.kernel.state()
        approved = state.gates(self.goal, state=GateState.APPROVED)
        mends = sum(gate.kind not in (TEST_EDITS, OBJECTIONS) for gate in approved)
        epoch = state.goal(self.goal).round, mends, self.packages.stamp
        return self.context.answers(self.goal, epoch)

    @cached_property
    def environment(self) -> Mapping[str, str]:
        """A check runs the agent's code, so `loopx` acts as an agent there too."""
        turn = self.turn
        own = {"LOOPX_GOAL": self.goal} | ({"LOOPX_TODO": turn.todo} if turn else {})
        own["LOOPX_JOB"] = f"{self.goal}-{self.workdir.slot}"
        port = reserved_port(self.kernel.home / "ports", self.mark)
        own["LOOPX_PORT"] = str(self._held.enter_context(port))
        inside = turn_variables(self.kernel, turn.id if turn else "check")
        return agent_environment(self.kernel, self.settings) | inside | own

    def confined(self, folder: Path, env: Mapping[str, str]) -> Place:
        self._keep_secrets()
        if (key := (folder, repr(self.settings), self._revealing)) not in self._sandboxes:
            hidden, workdirs = store_files(self.kernel), [self.workdir.outer.parents[1]]
            self._sandboxes[key] = sandbox_of(self, folder, hidden=hidden, workdirs=workdirs)
        sandbox = self._sandboxes[key]
        self._last_place = self._channel.open_to(Place(folder, env, sandbox, self.mark, self.stop))
        return self._last_place

    def _keep_secrets(self) -> None:
        self.kernel.keep_secret([*self.local_secrets.sure, *self.local_secrets.likely])

    def confinement_notes(self) -> list[Finding]:
        """What the owner should know of how this job's programs were confined."""
        notes = confinement_notes(self._last_place, self.logs) if self._last_place else []
        for note in notes:
            self.context.notice(self.goal, note.message)
        return notes

    @contextmanager
    def alone(self, name: str = "check") -> Iterator[None]:
        """Be the project's only job that does this. The wait is not charged."""
        asked = time.monotonic()
        with ExitStack() as held:
            try:
                held.enter_context(self.context.alone(name, self.stop))
            finally:
                self.waited += time.monotonic() - asked
            yield

    def log(self) -> Log:
        return Log(self.logs / "check.log", self.kernel.secrets)

    def tell(self, text: str) -> None:
        self.context.tell(RunEventKind.CHECKING, self.goal, text, self.turn)

    def checkout(self, commit: str) -> Exit | None:
        """An agent can mend a set-up that its own work broke. One that fails without it stops."""
        failed = super().checkout(commit)
        head = self.kernel.state().goal(self.goal).head or commit
        if failed is None or not self.vault.same(commit, self.vault.need(head)):
            return failed
        *output, what = failed.tail.strip().split("\n")
        cause = next(
            (line for line in reversed(output) if line.strip()), f"exit code {failed.code}"
        )
        cause = cause[-300:] if failed.code else "it timed out"
        what = what.partition(":")[0].removesuffix(".")
        self.confinement_notes()
        raise LoopXError(f"{what}: {cause}\nSee {self.logs / 'check.log'}")

    def snapshot_workdir(self, start: str) -> str:
        """The tree of what the agent has made of the commit `start`."""
        self._keep_secrets()  # After a crash no program has run here yet.
        workdir = self.workdir
        snapshot = workdir.snapshot(start, [*self.never_work, *workdir.made_patterns()])
        saved = []
        for edit in workdir.edited_submodules():
            name = f"{Path(edit.name).name}-{edit.new[:10]}.patch"
            patch = self.kernel.project_folder / "submodule-edits" / self.goal / name
            patch.parent.mkdir(parents=True, exist_ok=True)
            self.vault.git("diff-tree", "-p", "--binary", f"--output={patch}", edit.old, edit.new)
            saved.append(f"the edits in the submodule {edit.name}, saved as {patch}")
        return self._tree(workdir.folder, Snapshot(snapshot.tree, (*saved, *snapshot.skipped)))

    def snapshot_checkout(self, tracked: str, folder: Path | None = None) -> str:
        """The tree of the owner's checkout, or of another folder with the files of `tracked`."""
        source = Checkout(folder) if folder and folder != self.owner.root else self.owner
        source.require_filters()
        local = map(literally, copies.local_files(source, self.settings))
        snapshot = snapshot_of(self.vault, source, [*self.never_work, *local], tracked)
        return self._tree(source.root, snapshot)

    def _tree(self, folder: Path, snapshot: Snapshot) -> str:
        if snapshot.skipped:
            text = f"git cannot take all of {folder}, so this will not land"
            self.context.notice(self.goal, f"{text}: {'; '.join(snapshot.skipped[:3])}")
        return snapshot.tree
