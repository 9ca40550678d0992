"""The PostgreSQL store, on a throw-away cluster that flushes each commit to disk."""

import itertools
import math
import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.synchronize import Barrier
from pathlib import Path

import psycopg

from benchmarks.harness import figure, medians, scratch_project, timed
from loopx_core import (
    AddGoal,
    AddTodo,
    Blocks,
    EditTodo,
    FinishTodo,
    Kernel,
    Note,
    OpenGate,
    Todo,
    claim_todo,
    run,
    workers,
)
from loopx_core.testing import TestProject, wait_until
from plugins.postgres.tests.cluster import Cluster, bootstrap, running_cluster, sql
from plugins.postgres.tests.wire import Wire

# Through the kernel, a million todos would take minutes to add. These are copies of t1's row.
_COPIES = """
    INSERT INTO loopx.subjects
    SELECT chain, type, 't' || n, goal, state, rank + 2 * n, seq,
           replace(body, '"t1"', '"t' || n || '"')
    FROM loopx.subjects, generate_series(1001, 1000000) n WHERE type = 'todo' AND id = 't1';
    UPDATE loopx.counts SET n = 1000000 WHERE type = 'todo';
    UPDATE loopx.chains SET revision = revision + 1
"""


def with_todos(url: str, count: int) -> Kernel:
    """A new project with one goal, in a folder below the current one."""
    root = TestProject(Path(url.rpartition("/")[2]).absolute()).root
    kernel = Kernel.open(root, store=bootstrap(url))
    kernel.apply_transition([AddGoal("g"), *(AddTodo("g", f"Part {n}") for n in range(count))])
    return kernel


def transition(cluster: Cluster) -> None:
    """The bare transaction changes one row and appends another, through psycopg's defaults."""
    kernel, numbers = with_todos(url := cluster.database(), 1000), itertools.count()
    with psycopg.connect(url) as bare:
        bare.execute("CREATE TABLE todos AS SELECT generate_series(1, 1000) id, '' AS body")
        bare.execute("ALTER TABLE todos ADD PRIMARY KEY (id)")
        bare.execute("CREATE TABLE events (seq bigserial PRIMARY KEY, body text)")
        bare.commit()

        def by_hand() -> None:
            n = next(numbers)
            bare.execute("UPDATE todos SET body = %s WHERE id = %s", (f"Title {n}", n % 1000 + 1))
            bare.execute("INSERT INTO events (body) VALUES (%s)", (f"Title {n}",))
            bare.commit()

        def by_kernel() -> None:
            n = next(numbers)
            kernel.apply_transition(EditTodo(f"t{n % 1000 + 1}", title=f"Title {n}"))

        floor, ours = medians(by_hand, by_kernel, rounds=1000)
    note = f"{ours * 1e3:.2f} ms, {floor * 1e3:.2f} ms"
    figure("A transition, over a bare PostgreSQL transaction", ours / floor, at_most=2.5, note=note)


def claims(cluster: Cluster) -> None:
    """Each claim is finished before the next, so both queues are worked from their heads."""
    urls = cluster.database(), cluster.database()
    few, many = (with_todos(url, 1000) for url in urls)
    sql(urls[1], _COPIES)
    sql(urls[1], "CHECKPOINT")
    times: dict[Kernel, list[float]] = {few: [], many: []}
    for kernel in [few, many] * 300:
        started = time.perf_counter()
        todo = claim_todo(kernel, "worker", goal="g")
        times[kernel].append(time.perf_counter() - started)
        _finish(kernel, todo)
    small, large = map(statistics.median, times.values())
    name, note = "A claim among 1,000,000 todos", f"{large * 1e3:.2f} ms, {small * 1e3:.2f} ms"
    figure(f"{name}, over one among 1,000", large / small, at_most=1.25, note=note)


def _finish(kernel: Kernel, todo: Todo | None) -> None:
    assert todo is not None
    assert todo.claim is not None
    kernel.apply_transition(FinishTodo(todo.id, token=todo.claim.token))


@contextmanager
def four_processes(work: Callable[..., None], *args: object) -> Iterator[Barrier]:
    """Each runs `work(together, *args)`. They and the block meet at the barrier `together`."""
    spawn = multiprocessing.get_context("spawn")
    together = spawn.Barrier(5, timeout=600)
    processes = [spawn.Process(target=_or_abort, args=(work, together, *args)) for _ in range(4)]
    for process in processes:
        process.start()
    try:
        yield together
    finally:
        for process in processes:
            process.kill()
            process.join()


def _or_abort(work: Callable[..., None], together: Barrier, *args: object) -> None:
    try:
        work(together, *args)
    except BaseException:
        together.abort()
        raise


def _work(together: Barrier, root: Path, url: str) -> None:
    kernel, name = Kernel.open(root, store=url), multiprocessing.current_process().name
    together.wait()
    while todo := claim_todo(kernel, name, goal="g"):
        _finish(kernel, todo)
    together.wait()


def claim_and_finish_rate(url: str, count: int) -> float:
    """Todos a second that four processes claim and finish, one at a time each, in one project."""
    kernel = with_todos(url, count)
    with four_processes(_work, kernel.root, url) as together:
        together.wait()
        seconds = timed(together.wait)
    assert kernel.state().tally("g").done == count
    return count / seconds


def wake_up(url: str, port: int) -> float:
    """The seconds of reads that one change costs in a waiting worker: their number times one."""
    kernel, stop, changes = with_todos(url, 30), threading.Event(), 10
    kernel.apply_transition(OpenGate("Go on?", goal="g", blocks=Blocks.GOAL))
    with Wire(port) as wire, ThreadPoolExecutor(1) as threads:
        assert kernel.root is not None
        threads.submit(run, Kernel.open(kernel.root, store=wire.before(url)), watch=True, stop=stop)
        wait_until(lambda: workers(kernel))
        time.sleep(1)
        before = wire.requests
        for _ in range(changes):
            kernel.record_evidence(Note("bench.note", "A change"))
            time.sleep(0.3)
        reads = (wire.requests - before) / changes
        stop.set()
    reader = kernel.store.reader()
    [read] = medians(lambda: reader.row(kernel.project_id, "todo", "t1"), rounds=500)
    figure(
        "R, the reads that a change sets off in a worker",
        reads * read * 1e3,
        unit="ms",
        note=f"{reads:.0f} reads",
    )
    return reads * read


def capacity(cluster: Cluster) -> None:
    """The plugin's README explains the formulas."""
    writes = 2 * claim_and_finish_rate(cluster.database(), 1000)
    figure("W, writes to one project from four processes", writes, unit="/s")
    reads = wake_up(cluster.database(), cluster.port)
    for minutes in (1, 10):
        by_writes = 6 * writes / (4 / minutes + 7)
        by_reads = math.sqrt(60 * 8 / (reads * (4 / minutes + 1)))
        name = f"Agents on one database, with --jobs 8 and turns of {minutes} min"
        note = f"by writes {by_writes:.0f}, by wake-ups {by_reads:.0f}"
        figure(name, min(by_writes, by_reads), unit="", note=note)


def main() -> None:
    with running_cluster() as cluster, scratch_project():
        for measure in (transition, capacity, claims):
            measure(cluster)


if __name__ == "__main__":
    main()
