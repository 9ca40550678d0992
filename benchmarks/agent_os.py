"""A step of Agent OS on a warm kernel, against a bare kernel round trip plus a bare HTTP call.

A step is one streamed reply from a scripted model on loopback, its cell, and the two durable writes
that keep them. Both sides send the same history.
"""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise

import httpx
from jupyter_client.manager import KernelManager
from loopx_agent_os import Agent, AgentSession, Cell, CellStatus, Event
from loopx_agent_os.testing import Say, ScriptedModel

from benchmarks.harness import figure, scratch_project, timed

CODE = "x = 6 * 7\nx"
STEPS = 11
ROUNDS = 15


@contextmanager
def bare_kernel() -> Iterator[Callable[[], object]]:
    manager = KernelManager(transport="ipc")
    manager.start_kernel(extra_arguments=["--HistoryManager.enabled=False"])
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(timeout=60)
        yield lambda: client.execute_interactive(CODE, output_hook=lambda message: None)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def steps(session: AgentSession, model: ScriptedModel) -> list[float]:
    """The times from the end of one cell to the end of the next, within one run."""
    ends = []

    def listen(event: Event) -> None:
        if isinstance(event, Cell):
            assert (event.status, event.output) == (CellStatus.OK, "42")
            ends.append(time.perf_counter())

    model.steps += [*[Say(code=CODE)] * STEPS, Say("Done.")]
    session.run("Go on.", listen=listen)
    return [later - earlier for earlier, later in pairwise(ends)]


def main() -> None:
    ours: list[float] = []
    bare: list[float] = []
    with (
        scratch_project() as project,
        ScriptedModel() as model,
        bare_kernel() as round_trip,
        httpx.Client(trust_env=False) as http,
        AgentSession(project.kernel(), Agent("bench"), "s", endpoint=model.endpoint) as session,
    ):

        def bare_step(request: object) -> None:
            model.steps.append(Say(code=CODE))
            http.post(
                f"{model.endpoint.base_url}/chat/completions", content=json.dumps(request)
            ).raise_for_status()
            round_trip()

        for _ in range(ROUNDS):
            model.requests.clear()
            ours += steps(session, model)
            bare += [timed(lambda: bare_step(sent)) for sent in model.requests[1:STEPS]]  # noqa: B023
    step, floor = statistics.median(ours), statistics.median(bare)
    figure(
        "Agent OS: a warm step, against a bare cell plus the HTTP call",
        step / floor,
        at_most=2,
        note=f"{step * 1000:.1f} ms against {floor * 1000:.1f} ms",
    )


if __name__ == "__main__":
    main()
