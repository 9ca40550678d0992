"""Whether a goal's work is merged, as git says for the branch at hand."""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

from loopx_core.kernel.view import State
from loopx_core.state.values import Goal, GoalState
from loopx_core.system.branches import read_branches
from loopx_core.system.checkout import Checkout
from loopx_core.system.files import write_atomically
from loopx_core.system.git import GitError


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
    if goal or len(state.goals(limit=2)) < 2:
        return state.goal(goal)
    waiting = [each for each in state.goals(GoalState.DONE) if is_unmerged(state, each)]
    return waiting[0] if len(waiting) == 1 else state.goal(goal)


class _Survey:
    """The owner's branches at one moment, and what earlier looks at each goal have found."""

    def __init__(self, owner: Checkout, snapshots: Path) -> None:
        self._owner, self._snapshots = owner, snapshots
        self._branches = read_branches(owner)
        self._contains = cache(self._is_ancestor)

    def is_unmerged(self, state: State, goal: Goal) -> bool:
        # To look at the work on its own branch is not to merge it.
        current = self._branches.current
        branch = goal.onto if current == goal.branch else current
        target = self._branches.tip(branch) if current else self._owner.head()
        if not target:
            return goal.unmerged
        reopened = state.evidence(kind="todo.reopened", goal=goal.id, newest=True, limit=1)
        tip = self._branches.tip(goal.branch)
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
        from loopx_core.kernel.pending import lacks_work  # Most runs of `status` need none of it.

        unmerged = lacks_work(state, goal, self._owner, branch, target, tip)
        if goal.head != goal.checkout or goal.head == goal.merged:
            with suppress(OSError):
                text = json.dumps(known | {branch: (key, target, unmerged)})
                write_atomically(path, text, durable=False)
        return unmerged

    def _is_ancestor(self, commit: str, ancestor: str) -> bool:
        with suppress(GitError):
            return not self._owner.git("rev-list", "-1", ancestor, f"^{commit}")
        return False


_surveys: WeakKeyDictionary[State, _Survey] = WeakKeyDictionary()
