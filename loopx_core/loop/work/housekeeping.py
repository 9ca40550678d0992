"""Keeping the disk bounded. Work is never touched: it is in the vault, not in a workdir."""

import time
from contextlib import suppress

from loopx_core.loop.judge.answers import LIFETIME
from loopx_core.loop.work.context import RunContext
from loopx_core.loop.work.workdir import TAKEN
from loopx_core.state.values import Goal, GoalState, Todo
from loopx_core.system.files import remove

_OVER = (GoalState.DONE, GoalState.STOPPED, GoalState.ARCHIVED)


def tidy(context: RunContext) -> None:
    """Remove the workdirs of goals that are over, and logs and leftovers older than `keep_logs`."""
    state, folder = context.kernel.state(), context.kernel.project_folder
    for slots in folder.glob("slots/*"):
        goal = state.find(Goal, slots.name)
        if goal and goal.state in _OVER and not state.turns(goal.id, running=True, limit=1):
            _remove_workdirs(
                context, goal, [path.name for path in slots.iterdir() if path.is_dir()]
            )
    oldest = time.time() - state.settings().keep_logs
    for logs in folder.glob("turns/*"):
        with suppress(FileNotFoundError):
            if logs.stat().st_mtime < oldest:
                remove(logs)
    for trial in folder.glob("looks/*/*"):
        with suppress(FileNotFoundError):
            if trial.stat().st_mtime < oldest:
                trial.unlink()
    for answer in folder.glob("answers/*/*"):
        with suppress(FileNotFoundError):
            if answer.stat().st_mtime < time.time() - LIFETIME:
                remove(answer)
    for kept in folder.glob("kept/*"):
        todo = state.find(Todo, kept.name)
        if todo and todo.finished_at and todo.finished_at < oldest:
            remove(kept)


def _remove_workdirs(context: RunContext, goal: Goal, slots: list[str]) -> None:
    for slot in slots:
        workdir = context.workdir(goal.id, slot)
        if not (workdir.own / TAKEN).exists() and workdir.acquire():
            workdir.discard()
            workdir.release()
    with suppress(OSError):
        context.goal_folder(goal.id).rmdir()
