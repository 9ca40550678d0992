"""Polling the command that an agent waits for. No model is called meanwhile."""

import math
import time

from attrs import evolve, frozen

from loopx_core.kernel.view import State
from loopx_core.loop.work import commits
from loopx_core.loop.work.job import Job
from loopx_core.state.loop_operations import EndWait
from loopx_core.state.values import Todo, TodoStatus, Wait

_TIMEOUT = 120


@frozen
class _Timing:
    last: float = -math.inf
    pause: float = 0.5

    @property
    def due(self) -> float:
        return self.last + self.pause


class Polls:
    """When each wait of a goal is polled: a second apart at first, and then as slowly as `poll`."""

    def __init__(self) -> None:
        self._timings: dict[tuple[str, Wait], _Timing] = {}

    @property
    def next_at(self) -> float | None:
        """By the monotonic clock."""
        times = (max(timing.due, time.monotonic()) for timing in self._timings.values())
        return min(times, default=None)

    def take_due(self, state: State, goal: str, unpolled_since: float) -> Todo | None:
        """The todo whose poll is most overdue, of those that have had none since that moment."""
        todos = {
            (todo.id, todo.wait): todo
            for todo in state.todos(goal, status=TodoStatus.WAITING)
            if todo.wait and todo.wait.command and todo.wait.until > state.now
        }
        timings = self._timings = {key: self._timings.get(key, _Timing()) for key in todos}
        now = time.monotonic()
        due = [key for key, t in timings.items() if t.due <= now and t.last < unpolled_since]
        if not due:
            return None
        key = min(due, key=lambda key: timings[key].due)
        timings[key] = _Timing(now, min(timings[key].pause * 2, state.settings(goal).poll))
        return todos[key]


def poll(job: Job, todo: Todo) -> None:
    """Run it once, on the todo's own work and with its turn's confinement."""
    assert todo.wait is not None
    job.settings = evolve(
        job.context.settings(todo.goal, todo.id),
        in_place=job.kernel.state().turn(todo.progress.last_turn).in_place,
    )
    if not job.in_place:
        job.checkout(commits.kept(job, todo).commit)
    place = job.place(in_checkout=job.in_place, LOOPX_TODO=todo.id)
    if place.shell(todo.wait.command, _TIMEOUT, lambda _: None).code == 0:
        over = EndWait(todo.id, "The command that you waited for has succeeded.")
        job.kernel.transact(
            lambda t: t.apply([over] if t.state.todo(todo.id).wait == todo.wait else [])
        )
