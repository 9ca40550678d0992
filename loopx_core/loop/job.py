"""A job: one workdir of one goal, held for a turn, a check or a merge."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Self

from loopx_core.loop import dependencies
from loopx_core.loop.confinement import Sandbox, agent_environment, turn_variables
from loopx_core.loop.context import Context, Interrupted
from loopx_core.loop.logs import Log
from loopx_core.loop.place import Place
from loopx_core.loop.process import MARK, Exit, end_marked
from loopx_core.loop.workdir import Prepared, Workdir, free_workdir
from loopx_core.loop.worktree import Worktree
from loopx_core.state.chain import digest_of
from loopx_core.state.errors import LoopXError
from loopx_core.state.values import Turn
from loopx_core.system.files import file_lock


class Job:
    """`workdir`, if given, is held already. Leaving the job gives it back."""

    def __init__(
        self,
        context: Context,
        goal: str,
        stop: threading.Event | None = None,
        workdir: Workdir | None = None,
    ) -> None:
        self.context, self.kernel, self.vault = context, context.kernel, context.vault
        self.goal, self.stop = goal, stop or threading.Event()
        self.stop_reason = "Interrupted."
        self.settings = context.settings(goal)
        self.workdir = workdir or free_workdir(self.kernel, self.vault, self.settings, goal)
        self.turn: Turn | None = None
        # It names the slot, so whoever holds the slot next can end what a crash left running.
        self.mark = MARK + digest_of(f"{self.kernel._site.folder} {goal} {self.workdir.slot}")[:16]
        self._in_use = self.kernel._site.folder / "slots" / goal / f"{self.workdir.slot}.busy"

    def __enter__(self) -> Self:
        if self._in_use.exists():
            end_marked(self.mark)
        self._in_use.touch()
        return self

    def __exit__(self, *exception: object) -> None:
        self._in_use.unlink(missing_ok=True)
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
        return self.kernel._site.folder / "turns" / name

    @property
    def result_file(self) -> Path:
        return self.workdir.exchange / "result.json"

    def checkout(self, commit: str) -> Exit | None:
        """Put a commit in the workdir, with the dependencies that it needs.

        If `setup` fails on work that has not landed, the agent can mend that: returns how it ended.
        """
        self.workdir.checkout(commit)
        recipe = repr((self.settings.setup, self.settings.copy, self._stamp))
        if self.workdir.is_prepared(recipe) or not (failed := self._prepare(commit, recipe)):
            return None
        if not self.vault.same(commit, self.kernel.state().goal(self.goal).head or commit):
            return failed._replace(
                tail=f"{failed.tail}\nThe setup command failed: {self.settings.setup}"
            )
        cause = failed.tail.strip().rpartition("\n")[2][-300:] or f"exit code {failed.code}"
        raise LoopXError(
            f"The setup command failed: {cause if failed.code else 'it timed out'}\n"
            f"See {self.logs / 'check.log'}"
        )

    @cached_property
    def _stamp(self) -> object:
        """Taken once, so that nothing is prepared again between a turn and its check."""
        return dependencies.stamp(self.context.root, self.settings)

    def _prepare(self, commit: str, recipe: str) -> Exit | None:
        root, workdir, setup = self.context.root, self.workdir, self.settings.setup
        made, ended = dependencies.to_copy(root, self.settings), None
        workdir.tree.exclude(made, root)  # First, so that not even half a copy can land.
        for name in made:
            dependencies.copy_into(workdir.folder, root, name)
        if setup:
            workdir.checkout(commit)  # Clears away what an earlier setup made.
            ended = self._set_up()
            made += [name for name in workdir.tree.ignored() if "__pycache__" not in name]
            made += [name.rstrip("/") for name in workdir.tree.untracked("--directory")]
        elif venv := dependencies.owners_venv(root):
            made += dependencies.overlay_venv(workdir.folder, root, venv)
        if ended and ended.code != 0:
            workdir.mark_prepared(Prepared("", [], []))
            workdir.checkout(commit)
            return ended
        if made or setup:  # None of it is the agent's work, nor is an edit to a tracked file.
            workdir.tree.exclude(made, root)
            workdir.checkout(commit)
        paths = [name for name in dict.fromkeys(made) if (workdir.folder / name).exists()]
        workdir.mark_prepared(Prepared(recipe, paths, dependencies.borrowed(root, self.settings)))
        return None

    def _set_up(self) -> Exit:
        with Log(self.logs / "check.log") as log:
            ended = self.place().shell(self.settings.setup, self.settings.check_timeout, log.write)
        if self.stop.is_set():
            raise Interrupted(self.stop_reason)
        return ended

    def place(self, *, in_checkout: bool = False, **variables: str) -> Place:
        """Where programs run: the workdir as it is now, or the owner's checkout."""
        root, settings = self.context.root, self.settings
        folder = root if in_checkout else self.workdir.folder
        env = dependencies.redirected(self._environment, root, folder) | variables
        self.workdir.exchange.mkdir(parents=True, exist_ok=True)
        sandbox = None
        if settings.sandbox:
            writable = [
                folder,
                self.workdir.exchange,
                *(root / Path(p).expanduser() for p in settings.sandbox_write),
            ]
            readable = [
                root,
                self.vault.path / "objects",
                *(root / Path(p).expanduser() for p in settings.sandbox_read),
            ]
            readable += [root / ".git"] * in_checkout
            sandbox = Sandbox.around(self.kernel, *writable, readable=readable)
        return Place(folder, env, sandbox, self.mark, self.stop)

    @cached_property
    def _environment(self) -> dict[str, str]:
        """A check runs the agent's code, so `loopx` acts as an agent there too."""
        turn = self.turn
        own = {"LOOPX_GOAL": self.goal} | ({"LOOPX_TODO": turn.todo} if turn else {})
        inside = turn_variables(self.kernel, turn.id if turn else "check")
        return agent_environment(self.kernel, self.settings) | inside | own

    def snapshot_workdir(self) -> str:
        tree = self.workdir.snapshot()
        self._point_out_skipped(self.workdir.tree)
        return tree

    def _point_out_skipped(self, tree: Worktree) -> None:
        if tree.skipped:
            text = f"git cannot take all of {tree.folder}, so this will not land"
            self.context.notice(self.goal, f"{text}: {'; '.join(tree.skipped[:3])}")

    def snapshot_checkout(self, tracked: str, folder: Path | None = None) -> str:
        """The tree of the owner's folder. Files of the commit `tracked` count even if ignored."""
        folder = folder or self.context.root
        index = self.kernel._site.folder / f"index-{digest_of(str(folder))[:8]}"
        with file_lock(index.with_suffix(".held")):
            tree = Worktree(self.vault, folder, index)
            tree.read_as_its_own_git_does()
            tree.exclude(dependencies.local_files(folder, self.settings), folder)
            tree.git(
                "read-tree", *(["--reset", self.vault.need(tracked)] if tracked else ["--empty"])
            )
            tree.drop_bytecode(tree.ignored())
            taken = tree.snapshot()
        self._point_out_skipped(tree)
        return taken
