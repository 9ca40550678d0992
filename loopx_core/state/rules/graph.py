"""Dependencies between todos: they exist, they form no cycle, and each todo knows its own."""

from collections.abc import Iterator

from attrs import evolve

from loopx_core.state.errors import Refused
from loopx_core.state.rules.ledger import Ledger
from loopx_core.state.values import Todo


def unfinished(ledger: Ledger, after: tuple[str, ...]) -> tuple[str, ...]:
    for id in after:
        if not id.isprintable():  # It names no todo, and a store could not hold the link.
            ledger.todo(id)
    return tuple([id for id in after if not ((todo := ledger.find(Todo, id)) and todo.finished)])


def link(ledger: Ledger) -> None:
    """Check the dependencies that a batch of operations changed, once all its todos exist."""
    rewired = ledger.rewired
    if not rewired:
        return
    # New todos that wait only for earlier ones, or only for later ones, form no cycle.
    directions: set[int] = set()
    for id in rewired:
        todo, blocked_by = ledger.todo(id), []
        for other in map(ledger.todo, todo.after):
            if other.goal != todo.goal:
                raise Refused(
                    f"Todo {id} cannot wait for {other.id}, which belongs to goal {other.goal}."
                )
            if not other.finished:
                blocked_by.append(other.id)
            directions.add((other.position > todo.position) - (other.position < todo.position))
        _set_blockers(ledger, todo, tuple(blocked_by))
    if directions not in ({-1}, {1}) or not all(rewired.values()):
        _refuse_cycles(ledger)
    rewired.clear()


def tell_dependents(ledger: Ledger, todo: Todo) -> None:
    """Call when a todo has become finished, or unfinished."""
    for dependent in ledger.dependents(todo.id):
        rest = tuple(id for id in dependent.blocked_by if id != todo.id)
        _set_blockers(ledger, dependent, rest if todo.finished else (*rest, todo.id))


def _set_blockers(ledger: Ledger, todo: Todo, blocked_by: tuple[str, ...]) -> None:
    if blocked_by != todo.blocked_by:
        # What it waited for has moved, so its idle turns no longer count towards a stall.
        progress = evolve(todo.progress, idle_turns=0)
        ledger.put(
            "todo.linked", evolve(todo, blocked_by=blocked_by, progress=progress), todo.title
        )


def _refuse_cycles(ledger: Ledger) -> None:
    # An untouched todo cannot depend on a new one, so adding todos never walks the stored graph.
    only_new = all(ledger.rewired.values())
    cleared: set[str] = set()
    for root in ledger.rewired:
        path: dict[str, Iterator[str]] = {root: iter(ledger.todo(root).after)}
        while path:
            current = next(reversed(path))
            other = next(path[current], None)
            if other is None:
                cleared.add(path.popitem()[0])
            elif other in path:
                ring = [*path][[*path].index(other) :]
                if len(ring) > 12:
                    ring[12:] = ["…"]
                shown = " → ".join([*ring, other])
                raise Refused(f"These todos would wait for each other: {shown}.")
            elif other not in cleared and (other in ledger.rewired or not only_new):
                path[other] = iter(ledger.todo(other).after)
