"""Which commits a branch has already, however they got there: merge, squash, rebase or pick."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from attrs import frozen

from loopx_core.system.pieces import Piece, Versions, read_pieces, versions
from loopx_core.system.repository import Blob, Repository

_CANDIDATES = 1000
_PATHS = 1000
_TRIAL_MERGES = 200
_QUOTED = re.compile(r"(?m)^(?:commit |\(cherry picked from commit )([\da-f]{40,64})")


@frozen
class Arrival:
    """Some pieces, by where they stand on one branch.

    `removed` ones were on it, and the owner has taken them off again while keeping others.
    """

    pending: tuple[Piece, ...] = ()
    arrived: tuple[Piece, ...] = ()
    removed: tuple[Piece, ...] = ()


def arrival(
    repository: Repository,
    pieces: Sequence[Piece],
    target: str,
    earlier_tips: Callable[[], Sequence[str]],
) -> Arrival:
    """Where each piece stands on the commit `target`, whose branch has had `earlier_tips`."""
    if not pieces:
        return Arrival()
    changed = versions(repository, pieces)
    inside, candidates = set[str](), list[Piece]()
    if not _is_line_from(target, pieces):
        inside = _ancestors(repository, pieces, [target])
        candidates = _candidates(repository, _apart_from(inside, pieces), changed, [target])
    changed |= versions(repository, candidates)
    inside |= _by_message(pieces, candidates, changed)
    inside |= _by_content(repository, _apart_from(inside, pieces), changed, candidates)
    out, once = _apart_from(inside, pieces), set[str]()
    if out and (inside or candidates) and (earlier := earlier_tips()):
        former = _candidates(repository, out, changed, earlier)
        changed |= versions(repository, former)
        once = _ancestors(repository, out, earlier) | _by_message(out, former, changed)
        # An amended commit keeps its author's date, whatever else has changed in it.
        reworded = [each for each in candidates if not each.marks]
        inside |= {p.commit for p in out if p.commit in once and _twins(p, reworded, changed)}
    # If none of the work is left, the merge was undone, and may be made again.
    removed = once - inside if inside else set()
    pending = _apart_from(inside | removed, pieces)
    if not _net(changed[piece.commit] for piece in pending):
        inside |= {piece.commit for piece in pending}
        pending = []
    return Arrival(
        tuple(pending),
        tuple(piece for piece in pieces if piece.commit in inside),
        tuple(piece for piece in pieces if piece.commit in removed),
    )


def _is_line_from(commit: str, pieces: Sequence[Piece]) -> bool:
    """Whether the pieces follow a commit one by one. Then it can have none of them."""
    before = [commit, *(piece.commit for piece in pieces[:-1])]
    return [piece.parent for piece in pieces] == before


def _apart_from(commits: set[str], pieces: Sequence[Piece]) -> list[Piece]:
    return [piece for piece in pieces if piece.commit not in commits]


def _ancestors(repository: Repository, pieces: Sequence[Piece], tips: Sequence[str]) -> set[str]:
    commits = {piece.commit for piece in pieces}
    listed = "".join(f"{line}\n" for line in [*commits, *(f"^{tip}" for tip in tips)])
    outside = repository.git("rev-list", "--ignore-missing", "--stdin", input=listed)
    return commits - set(outside.split())


def _candidates(
    repository: Repository,
    pieces: Sequence[Piece],
    changed: dict[str, Versions],
    tips: Sequence[str],
) -> list[Piece]:
    """The commits since the work began that touch any of its files, oldest first."""
    paths = sorted({path for piece in pieces for path in changed[piece.commit]})
    if not paths:
        return []
    # A line of input cannot hold a newline, and git compares each path with each file.
    limited = len(paths) <= _PATHS and not any("\n" in path for path in paths)
    lines = [*tips, f"^{pieces[0].parent}", *(["--", *paths] if limited else [])]
    options = ("--ignore-missing", "--full-history", "--no-merges", "--topo-order", "--reverse")
    return read_pieces(repository, lines, *options, f"--max-count={_CANDIDATES}")


def _twins(piece: Piece, others: Sequence[Piece], changed: dict[str, Versions]) -> list[Piece]:
    """The commits that have a piece's author and date, and touch one of its files."""
    same = (each for each in others if (each.email, each.date) == (piece.email, piece.date))
    return [each for each in same if changed[each.commit].keys() & changed[piece.commit].keys()]


def _by_message(
    pieces: Sequence[Piece], candidates: Sequence[Piece], changed: dict[str, Versions]
) -> set[str]:
    marks = {mark for candidate in candidates for mark in candidate.marks}
    quoted = {commit for candidate in candidates for commit in _QUOTED.findall(candidate.message)}
    return {
        piece.commit
        for piece in pieces
        if piece.commit in quoted
        or (piece.marks and marks.issuperset(piece.marks))
        or any(twin.message == piece.message for twin in _twins(piece, candidates, changed))
    }


def _by_content(
    repository: Repository,
    pieces: Sequence[Piece],
    changed: dict[str, Versions],
    candidates: Sequence[Piece],
) -> set[str]:
    """The pieces whose changes some commit made too, under a message of its own."""
    found: set[str] = set()
    trials = _TRIAL_MERGES
    for candidate in candidates if pieces else ():
        made = changed[candidate.commit]
        for run, net in _runs(_apart_from(found, pieces), changed):
            if not net or not net.keys() <= made.keys() or run[-1].commit in found:
                continue
            same = all(made[path][1] == new for path, (_, new) in net.items())
            if not same and trials:
                trials -= 1
                tree, conflicts = repository.merge(candidate.commit, run[-1].commit, run[0].parent)
                same = not conflicts and tree == repository.tree(candidate.commit)
            if same:
                found.update(piece.commit for piece in run)
    return found


def _runs(
    pieces: Sequence[Piece], changed: dict[str, Versions]
) -> Iterator[tuple[Sequence[Piece], Versions]]:
    """What one commit may hold: the first so many pieces, most first, or any single one."""
    squashes: list[tuple[Sequence[Piece], Versions]] = []
    net: Versions = {}
    for count, piece in enumerate(pieces, 1):
        if count > 1 and piece.parent != pieces[count - 2].commit:
            break
        net = _net([net, changed[piece.commit]])
        squashes.append((pieces[:count], net))
    yield from reversed(squashes[1:])
    yield from (([piece], changed[piece.commit]) for piece in pieces)


def _net(steps: Iterable[Versions]) -> Versions:
    """What several changes come to, one after another."""
    net: dict[str, tuple[Blob, Blob]] = {}
    for step in steps:
        for path, (old, new) in step.items():
            net[path] = net[path][0] if path in net else old, new
    return {path: (old, new) for path, (old, new) in net.items() if old != new}
