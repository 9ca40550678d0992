"""Replies as queued work. A message and the replies that it calls for are one transaction.

A place has one queue, served in order, so each agent sees what the one before it said.
"""

import secrets
from collections.abc import Iterator, Sequence

import attrs

from loopx_core import Kernel, Operation, Refused, State

from ..roster import LEARNER
from ..shelf import Shelf, written_text
from . import messages
from .messages import MESSAGES, Handoff, Message
from .places import Place
from .routing import route

MAX_CHARS = 20_000
MAX_WAITING = 20


@attrs.frozen(kw_only=True)
class Reply:
    """What `agent` owes to the message `to`, after `handoffs` handoffs.

    A claim sets `token`, which alone may settle it. `crashes` counts claims that were never given
    back. `steering` lists the messages that the learner has sent to it since.
    """

    id: str
    agent: str
    to: int
    handoffs: int = 0
    token: str = ""
    started_at: float = 0
    crashes: int = 0
    stopped: bool = False
    steering: tuple[int, ...] = ()


@attrs.frozen
class Queue:
    place: str
    replies: tuple[Reply, ...] = ()

    def put(self, replies: Sequence[Reply]) -> Operation:
        return QUEUES.put(Queue(self.place, tuple(replies)), self.place)

    def replacing(self, reply: Reply) -> Operation:
        return self.put([reply if each.id == reply.id else each for each in self.replies])

    def adding(self, replies: Sequence[Reply]) -> Operation:
        if len(self.replies) + len(replies) > MAX_WAITING:
            raise Refused(
                f"At most {MAX_WAITING} replies can wait in one place. Wait, or stop some."
            )
        return self.put([*self.replies, *replies])


QUEUES = Shelf("queue", Queue)


def queue_of(state: State, place: str) -> Queue:
    return QUEUES.find(state, place) or Queue(place)


def owed(agent: str, to: int, handoffs: int = 0) -> Reply:
    return Reply(id=secrets.token_hex(6), agent=agent, to=to, handoffs=handoffs)


def post(kernel: Kernel, place: Place, text: str, *, reply_to: int = 0, to: str = "") -> Message:
    """Add the learner's message. With `to`, it is handed to that member, whoever it mentions."""
    text = written_text(text, "A message", MAX_CHARS)
    if to and to not in place.members:
        raise Refused(f"{to.title():.40} is not in {place.title}.")

    def change(state: State) -> Iterator[Operation]:
        message = messages.begin(state, place.id, LEARNER, reply_to)
        message = attrs.evolve(message, text=text, handoff=Handoff(to) if to else None)
        earlier = messages.get(state, place.id, reply_to).author if reply_to else ""
        replies = [owed(agent, message.number) for agent in route(place, message, earlier)]
        yield queue_of(state, place.id).adding(replies)
        yield from _said(state, message)

    return MESSAGES.change(kernel, change)


def steer(kernel: Kernel, place: Place, id: str, text: str) -> None:
    """Add to what a reply was asked. Its agent hears it before its next step."""
    text = written_text(text, "A message", MAX_CHARS)

    def change(state: State) -> Iterator[Operation]:
        queue = queue_of(state, place.id)
        reply = next((each for each in queue.replies if each.id == id and not each.stopped), None)
        if reply is None:
            raise Refused("That reply has ended. Send this as a message instead.")
        message = messages.begin(state, place.id, LEARNER, reply.to)
        yield queue.replacing(attrs.evolve(reply, steering=(*reply.steering, message.number)))
        yield from _said(state, attrs.evolve(message, text=text, steers=reply.agent))

    kernel.apply_transition(change)


def stop(kernel: Kernel, place: Place, id: str) -> None:
    """Drop a reply that has not begun. One that has is ended by its worker, who keeps its text."""

    def change(state: State) -> Iterator[Operation]:
        queue = queue_of(state, place.id)
        marked = (attrs.evolve(r, stopped=True) if r.id == id else r for r in queue.replies)
        yield queue.put([reply for reply in marked if reply.started_at or not reply.stopped])

    kernel.apply_transition(change)


def retry(kernel: Kernel, place: Place, number: int) -> bool:
    """Ask again for a reply that failed or was stopped. False if that has been done already."""

    def change(state: State) -> Iterator[Operation]:
        failed = messages.get(state, place.id, number)
        if not failed.fault:
            raise Refused("That message is whole. Reply to it instead.")
        yield queue_of(state, place.id).adding([owed(failed.author, failed.reply_to)])

    return not kernel.apply_transition(change, key=f"retry/{place.id}/{number}").repeated


def _said(state: State, message: Message) -> Iterator[Operation]:
    yield from messages.append(message)
    yield from messages.mark_read(state, message.place, LEARNER, message.number)
