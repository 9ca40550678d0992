"""Workdirs: local clones that are reused from turn to turn, one for each job."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from attrs import asdict, evolve, field, frozen

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.dependencies import copy_into, edited, submodules
from loopx_core.loop.vault import Vault
from loopx_core.loop.worktree import Worktree
from loopx_core.state.chain import digest_of
from loopx_core.state.errors import LoopXError
from loopx_core.state.settings import Settings
from loopx_core.system.files import file_lock, remove, write_atomically

# Installed packages and build caches are a check's tools, not part of the work.
_TOOLING = {
    *("node_modules", ".venv", "venv", ".tox", ".nox", "vendor", ".bundle", "deps", "_build"),
    *("target", ".gradle", ".cache", ".mypy_cache", ".ruff_cache", ".pytest_cache"),
}


@frozen
class Prepared:
    """What a `recipe` put in a workdir. A check sees the `borrowed` paths as the owner has them."""

    recipe: str
    paths: list[str]
    borrowed: list[str]
    submodules: dict[str, str] = field(factory=dict)
    """The tree of each, as it was copied."""


def goal_folder(kernel: Kernel, settings: Settings, goal: str) -> Path:
    """Where a goal's workdirs are. The default has no dot-folder, which some tools refuse."""
    default = (
        Path("~/loopx-work")
        if kernel.home == Path("~/.loopx-core").expanduser()
        else kernel.home / "work"
    )
    base = (kernel.root or kernel.home) / Path(settings.work_dir or default).expanduser()
    return base.resolve() / f"{kernel.state().project.name}-{kernel.project_id[:6]}" / goal


