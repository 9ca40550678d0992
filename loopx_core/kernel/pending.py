"""Which of a goal's commits a branch of the owner's still lacks."""

from functools import partial
from pathlib import Path

from attrs import evolve

from loopx_core.kernel.published import was_moved_by_hand
from loopx_core.kernel.view import State
from loopx_core.state.values import Goal, Todo, TodoState
from loopx_core.system.arrival import Arrival, arrival
from loopx_core.system.checkout import Checkout
from loopx_core.system.pieces import Piece, chain, named, versions
from loopx_core.system.repository import Repository


def is_done(state: State, goal: Goal, piece: Piece) -> bool:
    """Whether a commit is still part of the work: the owner's own, or that of a done todo."""
    todos = [state.find(Todo, id) for id in piece.todos(goal.id)]
    return not todos or any(todo is None or todo.state is TodoState.DONE for todo in todos)


def arrival_of(
    state: State, goal: Goal, repository: Repository, owner: Checkout, branch: str, target: str
) -> Arrival:
    """Where a goal's work stands on the commit `target`, which is the tip of `branch` if any."""
    pieces = [*named(repository, goal.absorbed), *chain(repository, goal.base, goal.head)]
    work = [piece for piece in pieces if is_done(state, goal, piece)]
    return arrival(repository, work, target, partial(earlier_tips, goal, owner, branch))


def earlier_tips(goal: Goal, owner: Checkout, branch: str) -> list[str]:
    """Where a branch has been. git forgets, but the one that a goal follows was at its base."""
    return [*owner.earlier_tips(branch), *([goal.base] if branch == goal.onto else [])]


def is_in_folder(goal: Goal, repository: Repository, owner: Checkout, found: Arrival) -> bool:
    """Whether the work was done in the owner's folder, and is there still, uncommitted."""
    if goal.head != goal.checkout or goal.head == goal.merged:
        return False
    paths = {path for changed in versions(repository, found.pending).values() for path in changed}
    return not paths.isdisjoint(owner.uncommitted(every_file=True))


def looking_glass(owner: Checkout, snapshots: Path) -> Repository:
    """The owner's repository, with the snapshots in view. What it writes goes into neither."""
    scratch = snapshots.with_name("looks")
    scratch.mkdir(parents=True, exist_ok=True)
    lenders = (owner.common_dir / "objects", snapshots / "objects")
    alternates = ":".join(f'"{path}"' for path in lenders if path.exists())
    env = {"GIT_OBJECT_DIRECTORY": str(scratch), "GIT_ALTERNATE_OBJECT_DIRECTORIES": alternates}
    return Repository(owner.root, env=env)


def lacks_work(
    state: State, goal: Goal, owner: Checkout, branch: str, target: str, tip: str
) -> bool:
    """Whether `branch`, at the commit `target`, lacks work of a goal whose branch is at `tip`."""
    repository = looking_glass(owner, state.snapshots)
    if was_moved_by_hand(repository, state.snapshots, goal, tip):
        goal = evolve(goal, head=tip)
    found = arrival_of(state, goal, repository, owner, branch, target)
    return bool(found.pending) and not is_in_folder(goal, repository, owner, found)
