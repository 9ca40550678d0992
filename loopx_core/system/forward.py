"""Moving the owner's checkout forward to a commit, wholly or not at all.

git stops half way when a filter or the disk fails. So what it will touch is saved first, and the
move is made by a process of its own, which finishes or undoes it even if LoopX is killed.
"""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import asdict, frozen

from loopx_core.state.errors import LoopXError, Refused
from loopx_core.system.checkout import Checkout
from loopx_core.system.faults import fault_point
from loopx_core.system.files import link_or_copy, remove, write_atomically
from loopx_core.system.git import GitError
from loopx_core.system.repository import Repository

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@frozen
class Move:
    """From the commit `old` to `new`, which differ in `paths`. Without `commit`, HEAD stays.

    `superseded` are those of the paths whose uncommitted edits `new` holds, and may replace.
    """

    old: str
    new: str
    paths: Sequence[str]
    superseded: Sequence[str] = ()
    commit: bool = True


def require_ready(owner: Checkout) -> None:
    """Refuse if git is in the middle of something else."""
    for name, command in _UNFINISHED.items():
        if (owner.git_dir / name).exists():
            raise Refused(
                f"A git {command} is under way in your checkout. Nothing was changed.\n"
                f"Finish it, or end it: git {command} --abort"
            )
    if (lock := owner.git_dir / "index.lock").exists():
        raise Refused(
            "Another git command holds the index. Nothing was changed.\n"
            f"Wait for it to end or, if none is running: rm '{lock}'"
        )


def move_forward(owner: Checkout, move: Move) -> None:
    """Raises `LoopXError`, with the checkout, the index and the refs as they were."""
    with tempfile.TemporaryFile() as order, tempfile.TemporaryFile() as said:
        order.write(json.dumps(asdict(move)).encode())
        order.seek(0)
        # The process holds the lock from its birth, so no later command can get in before it.
        with (
            _Journal(owner).held() as lock,
            subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, owner.root],
                stdin=order,
                stdout=said,
                stderr=said,
                pass_fds=[lock],
                start_new_session=True,
            ) as mover,
        ):
            fault_point("merge.moving")
        said.seek(0)
        cause = said.read().decode(errors="replace").strip()
    if mover.returncode:
        undo_interrupted(owner)
        if owner.head() != move.new:
            raise Refused(cause or "The merge was cut off. Nothing was changed: try again.")


def undo_interrupted(owner: Checkout) -> None:
    """Wait for a move that has outlived its command. Undo one whose own process was killed."""
    if not (owner.has_git and (journal := _Journal(owner)).lock.exists()):
        return
    with journal.held():
        if move := journal.read():
            (owner.git_dir / "index.lock").unlink(missing_ok=True)
            if owner.head() == move.old:
                journal.restore(move, journal.as_git_left_them(move))
        remove(journal.folder)


class _Journal:
    """What a move will touch, as it was. git replaces a file, so a second name keeps it."""

    def __init__(self, owner: Checkout) -> None:
        self._owner, self.folder = owner, owner.git_dir / "loopx-merge"
        self.lock = self.folder.with_suffix(".held")

    @contextmanager
    def held(self) -> Iterator[int]:
        """Yields the lock's descriptor. It is held for as long as any process has that open."""
        with self.lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file.fileno()

    def write(self, move: Move) -> None:
        remove(self.folder)
        self.folder.mkdir()
        for number, name in enumerate(move.paths):
            path = self._owner.root / name
            if path.is_symlink():
                (self.folder / str(number)).symlink_to(path.readlink())
            elif path.is_file():
                link_or_copy(path, self.folder / str(number))
        with suppress(FileNotFoundError):
            shutil.copy2(self._owner.git_dir / "index", self.folder / "index")
        write_atomically(self.folder / "move.json", json.dumps(asdict(move)))

    def read(self) -> Move | None:
        path = self.folder / "move.json"
        return Move(**json.loads(path.read_bytes())) if path.exists() else None

    def as_git_left_them(self, move: Move) -> set[str]:
        """The paths that the owner has not edited since: absent, empty, or as `new` has them."""
        owner = self._owner
        changes = Repository(owner.root).changes(move.old, move.new)
        wanted = {change.path: change.new.id for change in changes if change.new}
        files = {p: id for p, id in owner.hashes(move.paths).items() if id != wanted.get(p)}
        return set(move.paths) - {name for name in files if (owner.root / name).stat().st_size}

    def restore(self, move: Move, paths: Collection[str]) -> None:
        root = self._owner.root
        wanted = [(self.folder / str(n), root / p) for n, p in enumerate(move.paths) if p in paths]
        for saved, path in wanted:
            if not os.path.lexists(saved) and (path.is_symlink() or path.is_file()):
                path.unlink()
                with suppress(OSError):
                    os.removedirs(path.parent)
        for saved, path in wanted:
            if os.path.lexists(saved):
                path.parent.mkdir(parents=True, exist_ok=True)
                with suppress(OSError):  # git may have made a folder in its place.
                    path.rmdir()
                shutil.move(saved, path)
        with suppress(FileNotFoundError):
            (self.folder / "index").replace(self._owner.git_dir / "index")


def _make(owner: Checkout, move: Move) -> None:
    if owner.head() != move.old:
        raise Refused("Your branch moved meanwhile. Nothing was changed: try again.")
    journal = _Journal(owner)
    try:
        journal.write(move)
        _run_git(owner, move)
    except (GitError, OSError) as error:
        if isinstance(error, GitError) and error.exit_code < 0:
            (owner.git_dir / "index.lock").unlink(missing_ok=True)
        if journal.read() and owner.head() == move.old:
            journal.restore(move, set(move.paths))
        remove(journal.folder)
        raise _refusal(error) from None
    remove(journal.folder)


def _run_git(owner: Checkout, move: Move) -> None:
    if move.superseded:
        listed = os.fsencode("\0".join(move.superseded))
        owner.git("update-index", "--add", "--remove", "-z", "--stdin", input=listed)
        restore = ("restore", "--staged", "--worktree", f"--source={move.new}")
        names = ("--pathspec-from-file=-", "--pathspec-file-nul")
        present = [name for name in move.superseded if os.path.lexists(owner.root / name)]
        if present:
            owner.git(
                "--literal-pathspecs", *restore, *names, input=os.fsencode("\0".join(present))
            )
    fault_point("merge.applying")
    forward = ("merge", "-q", "--ff-only", "--no-overwrite-ignore", "--no-autostash")
    # LoopX made the commits itself, and a branch's own merge options are for other merges.
    options = ("--no-verify-signatures", "--no-squash" if move.commit else "--squash")
    owner.git(*forward, *options, move.new)


def _refusal(error: GitError | OSError) -> Refused:
    if isinstance(error, GitError) and "overwritten" in error.stderr:
        lines = error.stderr.splitlines()
        return would_overwrite([line.strip() for line in lines if line.startswith("\t")])
    return Refused(f"{error}\nNothing was changed. Mend that, and merge again.")


def would_overwrite(names: Collection[str]) -> Refused:
    return Refused(
        f"Merging would overwrite your uncommitted {', '.join(sorted(names)[:8])}.\n"
        "Nothing was changed. Commit or stash them first."
    )


if __name__ == "__main__":
    try:
        _make(Checkout(Path(sys.argv[1])), Move(**json.load(sys.stdin)))
    except LoopXError as refusal:
        sys.exit(str(refusal))
