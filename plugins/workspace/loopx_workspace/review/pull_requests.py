"""A goal's pull request. All that knows of plugins/github is here, and it need not be installed."""

from importlib import import_module
from typing import TYPE_CHECKING

from loopx_core import Gate, GateState, Kernel, LoopXError

if TYPE_CHECKING:
    from loopx_github.api import Request

_PLUGIN = "github"


def is_available() -> bool:
    try:
        import_module("loopx_github.api")
    except ImportError:
        return False
    return True


def find(kernel: Kernel, goal: str) -> "Request | None":
    if not is_available():
        return None
    from loopx_github.api import find_request

    return find_request(kernel.for_capability(_PLUGIN).state(), goal)


def propose(
    kernel: Kernel, goal: str, *, title: str | None, summary: str | None, squash: bool | None
) -> "Request":
    """Offer the work at a gate, send what is approved, and turn the request's news into todos."""
    if not is_available():
        raise LoopXError("A pull request needs the plugin loopx-github. Install it.")
    from loopx_github import api

    return api.propose(kernel, goal, title=title, summary=summary, squash=squash)


def send_if_approved(kernel: Kernel, gate: Gate) -> "Request | None":
    """Push what a pull request's gate allows, so that this waits for no `loopx run`."""
    is_due = gate.capability == _PLUGIN and gate.state is GateState.APPROVED
    if not (is_due and gate.goal and is_available()):
        return None
    from loopx_github.api import advance

    return advance(kernel, gate.goal)
