"""Graph algorithms over ids, in linear time and without recursion: a plan may be one long chain."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

Graph = Mapping[str, Sequence[str]]
"""Each id with the ids that it waits for. Those that are not keys are ignored."""


def components(graph: Graph) -> Iterator[list[str]]:
    """The strongly connected components, each after those that it waits for (Tarjan)."""
    low: dict[str, int] = {}
    unplaced: list[str] = []
    placed = len(graph)
    for root in graph:
        if root in low:
            continue
        low[root] = 0
        unplaced.append(root)
        path = [(root, 0, iter(graph[root]))]
        while path:
            node, height, edges = path[-1]
            for target in edges:
                if target in low:
                    low[node] = min(low[node], low[target])
                elif target in graph:
                    low[target] = len(unplaced)
                    path.append((target, len(unplaced), iter(graph[target])))
                    unplaced.append(target)
                    break
            else:
                path.pop()
                if low[node] == height:
                    yield unplaced[height:]
                    low.update(dict.fromkeys(unplaced[height:], placed))
                    del unplaced[height:]
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])


def knots(graph: Graph) -> list[list[str]]:
    """The groups of ids that wait for each other, an id that waits for itself included."""
    if _only_looks_back(graph, graph) or _only_looks_back(graph, reversed(list(graph))):
        return []
    return [group for group in components(graph) if group[1:] or group[0] in graph[group[0]]]


def cycle_in(knot: Sequence[str], graph: Graph) -> list[str]:
    """One way round a knot, with its first id repeated at the end."""
    members = set(knot)
    steps: dict[str, int] = {}
    node = knot[0]
    while node not in steps:
        steps[node] = len(steps)
        node = next(target for target in graph[node] if target in members)
    return [*list(steps)[steps[node] :], node]


def _only_looks_back(graph: Graph, order: Iterable[str]) -> bool:
    """Most plans name only earlier items, or only later ones. That cheaply rules out a cycle."""
    seen: set[str] = set()
    for node in order:
        if not seen.issuperset(graph[node]):
            return False
        seen.add(node)
    return True
