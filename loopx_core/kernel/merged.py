"""Whether a goal's work is merged, as git says for the branch at hand."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

from attrs import evolve

from loopx_core.kernel.view import State
from loopx_core.state.values import Goal, GoalState, Todo, TodoState
from loopx_core.system.arrival import Arrival, arrival
from loopx_core.system.checkout import Checkout
from loopx_core.system.files import write_atomically
from loopx_core.system.git import GitError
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
    return arrival(repository, work, target, earlier_tips(goal, owner, branch) if work else ())


def earlier_tips(goal: Goal, owner: Checkout, branch: str) -> list[str]:
    """Where a branch has been. git forgets, but the one that a goal follows was at its base."""
    return [*owner.earlier_tips(branch), *([goal.base] if branch == goal.onto else [])]


def is_in_folder(goal: Goal, repository: Repository, owner: Checkout, found: Arrival) -> bool:
    """Whether the work was done in the owner's folder, and is there still, uncommitted."""
    if goal.head != goal.checkout or goal.head == goal.merged:
        return False
    paths = {path for changed in versions(repository, found.pending).values() for path in changed}
    return not paths.isdisjoint(owner.uncommitted(every_file=True))


def published_tips(snapshots: Path, goal: str) -> Path:
    """The file that lists where LoopX itself last put a goal's branch on this machine."""
    return snapshots.with_name("branches") / goal


def was_moved_by_hand(repository: Repository, snapshots: Path, goal: Goal, tip: str) -> bool:
    """Whether the owner has moved a goal's branch, to `tip`, since LoopX last looked."""
    if tip in ("", goal.head):
        return False
    if (record := published_tips(snapshots, goal.id)).exists():
        round, *tips = record.read_text().split()
        return round == f"round-{goal.round}" and tip not in tips
    return repository.contains(tip, goal.head)


def looking_glass(owner: Checkout, snapshots: Path) -> Repository:
    """The owner's repository, with the snapshots in view. What it writes goes into neither."""
    scratch = snapshots.with_name("looks")
    scratch.mkdir(parents=True, exist_ok=True)
    lenders = (owner.common_dir / "objects", snapshots / "objects")
    alternates = ":".join(f'"{path}"' for path in lenders if path.exists())
    env = {"GIT_OBJECT_DIRECTORY": str(scratch), "GIT_ALTERNATE_OBJECT_DIRECTORIES": alternates}
    return Repository(owner.root, env=env)


def is_unmerged(state: State, goal: Goal) -> bool:
    """Whether the branch that is checked out lacks any of a goal's work.

    Where git cannot say, as on a machine without a checkout, what LoopX has recorded stands in.
    """
    has_work = goal.head != goal.base or goal.absorbed
    if not (has_work and state.root and (state.root / ".git").exists()):
        return goal.unmerged
    try:
        if state not in _surveys:
            _surveys[state] = _Survey(Checkout(state.root), state.snapshots)
        return _surveys[state].is_unmerged(state, goal)
    except (GitError, OSError):
        return goal.unmerged


def goal_to_merge(state: State, goal: str | None) -> Goal:
    """The goal that is named, or else the one that is done and waits to be merged."""
    waiting = [] if goal else [g for g in state.goals(GoalState.DONE) if is_unmerged(state, g)]
    return waiting[0] if len(waiting) == 1 else state.goal(goal)


class _Survey:
    """The owner's branches at one moment, and what earlier looks at each goal have found."""

    def __init__(self, owner: Checkout, snapshots: Path) -> None:
        self._owner, self._snapshots = owner, snapshots
        self._branch, self._tips = "", {}
        listing = owner.git(
            "for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", "refs/heads"
        )
        for line in filter(None, listing.split("\n")):
            commit, _, name = line[1:].partition(" refs/heads/")
            self._tips[name] = commit
            if line.startswith("*"):
                self._branch = name
        self._contains = cache(self._is_ancestor)

    def is_unmerged(self, state: State, goal: Goal) -> bool:
        # To look at the work on its own branch is not to merge it.
        branch = goal.onto if self._branch == goal.branch else self._branch
        target = self._tips.get(branch) or ("" if self._branch else self._owner.head())
        if not target:
            return goal.unmerged
        reopened = state.evidence(kind="todo.reopened", goal=goal.id, newest=True, limit=1)
        tip = self._tips.get(goal.branch, "")
        key = [goal.head, tip, *(each.seq for each in reopened), state.tally(goal.id).done]
        path = self._snapshots.with_name("merged") / goal.id
        known = {}
        with suppress(OSError, ValueError):
            known = json.loads(path.read_bytes())
        seen_key, seen_at, unmerged = known.get(branch, (None, "", True))
        # What is merged stays so while the branch only grows.
        if seen_key == key and (
            seen_at == target or (not unmerged and self._contains(target, seen_at))
        ):
            return bool(unmerged)
        unmerged = self._look(state, goal, branch, target, tip)
        if goal.head != goal.checkout or goal.head == goal.merged:
            with suppress(OSError):
                text = json.dumps(known | {branch: (key, target, unmerged)})
                write_atomically(path, text, durable=False)
        return unmerged

    def _is_ancestor(self, commit: str, ancestor: str) -> bool:
        with suppress(GitError):
            return Repository(self._owner.root).contains(commit, ancestor)
        return False

    def _look(self, state: State, goal: Goal, branch: str, target: str, tip: str) -> bool:
        repository = looking_glass(self._owner, self._snapshots)
        if was_moved_by_hand(repository, self._snapshots, goal, tip):
            goal = evolve(goal, head=tip)
        found = arrival_of(state, goal, repository, self._owner, branch, target)
        return bool(found.pending) and not is_in_folder(goal, repository, self._owner, found)


_surveys: WeakKeyDictionary[State, _Survey] = WeakKeyDictionary()
