"""A todo that the owner has taken, to work on in its own workdir."""

import json
from pathlib import Path

from attrs import asdict, frozen

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.open_project import CHECKOUT_POINTER
from loopx_core.loop.deliver.upkeep import reconcile
from loopx_core.loop.schedule.start import fix_first_base
from loopx_core.loop.work import commits
from loopx_core.loop.work.commits import Work
from loopx_core.loop.work.context import RunContext, require_owner
from loopx_core.loop.work.job import Job
from loopx_core.loop.work.workdir import TAKEN
from loopx_core.state.errors import Refused
from loopx_core.state.operations import ClaimTodo
from loopx_core.state.values import Todo
from loopx_core.system.files import write_atomically

_LEASE = 7 * 86400


@frozen
class Taken:
    """The claim under which the owner took a todo, and the work that they started from."""

    token: str
    base: str
    commit: str
    conflicts: list[str]


def take_todo(kernel: Kernel, todo: str) -> Path:
    """Claim a todo for the owner, and return a folder with its work so far and its packages.

    `submit` then takes the work from that folder. Taking it again returns the folder as it is.
    """
    require_owner(kernel, "take a todo")
    found = kernel.state().todo(todo)
    context = RunContext(kernel.for_goal(found.goal))
    with _job(context, found) as job:
        if taken(context, found) and job.workdir.exists:
            return job.workdir.folder
        fix_first_base(job)
        reconcile(job)
        job.settings = context.settings(found.goal, found.id)
        found = kernel.state().todo(todo)
        text = commits.message(job, found, found.progress.handoff.summary)
        start = commits.on_head(job, commits.kept(job, found), text)
        job.checkout(start.commit)
        job.leftovers(found.id).restore(job)
        (job.workdir.folder / ".git" / CHECKOUT_POINTER).symlink_to(context.root)
        kernel.apply_transition(ClaimTodo(found.id, "owner", _LEASE))
        claim = kernel.state().todo(todo).claim
        assert claim is not None
        mark = Taken(claim.token, start.base, start.commit, list(start.conflicts))
        write_atomically(job.workdir.own / TAKEN, json.dumps(asdict(mark)))
        return job.workdir.folder


def taken(context: RunContext, todo: Todo) -> Taken | None:
    path = _mark(context.kernel, todo)
    return Taken(**json.loads(path.read_bytes())) if path.exists() else None


def is_taken(kernel: Kernel, todo: Todo) -> bool:
    return _mark(kernel, todo).exists()


def work_of(context: RunContext, todo: Todo, mark: Taken, text: str) -> Work:
    """What the owner has made of the todo. Their folder stays as it is."""
    start = Work(mark.base, mark.commit, tuple(mark.conflicts))
    with _job(context, todo) as job:
        if not job.workdir.exists:
            return start
        work = commits.with_tree(job, start, job.snapshot_workdir(start.commit), text)
        job.leftovers(todo.id).keep(job, "owner", start.commit)
        return work


def give_back(context: RunContext, todo: Todo) -> None:
    """The folder goes with the goal's other workdirs, so a shell that is in it stays usable."""
    _mark(context.kernel, todo).unlink(missing_ok=True)


def _slot(todo: Todo) -> str:
    return f"taken-{todo.id}"


def _mark(kernel: Kernel, todo: Todo) -> Path:
    return kernel.project_folder / "slots" / todo.goal / _slot(todo) / TAKEN


def _job(context: RunContext, todo: Todo) -> Job:
    workdir = context.workdir(todo.goal, _slot(todo))
    if not workdir.acquire():
        raise Refused(f"Another command is using the workdir of {todo.id}. Wait for that.")
    return Job(context, todo.goal, workdir=workdir)
