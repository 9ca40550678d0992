"""The owner's last look at a goal's work, so that a merge brings nothing that came after it."""

import re

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.review.diff import DiffPart, GoalDiff, goal_diff, repository_for
from loopx_core.state.errors import Refused
from loopx_core.state.values import Role, headline
from loopx_core.system.repository import Repository

_NAMED = 10


def remember_look(kernel: Kernel, diff: GoalDiff, todo: str | None = None) -> None:
    """Note what the owner was shown: all of a diff, or only one todo's part of it.

    A first look of either kind marks the moment from which work counts as new.
    """
    if kernel.actor.role is not Role.OWNER or not diff.parts:
        return
    earlier = _seen(kernel, diff.goal)
    if todo and earlier:
        part = diff.part(todo)
        seen = earlier | {part.new: part.old}
    else:
        seen = {part.new: part.old for part in diff.parts}
    if seen != earlier:
        kernel.as_loop().bookmarks().set(f"look/{diff.goal}", seen)


def forget_look(kernel: Kernel, goal: str) -> None:
    if _seen(kernel, goal):
        kernel.as_loop().bookmarks().set(f"look/{goal}", None)


def reviewed_head(kernel: Kernel, goal: str) -> str:
    """The goal's last commit, for `merge_goal` to hold to. Empty if the owner never looked.

    Raises `Refused` if there is work that came after their last look. A commit that was only made
    anew, with the same edits, is not such work.
    """
    if kernel.actor.role is not Role.OWNER or not (seen := _seen(kernel, goal)):
        return ""
    diff, repository = goal_diff(kernel, goal), repository_for(kernel)
    new = [part for part in diff.parts if part.new not in seen]
    if new:
        gone = seen.keys() - {part.new for part in diff.parts}
        known = {_edits(repository, seen[each], each) for each in gone if repository.holds(each)}
        new = [part for part in new if _edits(repository, part.old, part.new) not in known]
    if new:
        raise Refused(_refusal(goal, new))
    return diff.head


def _seen(kernel: Kernel, goal: str) -> dict[str, str]:
    """Each commit that was shown, with its parent."""
    return kernel.as_loop().bookmarks().get(f"look/{goal}") or {}


def _edits(repository: Repository, old: str, new: str) -> bytes:
    """A patch with the lines around each edit, less what depends on the rest of the file."""
    patch = repository.git_bytes("diff-tree", "-p", "--binary", "--no-renames", old, new)
    return re.sub(rb"(?m)^(index|@@) .*\n", b"", patch)


def _refusal(goal: str, new: list[DiffPart]) -> str:
    lines = [f"The work of {goal} has changed since you looked. Nothing was merged. This is new:"]
    lines += [f"  {part.todo or 'your commit'}  {headline(part.subject)}" for part in new[:_NAMED]]
    if len(new) > _NAMED:
        lines.append(f"  … and {len(new) - _NAMED:,} more")
    only = f" --todo {new[0].todo}" if len(new) == 1 and new[0].todo else ""
    return "\n".join([*lines, f"Read it, then merge: loopx goal diff {goal}{only}"])
