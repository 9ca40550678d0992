"""More workers never double a delivery or a schedule."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from loopx_core import Configure, Kernel, Manifest, Note, run, run_background, workers
from loopx_core.testing import wait_until


class Sink:
    manifest = Manifest(api_version=1)

    def __init__(self):
        self.seen = []

    def deliver(self, kernel, events):
        self.seen += [event.summary for event in events if event.kind == "test.note"]


class Task:
    manifest = Manifest(api_version=1)
    interval, runs = 3600, 0

    def run(self, kernel):
        self.runs += 1


@pytest.fixture
def sink():
    return Sink()


@pytest.fixture
def task():
    return Task()


@pytest.fixture
def machines(store_url, project, sink, task):
    kernels = [Kernel.open(home=project.outside / f"home{n}") for n in range(3)]
    for kernel in kernels:
        kernel.register("told", sink, "sink")
        kernel.register("hourly", task, "task")
    kernels[0].apply_transition(Configure({"plugins.told": True, "plugins.hourly": True}))
    return kernels


@contextmanager
def watching(kernels):
    stop = threading.Event()
    with ThreadPoolExecutor(len(kernels)) as threads:
        runs = [threads.submit(run, kernel, watch=True, stop=stop) for kernel in kernels]
        try:
            wait_until(lambda: len(workers(kernels[0])) == len(kernels))
            yield
        finally:
            stop.set()
    assert [done.result()["reason"] for done in runs] == ["Stopped."] * len(kernels)


def test_three_workers_deliver_each_event_once_and_run_a_task_once(machines, sink, task):
    def note(number):
        machines[number % 3].record_evidence(Note("test.note", str(number)))

    with watching(machines), ThreadPoolExecutor(6) as threads:
        list(threads.map(note, range(60)))
        wait_until(lambda: len(sink.seen) >= 60 and task.runs)
    for number, successor in enumerate(machines[1:], 60):
        note(number)
        with watching([successor]):
            wait_until(lambda: str(number) in sink.seen)  # noqa: B023

    assert sink.seen == [e.summary for e in machines[0].state().evidence(kind="test.note")]
    assert task.runs == 1


def test_a_process_without_the_sink_makes_it_miss_nothing(machines, sink, kernel):
    run_background(machines[0])
    kernel.record_evidence(Note("test.note", "while away"))
    run_background(kernel)
    run_background(machines[1])
    assert sink.seen == ["while away"]
