"""Whether replies will come, and under what conditions."""

from typing import NamedTuple

from loopx_agent_os import Endpoint

from loopx_core import Kernel, LoopXError, State

BEAT = 20.0


class Outlook(NamedTuple):
    """`no_model` says what to set. `unconfined` says why agents' code has no sandbox."""

    worker: bool
    no_model: str = ""
    unconfined: str = ""


def announce(kernel: Kernel, unconfined: str) -> None:
    until = kernel.state().now + 3 * BEAT
    kernel.bookmarks().set("worker", {"until": until, "unconfined": unconfined})


def withdraw(kernel: Kernel) -> None:
    kernel.bookmarks().set("worker", None)


def outlook(state: State) -> Outlook:
    if (beat := state.bookmark("worker")) and beat["until"] > state.now:
        return Outlook(True, unconfined=beat["unconfined"])
    try:
        Endpoint.from_environment()
    except LoopXError as error:
        return Outlook(False, str(error))
    return Outlook(False)
