"""A turn's folder: filled before the agent starts, guarded while it runs, and read back after."""

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

from loopx_core.loop.work import commits
from loopx_core.loop.work.commits import Work
from loopx_core.loop.work.job import Job
from loopx_core.state.errors import LoopXError
from loopx_core.state.values import Todo
from loopx_core.system.files import MAX_BYTES, read_bytes, remove, write_atomically


def isolate(job: Job, todo: Todo) -> tuple[Work, Todo]:
    """The work that the turn starts from, and the todo with any conflicts that it now has."""
    text = commits.message(job, todo, todo.progress.handoff.summary)
    if job.in_place:
        if todo.progress.work and not todo.progress.checkout:
            raise LoopXError(
                f"Todo {todo.id} has unfinished work in a workdir. Run without --in-place."
            )
        start = commits.in_checkout(job, text)
    else:
        start = commits.on_head(job, commits.kept(job, todo), text)
        job.checkout(start.commit)
        job.leftovers(todo.id).restore(job)
    remove(job.workdir.exchange)
    job.workdir.exchange.mkdir(parents=True)
    return start, evolve(todo, progress=evolve(todo.progress, conflicts=start.conflicts))


@contextmanager
def settings_file_guarded(job: Job) -> Iterator[None]:
    """`loopx.toml` holds checks and budgets, so an edit to it during a turn is put aside."""
    path = (job.context.root if job.in_place else job.workdir.folder) / "loopx.toml"

    before = read_bytes(path) if path.is_file() else None
    yield
    size = path.stat().st_size if path.is_file() else None
    after = read_bytes(path) if size is not None and size <= MAX_BYTES else None
    if (after == before and (size or 0) <= MAX_BYTES) or not path.parent.is_dir():
        return
    if (size or 0) > MAX_BYTES:
        fate = "The agent's version was over the limit of 32 MiB, and is not kept."
    else:
        write_atomically(aside := job.logs / path.name, after or b"")
        fate = f"See {aside}"
    remove(path)
    if before is not None:
        write_atomically(path, before)
    job.context.notice(job.goal, f"loopx.toml changed in a turn, and was put back. {fate}")


def snapshot(job: Job, todo: Todo, start: Work, summary: str, proposed: str = "") -> Work:
    text = commits.message(job, todo, summary, proposed)
    if job.in_place:
        return commits.in_checkout(job, text)
    if not job.workdir.exists:
        return start
    work = commits.with_tree(job, start, job.snapshot_workdir(start.commit), text)
    assert job.turn is not None
    job.leftovers(todo.id).keep(job, job.turn.id, start.commit)
    return work
