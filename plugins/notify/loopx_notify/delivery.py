"""Delivery. Each target has a cursor of its own, so one that is down costs the others nothing."""

from loopx_core import Kernel, LoopXError
from loopx_notify.notices import grouped, notices
from loopx_notify.targets import targets


def deliver(kernel: Kernel, since: int) -> None:
    """Send each target one message, with all that it has not had of the evidence after `since`.

    This reads on to the present, past the sink's batch: a long burst is still one message, and
    the targets that work go on while a dead one holds the sink's cursor back.
    """
    state, marks, failures = kernel.state(public=True), kernel.bookmarks(), []
    head = state.head()[0]
    for target in targets():
        cursor = max(since, marks.get(f"sent/{target.id}") or 0)
        if found := list(notices(kernel, cursor, head)):
            if failure := target.send(grouped(state, found)):
                failures.append(f"{target.name}: {failure}")
            else:
                marks.set(f"sent/{target.id}", head)
    if failures:
        raise LoopXError(" ".join(failures))
