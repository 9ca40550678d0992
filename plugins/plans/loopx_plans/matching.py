"""Which todo each item of a plan is, or will be."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from itertools import count

from loopx_core import Todo

from .history import Link, digest
from .plan import Item, slug

_USABLE_ID = re.compile(r"(?!.*\.lock$)[A-Za-z0-9][\w-]*(?:\.[\w-]+)*", re.ASCII)
_LONGEST_ID = 48
_MAX_COMPARISONS = 10_000


def recognise(
    items: Sequence[Item], links: Sequence[Link], todos: Mapping[str, Todo]
) -> dict[str, Link]:
    """The link of each item that was imported before, by the item's id.

    An item with no id of its own is known by its content, then by its title, then by a title
    that is nearly the same.
    """
    by_id = {link.item: link for link in links if link.item}
    found = {item.id: by_id[item.id] for item in items if item.named and item.id in by_id}
    spare = {link.todo: link for link in links if not link.item}

    def pair(of_item: Callable[[Item], str], of_link: Callable[[Link], str]) -> None:
        alike: dict[str, deque[Link]] = defaultdict(deque)
        for link in spare.values():
            alike[of_link(link)].append(link)
        for item in items if spare else ():
            if item.id not in found and (queue := alike.get(of_item(item))):
                found[item.id] = spare.pop(queue.popleft().todo)

    pair(digest, lambda link: link.digest)
    pair(lambda item: item.title, lambda link: todos[link.todo].title)
    new = [item for item in items if item.id not in found]
    if 0 < len(new) * len(spare) <= _MAX_COMPARISONS:
        for item in new:
            if link := _reworded(item, list(spare.values()), todos):
                found[item.id] = spare.pop(link.todo)
    return found


def _reworded(item: Item, links: list[Link], todos: Mapping[str, Todo]) -> Link | None:
    # "Add logout" must not be taken for a finished "Add login", and so never be done.
    titles = {
        todos[link.todo].title[:200]: link
        for link in links
        if not (item.pending and todos[link.todo].finished)
    }
    near = get_close_matches(item.title[:200], titles, n=1, cutoff=0.7)
    return titles[near[0]] if near else None


def usable(id: str) -> str:
    """The plan's id if a todo can have it, and otherwise the nearest that one can."""
    return id if len(id) <= _LONGEST_ID and _USABLE_ID.fullmatch(id) else slug(id) or "item"


def name(items: Sequence[Item], prefix: str, taken: Callable[[str], bool]) -> dict[str, str]:
    """A free todo id for each item, by the item's id."""
    names: dict[str, str] = {}
    used: set[str] = set()
    numbers: dict[str, count[int]] = defaultdict(lambda: count(2))
    for item in items:
        id = stem = prefix + usable(item.id)
        while id in used or taken(id):
            id = f"{stem}-{next(numbers[stem])}"
        used.add(id)
        names[item.id] = id
    return names
