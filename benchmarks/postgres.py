"""The PostgreSQL store, on a throw-away cluster that flushes each commit to disk."""

import itertools
import multiprocessing
import statistics
import time
from multiprocessing.synchronize import Barrier
from pathlib import Path

import psycopg

from benchmarks.harness import figure, medians, scratch_project
from loopx_core import AddGoal, AddTodo, EditTodo, FinishTodo, Kernel, Todo, claim_todo
from loopx_core.testing import TestProject
from plugins.postgres.tests.cluster import Cluster, bootstrap, running_cluster, sql

WORKERS = 4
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


def _work(root: Path, url: str, together: Barrier) -> None:
    kernel, name = Kernel.open(root, store=url), multiprocessing.current_process().name
    together.wait()
    while todo := claim_todo(kernel, name, goal="g"):
        _finish(kernel, todo)
    together.wait()
    kernel.close()


def claim_and_finish_rate(url: str, count: int) -> float:
    """Todos a second that four processes claim and finish, one at a time each, in one project."""
    kernel, spawn = with_todos(url, count), multiprocessing.get_context("spawn")
    together = spawn.Barrier(WORKERS + 1, timeout=600)
    workers = [spawn.Process(target=_work, args=(kernel.root, url, together)) for _ in range(WORKERS)]
    for worker in workers:
        worker.start()
    together.wait()
    started = time.perf_counter()
    together.wait()
    seconds = time.perf_counter() - started
    for worker in workers:
        worker.join()
    assert kernel.state().tally("g").done == count
    return count / seconds


def capacity(cluster: Cluster) -> None:
    """The plugin's README has the formula."""
    writes = 2 * claim_and_finish_rate(cluster.database(), 1000)
    figure("Writes to one project, from four processes", writes, unit="/s")
    for minutes in (1, 10):
        agents = 6 * writes / (4 / minutes + 7)
        figure(f"Agents that use a tenth of that, with turns of {minutes} min", agents, unit="")


def main() -> None:
    with running_cluster() as cluster, scratch_project():
        for measure in (transition, capacity, claims):
            measure(cluster)


if __name__ == "__main__":
    main()
