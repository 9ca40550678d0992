"""What `loopx run` does by itself: publish what is approved and due, and look for drift.

A failure is kept with its item, where `health` finds it, and holds up no other.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from loopx_core import Evidence, Kernel, LoopXError, State

from . import revisions
from .revisions import ItemState, Revision
from .settings import MANIFEST, settings_for

if TYPE_CHECKING:
    from .publishing import Courier

_RETRY_AFTER = 600
# A send that is cut off leaves the owner to find out whether it arrived.
_GRACE = 600.0
# A site may take this long to show what it was sent.
_SETTLES_IN = 900


class OnApproval:
    """A sink, since `loopx run` lets sinks finish before it exits."""

    manifest = MANIFEST
    grace = _GRACE

    def deliver(self, kernel: Kernel, events: Sequence[Evidence]) -> None:
        if any(event.kind in ("gate.approved", "goal.done") for event in events):
            _publish_due(kernel)


class OnSchedule:
    manifest = MANIFEST
    interval = 20.0
    grace = _GRACE

    def run(self, kernel: Kernel) -> None:
        _publish_due(kernel)


class DriftWatch:
    """Apart from `OnSchedule`, so that a run which is over does not wait for it."""

    manifest = MANIFEST
    interval = 20.0

    def run(self, kernel: Kernel) -> None:
        state, marks = kernel.state(), kernel.bookmarks()
        if state.now - (marks.get("verified") or 0) >= settings_for(state).verify_every:
            _verify(kernel, revisions.current(state), since=0)
            marks.set("verified", state.now)
        else:
            sent = revisions.current(state, states=[ItemState.PUBLISHED, ItemState.UNPUBLISHED])
            _verify(kernel, list(filter(_is_unverified, sent)), since=state.now - _SETTLES_IN)


def _is_unverified(item: Revision) -> bool:
    if item.state is ItemState.PUBLISHED:
        return True
    return bool(item.live and (item.live.pull or item.live.unserved))


def _publish_due(kernel: Kernel) -> None:
    state = kernel.state()
    approved = revisions.current(state, states=[ItemState.APPROVED])
    due = [item for item in approved if _is_due(state, item)]
    # One that failed goes along with any other, which may be the page that it links to.
    if any(state.now >= item.delivery.failed_at + _RETRY_AFTER for item in due):
        courier = _courier(kernel)
        courier.prepare(due)
        _each(courier.publish, [item.id for item in due])


def _verify(kernel: Kernel, items: Sequence[Revision], since: float) -> None:
    if out := [item.id for item in items if item.live and item.live.at > since]:
        _each(_courier(kernel).verify, out)


def _is_due(state: State, item: Revision) -> bool:
    if item.publish_at is None:
        return settings_for(state, item.goal).auto_publish
    return item.publish_at <= state.now


def _courier(kernel: Kernel) -> "Courier":
    from .publishing import Courier  # Slow to import, and most runs have nothing to send.

    return Courier(kernel)


def _each(step: Callable[[str], Revision], ids: Sequence[str]) -> None:
    for id in ids:
        with suppress(LoopXError):
            step(id)
