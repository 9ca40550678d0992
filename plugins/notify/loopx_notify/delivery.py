"""Delivery. Each target has a cursor of its own, so one that is down costs the others nothing."""

from concurrent.futures import ThreadPoolExecutor

from loopx_core import Kernel, LoopXError
from loopx_notify.notices import grouped, notices
from loopx_notify.targets import Message, Target, targets


def deliver(kernel: Kernel, since: int) -> None:
    """Send each target one message, with all that it has not had of the evidence after `since`.

    This reads on to the present, past the sink's batch: a long burst is still one message, and
    the targets that work go on while a dead one holds the sink's cursor back.
    """
    state, marks, due = kernel.state(public=True), kernel.bookmarks(), {}
    head = state.head()[0]
    for target in targets():
        cursor = max(since, marks.get(f"sent/{target.id}") or 0)
        if found := list(notices(state, cursor, head)):
            due[target] = grouped(state, found)

    def send(target: Target, message: Message) -> str:
        if failure := target.send(message):
            return f"{target.name}: {failure}"
        marks.set(f"sent/{target.id}", head)
        return ""

    # All at once: a run that is over waits only so long, and a hung service would use that up.
    with ThreadPoolExecutor(len(due) or 1) as threads:
        if failures := " ".join(filter(None, threads.map(send, due, due.values()))):
            raise LoopXError(failures)
