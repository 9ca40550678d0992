"""The dependency graph's layout: columns by depth, with a lane for each edge that skips one."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from statistics import fmean
from typing import NamedTuple

from loopx_core import Todo

WIDTH, HEIGHT = 200, 86
_ACROSS, _DOWN = 52, 16


class Node(NamedTuple):
    todo: Todo
    x: float
    y: float


class Edge(NamedTuple):
    """`met` says that the dependency is finished."""

    path: str
    met: bool


class Graph(NamedTuple):
    """`loose` are the todos that no edge touches."""

    nodes: list[Node]
    edges: list[Edge]
    loose: list[Todo]
    width: float
    height: float


class _Slot(NamedTuple):
    """A todo's box in its own column, or the lane that its edges share in a later one."""

    id: str
    column: int


def lay_out(todos: Sequence[Todo]) -> Graph:
    """Dependencies that are not among `todos` are left out."""
    by_id = {todo.id: todo for todo in todos}
    after = {todo.id: [id for id in todo.after if id in by_id] for todo in todos}
    needed = {id for ids in after.values() for id in ids}
    linked = {id: ids for id, ids in after.items() if ids or id in needed}
    depth: dict[str, int] = {}
    for id in TopologicalSorter(linked).static_order():
        depth[id] = max((depth[other] + 1 for other in after[id]), default=0)

    feeds: dict[_Slot, list[_Slot]] = {}
    for id, others in linked.items():
        feeds[_Slot(id, depth[id])] = [_Slot(other, depth[id] - 1) for other in others]
        for other in others:
            for column in range(depth[other] + 1, depth[id]):
                feeds[_Slot(other, column)] = [_Slot(other, column - 1)]
    boxes = {_Slot(*item) for item in depth.items()}
    middle = _place(feeds, boxes)

    nodes = [Node(by_id[s.id], _left(s), middle[s] - HEIGHT / 2) for s in middle if s in boxes]
    edges = [
        Edge(_curve(source, slot, middle, into_box=slot in boxes), by_id[source.id].finished)
        for slot, sources in feeds.items()
        for source in sources
    ]
    width = max((node.x + WIDTH for node in nodes), default=0)
    height = max((y + (HEIGHT if s in boxes else _DOWN) / 2 for s, y in middle.items()), default=0)
    return Graph(nodes, edges, [todo for todo in todos if todo.id not in linked], width, height)


def _place(feeds: dict[_Slot, list[_Slot]], boxes: set[_Slot]) -> dict[_Slot, float]:
    """Each slot's middle: level with what feeds it, unless the slot above is in the way."""
    columns = defaultdict(list)
    for slot in feeds:
        columns[slot.column].append(slot)
    middle: dict[_Slot, float] = {}
    for _, slots in sorted(columns.items()):
        wish = {slot: fmean([middle[source] for source in feeds[slot]] or [0]) for slot in slots}
        free = 0.0
        for slot in sorted(slots, key=lambda slot: (wish[slot], slot not in boxes)):
            half = HEIGHT / 2 if slot in boxes else 0
            middle[slot] = max(wish[slot], free + half)
            free = middle[slot] + half + _DOWN
    return middle


def _left(slot: _Slot) -> int:
    return slot.column * (WIDTH + _ACROSS)


def _curve(source: _Slot, slot: _Slot, middle: dict[_Slot, float], *, into_box: bool) -> str:
    x, y, to_x, to_y = _left(source) + WIDTH, middle[source], _left(slot), middle[slot]
    bend = (x + to_x) / 2
    ending = "h7m-5-4l5 4l-5 4" if into_box else f"h{WIDTH + 8}"
    return f"M{x} {y:.1f}C{bend} {y:.1f} {bend} {to_y:.1f} {to_x - 8} {to_y:.1f}{ending}"
