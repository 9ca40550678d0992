"""Durable steps per second beside DBOS and LangGraph, on SQLite with WAL and synchronous=FULL."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

import sqlalchemy
from dbos import DBOS
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from benchmarks.harness import bare_transaction, figure, medians, scratch_project
from loopx_core import Kernel, PutRecord

STEPS = 200
DURABLE = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"


class Count(TypedDict):
    n: int


def loopx(kernel: Kernel) -> Callable[[], object]:
    steps = kernel.for_capability("steps")
    return lambda: [steps.apply_transition(PutRecord("n", n)) for n in range(STEPS)]


def dbos(path: Path) -> Callable[[], object]:
    sqlalchemy.event.listen(
        sqlalchemy.Engine, "connect", lambda connection, _: connection.executescript(DURABLE)
    )
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{path}", "log_level": "ERROR"})

    @DBOS.step()
    def step(n: int) -> int:
        return n

    @DBOS.workflow()
    def workflow() -> list[int]:
        return [step(n) for n in range(STEPS)]

    DBOS.launch()
    return workflow


def langgraph(path: Path) -> Callable[[], object]:
    connection = sqlite3.connect(path, check_same_thread=False)
    connection.executescript(DURABLE)
    graph = StateGraph(Count)
    graph.add_node("step", lambda state: {"n": state["n"] + 1})
    graph.add_edge(START, "step")
    graph.add_conditional_edges("step", lambda state: "step" if state["n"] < STEPS else END)
    compiled = graph.compile(checkpointer=SqliteSaver(connection))
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": STEPS + 10}
    return lambda: compiled.invoke({"n": 0}, config, durability="sync")


if __name__ == "__main__":
    with scratch_project() as project, project.kernel() as opened:
        commit = bare_transaction(project.outside / "bare.db")
        runners = {
            "bare SQLite": lambda: [commit() for _ in range(STEPS)],
            "LoopX": loopx(opened),
            "DBOS": dbos(project.outside / "dbos.db"),
            "LangGraph": langgraph(project.outside / "langgraph.db"),
        }
        rates = {
            name: STEPS / took
            for name, took in zip(runners, medians(*runners.values()), strict=True)
        }
        DBOS.destroy()
    note = ", ".join(f"{name} {rate:.0f}/s" for name, rate in rates.items())
    faster = max(rates["DBOS"], rates["LangGraph"])
    figure(
        "durable steps per second / the faster of DBOS and LangGraph",
        rates["LoopX"] / faster,
        at_least=2,
        note=note,
    )
