"""Replies as queued work. A message and the replies that it calls for are one transaction.

A place has one queue, served in order, so each agent sees what the one before it said. Where a
function takes a `Place`, its `kernel` is that of the learner who acts.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence

import attrs

from loopx_core import Forbidden, Kernel, Operation, Refused, State

from ..shelf import Shelf, written_text
from ..spaces import LEARNER, holder
from . import messages, places
from .messages import MESSAGES, Handoff, Message
from .places import Place
from .routing import route

MAX_CHARS = 20_000
MAX_WAITING = 20
MAX_WAITING_IN_SHARED = 4


@attrs.frozen(kw_only=True)
class Reply:
    """What `agent` owes to the message `to`, after `handoffs` handoffs. `asker` pays for it.

    A claim sets `token`, which alone may settle it. `crashes` counts claims that were never given
    back. `steering` lists the messages that the asker has sent to it since.
    """

    id: str
    agent: str
    to: int
    asker: str = LEARNER
    handoffs: int = 0
    token: str = ""
    started_at: float = 0
    speaking: bool = False
    crashes: int = 0
    stopped: bool = False
    steering: tuple[int, ...] = ()


@attrs.frozen
class Queue:
    """`worker` made the latest claim, and keeps the place's variables until `warm_until`."""

    place: str
    replies: tuple[Reply, ...] = ()
    worker: str = ""
    warm_until: float = 0

    def put(self, replies: Sequence[Reply]) -> Operation:
        return QUEUES.put(attrs.evolve(self, replies=tuple(replies)), self.place)

    def replacing(self, reply: Reply) -> Operation:
        return self.put([reply if each.id == reply.id else each for each in self.replies])

    def stopping(self, chosen: Callable[[Reply], bool]) -> Operation:
        """One that has not begun is dropped. One that has is ended by its worker."""
        marked = (attrs.evolve(r, stopped=True) if chosen(r) else r for r in self.replies)
        return self.put([reply for reply in marked if reply.started_at or not reply.stopped])


QUEUES = Shelf("queue", Queue)


def queue_of(state: State, place: str) -> Queue:
    return QUEUES.find(state, place) or Queue(place)


def keys_of(room: Kernel, place: str) -> list[str]:
    return [QUEUES.key(place)] if QUEUES.find(room.state(), place) else []


def owed(agent: str, to: int, asker: str, handoffs: int = 0) -> Reply:
    return Reply(id=secrets.token_hex(6), agent=agent, to=to, asker=asker, handoffs=handoffs)


def post(
    kernel: Kernel, place: Place, text: str, *, reply_to: int = 0, to: str = "", quiet: bool = False
) -> Message:
    """Add the learner's message. With `to`, it is handed to that member, whoever it mentions.

    A `quiet` one is for the other learners, and wakes no agent.
    """
    text, me = written_text(text, "A message", MAX_CHARS), holder(kernel)
    if to and to not in place.members:
        raise Refused(f"{to.title():.40} is not in {place.title}.")

    def change(state: State) -> Iterator[Operation]:
        message = messages.begin(state, place.id, me, reply_to)
        message = attrs.evolve(message, text=text, handoff=Handoff(to) if to else None)
        earlier = messages.get(state, place.id, reply_to).author if reply_to else ""
        if woken := [] if quiet else route(place, message, earlier):
            yield _adding(state, place, [owed(agent, message.number, me) for agent in woken])
        yield from _said(state, message)

    return MESSAGES.change(places.space_of(kernel, place), change)


def steer(kernel: Kernel, place: Place, id: str, text: str) -> None:
    """Add to what a reply was asked. Its agent hears it before its next step."""
    text, me = written_text(text, "A message", MAX_CHARS), holder(kernel)

    def change(state: State) -> Iterator[Operation]:
        queue = queue_of(state, place.id)
        reply = next((each for each in queue.replies if each.id == id and not each.stopped), None)
        if reply is None:
            raise Refused("That reply has ended. Send this as a message instead.")
        if reply.asker != me:
            raise Forbidden("Only the learner who asked can steer a reply.")
        message = messages.begin(state, place.id, me, reply.to)
        yield queue.replacing(attrs.evolve(reply, steering=(*reply.steering, message.number)))
        yield from _said(state, attrs.evolve(message, text=text, steers=reply.agent))

    places.space_of(kernel, place).apply_transition(change)


def stop(kernel: Kernel, place: Place, id: str) -> bool:
    """What it has written is kept. False if it had ended already."""
    me = holder(kernel)

    def change(state: State) -> Iterator[Operation]:
        queue = queue_of(state, place.id)
        if reply := next((each for each in queue.replies if each.id == id), None):
            if me not in (reply.asker, places.host(kernel, place)):
                raise Forbidden("Only the learner who asked, or the room's host, can stop a reply.")
            yield queue.stopping(lambda each: each.id == id)

    return bool(places.space_of(kernel, place).apply_transition(change).evidence)


def stop_all(room: Kernel, place: str, asker: str = "") -> None:
    """Stop what is owed to one learner or, with no `asker`, to anyone."""

    def chosen(reply: Reply) -> bool:
        return asker in ("", reply.asker)

    if any(map(chosen, queue_of(room.state(), place).replies)):
        room.apply_transition(lambda state: [queue_of(state, place).stopping(chosen)])


def retry(kernel: Kernel, place: Place, number: int) -> bool:
    """Ask again for a reply that failed or was stopped. False if that has been done already."""

    def change(state: State) -> Iterator[Operation]:
        failed = messages.get(state, place.id, number)
        if not failed.fault:
            raise Refused("That message is whole. Reply to it instead.")
        yield _adding(state, place, [owed(failed.author, failed.reply_to, holder(kernel))])

    room = places.space_of(kernel, place)
    return not room.apply_transition(change, key=f"retry/{place.id}/{number}").repeated


def _adding(state: State, place: Place, replies: Sequence[Reply]) -> Operation:
    """Each asker has a limit of their own, so nobody can fill a shared room's queue."""
    queue, most = queue_of(state, place.id), MAX_WAITING_IN_SHARED if place.shared else MAX_WAITING
    if sum(each.asker == replies[0].asker for each in (*queue.replies, *replies)) > most:
        raise Refused(f"At most {most} replies to you can wait here. Wait, or stop some.")
    return queue.put([*queue.replies, *replies])


def _said(state: State, message: Message) -> Iterator[Operation]:
    yield from messages.append(message)
    yield from messages.mark_read(state, message.place, message.author, message.number)
