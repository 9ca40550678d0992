"""Lark, against the tests' stand-in: the board's calls and speed, and what a dead service costs."""

import os
import time
from contextlib import closing
from itertools import count
from statistics import median
from unittest import mock
from uuid import uuid4

from benchmarks.harness import figure, medians, scratch_project
from loopx_core import (
    AddGoal,
    AddTodo,
    Configure,
    EditTodo,
    Kernel,
    OpenGate,
    http_request,
    run,
    run_background,
)
from plugins.lark.tests.standin import APP, BASE, OWNER, SECRETS, Lark

TODOS = 5_000
TURNS = 5


def connect(kernel: Kernel, lark: Lark, board: str = "") -> None:
    own = {"url": lark.url, "app_id": APP, "owners": [OWNER], "listen": "off", "board": board}
    layer = {f"lark.{name}": value for name, value in own.items()}
    kernel.apply_transition(Configure({"plugins.lark": True, **layer}))
    run_background(kernel)


def board() -> None:
    with scratch_project() as project, closing(Lark()) as lark, project.kernel() as kernel:
        connect(kernel, lark, BASE)
        todos = (AddTodo("big", f"Todo {n}") for n in range(TODOS))
        kernel.apply_transition([AddGoal("Big", id="big"), *todos])
        run_background(kernel)
        assert len(lark.rows) == TODOS
        batches, others = len(lark.called("batch_")), len(lark.calls) - len(lark.called("batch_"))
        note = f"and {others} to sign in and make the table"
        figure("lark: batch calls for 5,000 todos", batches, at_most=10, unit="", note=note)

        lark.calls.clear()
        project.loopx("lark", "sync")
        figure("lark: writes in a full sync with no change", len(lark.writes), at_most=0, unit="")

        lark.calls.clear()
        kernel.apply_transition(EditTodo("t1", detail="Not on the board"))
        run_background(kernel)
        figure("lark: calls when no cell changed", len(lark.calls), at_most=0, unit="")

        path = f"{lark.url}/open-apis/bitable/v1/apps/{BASE}/tables/{next(iter(lark.tables))}"
        headers = {"Authorization": f"Bearer {next(iter(lark.tokens))}"}
        records = [{"record_id": id, "fields": row} for id, row in lark.table["records"].items()]

        def bare() -> None:
            for start in range(0, TODOS, 500):
                url = f"{path}/records/batch_update?client_token={uuid4()}"
                body = {"records": records[start : start + 500]}
                assert http_request("POST", url, headers=headers, json=body).json()["code"] == 0

        def rebuild() -> None:
            lark.table["records"].clear()
            kernel.apply_transition(EditTodo("t1", title=f"Todo {uuid4()}"))
            run_background(kernel)
            records[:] = [{"record_id": id, "fields": r} for id, r in lark.table["records"].items()]

        ours, floor = medians(rebuild, bare, rounds=3)
        figure("lark: filling the board / the same batches, posted bare", ours / floor)


def dead_service() -> None:
    with scratch_project() as project, closing(Lark()) as lark, project.kernel() as kernel:
        connect(kernel, lark, BASE)
        lark.down = True
        numbers, spans = count(), {True: [], False: []}
        for on in [True, False] * 5:
            goal = f"goal{next(numbers)}"
            added = AddGoal(goal, id=goal, settings={"command": "echo $LOOPX_TURN > turn"})
            todos = [AddTodo(goal, f"Todo {n}") for n in range(TURNS)]
            kernel.apply_transition(Configure({"plugins.lark": on}))
            run_background(kernel)
            kernel.apply_transition([added, *todos, OpenGate("Anyone there?")])
            started = time.time()
            run(kernel, goal)
            spans[on].append(kernel.state().goal(goal).finished_at - started)
        ratio = median(spans[True]) / median(spans[False])
        figure("lark: time to finish a goal, Lark down / Lark off", ratio)


def main() -> None:
    with mock.patch.dict(os.environ, SECRETS):
        board()
        dead_service()


if __name__ == "__main__":
    main()
