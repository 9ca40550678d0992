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
from loopx_core.loop.judge.toolchain import Toolchain
from loopx_core.loop.judge.toolchains import Toolchains
from loopx_core.loop.programs.logs import Log
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.process import Exit, execute
from loopx_core.loop.work import copies
from loopx_core.loop.work.hidden_files import hidden_files
from loopx_core.loop.work.local_secrets import LocalSecrets, local_secrets
from loopx_core.loop.work.vault import Vault
from loopx_core.loop.work.workdir import Prepared, Workdir
from loopx_core.loop.work.worktree import Worktree
from loopx_core.state.errors import Interrupted
from loopx_core.state.redaction import secrets_in
from loopx_core.state.settings import Settings
from loopx_core.system.files import remove
from loopx_core.system.patterns import literally, matches

PACKAGES_TOUCHED = "packages-touched"
"""The workdir's mark for when an agent last changed an installed package."""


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
        return local_secrets(self.owner.root, self._copied, self.settings)

    @property
    def secrets(self) -> Collection[str]:
        return {*secrets_in(os.environ), *self.local_secrets.sure}

    @cached_property
    def _copied(self) -> set[Path]:
        return copies.named(self.owner.root, self.settings)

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
        self._lay(commit, self.workdir.made_patterns())
        recipe = self._recipe()
        if not self.workdir.is_prepared(recipe) and (failed := self._prepare(commit, recipe)):
            return failed._replace(
                tail=f"{failed.tail}\nThe setup command failed: {self.settings.setup}"
            )
        return None if self.settings.setup else self._install(commit)

    def _lay(self, commit: str, made: Sequence[str]) -> None:
        sparse = self.owner.sparse_patterns
        if sparse is not None:  # What the work has changed must be there, wherever it is.
            changed = self.vault.paths(
                self.vault.need(self.base or commit), self.vault.need(commit)
            )
            sparse += os.fsencode("\n".join(["", *map(literally, changed), ""]))
        self.workdir.checkout(commit, [*self.never_work, *made], sparse)

    def _recipe(self) -> str:
        """What preparing depends on. `setup` installs packages, so it follows the lock files."""
        locks = ""
        if self.settings.setup:
            names = [f":(glob)**/{name}" for name in self.toolchains.patterns("lock_files")]
            locks = self.workdir.tree.git("ls-files", "--stage", "--", *names) if names else ""
        return repr((self.settings.setup, self.settings.copy, self._stamp, locks))

    @cached_property
    def _stamp(self) -> list[tuple[str, int]]:
        """Changes when the owner installs something, or edits a file that is copied.

        It is taken once, so that nothing is prepared again between a turn and its check.
        """
        root = self.owner.root
        paths = [root / path for path in self._copied]
        paths = [path for path in paths if path.is_file()]
        if not self.settings.setup:
            for watched in self.toolchains.ask("watched", lambda t: list(t.watched(root))):
                paths += watched
        return sorted((str(path), path.stat().st_mtime_ns) for path in paths if path.exists())

    def _prepare(self, commit: str, recipe: str) -> Exit | None:
        workdir, setup = self.workdir, self.settings.setup
        borrowed = copies.borrowed(self.owner, self.settings)
        usual = [] if setup else copies.installed(self.owner, self.toolchains.patterns("installed"))
        made = [*borrowed, *usual]
        workdir.mark_prepared(Prepared(paths=made))  # First, so that not even half a copy can land.
        preparation = Preparing(self)
        for name in made:
            preparation.copy(name)
        if setup:
            self._lay(commit, workdir.made_patterns())  # Clears away what an earlier setup made.
            ended = preparation.run(["/bin/sh", "-c", setup])
            if ended.code != 0:
                self._lay(commit, workdir.made_patterns())
                return ended
            stale = self.toolchains.patterns("stale")
            made += [name for name in workdir.tree.ignored() if not matches(name, stale)]
            made += workdir.tree.untracked("--directory")
        else:

            def prepare(toolchain: Toolchain) -> list[str]:
                return list(toolchain.prepare(preparation))

            for paths in self.toolchains.ask("prepare", prepare, is_waiting=preparation.is_busy):
                made += paths
        names = dict.fromkeys(name.rstrip("/") for name in [*made, *preparation.copied])
        paths = [name for name in names if (workdir.folder / name).exists()]
        if paths or setup:  # None of it is the agent's work, nor is an edit to a tracked file.
            self._lay(commit, [literally(path) for path in paths])
        workdir.mark_prepared(Prepared(recipe, paths, borrowed))
        return None

    def _install(self, commit: str) -> Exit | None:
        """Have the packages follow this commit's lock files."""
        preparation = Preparing(self)
        answers = self.toolchains.ask(
            "install", lambda t: t.install(preparation), is_waiting=preparation.is_busy
        )
        ran = [ended for ended in answers if ended]
        if ran:  # An installer may have rewritten the lock file.
            self._lay(commit, self.workdir.made_patterns())
        for ended in ran:
            if ended.code != 0:
                self.workdir.mark_prepared(Prepared(paths=self.workdir.prepared().paths))
                return ended._replace(
                    tail=f"{ended.tail}\nInstalling the packages of the lock file failed."
                )
        return None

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
            self._drop_stale(owners)
            with self.alone():
                yield Laid(self.place(in_checkout=True, **variables), scratch)
        elif failed := self.checkout(commit):
            yield Laid(self.place(in_checkout=False, **variables), scratch, failed_setup=failed)
        else:
            strays, edits = self._strays(), self.edited_copies()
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

    def _drop_stale(self, tree: Worktree) -> list[str]:
        """Remove the caches that could hide an edit. Returns the other ignored names."""
        stale, others = self.toolchains.patterns("stale"), []
        for name in tree.ignored():
            if matches(name, stale):
                remove(tree.folder / name)
            else:
                others.append(name)
        return others

    def _strays(self) -> list[str]:
        """The ignored files that are neither a check's tools nor part of what was prepared."""
        tools, kept = self.toolchains.patterns("packages", "caches"), self.workdir.prepared().paths
        around_kept = {folder for name in kept for folder in _folders_of(name)}
        ignored = self._drop_stale(self.workdir.tree)
        names = (name.rstrip("/") for name in ignored if not matches(name, tools))
        return [
            name
            for name in names
            if name not in around_kept and {name, *_folders_of(name)}.isdisjoint(kept)
        ]

    def edited_copies(self) -> list[str]:
        """The borrowed files and packages that have been edited by hand, which cannot land."""
        workdir, root = self.workdir, self.owner.root
        made, since = workdir.prepared(), workdir.marked_time("prepared.json")
        packages, caches = (self.toolchains.patterns(name) for name in ("packages", "caches"))
        names = [name for name in made.borrowed if not matches(f"{name}/", caches)]
        if not self.settings.setup:
            installed = self.toolchains.patterns("installed")
            names += [n for n in made.paths if matches(n, installed) and matches(n, packages)]
        paths = [
            path
            for name in names
            for path in copies.changed_since(workdir.folder, name, since)
            if (root / path).is_file() and copies.differs(workdir.folder, root, path)
        ]
        preparation = Preparing(self)

        def by_hand(toolchain: Toolchain) -> list[str]:
            return [path for path in paths if not toolchain.is_installed(path, preparation)]

        for rest in self.toolchains.ask("is_installed", by_hand) if paths else ():
            paths = rest
        for edit in workdir.edited_submodules():
            paths += [f"{edit.name}/{path}" for path in self.vault.paths(edit.old, edit.new)]
        # Where a file became a folder, or the reverse, the outer name covers both.
        edited = dict.fromkeys(paths)
        return [name for name in edited if edited.keys().isdisjoint(_folders_of(name))]

    def packages_changed_since(self, moment: float) -> bool:
        return self.workdir.marked_time(PACKAGES_TOUCHED) > moment * 1e9


