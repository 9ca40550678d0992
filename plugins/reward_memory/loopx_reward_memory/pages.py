"""The Memory page. Only the workspace imports this."""

import attrs
from loopx_workspace import Access, Pages, Visit

from loopx_core import Scope, TodoStatus

from . import api
from .capability import NAME
from .cues import described
from .curating import Narrow, Restore, Retire, Reword
from .history import TURNS, Reached, ending, verdicts_for
from .indexing import RETIRED, with_index
from .memory import LONGEST_NOTE, Kind, Memory, load, masked, not_found, notes
from .outcomes import reward_of
from .recalling import has_faded
from .search.index import Index

pages = Pages("loopx_reward_memory", capability=NAME)

_SHOWN = 50
_OPEN = (TodoStatus.CLAIMED, TodoStatus.READY, TodoStatus.WAITING, TodoStatus.BLOCKED)
_GROUPS = {
    Kind.CORRECTION: ("Corrections", "Said of one piece of work. They reach work like it."),
    Kind.LESSON: ("Lessons", "What failed, and what then passed."),
    Kind.CONTEXT: ("Context", "True for now."),
}


@attrs.frozen
class Group:
    title: str
    summary: str
    memories: list[Memory]
    more: int = 0


@pages.get("/", access=Access.VIEWER, menu="Memory", icon="book")
def show_all(visit: Visit) -> object:
    state, query = visit.state, visit.query.get("q", "").strip()
    if query:
        found = [memory for memory, _ in api.ranking(visit.kernel.state(), query, _SHOWN, None)]
        groups = [Group("Matches", "The best come first.", _visible(visit, found))]
    else:
        groups = _groups(visit)
    return visit.render(
        "memory.html",
        groups=[group for group in groups if group.memories],
        query=query,
        reached=Reached(state),
        faded=lambda memory: has_faded(state, memory),
        longest=LONGEST_NOTE,
    )


@pages.get("/item", access=Access.VIEWER)
def show_one(visit: Visit) -> object:
    state = visit.state
    memory = _named(visit, visit.query.get("id", ""), visit.query.get("corpus") or None)
    todo = visit.query.get("todo") if visit.access is Access.OWNER else None
    return visit.render(
        "item.html",
        memory=memory,
        faded=has_faded(state, memory),
        earned=reward_of(state, memory.key),
        cues=[described(cue) for cue in memory.cues],
        turns=Reached(state).by(memory),
        looked_through=TURNS,
        ending=ending,
        goals=state.goals(newest=True, limit=_SHOWN),
        todos=state.todos(status=_OPEN, limit=_SHOWN),
        todo=todo,
        verdict=verdicts_for(visit.kernel.state(), todo, memory)[0] if todo else None,
        longest=LONGEST_NOTE,
    )


@pages.post("/add")
def add(visit: Visit) -> object:
    api.remember(visit.kernel, visit.form.get("text", ""), kind=Kind.POLICY)
    return visit.redirect(visit.url("/"), "It will be in every brief.")


@pages.post("/{id}/edit")
def edit(visit: Visit) -> object:
    memory, text = _named(visit, visit.params["id"]), visit.form.get("text", "").strip()
    visit.kernel.apply_transition(Reword(key=memory.key, scope=memory.chain, text=text))
    return visit.back("Saved.")


@pages.post("/{id}/narrow")
def narrow(visit: Visit) -> object:
    memory, form = _named(visit, visit.params["id"]), visit.form
    change = Narrow(
        key=memory.key,
        scope=memory.chain,
        paths=tuple(filter(None, map(str.strip, form.get("paths", "").splitlines()))),
        to_goal=form.get("goal") or None,
        related=form.get("reach") == "related",
    )
    visit.kernel.apply_transition(change)
    return visit.back("Saved.")


@pages.post("/{id}/retire")
def retire(visit: Visit) -> object:
    memory = _named(visit, visit.params["id"])
    visit.kernel.apply_transition(Retire(key=memory.key, scope=memory.chain))
    return visit.back("Retired. No later brief has it.")


@pages.post("/{id}/restore")
def restore(visit: Visit) -> object:
    memory = _named(visit, visit.params["id"])
    visit.kernel.apply_transition(Restore(key=memory.key, scope=memory.chain))
    return visit.back("Restored.")


def _groups(visit: Visit) -> list[Group]:
    state = visit.state
    rules = _visible(visit, notes(state, Kind.POLICY, Kind.PREFERENCE))[::-1]
    in_force = [rule for rule in rules if not (rule.retired or rule.expired(state.now))]

    def read(index: Index) -> list[Group]:
        hidden = [RETIRED] if visit.access is Access.OWNER else [RETIRED, Scope.USER]
        live = [place for place in index.scopes() if place not in hidden]
        shelves = [(*texts, index.select(live, [kind])) for kind, texts in _GROUPS.items()]
        shelves.append(("Retired", "In no brief, until restored.", index.select([RETIRED])))
        groups = []
        for title, summary, within in shelves:
            keys = index.latest(within, _SHOWN)[:_SHOWN]
            found = _visible(visit, [memory for key in keys if (memory := load(state, key))])
            groups.append(Group(title, summary, found, within.size - len(keys)))
        return groups

    first = Group("Policies", "In every brief, unless they are narrowed.", in_force)
    return [first, *with_index(visit.kernel.state(), read)]


def _visible(visit: Visit, memories: list[Memory]) -> list[Memory]:
    """The user's own memories are for the owner alone."""
    owner = visit.access is Access.OWNER
    return [masked(memory) for memory in memories if owner or memory.scope is not Scope.USER]


def _named(visit: Visit, id: str, corpus: str | None = None) -> Memory:
    for memory in _visible(visit, [api.one(visit.state, id, corpus)]):
        return memory
    raise not_found(id)
