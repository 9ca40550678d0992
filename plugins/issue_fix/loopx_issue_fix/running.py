"""Takes fixes as far as they go for a command: the agent's turns, and the steps between them."""

import time

import click

from loopx_core import (
    Decision,
    ExitCode,
    Kernel,
    LoopXError,
    State,
    open_kernel,
    run_with_progress,
    should_run,
    warn,
)

from . import memory, views
from .driver import advance
from .fixes import AT_WORK, FOR_THE_OWNER, get_fix, is_under_way

_GOES_ON = (Decision.RUN, Decision.FINISH, Decision.BUSY, Decision.WAIT)


def drive(kernel: Kernel, ids: list[str], watch: bool) -> ExitCode:
    """Take each fix as far as it goes. Among several, or under watch, a fault stops only one."""
    last: dict[str, str] = {}
    while True:
        codes = []
        for id in ids:
            try:
                codes.append(_take_on(kernel, id))
            except LoopXError as error:
                if len(ids) == 1 and not watch:
                    raise
                codes.append(ExitCode.ERROR)
                _say_once(last, id, f"{id}: {error}")
            else:
                if watch:
                    _say_once(last, id, views.line(kernel.state(), get_fix(kernel.state(), id)))
        memory.catch_up(kernel)
        state = kernel.state()
        if not (watch and any(is_under_way(state, get_fix(state, id)) for id in ids)):
            return min(filter(None, codes), default=ExitCode.DONE)
        time.sleep(state.settings().poll)


def _say_once(last: dict[str, str], id: str, text: str) -> None:
    if last.get(id) != text:
        warn(text)
    last[id] = text


def _take_on(kernel: Kernel, id: str) -> ExitCode:
    current = advance(kernel, id)
    while current.goal and _can_run(kernel.state(), current.goal):
        memory.catch_up(kernel)
        code = run_with_progress(open_kernel(), current.goal, summary=False)
        if code is ExitCode.WAITING and _can_run(kernel.state(), current.goal):
            raise click.Abort  # Only a signal ends a run that could go on.
        current = advance(kernel, id)
    if current.state in FOR_THE_OWNER:
        return ExitCode.NEEDS_OWNER
    if current.state in AT_WORK:
        return should_run(kernel.state(), current.goal)["decision"].exit_code
    return ExitCode.DONE


def _can_run(state: State, goal: str) -> bool:
    return should_run(state, goal)["decision"] in _GOES_ON