class Workdir:
    """One numbered slot of a goal. Its lock ends with its process, which is how a crash shows.

    `exchange` is a folder beside the work, for the brief's files and the result.
    """

    def __init__(
        self, kernel: Kernel, vault: Vault, settings: Settings, goal: str, slot: str
    ) -> None:
        self.slot, self._vault, self._root = slot, vault, kernel.root or kernel.home
        self.outer = goal_folder(kernel, settings, goal) / slot
        self.folder = self.outer / "work" / kernel.state().project.name
        self.exchange = self.outer / "exchange"
        self._own = kernel._site.folder / "slots" / goal / slot
        self._patches = kernel._site.folder / "submodule-edits" / goal
        self._held = ExitStack()

    def acquire(self) -> bool:
        if self._held.enter_context(file_lock(self._own.with_suffix(".lock"), wait=False)):
            self._own.mkdir(exist_ok=True)
            self.tree = Worktree(self._vault, self.folder, self._own / "index")
            return True
        self.release()
        return False

    def release(self) -> None:
        self._held.close()

    @property
    def exists(self) -> bool:
        return self.folder.is_dir() and self.folder.resolve() == self.folder

    def checkout(self, commit: str) -> None:
        """Make the folder hold exactly this commit, apart from ignored files."""
        if not self.exists:
            self.discard()
            self.folder.mkdir(parents=True)
            self._own.mkdir()
        remove(self.folder / ".git")
        self.tree.git(
            "read-tree", "-u", "--reset", "--no-recurse-submodules", self._vault.need(commit)
        )
        self.tree.git("clean", "-ffdq")
        self._lay_out_git(commit)

    def _lay_out_git(self, commit: str) -> None:
        """Give the agent a repository of its own, which borrows the vault's objects."""
        vault, dot_git = self._vault.path, self.folder / ".git"
        name, email = (json.dumps(part, ensure_ascii=False) for part in self._vault.identity)
        config = f"[user]\nname = {name}\nemail = {email}\n[gc]\nauto = 0\n"
        if len(commit) > 40:
            config += "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
        files = {
            "HEAD": "ref: refs/heads/work\n",
            "refs/heads/work": f"{commit}\n",
            "objects/info/alternates": f"{vault / 'objects'}\n",
            "config": config,
            "packed-refs": self._vault.tags,
        }
        for path, text in files.items():
            (dot_git / path).parent.mkdir(parents=True, exist_ok=True)
            (dot_git / path).write_text(text, "utf-8", "surrogateescape")
        (dot_git / "info").mkdir()
        shutil.copy2(self.tree.index, dot_git / "index")
        for path in ("info/exclude", "shallow"):
            with suppress(FileNotFoundError):
                shutil.copyfile(vault / path, dot_git / path)
        with suppress(FileNotFoundError), (dot_git / "info/exclude").open("ab") as file:
            file.write(self.tree.excludes.read_bytes())

    def snapshot(self) -> str:
        """The tree of the agent's work, with the files of any repository that it made inside."""
        while nested := [
            self.folder / name / ".git" for name in self.tree.untracked() if name.endswith("/")
        ]:
            for repository in nested:
                remove(repository)
        tree = self.tree.snapshot()
        for name, old, new in self._edited_submodules():
            patch = self._patches / f"{Path(name).name}-{new[:10]}.patch"
            self._patches.mkdir(parents=True, exist_ok=True)
            self._vault.git("diff-tree", "-p", "--binary", f"--output={patch}", old, new)
            self.tree.skipped.insert(0, f"the edits in the submodule {name}, saved as {patch}")
        return tree

    def _submodule_trees(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        for name in names:
            if (folder := self.folder / name).is_dir() and folder.resolve() == folder:
                index = self._own / f"index-{digest_of(name)[:8]}"
                yield name, Worktree(self._vault, folder, index).snapshot()

    def _edited_submodules(self) -> list[tuple[str, str, str]]:
        """The name of each, with its tree as it was copied and as it is."""
        copied = self._prepared().submodules
        return [
            (n, copied[n], tree) for n, tree in self._submodule_trees(copied) if tree != copied[n]
        ]

    def is_prepared(self, recipe: str) -> bool:
        """Whether this recipe was followed here, and what it made is still there."""
        made = self._prepared()
        return made.recipe == recipe and all((self.folder / path).exists() for path in made.paths)

    def mark_prepared(self, made: Prepared) -> None:
        made = evolve(made, submodules=dict(self._submodule_trees(submodules(self._root))))
        write_atomically(self._own / "prepared.json", json.dumps(asdict(made)), durable=False)

    def _prepared(self) -> Prepared:
        try:
            return Prepared(**json.loads((self._own / "prepared.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return Prepared("", [], [])

    @contextmanager
    def only_what_lands(self) -> Iterator[list[str]]:
        """Move ignored files, and edits to copies, out of the way: they will not land."""
        ignored, made = self.tree.ignored(), self._prepared()
        self.tree.drop_bytecode(ignored)
        kept = set(made.paths)
        around_kept = {folder for name in kept for folder in _folders_of(name)}
        strays = [
            name
            for name in ignored
            if Path(name).name not in {*_TOOLING, "__pycache__"}
            and name not in around_kept
            and kept.isdisjoint([name, *_folders_of(name)])
        ]
        edited_paths = dict.fromkeys(self._edits(made))
        # Where a file became a folder, or the reverse, the outer name covers both.
        edits = [n for n in edited_paths if edited_paths.keys().isdisjoint(_folders_of(n))]
        aside = self.outer / "aside"
        remove(aside)
        for number, name in enumerate([*strays, *edits]):
            aside.mkdir(exist_ok=True)
            source = self.folder / name  # An edit may be a deletion.
            if os.path.lexists(source) and source.parent.resolve() == source.parent:
                source.rename(aside / str(number))
        try:
            for name in edits:
                copy_into(self.folder, self._root, name)
            yield [*(f"the edit to {name}" for name in edits), *strays]
        finally:
            for number, name in enumerate([*strays, *edits]):
                target = self.folder / name
                if target.parent.is_dir() and target.parent.resolve() == target.parent:
                    remove(target)
                    with suppress(FileNotFoundError):
                        (aside / str(number)).rename(target)

    def _edits(self, made: Prepared) -> Iterator[str]:
        names = [name for name in made.borrowed if Path(name).name not in _TOOLING]
        for name in names + [name for name in made.paths if Path(name).name == "node_modules"]:
            since = (self._own / "prepared.json").stat().st_mtime
            yield from edited(self.folder, self._root, name, since)
        for name, old, new in self._edited_submodules():
            paths = self._vault.git("diff-tree", "-r", "-z", "--name-only", old, new)
            yield from (f"{name}/{path}" for path in paths.split("\0") if path)

    def discard(self) -> None:
        remove(self.outer)
        remove(self._own)


def _folders_of(name: str) -> Iterator[str]:
    return map(str, Path(name).parents)


def free_workdir(kernel: Kernel, vault: Vault, settings: Settings, goal: str) -> Workdir:
    """The first slot that no job holds, and that no unsettled turn has work in."""
    for number in count(1):
        workdir = Workdir(kernel, vault, settings, goal, str(number))
        if (
            kernel.root
            and workdir.outer.is_relative_to(kernel.root)
            and not kernel.home.is_relative_to(kernel.root)
        ):
            raise LoopXError(
                f"The workdirs would be inside {kernel.root}. Set `work_dir` to a folder outside."
            )
        if workdir.acquire():
            turns = kernel.state().turns(goal, running=True)
            if not any((t.machine, t.slot) == (kernel.machine, workdir.slot) for t in turns):
                return workdir
            workdir.release()
    raise AssertionError
