"""A worker's writes: claim a reply, then settle it or give it back.

Each `kernel` is that of the space that holds the place.
"""

import secrets
from collections.abc import Iterator
from functools import cache

import attrs

from loopx_core import Kernel, LoopXError, Operation, State

from ..spaces import space
from . import messages, places, presence, quota
from .drafts import Draft
from .messages import Message
from .places import Place
from .queue import QUEUES, Queue, Reply, owed, queue_of
from .routing import route


class ClaimLost(LoopXError):
    """There is nothing to claim, or another worker has taken over."""


def next_reply(kernel: Kernel, place: str, worker: str = "") -> Reply | None:
    """The first reply whose asker has budget for it. One that has begun has paid.

    A place stays with its worker for as long as that lives and is writing, or keeps its variables.
    """
    state = kernel.state()
    queue = queue_of(state, place)
    if not queue.replies:
        return None
    kept = queue.replies[0].token or queue.warm_until > state.now
    if kept and queue.worker != worker and presence.is_alive(kernel, queue.worker):
        return None
    short = cache(lambda asker: quota.short(space(kernel, asker)))
    return next((each for each in queue.replies if each.started_at or not short(each.asker)), None)


def claim(kernel: Kernel, place: str, worker: str = "") -> Reply:
    """Take the next reply, from a worker that died if need be, and count its turn."""

    def change(state: State) -> Iterator[Operation]:
        if not (found := next_reply(kernel, place, worker)):
            raise ClaimLost("No reply can begin.")
        reply = attrs.evolve(
            found,
            token=secrets.token_hex(8),
            started_at=found.started_at or state.now,
            crashes=found.crashes + bool(found.token),
        )
        queue = attrs.evolve(queue_of(state, place), worker=worker)
        yield queue.put([reply, *(each for each in queue.replies if each.id != reply.id)])

    reply = QUEUES.change(kernel, change).replies[0]
    if not quota.reserve(space(kernel, reply.asker), reply):
        _change(kernel, place, reply, token="", started_at=0)
        raise ClaimLost("A reply in another place took the last of the budget.")
    return reply


def held(state: State, place: str, reply: Reply) -> tuple[Queue, Reply]:
    """The queue, and a claimed reply as it is now."""
    queue = queue_of(state, place)
    if not queue.replies or queue.replies[0].token != reply.token:
        raise ClaimLost("Another worker has taken over this reply.")
    return queue, queue.replies[0]


def announce_words(kernel: Kernel, place: str, reply: Reply) -> None:
    """A draft wakes no page, so this commit brings its first words to them at once."""
    _change(kernel, place, reply, speaking=True)


def release(kernel: Kernel, place: str, reply: Reply) -> None:
    _change(kernel, place, reply, token="")


def _change(kernel: Kernel, place: str, reply: Reply, **changes: object) -> None:
    def change(state: State) -> Iterator[Operation]:
        queue, current = held(state, place, reply)
        yield queue.replacing(attrs.evolve(current, **changes))  # type: ignore[arg-type]

    kernel.apply_transition(change)


def settle(kernel: Kernel, reply: Reply, said: Message, draft: Draft, warm_for: float = 0) -> None:
    """Charge the asker, then add the message and queue what follows, both at once.

    For `warm_for` seconds, the place's next replies wait for this worker, which has its variables.
    """
    held(kernel.state(), said.place, reply)
    quota.settle(space(kernel, reply.asker), reply, draft.used)
    place = places.everywhere(kernel).get(said.place)

    def change(state: State) -> Iterator[Operation]:
        queue, current = held(state, said.place, reply)
        slot = messages.begin(state, said.place, reply.agent, reply.to)
        message = attrs.evolve(said, number=slot.number, thread=slot.thread, at=slot.at)
        following = []
        if current.stopped:
            message = attrs.evolve(message, handoff=None)
        elif place:
            following = _following(place, current, message, draft.heard)
        yield from messages.append(message)
        yield from messages.mark_read(state, said.place, reply.agent, draft.read)
        queue = attrs.evolve(queue, warm_until=state.now + warm_for if warm_for else 0)
        yield queue.put([*following, *queue.replies[1:]])

    kernel.apply_transition(change)


def _following(place: Place, reply: Reply, message: Message, heard: int) -> list[Reply]:
    """Steering follows the question: to whoever takes it over, or else into a reply of its own."""
    if woken := route(place, message):
        handed = (owed(agent, message.number, reply.asker, reply.handoffs + 1) for agent in woken)
        return [attrs.evolve(each, steering=reply.steering) for each in handed]
    if len(reply.steering) > heard:
        return [owed(reply.agent, reply.steering[-1], reply.asker, reply.handoffs)]
    return []
