"""Which `loopx run` processes are alive, by the heartbeats that they leave in the store."""

from attrs import frozen

from loopx_core.kernel.handle import Kernel
from loopx_core.state.convert import stored
from loopx_core.state.values import Scope

HEARTBEAT = 20.0
_FORGOTTEN = 86400.0


@frozen(kw_only=True)
class Worker:
    """`name` is the holder of its claims. With no `project`, it serves every one."""

    name: str
    machine: str
    pid: int
    jobs: int
    project: str | None = None
    goal: str | None = None
    started_at: float
    seen_at: float

    def is_alive(self, now: float) -> bool:
        return now - self.seen_at < 3 * HEARTBEAT


def workers(kernel: Kernel) -> list[Worker]:
    """The workers that are running, and those that fell silent in the past day."""
    marks, now = kernel.as_loop().bookmarks(Scope.USER), kernel.state().now
    found = [stored.structure(value, Worker) for value in marks.items("worker/").values()]
    return [worker for worker in found if now - worker.seen_at < _FORGOTTEN]


def announce(kernel: Kernel, name: str, worker: Worker | None) -> None:
    """Leave a heartbeat or, with None, sign off."""
    marks = kernel.as_loop().bookmarks(Scope.USER)
    gone = (
        set()
        if worker
        else set(marks.items("worker/")) - {f"worker/{w.name}" for w in workers(kernel)}
    )
    marks.update({**dict.fromkeys(gone), f"worker/{name}": worker})


def is_served(kernel: Kernel) -> bool:
    """Whether some live worker looks after this project."""
    now = kernel.state().now
    return any(w.is_alive(now) and w.project in (None, kernel.project_id) for w in workers(kernel))
