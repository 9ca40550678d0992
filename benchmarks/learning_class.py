"""The time to a reply's first word, with 200 learners connected against one.

Each side has a PostgreSQL database, a web process and a worker. The model is a script with no
delay, so all of the time is LoopX's. A learner is what their browser does: it holds the stream of
events open, and fetches its page after each event and every 5 min. The time runs from sending a
message until that page shows the reply's first word. Every room starts with 40 messages.

The sides take turns. In one turn of the class, its learners ask one after another. In the next,
they ask at random moments, each about once a minute, so that replies overlap.
"""

import asyncio
import json
import os
import random
import ssl
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from itertools import count

import httpx
from loopx_agent_os.testing import Say, ScriptedModel
from loopx_learning.people import learners, signin
from loopx_learning.site.visit import COOKIE
from loopx_learning.spaces import space

from benchmarks.harness import figure, scratch_project
from benchmarks.learning import ROOM, exchange
from loopx_core import JSON, Kernel
from plugins.postgres.tests.cluster import Cluster, bootstrap, running_cluster

LEARNERS = 200
ROUNDS = 3
ASKED = 20
SLOW_POLL = 300
WRITING_SECONDS = 0.3

questions = count()


class Learner:
    def __init__(self, url: str, session: str) -> None:
        self.http = httpx.AsyncClient(
            base_url=url,
            headers={"Origin": url},
            cookies={COOKIE: session},
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=False,
            timeout=120,
        )
        self._stale, self._drawn, self._page = asyncio.Event(), asyncio.Condition(), ""

    async def listen(self) -> None:
        async with self.http.stream("GET", "/events") as stream:
            async for line in stream.aiter_lines():
                if line.startswith("data:"):
                    self._stale.set()

    async def draw(self, watched: asyncio.Event) -> None:
        """The slow poll rests during the other side's turn."""
        pause = random.uniform(0, SLOW_POLL)
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), pause)
            pause = SLOW_POLL
            if self._stale.is_set() or watched.is_set():
                self._stale.clear()
                page = (await self.http.get(f"/rooms/{ROOM}")).raise_for_status().text
                async with self._drawn:
                    self._page = page
                    self._drawn.notify_all()

    async def until(self, text: str, *, settled: bool = False) -> None:
        async with self._drawn:
            await self._drawn.wait_for(
                lambda: text in self._page and not (settled and "message owed" in self._page)
            )

    async def ask(self, after: float = 0) -> float:
        await asyncio.sleep(after)
        number, started = next(questions), time.perf_counter()
        await self.http.post(f"/rooms/{ROOM}/send", data={"text": f"Question-{number}-"})
        await self.until(f"Answer-{number}-")
        waited = time.perf_counter() - started
        await self.until(f"Answer-{number}-", settled=True)
        return waited


def answer(request: JSON) -> Say:
    number = request["messages"][-1]["content"].rpartition("Question-")[2].partition("-")[0]
    threading.Timer(WRITING_SECONDS, (hold := threading.Event()).set).start()
    return Say(f"Answer-{number}- is that light slows down.", hold=hold)


@contextmanager
def deployment(cluster: Cluster, model: ScriptedModel, size: int) -> Iterator[list[Learner]]:
    store = bootstrap(cluster.database())
    with scratch_project() as project, Kernel.open(project.root, store=store) as kernel:
        project.write({"loopx.toml": '[learning]\nmax_turns = "1000/day"'})
        ids = [learners.add(kernel, f"Learner {number}").id for number in range(size)]
        history = [operation for number in range(1, 40, 2) for operation in exchange(number)]
        for id in ids:
            space(kernel, id).apply_transition(history)
        env = {**model.environment, "LOOPX_STORE": store}
        worker = project.start("learn", "work", env=env)
        web = project.start("learn", "web", "--port", "0", "--json", env=env)
        assert worker.stdout.readline()
        url = json.loads("".join(iter(web.stdout.readline, "}\n")) + "}")["url"]
        yield [Learner(url, signin.open_session(kernel, id)) for id in ids]


async def measure(alone: Learner, crowd: list[Learner]) -> list[list[float]]:
    one, in_turn, at_random = times = [[], [], []]
    crowds_turn = asyncio.Event()
    async with AsyncExitStack() as stack:
        for learner in (alone, *crowd):
            await stack.enter_async_context(learner.http)
            for job in (learner.listen(), learner.draw(crowds_turn)):
                stack.callback(asyncio.create_task(job).cancel)
            await learner.until("light slows down")
        for learner in (alone, crowd[0]):  # Imports and templates are loaded by the first reply.
            await learner.ask()
        for _ in range(ROUNDS):
            one += [await alone.ask() for _ in range(ASKED)]
            crowds_turn.set()
            in_turn += [await learner.ask() for learner in random.sample(crowd, ASKED)]
            span = ASKED * 60 / LEARNERS
            asking = (each.ask(random.uniform(0, span)) for each in random.sample(crowd, ASKED))
            at_random += await asyncio.gather(*asking)
            crowds_turn.clear()
    return times


def p95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def main() -> None:
    random.seed(1)
    with (
        running_cluster() as cluster,
        ScriptedModel(*[answer] * (3 * ROUNDS * ASKED + 2)) as model,
        deployment(cluster, model, 1) as (alone,),
        deployment(cluster, model, LEARNERS) as crowd,
    ):
        one, *many = asyncio.run(measure(alone, crowd))
    for name, times in zip(
        ("one asking at a time", "each asking once a minute"), many, strict=True
    ):
        note = f"{p95(times) * 1000:.0f} ms against {p95(one) * 1000:.0f} ms"
        note += f", at a load of {os.getloadavg()[1]:.1f}"
        figure(
            f"First word, p95: 200 learners, {name}", p95(times) / p95(one), at_most=2, note=note
        )


if __name__ == "__main__":
    main()
