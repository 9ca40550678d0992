"""What an erasure leaves on each machine: agents' folders and the search index."""

import shutil
from collections.abc import Iterator

import attrs
from loopx_agent_os import Conversations

from loopx_core import Kernel, Operation, State, file_lock, read_text, write_atomically

from ..shelf import Shelf
from ..spaces import holder, register, space
from ..study import search
from .sessions import agent_of


@attrs.frozen
class Erased:
    number: int
    space: str
    sessions: tuple[str, ...] = ()
    index: bool = False


ERASED = Shelf("erased", Erased)


def announce(kernel: Kernel, *, sessions: tuple[str, ...] = (), index: bool = False) -> None:
    """Have every machine delete these of a space's files: this one now, others when they hear."""

    def change(state: State) -> Iterator[Operation]:
        number = ERASED.next_number(state)
        yield ERASED.put(Erased(number, holder(kernel), sessions, index), number)

    register(kernel).apply_transition(change)
    sweep(kernel)


def sweep(kernel: Kernel) -> None:
    """Act on each erasure that this machine has not acted on, however long it was away."""
    state = register(kernel).state()
    done = state.data_dir / kernel.project_id / "swept"
    with file_lock(done.with_suffix(".lock")):
        first = int(read_text(done)) + 1 if done.exists() else 1
        for number in range(first, ERASED.last_number(state) + 1):
            if erased := ERASED.find(state, number):
                _delete(space(kernel, erased.space), erased)
            write_atomically(done, str(number))


def _delete(kernel: Kernel, erased: Erased) -> None:
    for id in erased.sessions:
        shutil.rmtree(Conversations(kernel).homes / agent_of(id), ignore_errors=True)
    if erased.index:
        search.drop_index(kernel.state())