class Preparing:
    """The `Preparation` that toolchains get."""

    def __init__(self, bench: Workbench) -> None:
        self._bench, self._busy = bench, False
        self.checkout, self.folder = bench.owner.root, bench.workdir.folder
        self.copied: list[str] = []

    @property
    def env(self) -> Mapping[str, str]:
        return self._bench.place().env

    def copy(self, path: str) -> None:
        if path not in self.copied:
            self.copied.append(path)
            with self._working():
                copies.copy_into(self.folder, self.checkout, path)

    def differs(self, path: str) -> bool:
        return copies.differs(self.folder, self.checkout, path)

    def run(self, argv: Sequence[str]) -> Exit:
        bench = self._bench
        with self._working(), bench.log() as log:
            place = bench.place()
            ended = execute(
                place.confine(argv),
                place.folder,
                place.env,
                place.mark,
                timeout=bench.settings.check_timeout,
                stop=place.stop,
                on_output=log.write,
            )
        if bench.stop.is_set():
            raise Interrupted(bench.stop_reason)
        return ended

    def is_busy(self) -> bool:
        """Whether the toolchain waits for LoopX just now, which is no sign that it hangs."""
        return self._busy

    @contextmanager
    def _working(self) -> Iterator[None]:
        self._busy = True
        try:
            yield
        finally:
            self._busy = False


def _redirected(path: str, root: Path, folder: Path) -> str:
    """A folder of the checkout as its twin in the workdir, if it has one."""
    if Path(path).is_relative_to(root) and (twin := folder / Path(path).relative_to(root)).exists():
        return str(twin)
    return path


def _folders_of(name: str) -> Iterator[str]:
    return map(str, Path(name).parents)
