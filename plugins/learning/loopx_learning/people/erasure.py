"""Erasing a learner's data or a room, and taking a learner out of the class."""

import time
from collections.abc import Iterator

from loopx_agent_os import Conversations

from loopx_core import DeleteRecord, Kernel, Refused

from ..rooms import drafts, leftovers, messages, places, presence, queue, quota, sessions
from ..rooms.messages import MESSAGES
from ..rooms.places import Place
from ..shelf import erase, keys
from ..spaces import holder, register, space
from ..study import plans
from . import learners, signin
from .learners import LEARNERS, Learner

_PATIENCE = 20


def remove_learner(kernel: Kernel, learner: Learner, *, erase_data: bool) -> None:
    """Without `erase_data`, a later invitation gives them everything back."""
    learners.update(kernel, learner.id, removed=True)
    signin.withdraw(kernel, learner.id)
    own = space(kernel, learner.id)
    for room, place in _queues(own):
        queue.stop_all(room, place, learner.id)
    if erase_data:
        erase_learner(own)
        signin.forget_passphrase(kernel, learner.id)
        nameless = LEARNERS.put(Learner(id=learner.id, name="", removed=True), learner.id)
        register(kernel).apply_transition([DeleteRecord(nameless.key, erase=True), nameless])


def erase_learner(kernel: Kernel) -> None:
    """Erase all that is in this learner's space, and what they said in shared rooms.

    What they have spent stays, or erasing would refill a budget. If this is cut short, it can be
    done again.
    """
    me = holder(kernel)
    for room, place in _queues(kernel):
        _halt(room, place, me)
    for shared in places.shared(kernel):
        _unsay(space(kernel, shared.id), shared, me)
    for plan in plans.plans(kernel.state()):
        plans.archive(kernel, plan.id)
    _forget(kernel, sessions.stored(kernel))
    drafts.discard_all(kernel)
    erase(kernel, [key for key in keys(kernel.state()) if not quota.is_account(key)])
    leftovers.announce(kernel, index=True)


def remove_room(kernel: Kernel, place: Place) -> None:
    """Erase its messages and what its agents remember. A shared one's canvas and sources go too."""
    places.require_removable(kernel, place)
    room = places.space_of(kernel, place)
    _halt(room, place.id)
    _forget(room, sessions.stored(room, place.id))
    drafts.discard(room, place.id)
    if place.shared:
        erase(room, keys(room.state()))
        leftovers.announce(room, index=True)
    else:
        erase(room, [*messages.keys_of(room.state(), place.id), *queue.keys_of(room, place.id)])
    places.remove(kernel, place)
    if place.shared:  # What the others wrote while it was being erased.
        erase(room, [record.key for record in room.state().records()])


def _queues(kernel: Kernel) -> Iterator[tuple[Kernel, str]]:
    """Every place where a reply could be owed to this learner."""
    yield from ((kernel, each.place) for each in queue.QUEUES.all(kernel.state()))
    yield from ((space(kernel, room.id), room.id) for room in places.shared(kernel))


def _halt(room: Kernel, place: str, asker: str = "") -> None:
    """Stop replies, and wait until no worker can write another word of them."""
    queue.stop_all(room, place, asker)
    deadline, version = time.monotonic() + _PATIENCE, None
    while True:
        owed = queue.queue_of(room.state(), place)
        written = any(reply.token and asker in ("", reply.asker) for reply in owed.replies)
        if not (written and presence.is_alive(room, owed.worker)):
            return
        if time.monotonic() > deadline:
            raise Refused("A reply is still being stopped, so nothing was erased. Try again.")
        version = room.wait_for_change(version, 0.5)


def _unsay(room: Kernel, place: Place, learner: str) -> None:
    """The room's agents forget too. They then read its latest messages afresh."""
    state = room.state()
    if said := [each.number for each in MESSAGES.all(state) if each.author == learner]:
        _forget(room, sessions.stored(room))
        erase(room, messages.marks_of_agents(state, place.id))
        erase(room, [MESSAGES.key(place.id, number) for number in said])


def _forget(kernel: Kernel, ids: list[str]) -> None:
    if ids:
        leftovers.announce(kernel, sessions=tuple(ids))
    for id in ids:
        Conversations(kernel).erase(id)
