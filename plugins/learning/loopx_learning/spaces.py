"""Whose things a kernel reads and writes.

Each learner has a space of records, and so has each shared room. LoopX's kernel keeps spaces
apart, so code that is given one space's kernel cannot stumble on another's things.
"""

from loopx_core import Kernel, State

from .settings import NAME

LEARNER = "learner"
"""The id of the first learner, who is the owner. An invited one's is this, a dash and a number."""

REGISTER = f"{NAME}-class"


def space(kernel: Kernel, id: str) -> Kernel:
    """The space of a learner, or of a shared room."""
    return kernel.for_capability(NAME if id == LEARNER else f"{NAME}@{id}")


def register(kernel: Kernel) -> Kernel:
    """Who is in the class and in each shared room. It holds nothing private to a learner."""
    return kernel.for_capability(REGISTER)


def holder(within: Kernel | State) -> str:
    """The id of the learner or shared room whose space this is."""
    return within.capability.partition("@")[2] or LEARNER


def is_learner(id: str) -> bool:
    """As opposed to an agent or a shared room."""
    return id.partition("-")[0] == LEARNER
