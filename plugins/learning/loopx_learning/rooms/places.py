"""Where people talk, and who is there. Each `kernel` is that of the learner who acts."""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import StrEnum
from itertools import count

import attrs

from loopx_core import (
    DeleteRecord,
    Forbidden,
    Kernel,
    NotFound,
    Operation,
    Refused,
    State,
    did_you_mean,
)

from ..people import learners
from ..roster import roster, tutor
from ..shelf import Shelf, written_text
from ..spaces import LEARNER, holder, is_learner, register, space

MAX_LEARNERS = 40
MAX_ROOMS = 50


class Kind(StrEnum):
    STUDY = "study"
    LAB = "lab"
    DIRECT = "direct"


@attrs.frozen
class Place:
    """`members` are its agents, the leader first. Only a shared room lists its `learners`."""

    id: str
    kind: Kind
    title: str
    members: tuple[str, ...]
    learners: tuple[str, ...] = ()

    @property
    def leader(self) -> str:
        return self.members[0]

    @property
    def direct(self) -> bool:
        return self.kind is Kind.DIRECT

    @property
    def shared(self) -> bool:
        return bool(self.learners)

    @property
    def permanent(self) -> bool:
        return self.direct or self.id in (STUDY_ROOM.id, _LAB.id)


ROOMS = Shelf("room", Place)
"""A learner's own are in their space, and shared ones in the register."""

STUDY_ROOM = Place("study-room", Kind.STUDY, "Study Room", ("nova", "sage", "milo", "trace"))
_LAB = Place("lab", Kind.LAB, "Lab", ("forge", "scout", "sage"))
_MODELS = {Kind.STUDY: STUDY_ROOM, Kind.LAB: _LAB}


def shared(kernel: Kernel) -> list[Place]:
    """Every shared room of the class, whoever is in it."""
    return ROOMS.all(register(kernel).state())


def everywhere(kernel: Kernel) -> dict[str, Place]:
    """A learner's rooms, the shared ones that they are in, and one place for each agent.

    A shared room's own space has just that room.
    """
    if not is_learner(me := holder(kernel)):
        return {me: room} if (room := ROOMS.find(register(kernel).state(), me)) else {}
    joined = sorted((r for r in shared(kernel) if me in r.learners), key=lambda room: room.title)
    names = (name for name, each in roster(kernel.root).items() if each.well_named)
    direct = (Place(f"dm-{name}", Kind.DIRECT, name.title(), (name,)) for name in names)
    found = (*_MODELS.values(), *ROOMS.all(kernel.state()), *joined, *direct)
    return {place.id: place for place in found}


def find(kernel: Kernel, name: str) -> Place:
    """A place by its id or its title, which for a direct message is the agent's name."""
    return among(everywhere(kernel), name)


def among(places: Mapping[str, Place], name: str) -> Place:
    name = " ".join(name.casefold().split())
    # A classmate chooses a shared room's title, so it never stands for a private place.
    private_last = sorted(places.values(), key=lambda place: not place.shared)
    titles = {place.title.casefold(): place for place in private_last}
    if found := places.get(name) or titles.get(name) or titles.get(name.removeprefix("@")):
        return found
    hint = did_you_mean(name, (id.removeprefix("dm-") for id in places))
    raise NotFound(f"There is no agent or room {name!r:.60} that you are in.{hint}")


def space_of(kernel: Kernel, place: Place) -> Kernel:
    """The space that holds a place's messages and, if it is shared, its canvas and sources."""
    return space(kernel, place.id) if place.shared else kernel


def host(kernel: Kernel, place: Place) -> str:
    """Who may change a room: the first of its learners who is still in the class."""
    if not place.shared:
        return holder(kernel)
    return next((id for id in place.learners if not learners.get(kernel, id).removed), "")


def add_room(kernel: Kernel, title: str, kind: Kind, sharers: Iterable[str] | None = None) -> Place:
    """With `sharers`, the room is shared from the start. A private one never becomes shared,
    because its agents know private things."""
    title, me = _title(title), holder(kernel)
    if kind not in _MODELS:
        raise Refused("A room is a study room or a lab.")
    if sharers is not None and kind is not Kind.STUDY:
        raise Refused("Only a study room can be shared. Each learner has a Lab of their own.")

    def change(state: State) -> Iterator[Operation]:
        places = everywhere(kernel)
        _require_free(title, places.values())
        opened = [p for p in places.values() if not p.permanent and (*p.learners, me)[0] == me]
        if me != LEARNER and len(opened) >= MAX_ROOMS:
            raise Refused(f"You can open at most {MAX_ROOMS} rooms. Remove one first.")
        room = Place(_new_id(state, title, places), kind, title, _MODELS[kind].members)
        if sharers is not None:
            id, present = f"shared-{secrets.token_hex(8)}", _present(kernel, sharers)
            room = attrs.evolve(room, id=id, learners=present)
        yield ROOMS.put(room, room.id)

    return ROOMS.change(kernel if sharers is None else register(kernel), change)


