"""A goal's work as a list of commits, and moving them onto another commit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from attrs import frozen

from loopx_core.system.repository import Blob, Repository

_FORMAT = "--format=%H%x00%P%x00%an%x00%ae%x00%ad%x00%B%x00"
# A squashed commit quotes the messages that went into it, perhaps indented.
_TRAILERS = re.compile(
    r"(?m)^[ \t]*LoopX-Goal: (\S+)\s+LoopX-Todo: (\S+)(?:\s+LoopX-Turn: (\S+))?[ \t\r]*$"
)


@frozen
class Mark:
    """Which work a commit is, by its trailers. It survives a rebase, a squash and an amend."""

    goal: str
    todo: str
    turn: str = ""

    def __str__(self) -> str:
        turn = f"\nLoopX-Turn: {self.turn}" if self.turn else ""
        return f"LoopX-Goal: {self.goal}\nLoopX-Todo: {self.todo}{turn}"


@frozen
class Piece:
    """One commit. What it changes is measured against its first parent."""

    commit: str
    parents: tuple[str, ...]
    name: str
    email: str
    date: str
    message: str

    @property
    def parent(self) -> str:
        return self.parents[0] if self.parents else ""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def marks(self) -> list[Mark]:
        return [Mark(*found) for found in _TRAILERS.findall(self.message)]

    def todos(self, goal: str) -> list[str]:
        """The todos of a goal whose work it holds. None for a commit of the owner's own."""
        return list(dict.fromkeys(mark.todo for mark in self.marks if mark.goal == goal))

    @property
    def author(self) -> dict[str, str]:
        return {
            "GIT_AUTHOR_NAME": self.name,
            "GIT_AUTHOR_EMAIL": self.email,
            "GIT_AUTHOR_DATE": f"@{self.date}",
        }


def without_marks(message: str) -> str:
    return re.sub(r"(?m)^[ \t]*LoopX-(Goal|Todo|Turn):.*\n?", "", message).strip()


def read_pieces(repository: Repository, revisions: Iterable[str], *options: str) -> list[Piece]:
    """The commits that `git rev-list` lists for these lines of input."""
    listed = "".join(f"{line}\n" for line in revisions)
    if not listed:
        return []
    command = ("rev-list", "--no-commit-header", "--date=raw", "--encoding=UTF-8", _FORMAT)
    output = repository.git("--literal-pathspecs", *command, *options, "--stdin", input=listed)
    fields = output.split("\0")
    rows = (fields[start : start + 6] for start in range(0, len(fields) - 1, 6))
    return [
        Piece(commit.strip(), tuple(parents.split()), name, email, date, message)
        for commit, parents, name, email, date, message in rows
    ]


def chain(repository: Repository, base: str, head: str) -> list[Piece]:
    """The commits after `base` that lead to `head`, oldest first."""
    if base == head:
        return []
    return read_pieces(repository, [head, f"^{base}"], "--first-parent", "--reverse")


def named(repository: Repository, commits: Iterable[str]) -> list[Piece]:
    """Those commits, in that order, less any that the repository lacks."""
    return read_pieces(repository, commits, "--ignore-missing", "--no-walk=unsorted")


Versions = Mapping[str, tuple[Blob, Blob]]
"""The old and the new version of each changed path. An absent file has the mode 000000."""


def versions(repository: Repository, pieces: Sequence[Piece]) -> dict[str, Versions]:
    """What each commit changes, from one run of git that reads no file."""
    found: dict[str, dict[str, tuple[Blob, Blob]]] = {piece.commit: {} for piece in pieces}
    listed = "".join(f"{piece.commit} {piece.parent}\n" for piece in pieces if piece.parent)
    options = ("--stdin", "-r", "-z", "--raw", "--no-renames", "--no-abbrev")
    fields = iter(repository.git("diff-tree", *options, input=listed).split("\0") if listed else ())
    commit = ""
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old, new, _ = field[1:].split()
            found[commit][next(fields)] = Blob(old_mode, old), Blob(new_mode, new)
        else:
            commit = field
    return dict(found)


class Conflict(Exception):
    """A commit does not apply cleanly. `tree` holds both sides of `paths`, with markers."""

    def __init__(self, piece: Piece, tree: str, paths: Sequence[str]) -> None:
        super().__init__(piece.subject)
        self.piece, self.tree, self.paths = piece, tree, paths


def replay(repository: Repository, piece: Piece, onto: str) -> str:
    """The commit `onto` with a piece's change on top; `onto` itself if that changes nothing."""
    if piece.parents == (onto,):
        return piece.commit
    tree, conflicts = repository.merge(onto, piece.commit, piece.parent)
    if conflicts:
        raise Conflict(piece, tree, conflicts)
    if tree == repository.tree(onto):
        return onto
    return repository.commit(tree, piece.message, onto, author=piece.author)


def bring(
    repository: Repository, pieces: Sequence[Piece], base: str, squash: str, merge: str = ""
) -> str:
    """The commit `base` with the changes of some pieces, and nothing that is under them.

    With the message `merge`, the pieces keep their ids where a true merge would do that. If only
    their sum applies, they become one commit with the message `squash`. Raises `Conflict`.
    """
    if not pieces:
        return base
    since, last = pieces[0].parent, pieces[-1]
    unbroken = all(later.parents == (earlier.commit,) for earlier, later in pairwise(pieces))
    if unbroken and since == base:
        return last.commit

    def as_a_whole() -> str:
        tree, conflicts = repository.merge(base, last.commit, since)
        if conflicts:
            raise Conflict(last, tree, conflicts)
        return tree

    if unbroken and merge and repository.contains(base, since):
        return repository.commit(as_a_whole(), merge, base, last.commit)
    head = base
    try:
        for piece in pieces:
            head = replay(repository, piece, head)
    except Conflict:
        if not unbroken:
            raise
        # One step may conflict where the whole does not, as with a commit and its revert.
        return repository.commit(as_a_whole(), squash, base)
    return head
