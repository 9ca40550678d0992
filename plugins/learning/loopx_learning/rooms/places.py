"""Where people talk, and who is there."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import count

import attrs

from loopx_core import Kernel, NotFound, Operation, Refused, State, did_you_mean

from ..roster import roster, tutor
from ..shelf import Shelf, written_text


class Kind(StrEnum):
    STUDY = "study"
    LAB = "lab"
    DIRECT = "direct"


@attrs.frozen
class Place:
    """The learner is in every place. `members` are its agents, the leader first."""

    id: str
    kind: Kind
    title: str
    members: tuple[str, ...]

    @property
    def leader(self) -> str:
        return self.members[0]

    @property
    def direct(self) -> bool:
        return self.kind is Kind.DIRECT


_ROOMS = Shelf("room", Place)
STUDY_ROOM = Place("study-room", Kind.STUDY, "Study Room", ("nova", "sage", "milo", "trace"))
_LAB = Place("lab", Kind.LAB, "Lab", ("forge", "scout", "sage"))
_MODELS = {Kind.STUDY: STUDY_ROOM, Kind.LAB: _LAB}


def everywhere(state: State) -> dict[str, Place]:
    """The two rooms that every project has, the learner's own, and one place for each agent."""
    names = (name for name, each in roster(state.root).items() if each.well_named)
    direct = (Place(f"dm-{name}", Kind.DIRECT, name.title(), (name,)) for name in names)
    return {place.id: place for place in (*_MODELS.values(), *_ROOMS.all(state), *direct)}


def find(state: State, name: str) -> Place:
    """A place by its id or its title, which for a direct message is the agent's name."""
    places, name = everywhere(state), " ".join(name.casefold().split())
    titles = {place.title.casefold(): place for place in places.values()}
    if found := places.get(name) or titles.get(name) or titles.get(name.removeprefix("@")):
        return found
    hint = did_you_mean(name, (id.removeprefix("dm-") for id in places))
    raise NotFound(f"There is no agent or room {name!r:.60}.{hint or ' See: loopx learn agents'}")


def add_room(kernel: Kernel, title: str, kind: Kind) -> Place:
    title = " ".join(written_text(title, "A room's name", 60).split())
    if kind not in _MODELS:
        raise Refused("A room is a study room or a lab.")

    def change(state: State) -> Iterator[Operation]:
        places = everywhere(state)
        if any(place.title.casefold() == title.casefold() for place in places.values()):
            raise Refused(f"There is already a place named {title!r}. Choose another name.")
        stem = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:30].strip("-")
        stem = stem if stem and not stem.startswith("dm-") else "room"
        ids = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        id = next(id for id in ids if id not in places and f"dm-{id}" not in places)
        yield _ROOMS.put(Place(id, kind, title, _MODELS[kind].members), id)

    return _ROOMS.change(kernel, change)


def set_members(kernel: Kernel, place: Place, leader: str, others: Iterable[str]) -> None:
    if place.direct:
        raise Refused("Nobody can join a direct message. Open a room instead.")
    names: Sequence[str] = [tutor(kernel.root, name).name for name in (leader, *others)]
    changed = attrs.evolve(place, members=tuple(dict.fromkeys(names)))
    kernel.apply_transition(_ROOMS.put(changed, place.id))
