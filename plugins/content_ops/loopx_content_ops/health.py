"""Whether what is out is still what was approved, and whether anything is stuck."""

from collections.abc import Iterator, Sequence
from functools import cache

from loopx_core import Health, HealthPacket, LoopXError, State

from . import revisions, views
from .publishers import publisher_for
from .publishers.base import Publisher, differences
from .revisions import ItemState, Revision

_LATE_AFTER = 300
_NAMED = 3


def health(state: State) -> HealthPacket:
    items = revisions.current(state)
    drifted, stuck = list(_drifted(state, items)), list(_stuck(state, items))
    counts = views.counts(items)
    figures = {**counts, "drifted": len(drifted), "stuck": len(stuck)}
    if drifted:
        advice = "Put it back with: loopx content publish ID --again --overwrite"
        return HealthPacket(Health.FAILING, _some(drifted + stuck), advice, figures)
    if stuck:
        advice = "Try again with `loopx content publish`, or `loopx content verify`."
        return HealthPacket(Health.WARNING, _some(stuck), advice, figures)
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return HealthPacket(Health.OK, f"{summary or 'No pages yet'}.", figures=figures)


def _drifted(state: State, items: Sequence[Revision]) -> Iterator[str]:
    """A local target is read now. For another, this is what the last `verify` found."""

    @cache
    def local(goal: str | None) -> Publisher | None:
        publisher = publisher_for(state, goal)
        return publisher if publisher and publisher.local else None

    for item in items:
        if item.live is None:
            continue
        faults, expected = item.live.faults, item.digests(item.live.content)
        if publisher := local(item.goal):
            try:
                found = publisher.read_back(list(expected), item.live.content.slug)
                faults = differences(found or {}, expected)
            except LoopXError as error:
                faults = (f"cannot be read back: {error}",)
        if faults:
            yield f"{item.id} has drifted: {', '.join(faults)}"


def _stuck(state: State, items: Sequence[Revision]) -> Iterator[str]:
    for item in items:
        if item.live and item.live.error:
            yield f"{item.id} could not be read back: {item.live.error}"
        if item.live and item.live.unserved and item.live.at + _LATE_AFTER < state.now:
            yield f"{item.id} is not served: {', '.join(item.live.unserved)}"
        if item.state is not ItemState.APPROVED:
            continue
        if item.delivery.error or item.delivery.unsure:
            yield f"{item.id} {views.detail(item, state.now)}"
        elif item.publish_at and item.publish_at + _LATE_AFTER < state.now:
            yield f"{item.id} is past its time"


def _some(lines: Sequence[str]) -> str:
    more = f"; and {len(lines) - _NAMED:,} more" if len(lines) > _NAMED else ""
    return "; ".join(lines[:_NAMED]) + more + "."
