"""What a workdir has besides a commit's files: packages, copies, and whatever `setup` makes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from loopx_core.loop.judge.toolchain import Toolchain
from loopx_core.loop.programs.process import Exit
from loopx_core.loop.work import copies
from loopx_core.loop.work.workdir import Prepared
from loopx_core.loop.work.worktree import Worktree
from loopx_core.state.errors import Interrupted
from loopx_core.state.settings import Settings
from loopx_core.system.files import remove
from loopx_core.system.patterns import literally, matches

if TYPE_CHECKING:
    from loopx_core.loop.work.workbench import Workbench

PACKAGES_TOUCHED = "packages-touched"
"""The workdir's mark for when an agent last changed an installed package."""


class Packages:
    """Provides them in a workbench's workdir, and tells them from the agent's own ignored files."""

    def __init__(self, bench: "Workbench") -> None:
        self._bench, self._toolchains = bench, bench.toolchains
        self._workdir, self._owner = bench.workdir, bench.owner

    @property
    def _settings(self) -> Settings:
        return self._bench.settings  # A job takes on those of its todo.

    @cached_property
    def copied(self) -> set[Path]:
        """What the owner has asked to have copied."""
        return copies.named(self._owner.root, self._settings)

    def provide(self, commit: str) -> Exit | None:
        """For the commit that the workdir holds. Returns how a program ended, if one failed."""
        recipe, setup = self._recipe(), self._settings.setup
        if not self._workdir.is_prepared(recipe) and (failed := self._prepare(commit, recipe)):
            return failed._replace(tail=f"{failed.tail}\nThe setup command failed: {setup}")
        return None if setup else self._install(commit)

    def _recipe(self) -> str:
        """What preparing depends on. `setup` installs packages, so it follows the lock files."""
        locks = ""
        if self._settings.setup:
            names = [f":(glob)**/{name}" for name in self._toolchains.patterns("lock_files")]
            locks = self._workdir.tree.git("ls-files", "--stage", "--", *names) if names else ""
        return repr((self._settings.setup, self._settings.copy, self.stamp, locks))

    @cached_property
    def stamp(self) -> list[tuple[str, int]]:
        """Changes when the owner installs something, or edits a file that is copied.

        It is taken once, so that nothing is prepared again between a turn and its check.
        """
        root = self._owner.root
        paths = [root / path for path in self.copied]
        paths = [path for path in paths if path.is_file()]
        if not self._settings.setup:
            for watched in self._toolchains.ask("watched", lambda t: list(t.watched(root))):
                paths += watched
        return sorted((str(path), path.stat().st_mtime_ns) for path in paths if path.exists())

    def _prepare(self, commit: str, recipe: str) -> Exit | None:
        workdir, setup = self._workdir, self._settings.setup
        borrowed = copies.borrowed(self._owner, self._settings)
        usual = (
            [] if setup else copies.installed(self._owner, self._toolchains.patterns("installed"))
        )
        made = [*borrowed, *usual]
        workdir.mark_prepared(Prepared(paths=made))  # First, so that not even half a copy can land.
        preparation = Preparing(self._bench)
        for name in made:
            preparation.copy(name)
        if setup:
            self._bench.lay(
                commit, workdir.made_patterns()
            )  # Clears away what an earlier setup made.
            ended = preparation.run(["/bin/sh", "-c", setup])
            if ended.code != 0:
                self._bench.lay(commit, workdir.made_patterns())
                return ended
            stale = self._toolchains.patterns("stale")
            made += [name for name in workdir.tree.ignored() if not matches(name, stale)]
            made += workdir.tree.untracked("--directory")
        else:

            def prepare(toolchain: Toolchain) -> list[str]:
                return list(toolchain.prepare(preparation))

            for paths in self._toolchains.ask("prepare", prepare, is_waiting=preparation.is_busy):
                made += paths
        names = dict.fromkeys(name.rstrip("/") for name in [*made, *preparation.copied])
        paths = [name for name in names if (workdir.folder / name).exists()]
        if paths or setup:  # None of it is the agent's work, nor is an edit to a tracked file.
            self._bench.lay(commit, [literally(path) for path in paths])
        workdir.mark_prepared(Prepared(recipe, paths, borrowed))
        return None

    def _install(self, commit: str) -> Exit | None:
        """Have the packages follow this commit's lock files."""
        preparation = Preparing(self._bench)
        answers = self._toolchains.ask(
            "install", lambda t: t.install(preparation), is_waiting=preparation.is_busy
        )
        ran = [ended for ended in answers if ended]
        if ran:  # An installer may have rewritten the lock file.
            self._bench.lay(commit, self._workdir.made_patterns())
        for ended in ran:
            if ended.code != 0:
                self._workdir.mark_prepared(Prepared(paths=self._workdir.prepared().paths))
                return ended._replace(
                    tail=f"{ended.tail}\nInstalling the packages of the lock file failed."
                )
        return None

    def drop_stale(self, tree: Worktree) -> list[str]:
        """Remove the caches that could hide an edit. Returns the other ignored names."""
        stale, others = self._toolchains.patterns("stale"), []
        for name in tree.ignored():
            if matches(name, stale):
                remove(tree.folder / name)
            else:
                others.append(name)
        return others

    def strays(self) -> list[str]:
        """The ignored files that are neither a check's tools nor part of what was prepared."""
        tools, kept = (
            self._toolchains.patterns("packages", "caches"),
            self._workdir.prepared().paths,
        )
        around_kept = {folder for name in kept for folder in _folders_of(name)}
        ignored = self.drop_stale(self._workdir.tree)
        names = (name.rstrip("/") for name in ignored if not matches(name, tools))
        return [
            name
            for name in names
            if name not in around_kept and {name, *_folders_of(name)}.isdisjoint(kept)
        ]

    def edited(self) -> list[str]:
        """The borrowed files and packages that have been edited by hand, which cannot land."""
        workdir, root = self._workdir, self._owner.root
        made, since = workdir.prepared(), workdir.marked_time("prepared.json")
        packages, caches = (self._toolchains.patterns(name) for name in ("packages", "caches"))
        names = [name for name in made.borrowed if not matches(f"{name}/", caches)]
        if not self._settings.setup:
            installed = self._toolchains.patterns("installed")
            names += [n for n in made.paths if matches(n, installed) and matches(n, packages)]
        paths = [
            path
            for name in names
            for path in copies.changed_since(workdir.folder, name, since)
            if (root / path).is_file() and copies.differs(workdir.folder, root, path)
        ]
        preparation = Preparing(self._bench)

        def by_hand(toolchain: Toolchain) -> list[str]:
            return [path for path in paths if not toolchain.is_installed(path, preparation)]

        for rest in self._toolchains.ask("is_installed", by_hand) if paths else ():
            paths = rest
        for edit in workdir.edited_submodules():
            paths += [f"{edit.name}/{path}" for path in self._bench.vault.paths(edit.old, edit.new)]
        # Where a file became a folder, or the reverse, the outer name covers both.
        edited = dict.fromkeys(paths)
        return [name for name in edited if edited.keys().isdisjoint(_folders_of(name))]


class Preparing:
    """The `Preparation` that toolchains get."""

    def __init__(self, bench: "Workbench") -> None:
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
            ended = bench.place().run(argv, bench.settings.check_timeout, log.write)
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


def _folders_of(name: str) -> Iterator[str]:
    return map(str, Path(name).parents)
