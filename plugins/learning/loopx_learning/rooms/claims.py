"""A worker's three writes: claim a reply, then settle it or give it back."""

import secrets
from collections.abc import Iterator

import attrs

from loopx_core import Kernel, LoopXError, Operation, Spend, State

from . import messages, places, quota
from .messages import Message
from .queue import QUEUES, Queue, Reply, owed, queue_of
from .routing import route


class ClaimLost(LoopXError):
    """There is nothing to claim, or another worker has taken over."""


def next_reply(state: State, place: str) -> Reply | None:
    """The reply at the head of the queue, if it has quota. One that has begun has paid."""
    replies = queue_of(state, place).replies
    return replies[0] if replies and (replies[0].started_at or not quota.short(state)) else None


def claim(kernel: Kernel, place: str) -> Reply:
    """Take the next reply, from a worker that died if need be. Hold the place's lease first."""

    def change(state: State) -> Iterator[Operation]:
        if not (found := next_reply(state, place)):
            raise ClaimLost("No reply can begin.")
        reply = attrs.evolve(
            found,
            token=secrets.token_hex(8),
            started_at=found.started_at or state.now,
            crashes=found.crashes + bool(found.token),
        )
        yield queue_of(state, place).replacing(reply)
        if not found.started_at:
            yield from quota.reserve(state, reply)

    return QUEUES.change(kernel, change).replies[0]


def held(state: State, place: str, reply: Reply) -> tuple[Queue, Reply]:
    """The queue, and a claimed reply as it is now."""
    queue = queue_of(state, place)
    if not queue.replies or queue.replies[0].token != reply.token:
        raise ClaimLost("Another worker has taken over this reply.")
    return queue, queue.replies[0]


def release(kernel: Kernel, place: str, reply: Reply) -> None:
    def change(state: State) -> Iterator[Operation]:
        queue, current = held(state, place, reply)
        yield queue.replacing(attrs.evolve(current, token=""))

    kernel.apply_transition(change)


def settle(kernel: Kernel, reply: Reply, said: Message, used: Spend, read: int, heard: int) -> None:
    """Add the message, charge it, and queue what follows, all at once.

    Its agent has read the place up to the message `read`, and heard `heard` of the steering.
    """
    place = places.everywhere(kernel.state()).get(said.place)

    def change(state: State) -> Iterator[Operation]:
        queue, current = held(state, said.place, reply)
        slot = messages.begin(state, said.place, reply.agent, reply.to)
        message = attrs.evolve(said, number=slot.number, thread=slot.thread, at=slot.at)
        following = []
        if current.stopped:
            message = attrs.evolve(message, handoff=None)
        elif place:
            woken = route(place, message)
            following = [owed(agent, message.number, reply.handoffs + 1) for agent in woken]
            if len(current.steering) > heard:  # It came too late for this reply.
                following.append(owed(reply.agent, current.steering[-1], reply.handoffs))
        yield from messages.append(message)
        yield from messages.mark_read(state, said.place, reply.agent, read)
        yield from quota.settle(state, reply, used)
        yield queue.put([*following, *queue.replies[1:]])

    kernel.apply_transition(change)
