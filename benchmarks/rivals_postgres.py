"""Claiming and finishing, against a DBOS queue on the same cluster. It needs `dbos` installed.

DBOS gets four processes, workflows that do nothing, and a poll every 10 ms in place of its
default of a second. It is measured as LoopX works, one item at a time in each process, and with
batches. The target is held against both.
"""

import multiprocessing
import time
from multiprocessing.synchronize import Barrier

import psycopg
from dbos import DBOS, DBOSClient

from benchmarks.harness import figure, scratch_project
from benchmarks.postgres import claim_and_finish_rate, four_processes
from plugins.postgres.tests.cluster import running_cluster

_ITEMS = 600
_BATCH = 32
_LEFT = "SELECT count(*) FROM dbos.workflow_status WHERE status <> 'SUCCESS'"


def _work(together: Barrier, url: str, at_a_time: int) -> None:
    name = multiprocessing.current_process().name
    DBOS(
        config={
            "name": "bench",
            "system_database_url": url,
            "executor_id": name,
            "log_level": "ERROR",
        }
    )

    @DBOS.workflow(name="nothing")
    def nothing() -> None:
        pass

    DBOS.launch()
    DBOS.register_queue("work", worker_concurrency=at_a_time, polling_interval_sec=0.01)
    together.wait()
    together.wait()  # Until it is killed.


def dbos_rate(url: str, count: int, at_a_time: int) -> float:
    """Workflows a second. They are put aside first and then released at once, outside the time."""
    with four_processes(_work, url, at_a_time) as together:
        together.wait()
        client = DBOSClient(system_database_url=url)
        for _ in range(count):
            client.enqueue({"queue_name": "aside", "workflow_name": "nothing"})
        client.destroy()
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("UPDATE dbos.workflow_status SET queue_name = 'work'")
            started = time.perf_counter()
            while connection.execute(_LEFT).fetchone() != (0,):
                assert time.perf_counter() < started + 90, "DBOS did not drain its queue."
                time.sleep(0.05)
            return count / (time.perf_counter() - started)


def main() -> None:
    with running_cluster() as cluster, scratch_project():
        single = dbos_rate(cluster.database(), _ITEMS // 3, 1)
        ours = claim_and_finish_rate(cluster.database(), _ITEMS)
        batched = dbos_rate(cluster.database(), _ITEMS, _BATCH)
    name = "Claim and finish with 4 workers, over DBOS"
    figure(f"{name} one at a time", ours / single, at_least=2, note=f"{ours:.0f}/s, {single:.0f}/s")
    figure(f"{name} in batches", ours / batched, at_least=2, note=f"{ours:.0f}/s, {batched:.0f}/s")


if __name__ == "__main__":
    main()
