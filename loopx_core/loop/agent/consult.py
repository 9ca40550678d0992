"""Asking a provider one question, outside any goal."""

import os
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

from loopx_core.kernel.handle import Kernel
from loopx_core.loop.agent.provider import Receipt, TurnRequest
from loopx_core.loop.agent.result import account_for
from loopx_core.loop.agent.run import call_provider, only_provider
from loopx_core.loop.programs.channel import Channel
from loopx_core.loop.programs.environment import agent_environment, turn_variables
from loopx_core.loop.programs.levels import sandbox_for
from loopx_core.loop.programs.logs import Log
from loopx_core.loop.programs.place import Place
from loopx_core.loop.programs.process import MARK
from loopx_core.state.settings import Layer, resolve
from loopx_core.state.values import Actor, FailureKind, Goal, Role, Todo


def consult(
    kernel: Kernel,
    brief: str,
    *,
    settings: Layer | None = None,
    stop: threading.Event | None = None,
) -> Receipt:
    """Run a provider once, as an agent, in an empty folder. `settings` add to the project's.

    The receipt includes the agent's result file. Nothing is recorded or charged.
    """
    state = kernel.as_loop().state()
    chosen = resolve([*state.layers(), settings or {}])
    names = chosen.providers or (only_provider(kernel, chosen),)
    if not (name := next((name for name in names if not state.limited_until(name)), "")):
        detail = f"{names[0]} is at its usage limit."
        return Receipt(
            failure=FailureKind.USAGE_LIMIT, detail=detail, reset_at=state.limited_until(names[0])
        )
    id = f"consult-{int.from_bytes(os.urandom(4))}"
    with tempfile.TemporaryDirectory(prefix="loopx-") as scratch, Log(Path(scratch, "log")) as log:
        folder, result = Path(scratch, "work"), Path(scratch, "exchange", "result.json")
        folder.mkdir()
        result.parent.mkdir()
        env = agent_environment(kernel, chosen) | turn_variables(kernel, id)
        env |= {"LOOPX_TODO": id, "LOOPX_RESULT": str(result)}
        sandbox = sandbox_for(chosen, folder, result.parent, kernel=kernel)
        mark = MARK + os.urandom(8).hex()
        channel = Channel(kernel, result.parent, kernel.project_folder / id)
        place = channel.open_to(Place(folder, env, sandbox, mark, stop or threading.Event()))
        request = TurnRequest(
            kernel=kernel.acting_as(Actor(Role.AGENT, id)).for_capability(name),
            turn=id,
            goal=Goal(id=id, objective=brief, created_at=state.now),
            todo=Todo(id=id, goal=id, title="Answer a question", position=0, created_at=state.now),
            settings=chosen,
            brief=brief,
            result_file=result,
            session=None,
            place=place,
            deadline=time.monotonic() + chosen.turn_timeout,
            output=log,
            on_activity=lambda _: None,
            on_checkpoint=lambda _: None,
        )
        with closing(channel):
            receipt = call_provider(kernel, name, request, chosen.turn_timeout)
        return account_for(receipt, result).receipt
