"""What makes a plan invalid, and what is left of it without those parts."""

from collections.abc import Container, Sequence
from enum import StrEnum

import attrs

from .graph import cycle_in, knots
from .plan import Item, Standing


class FaultKind(StrEnum):
    REPEATED_ID = "repeated_id"
    CYCLE = "cycle"
    MISSING_DEPENDENCY = "missing_dependency"

    @property
    def label(self) -> str:
        return self.replace("_", " ")


@attrs.frozen
class Fault:
    kind: FaultKind
    ids: tuple[str, ...]
    """The items at fault."""
    message: str
    left_out: str
    """What `--skip-invalid` leaves out for it."""


def sift(items: Sequence[Item], known: Container[str] = ()) -> tuple[list[Item], list[Fault]]:
    """The items that can be imported, and every fault. `known` are ids that the goal has already.

    A repeated id keeps its first item, and a cycle none. An item with a missing dependency is
    kept without it; if it is still to do it is held, so that it never runs too early unasked.
    """
    faults: list[Fault] = []
    kept: dict[str, Item] = {}
    for item in items:
        if (first := kept.setdefault(item.id, item)) is not item:
            message = f"{item.id} is used at {first.where} and again at {item.where}"
            faults.append(Fault(FaultKind.REPEATED_ID, (item.id,), message, "the later item"))
    graph = {item.id: item.after for item in kept.values()}
    for knot in knots(graph):
        message = _abridged(cycle_in(knot, graph), " -> ")
        faults.append(Fault(FaultKind.CYCLE, tuple(knot), message, _abridged(knot, ", ")))
        for member in knot:
            del kept[member]
    sound = []
    for item in kept.values():
        missing = [other for other in item.after if other not in kept and other not in known]
        for other in missing:
            lack = "is in a cycle" if other in graph else "is not in the plan"
            message = f"{item.id} ({item.where}) depends on {other}, which {lack}"
            faults.append(Fault(FaultKind.MISSING_DEPENDENCY, (item.id,), message, "the link"))
        sound.append(_without(item, missing) if missing else item)
    return sound, faults


def _without(item: Item, missing: list[str]) -> Item:
    lost = set(missing)
    item = attrs.evolve(item, after=tuple(other for other in item.after if other not in lost))
    if item.standing is not Standing.OPEN:
        return item
    reason = f"depends on {_abridged(missing, ', ')}, which could not be imported"
    return attrs.evolve(item, standing=Standing.HELD, reason=reason)


def _abridged(ids: Sequence[str], joint: str) -> str:
    if len(ids) > 20:
        ids = [*ids[:10], f"({len(ids) - 12:,} more)", *ids[-2:]]
    return joint.join(ids)
