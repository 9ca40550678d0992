"""Claiming and finishing, against a DBOS queue on the same cluster. It needs `dbos` installed.

DBOS gets four processes, workflows that do nothing, and a poll every 10 ms in place of its
default of a second. It is measured as LoopX works, one item at a time in each process, and with
batches. The target is against the faster of the two.
"""

import multiprocessing
import time
from multiprocessing.synchronize import Barrier

import psycopg
from dbos import DBOS, DBOSClient

from benchmarks.harness import figure, scratch_project
from benchmarks.postgres import WORKERS, claim_and_finish_rate
from plugins.postgres.tests.cluster import running_cluster

_ITEMS = 600
_BATCH = 32
_LEFT = "SELECT count(*) FROM dbos.workflow_status WHERE status <> 'SUCCESS'"


def _work(url: str, at_a_time: int, together: Barrier) -> None:
    name = multiprocessing.current_process().name
    DBOS(config={"name": "b", "system_database_url": url, "executor_id": name, "log_level": "ERROR"})

    @DBOS.workflow(name="nothing")
    def nothing() -> None:
        pass

    DBOS.launch()
    DBOS.register_queue("work", worker_concurrency=at_a_time, polling_interval_sec=0.01)
    together.wait()
    together.wait()
    DBOS.destroy()


def dbos_rate(url: str, count: int, at_a_time: int) -> float:
    """Workflows a second. They are put aside first and then released at once, outside the time."""
    spawn = multiprocessing.get_context("spawn")
    together = spawn.Barrier(WORKERS + 1, timeout=600)
    workers = [spawn.Process(target=_work, args=(url, at_a_time, together)) for _ in range(WORKERS)]
    for worker in workers:
        worker.start()
    together.wait()
    client = DBOSClient(system_database_url=url)
    for _ in range(count):
        client.enqueue({"queue_name": "aside", "workflow_name": "nothing"})
    client.destroy()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("UPDATE dbos.workflow_status SET queue_name = 'work'")
        started = time.perf_counter()
        while connection.execute(_LEFT).fetchone() != (0,):
            time.sleep(0.05)
        seconds = time.perf_counter() - started
    together.wait()
    for worker in workers:
        worker.join()
    return count / seconds


def main() -> None:
    with running_cluster() as cluster, scratch_project():
        single = dbos_rate(cluster.database(), _ITEMS, 1)
        ours = claim_and_finish_rate(cluster.database(), _ITEMS)
        batched = dbos_rate(cluster.database(), _ITEMS, _BATCH)
    name = "Claim and finish with 4 workers, over DBOS"
    figure(f"{name} one at a time", ours / single, note=f"{ours:.0f}/s, {single:.0f}/s")
    best = max(single, batched)
    figure(f"{name} at its best", ours / best, at_least=2, note=f"{ours:.0f}/s, {best:.0f}/s")


if __name__ == "__main__":
    main()
