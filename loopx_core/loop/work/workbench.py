"""A workdir with its packages, in which the judge can check any commit. It needs no store."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from loopx_core.kernel.seams import Seams
from loopx_core.loop.judge.answers import Answers
from loopx_core.loop.judge.bench import Laid
from loopx_core.loop.judge.enabled_toolchains import Toolchains
from loopx_core.loop.programs.logs import Log
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.process import Exit
from loopx_core.loop.work import copies
from loopx_core.loop.work.hidden_files import hidden_files
from loopx_core.loop.work.local_secrets import LocalSecrets, local_secrets
from loopx_core.loop.work.packages import PACKAGES_TOUCHED, Packages
from loopx_core.loop.work.vault import Vault
from loopx_core.loop.work.workdir import Workdir
from loopx_core.loop.work.worktree import Worktree
from loopx_core.state.errors import Interrupted
from loopx_core.state.redaction import secrets_in
from loopx_core.state.settings import Settings
from loopx_core.system.patterns import literally


class Workbench(ABC):
    """The judge's `Bench`. A subclass says how programs are confined, and where their output goes.

    `workdir` is held already.
    """

    def __init__(
        self,
        vault: Vault,
        workdir: Workdir,
        settings: Settings,
        seams: Seams,
        stop: threading.Event,
    ) -> None:
        self.vault, self.workdir, self.settings = vault, workdir, settings
        self.seams, self.toolchains, self.stop = seams, Toolchains(seams), stop
        self.owner, self.stop_reason = vault.owner, "Interrupted."
        self.packages = Packages(self)
        self._revealing = False

    @property
    @abstractmethod
    def base(self) -> str:
        """The commit that the work started from."""

    @property
    @abstractmethod
    def answers(self) -> Answers:
        """What checks have said here, and still holds."""

    @property
    @abstractmethod
    def environment(self) -> Mapping[str, str]:
        """What every program gets, before the toolchains add to it."""

    @abstractmethod
    def confined(self, folder: Path, env: Mapping[str, str]) -> Place:
        """A place to run programs in the workdir, or in the owner's checkout."""

    @abstractmethod
    def alone(self) -> AbstractContextManager[object]:
        """Keeps other checks of the project waiting."""

    @abstractmethod
    def log(self) -> Log:
        """Where the output of checks and of setting up goes."""

    @abstractmethod
    def tell(self, text: str) -> None:
        """Say in a line what is being checked."""

    @property
    def repository(self) -> Vault:
        return self.vault

    @cached_property
    def local_secrets(self) -> LocalSecrets:
        return local_secrets(self.owner.root, self.packages.copied, self.settings)

    @property
    def secrets(self) -> Collection[str]:
        return {*secrets_in(os.environ), *self.local_secrets.sure}

    @property
    def never_work(self) -> list[str]:
        """Patterns for what never lands, whether or not the project ignores it."""
        patterns = ["/.loopx/", "/.loopx-project/", *self.toolchains.patterns("never_work")]
        home = self.vault.path.parents[2]
        if home.is_relative_to(self.owner.root):
            patterns.append(literally(f"{home.relative_to(self.owner.root)}/"))
        return patterns

    def place(self, *, in_checkout: bool = False, **variables: str) -> Place:
        """Where programs run: the workdir as it is now, or the owner's checkout."""
        root = self.owner.root
        folder, env = root if in_checkout else self.workdir.folder, dict(self.environment)
        for name in set(self.toolchains.patterns("search_paths")).intersection(env):
            paths = env[name].split(os.pathsep)
            env[name] = os.pathsep.join(_redirected(path, root, folder) for path in paths)
        for added in self.toolchains.ask("environment", lambda t: t.environment(folder, env)):
            env.update(added)
        return self.confined(folder, env | variables)

    def checkout(self, commit: str) -> Exit | None:
        """Put a commit in the workdir, with the packages that it needs.

        Returns how `setup` or an installer ended, if it failed.
        """
        self.lay(commit, self.workdir.made_patterns())
        return self.packages.provide(commit)

    def lay(self, commit: str, made: Sequence[str]) -> None:
        """Put a commit's files in the workdir. What the patterns `made` match stays as it is."""
        sparse = self.owner.sparse_patterns
        if sparse is not None:  # What the work has changed must be there, wherever it is.
            changed = self.vault.paths(
                self.vault.need(self.base or commit), self.vault.need(commit)
            )
            sparse += os.fsencode("\n".join(["", *map(literally, changed), ""]))
        self.workdir.checkout(commit, [*self.never_work, *made], sparse)

    @contextmanager
    def laid_out(self, commit: str, *, in_checkout: bool = False) -> Iterator[Laid]:
        variables = {
            name: value
            for conventions in self.toolchains.conventions.values()
            for name, value in conventions.check_variables.items()
        }
        scratch = self.workdir.exchange
        if in_checkout:
            owners = Worktree(self.vault, self.owner.root, self.workdir.own / "git-in-place")
            owners.configure(self.never_work)
            self.packages.drop_stale(owners)
            with self.alone():
                yield Laid(self.place(in_checkout=True, **variables), scratch)
        elif failed := self.checkout(commit):
            yield Laid(self.place(in_checkout=False, **variables), scratch, failed_setup=failed)
        else:
            strays, edits = self.packages.strays(), self.packages.edited()
            with self.workdir.without(strays, edits), self.alone():
                set_aside = [*(f"the edit to {name}" for name in edits), *strays]
                yield Laid(self.place(in_checkout=False, **variables), scratch, set_aside)
        if self.stop.is_set():
            raise Interrupted(self.stop_reason)

    def hidden_paths(self) -> list[Path]:
        """What programs must not be able to read just now."""
        return [] if self._revealing else hidden_files(self.owner, self.settings)

    def revealed_paths(self) -> list[Path]:
        """What the hidden check must be able to read, even where its folder does not show."""
        return hidden_files(self.owner, self.settings) if self._revealing else []

    @contextmanager
    def revealed(self, commit: str) -> Iterator[Laid]:
        """Hidden files from the owner's checkout are copied in, and are gone after the block."""
        root, folder = self.owner.root, self.workdir.folder
        inside = [p.relative_to(root) for p in self.hidden_paths() if p.is_relative_to(root)]
        with self.laid_out(commit) as laid:
            self._revealing = True
            try:
                for path in inside:
                    copies.copy_into(folder, root, str(path))
                place = self.confined(folder, laid.place.env)
                yield Laid(place, laid.scratch, laid.set_aside, laid.failed_setup)
            finally:
                self._revealing = False
                # Caches, and whatever else the run has left, could tell of its tests.
                self.workdir.discard()
                self.workdir.own.mkdir(parents=True)

    def packages_changed_since(self, moment: float) -> bool:
        return self.workdir.marked_time(PACKAGES_TOUCHED) > moment * 1e9


def _redirected(path: str, root: Path, folder: Path) -> str:
    """A folder of the checkout as its twin in the workdir, if it has one."""
    if Path(path).is_relative_to(root) and (twin := folder / Path(path).relative_to(root)).exists():
        return str(twin)
    return path
