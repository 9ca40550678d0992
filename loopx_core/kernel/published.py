"""Where LoopX itself last put a goal's branch on this machine. Any other tip is the owner's."""

from pathlib import Path

from loopx_core.state.values import Goal
from loopx_core.system.files import write_atomically
from loopx_core.system.repository import Repository


def published_tips(snapshots: Path, goal: Goal) -> list[str] | None:
    """The tips that were remembered in this round of the goal, oldest first.

    None if there is no record, as after a restore, or after a power cut that left it empty.
    """
    try:
        round, *tips = _record(snapshots, goal).read_text().split()
    except (FileNotFoundError, ValueError):
        return None
    return tips if round == _round(goal) else []


def remember_tips(snapshots: Path, goal: Goal, *tips: str) -> None:
    """Note that these tips hold nothing of the owner's that the goal has not taken in."""
    text = " ".join([_round(goal), *filter(None, tips)])
    write_atomically(_record(snapshots, goal), text, durable=False)


def was_moved_by_hand(repository: Repository, snapshots: Path, goal: Goal, tip: str) -> bool:
    """Whether the owner has moved a goal's branch, to `tip`, since LoopX last looked."""
    if tip in ("", goal.head):
        return False
    if (tips := published_tips(snapshots, goal)) is None:
        return repository.contains(tip, goal.head)
    return bool(tips) and tip not in tips


def _record(snapshots: Path, goal: Goal) -> Path:
    return snapshots.with_name("branches") / goal.id


def _round(goal: Goal) -> str:
    return f"round-{goal.round}"
