"""What the commands share."""

from typing import TYPE_CHECKING

from loopx_core import Forbidden, Kernel, Role, open_kernel, switch_on, warn

from ..settings import NAME

if TYPE_CHECKING:
    from ..rooms.worker import Worker


def owners_kernel() -> Kernel:
    kernel = open_kernel().for_capability(NAME)
    if kernel.actor.role is Role.AGENT:
        raise Forbidden("The rooms are the learner's. An agent uses the actions `learn.*`.")
    return kernel


def switched_on() -> Kernel:
    """So that `loopx health` reports on the rooms."""
    kernel = owners_kernel()
    kernel.apply_transition(lambda state: switch_on(state, NAME))
    return kernel


def caution(worker: "Worker") -> None:
    from ..people import learners

    if cause := worker.obstacles.owner:
        warn(f"Your agents cannot reply. {cause}")
    if (cause := worker.obstacles.invited) and learners.everyone(owners_kernel())[1:]:
        warn(f"Invited learners get no replies from this worker. {cause}")
