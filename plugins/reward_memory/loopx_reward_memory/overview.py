"""Memory on the report, the board and the metrics. The user's own memories appear on none."""

import re
from collections.abc import Iterator, Mapping

from loopx_core import Card, Column, Metric, Scope, Section, State, Surface, headline

from .indexing import RETIRED, with_index
from .memory import Kind, Memory, load, memory_of, places
from .outcomes import reward_of
from .search.index import Index

_SHOWN = 10
_PLURALS = {Kind.POLICY: "policies", Kind.CONTEXT: "context"}


def overview(surface: Surface, state: State) -> Iterator[Section]:
    figures = counts(state)
    if not any(figures.values()):
        return
    if surface is Surface.METRICS:
        help = "Memories that the project holds."
        metrics = (Metric("memories", n, help, {"kind": kind}) for kind, n in figures.items())
        yield Section("Memory", metrics=tuple(metrics))
    elif surface is Surface.BOARD:
        columns = (_column(state, kind, n) for kind, n in figures.items() if n)
        yield Section("Memory", columns=tuple(columns))
    else:
        lessons = _lessons(state)
        lines = [f"- {_as_text(headline(' '.join(m.text.split()), 480))}" for m in lessons]
        heading = f"{counted(figures)}. Learned here:\n" if lines else f"{counted(figures)}."
        yield Section("Memory", "\n".join([heading, *lines]), tuple(m.key for m in lessons))


def counts(state: State, *, with_user: bool = False) -> dict[Kind, int]:
    def count(index: Index) -> dict[Kind, int]:
        places = _places(state, index)
        if with_user:
            places.append(Scope.USER)
        return {kind: index.select(places, [kind]).size for kind in Kind}

    return with_index(state, count)


def counted(figures: Mapping[Kind, int]) -> str:
    parts = (f"{n:,} {kind if n == 1 else _plural(kind)}" for kind, n in figures.items() if n)
    return ", ".join(parts) or "No memories"


def _plural(kind: Kind) -> str:
    return _PLURALS.get(kind, f"{kind}s")


def _places(state: State, index: Index) -> list[str]:
    if state.goal_id:
        return places(state.goal_id)[1:]
    return [place for place in index.scopes() if place not in (Scope.USER, RETIRED)]


def _latest(state: State, kind: Kind) -> list[Memory]:
    keys = with_index(
        state, lambda index: index.latest(index.select(_places(state, index), [kind]), _SHOWN)
    )
    return [memory for key in keys[:_SHOWN] if (memory := load(state, key))]


def _lessons(state: State) -> list[Memory]:
    """The latest that were learned in the goal or, with none, in the project."""
    if not state.goal_id:
        return _latest(state, Kind.LESSON)
    records = sorted(state.records(f"{Kind.LESSON}/", goal=state.goal_id), key=lambda r: -r.seq)
    return [m for m in map(memory_of, records[:_SHOWN]) if not (m.retired or m.expired(state.now))]


def _column(state: State, kind: Kind, count: int) -> Column:
    cards = []
    for memory in _latest(state, kind):
        earned = reward_of(state, memory.key)
        detail = f"From {memory.source}. Credits: {earned.credits}. Debits: {earned.debits}."
        cards.append(Card(memory.id, headline(memory.text, 160), detail))
    return Column(_plural(kind).capitalize(), tuple(cards), count - len(cards))


def _as_text(line: str) -> str:
    """A section is Markdown, and an agent's words must not become a link, an image or a tag.

    Nothing else is escaped, since a terminal shows the backslashes.
    """
    return re.sub(r"(\\*+)(<(?=\S)|\](?=[(\[:]))", r"\1\1\\\2", line)
