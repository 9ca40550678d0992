"""Workdirs: local clones that are reused from turn to turn, one for each job."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from attrs import asdict, evolve, field, frozen

from loopx_core.loop.work.copies import copy_into
from loopx_core.loop.work.vault import Vault
from loopx_core.loop.work.worktree import Snapshot, Worktree, sparse_settings
from loopx_core.state.chain import digest_of
from loopx_core.system import gitdir
from loopx_core.system.files import file_lock, remove, write_atomically
from loopx_core.system.patterns import literally

TAKEN = "taken.json"
"""The file that marks a workdir in which the owner is working."""


@frozen
class Prepared:
    """What a `recipe` put in a workdir. A check sees the `borrowed` paths as the owner has them."""

    recipe: str = ""
    paths: list[str] = field(factory=list)
    borrowed: list[str] = field(factory=list)
    submodules: dict[str, str] = field(factory=dict)
    """The tree of each, as it was copied."""


@frozen
class SubmoduleEdit:
    """A submodule's tree as it was copied, and as it is."""

    name: str
    old: str
    new: str


class Workdir:
    """A folder to work in, under `outer`. LoopX keeps what it knows of it in `own`.

    Its lock ends with its process, which is how a crash shows. `exchange` is a folder beside
    the work, for the brief's files and the result.
    """

    def __init__(self, vault: Vault, outer: Path, own: Path, name: str) -> None:
        self._vault, self.outer, self.own = vault, outer, own
        self.folder = outer / "work" / name
        self.exchange = outer / "exchange"
        self._held = ExitStack()

    @property
    def slot(self) -> str:
        return self.outer.name

    def acquire(self) -> bool:
        if self._held.enter_context(
            file_lock(self.own.with_name(f"{self.own.name}.lock"), wait=False)
        ):
            self.own.mkdir(exist_ok=True)
            self.tree = Worktree(self._vault, self.folder, self.own / "git")
            return True
        self.release()
        return False

    def release(self) -> None:
        self._held.close()

    @property
    def exists(self) -> bool:
        for folder in (self.outer, self.folder.parent, self.folder):
            if not folder.is_dir() or folder.resolve() != folder:
                return False
            if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
                folder.chmod(0o700)
        # A confined agent that deletes its workdir can only empty it.
        return any(self.folder.iterdir())

    def checkout(self, commit: str, excludes: Sequence[str], sparse: bytes | None) -> None:
        """Make the folder hold exactly this commit, apart from ignored files.

        `excludes` are patterns to ignore besides the owner's. `sparse` are those to check out.
        """
        if not self.exists:
            self.discard()
            self.folder.mkdir(parents=True)
            self.own.mkdir()
        remove(self.folder / ".git")
        self.tree.configure(excludes, sparse)
        commit = self._vault.need(commit)
        self.tree.git("read-tree", "-u", "--reset", "--no-recurse-submodules", commit)
        self.tree.git("clean", "-ffdq")
        self._lay_out_git(commit, excludes, sparse)

    def _lay_out_git(self, commit: str, excludes: Sequence[str], sparse: bytes | None) -> None:
        """Give the agent a repository of its own, with borrowed objects and the owner's refs."""
        vault, owner, dot_git = self._vault, self._vault.owner, self.folder / ".git"
        name, email = vault.identity
        config = {"user.name": name, "user.email": email, **sparse_settings(sparse)}
        gitdir.lay_out(dot_git, owner, for_agent=True, config=config, excludes=excludes)
        lenders = [vault.path, owner.common_dir] if owner.has_git else [vault.path]
        files = {
            "refs/heads/work": f"{commit}\n",
            "objects/info/alternates": "".join(f"{path / 'objects'}\n" for path in lenders),
            "packed-refs": self._refs,
        }
        for path, text in files.items():
            (dot_git / path).parent.mkdir(parents=True, exist_ok=True)
            (dot_git / path).write_bytes(os.fsencode(text))
        for path in ("index", "shallow", "info/sparse-checkout"):
            with suppress(FileNotFoundError):
                shutil.copy2(self.tree.git_dir / path, dot_git / path)

    @cached_property
    def _refs(self) -> str:
        return self._vault.owner.refs()

    def snapshot(self, start: str, excludes: Sequence[str]) -> Snapshot:
        """The agent's work since `start`, with the files of any repository that it made inside."""
        if not (self.tree.git_dir / "index").exists():
            self.tree.configure(excludes)
            self.tree.git("read-tree", start)
        while nested := [name for name in self.tree.untracked() if name.endswith("/")]:
            for name in nested:
                remove(self.folder / name / ".git")
        return self.tree.snapshot()

    def _submodule_trees(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        for name in names:
            if (folder := self.folder / name).is_dir() and folder.resolve() == folder:
                tree = Worktree(self._vault, folder, self.own / f"git-{digest_of(name)[:8]}")
                tree.configure(self._own_excludes())
                yield name, tree.snapshot().tree

    def _own_excludes(self) -> list[str]:
        """Those of this workdir's ignore rules that hold in any folder."""
        lines = os.fsdecode((self.tree.git_dir / "info" / "exclude").read_bytes()).split("\n")
        return [line for line in lines if not line.startswith("/")]

    def edited_submodules(self) -> list[SubmoduleEdit]:
        copied = self.prepared().submodules
        trees = self._submodule_trees(copied)
        return [SubmoduleEdit(n, copied[n], tree) for n, tree in trees if tree != copied[n]]

    def is_prepared(self, recipe: str) -> bool:
        """Whether this recipe was followed here, and what it made is still there."""
        made = self.prepared()
        return made.recipe == recipe and all((self.folder / path).exists() for path in made.paths)

    def mark_prepared(self, made: Prepared) -> None:
        trees = dict(self._submodule_trees(self._vault.owner.submodules()))
        text = json.dumps(asdict(evolve(made, submodules=trees)))
        write_atomically(self.own / "prepared.json", text, durable=False)

    def prepared(self) -> Prepared:
        try:
            return Prepared(**json.loads((self.own / "prepared.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return Prepared()

    def made_patterns(self) -> list[str]:
        """Ignore rules for what preparing made, none of which is the agent's work."""
        return [literally(path) for path in self.prepared().paths]

    def mark_time(self, name: str) -> None:
        """Note the present by the file system's clock, which can lag behind the program's."""
        (self.own / name).write_bytes(b"")

    def marked_time(self, name: str) -> int:
        """In nanoseconds. Zero if there is no such mark."""
        try:
            return (self.own / name).stat().st_mtime_ns
        except FileNotFoundError:
            return 0

    @contextmanager
    def without(self, strays: Sequence[str], edits: Sequence[str]) -> Iterator[None]:
        """For the block, move some files away, and have others as the owner's checkout has them."""
        aside, names = self.outer / "aside", [*strays, *edits]
        remove(aside)
        for number, name in enumerate(names):
            aside.mkdir(exist_ok=True)
            source = self.folder / name  # An edit may be a deletion.
            if os.path.lexists(source) and source.parent.resolve() == source.parent:
                source.rename(aside / str(number))
        try:
            for name in edits:
                copy_into(self.folder, self._vault.owner.root, name)
            yield
        finally:
            for number, name in enumerate(names):
                target = self.folder / name
                if target.parent.is_dir() and target.parent.resolve() == target.parent:
                    remove(target)
                    with suppress(FileNotFoundError):
                        (aside / str(number)).rename(target)

    def discard(self) -> None:
        remove(self.outer)
        remove(self.own)