def rename(kernel: Kernel, place: Place, title: str) -> bool:
    """Like each function that changes a room, it returns whether anything changed."""
    title = _title(title)

    def renamed(room: Place) -> Place:
        _require_free(title, (each for each in everywhere(kernel).values() if each.id != room.id))
        return attrs.evolve(room, title=title)

    _require_host(kernel, place)
    return _change(kernel, place, renamed)


def set_members(kernel: Kernel, place: Place, leader: str, members: Iterable[str]) -> bool:
    _require_host(kernel, place)
    leader, *names = (tutor(kernel.root, name).name for name in (leader, *members))
    if leader not in names:
        raise Refused(
            f"{leader.title()} is the leader, and so has to be a member. "
            f"Tick {leader.title()}, or choose another leader."
        )
    if (leader, set(names)) == (place.leader, set(place.members)):
        return False
    ordered = tuple(dict.fromkeys([leader, *names]))
    return _change(kernel, place, lambda room: attrs.evolve(room, members=ordered))


def set_learners(kernel: Kernel, place: Place, sharers: Iterable[str]) -> bool:
    _require_host(kernel, place)
    _require_shared(place)
    if set(present := _present(kernel, sharers)) == set(place.learners):
        return False
    return _change(kernel, place, lambda room: attrs.evolve(room, learners=present))


def leave(kernel: Kernel, place: Place) -> None:
    def left(room: Place) -> Place:
        if not (others := tuple(id for id in room.learners if id != holder(kernel))):
            raise Refused("You are the last one here. Remove the room instead.")
        return attrs.evolve(room, learners=others)

    _require_shared(place)
    _change(kernel, place, left)


def require_removable(kernel: Kernel, place: Place) -> None:
    _require_host(kernel, place)
    if place.permanent:
        raise Refused(f"{place.title} comes with the rooms, and cannot be removed.")


def remove(kernel: Kernel, place: Place) -> None:
    _keeper(kernel, place).apply_transition(DeleteRecord(ROOMS.key(place.id), erase=True))


def _change(kernel: Kernel, place: Place, changed: Callable[[Place], Place]) -> bool:
    def change(state: State) -> Iterator[Operation]:
        room = find(kernel, place.id)
        if (new := changed(room)) != room:
            yield ROOMS.put(new, room.id)

    return bool(_keeper(kernel, place).apply_transition(change).evidence)


def _keeper(kernel: Kernel, place: Place) -> Kernel:
    return register(kernel) if place.shared else kernel


def _require_host(kernel: Kernel, place: Place) -> None:
    if place.direct:
        raise Refused("A direct message cannot be changed, and nobody can join it. Open a room.")
    if (id := host(kernel, place)) != holder(kernel):
        raise Forbidden(f"Only this room's host, {learners.name_of(kernel, id)}, can change it.")


def _require_shared(place: Place) -> None:
    if not place.shared:
        raise Refused("This place is yours alone. To study with others, open a shared room.")


def _require_free(title: str, places: Iterable[Place]) -> None:
    if any(place.title.casefold() == title.casefold() for place in places):
        raise Refused(f"There is already a place named {title!r}. Choose another name.")


def _title(text: str) -> str:
    return " ".join(written_text(text, "A room's name", 60).split())


def _present(kernel: Kernel, sharers: Iterable[str]) -> tuple[str, ...]:
    ids = tuple(dict.fromkeys([holder(kernel), *sharers]))
    if len(ids) > MAX_LEARNERS:
        raise Refused(f"A shared room holds at most {MAX_LEARNERS} learners.")
    if any(learners.get(kernel, id).removed for id in ids):
        raise Refused("One of those learners has left the class. Choose again.")
    return ids


def _new_id(state: State, title: str, places: Iterable[str]) -> str:
    """The owner can read ids and no erasure reaches them, so only the owner's are made of words."""
    if holder(state) != LEARNER:
        return f"room-{secrets.token_hex(4)}"
    stem = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:30].strip("-")
    stem = stem if stem and not stem.startswith("dm-") else "room"
    ids, taken = (stem if n == 1 else f"{stem}-{n}" for n in count(1)), set(places)
    return next(id for id in ids if not ({id, f"dm-{id}"} & taken or ROOMS.was_used(state, id)))
