"""Messages: their order, their threads, and how far each member has read."""

import base64
from collections.abc import Iterator

import attrs

from loopx_core import Kernel, NotFound, Operation, State, digest_of

from ..shelf import Shelf
from ..study.sources import Citation

PAGE = 40


@attrs.frozen
class RanCell:
    """`plots` are ids. The code and output are empty for an agent that does not show them."""

    code: str = ""
    output: str = ""
    status: str = "ok"
    plots: tuple[str, ...] = ()


@attrs.frozen
class Handoff:
    agent: str
    note: str = ""


@attrs.frozen(kw_only=True)
class Message:
    """Numbered from 1 in its place. `thread` is the number of the message that began its thread.

    `fault` says why an agent's reply is not whole.
    """

    place: str
    number: int = 0
    thread: int = 0
    at: float = 0
    author: str
    text: str = ""
    reply_to: int = 0
    steers: str = ""
    handoff: Handoff | None = None
    citations: tuple[Citation, ...] = ()
    exercises: tuple[int, ...] = ()
    cells: tuple[RanCell, ...] = ()
    fault: str = ""


MESSAGES = Shelf("message", Message)
_IN_THREAD = Shelf("thread", int)
_READ = Shelf("read", int)
_PLOTS = Shelf("plot", str)


def get(state: State, place: str, number: int) -> Message:
    """One that the owner has erased has no author, and still holds its thread together."""
    if found := MESSAGES.find(state, place, number):
        return found
    if MESSAGES.was_used(state, place, number):
        return Message(place=place, number=number, thread=number, author="", text="(erased)")
    raise NotFound(f"There is no message {number}.")


def begin(state: State, place: str, author: str, reply_to: int = 0) -> Message:
    """The place's next message, still empty."""
    number = MESSAGES.next_number(state, place)
    thread = get(state, place, reply_to).thread if reply_to else number
    return Message(
        place=place, number=number, thread=thread, at=state.now, author=author, reply_to=reply_to
    )


def append(message: Message) -> Iterator[Operation]:
    yield MESSAGES.put(message, message.place, message.number)
    if message.reply_to:
        yield _IN_THREAD.put(message.number, message.place, message.thread, message.number)


def page(state: State, place: str, *, thread: int = 0, before: int | None = None) -> list[Message]:
    """The latest messages of a place, or of one of its threads, oldest first."""
    if not thread:
        return MESSAGES.latest(state, place, limit=PAGE, before=before)[::-1]
    numbers = _IN_THREAD.latest(state, place, thread, limit=PAGE, before=before)
    return [get(state, place, n) for n in [*numbers, thread][:PAGE][::-1]]


def read_up_to(state: State, place: str, reader: str) -> int:
    return _READ.find(state, place, reader) or 0


def unread(state: State, place: str, reader: str) -> int:
    return max(MESSAGES.last_number(state, place) - read_up_to(state, place, reader), 0)


def mark_read(state: State, place: str, reader: str, number: int) -> Iterator[Operation]:
    """The mark never moves back."""
    if number > read_up_to(state, place, reader):
        yield _READ.put(number, place, reader)


def keep_plot(kernel: Kernel, png: bytes) -> str:
    id = digest_of(png)[:32]
    kernel.apply_transition(_PLOTS.put(base64.b64encode(png).decode(), id), key=f"plot/{id}")
    return id


def plot(state: State, id: str) -> bytes:
    return base64.b64decode(_PLOTS.get(state, id))
