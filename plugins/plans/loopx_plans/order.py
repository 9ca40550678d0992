"""The waits that a plan implies without writing them down: stages, parents and children."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

import attrs

from loopx_core import LoopXError

from .graph import components, knots
from .plan import MAX_DEPTH, Item, Standing

_Waits = defaultdict[str, list[str]]
_MAX_LINKS_BETWEEN_GROUPS = 256


def inherit(items: Sequence[Item]) -> list[Item]:
    """The open descendants of an item that is held, deferred or cancelled share its lot."""
    by_id = {item.id: item for item in items}
    for parent, children in _families(items):
        source = by_id[parent.id]
        if source.standing not in (Standing.OPEN, Standing.DONE):
            for child in children:
                if child.pending and child.standing is not source.standing:
                    reason = f"is part of {parent.id}, which is {source.standing}"
                    by_id[child.id] = attrs.evolve(child, standing=source.standing, reason=reason)
    return list(by_id.values())


def implied_waits(items: Sequence[Item]) -> dict[str, tuple[str, ...]]:
    """What each unfinished item waits for besides its written dependencies, which have no cycle.

    A stage waits for the one before, a parent for its children, and a child for whatever its
    parent waits for. Where that contradicts a written dependency, the written one wins.
    """
    pending = [item for item in items if item.pending]
    waits: _Waits = defaultdict(list)
    staged = (item for item in pending if item.stage is not None)
    stages = [[item.id for item in stage] for _, stage in groupby(staged, lambda item: item.stage)]
    for earlier, later in pairwise(stages):
        _wait(waits, later, earlier)
    unfinished = {item.id for item in items if item.standing is not Standing.DONE}
    for parent, children in _families(pending):
        ids = [child.id for child in children]
        above = [other for other in parent.after if other in unfinished] + waits[parent.id]
        own = set(ids)
        _wait(waits, ids, [other for other in dict.fromkeys(above) if other not in own])
        waits[parent.id] += ids
    return _without_contradictions(items, waits) if waits else {}


def _wait(waits: _Waits, waiters: list[str], targets: list[str]) -> None:
    if len(waiters) * len(targets) > _MAX_LINKS_BETWEEN_GROUPS and len(targets) > 1:
        # Linking every pair grows with the square. The first waits for all, the rest for it.
        waits[waiters[0]] += targets
        waiters, targets = waiters[1:], waiters[:1]
    for waiter in waiters:
        waits[waiter] += targets


def _families(items: Sequence[Item]) -> Iterator[tuple[Item, list[Item]]]:
    """Each parent with its children, from the top down."""
    children = defaultdict(list)
    for item in items:
        if item.parent is not None:
            children[item.parent].append(item)
    ids = {item.id for item in items} if children else set()
    level = [item for item in items if item.id in children and item.parent not in ids]
    for _ in range(MAX_DEPTH):
        yield from ((parent, children[parent.id]) for parent in level)
        level = [child for parent in level for child in children[parent.id] if child.id in children]
    if level:
        raise LoopXError(f"{level[0].id} is nested past the limit of {MAX_DEPTH} parents.")


def _without_contradictions(items: Sequence[Item], waits: _Waits) -> dict[str, tuple[str, ...]]:
    written = {item.id: item.after for item in items}
    tangled = knots({item.id: (*item.after, *waits.get(item.id, ())) for item in items})
    if tangled:
        rank = {group[0]: place for place, group in enumerate(components(written))}
        for knot in tangled:
            members = set(knot)
            for member in knot:
                waits[member] = [
                    other
                    for other in waits[member]
                    if other not in members or rank[other] < rank[member]
                ]
    implied = {}
    for waiter, targets in waits.items():
        stated = set(written[waiter])
        if extra := tuple(other for other in dict.fromkeys(targets) if other not in stated):
            implied[waiter] = extra
    return implied
