"""Polling the command that an agent waits for. No model is called meanwhile."""

from attrs import evolve

from loopx_core.loop.work import commits
from loopx_core.loop.work.job import Job
from loopx_core.state.loop_operations import EndWait
from loopx_core.state.values import Todo

_TIMEOUT = 120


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
