"""Messages: their order, their threads, and how far each member has read."""

import base64
from collections.abc import Iterable, Iterator

import attrs

from loopx_core import Kernel, NotFound, Operation, State, digest_of

from ..shelf import Shelf
from ..spaces import is_learner
from ..study.sources import Citation

PAGE = 40


@attrs.frozen
class RanCell:
    """`plots` are ids. The code and output are empty for an agent that does not show them.

    It ran `after` that many characters of its message's text.
    """

    code: str = ""
    output: str = ""
    status: str = "ok"
    plots: tuple[str, ...] = ()
    after: int = 0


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
READ = Shelf("read", int)
PLOTS = Shelf("plot", str)


def in_order(text: str, cells: Iterable[RanCell]) -> list[str | RanCell]:
    """A reply's words and cells, as they came."""
    parts: list[str | RanCell] = []
    start = 0
    for cell in cells:
        parts += [text[start : cell.after].strip(), cell]
        start = max(start, cell.after)
    return [part for part in (*parts, text[start:].strip()) if part]


def get(state: State, place: str, number: int) -> Message:
    """One that was erased has no author, and still holds its thread together."""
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


def any_before(state: State, message: Message, thread: int) -> bool:
    """Whether `page` has more to show."""
    if thread:
        return message.number > thread
    return message.number > 1 and bool(
        MESSAGES.latest(state, message.place, limit=1, before=message.number)
    )


def read_up_to(state: State, place: str, reader: str) -> int:
    return READ.find(state, place, reader) or 0


def unread(state: State, place: str, reader: str) -> int:
    last = MESSAGES.last_number(state, place)
    return last and max(last - read_up_to(state, place, reader), 0)


def mark_read(state: State, place: str, reader: str, number: int) -> Iterator[Operation]:
    """The mark never moves back."""
    if number > read_up_to(state, place, reader):
        yield READ.put(number, place, reader)


def keep_plot(kernel: Kernel, png: bytes) -> str:
    id = digest_of(png)[:32]
    if PLOTS.find(kernel.state(), id) is None:
        kernel.apply_transition(PLOTS.put(base64.b64encode(png).decode(), id))
    return id


def plot(state: State, id: str) -> bytes:
    return base64.b64decode(PLOTS.get(state, id))


def marks_of_agents(state: State, place: str) -> list[str]:
    return [READ.key(place, name) for name in READ.items(state, place) if not is_learner(name)]


def keys_of(state: State, place: str) -> list[str]:
    """Of a place's messages, threads and marks, and of the plots that are shown nowhere else."""
    shown = [(m.place, id) for m in MESSAGES.all(state) for cell in m.cells for id in cell.plots]
    plots = {id for where, id in shown if where == place}
    plots -= {id for where, id in shown if where != place}
    prefixes = (shelf.key(place, "") for shelf in (MESSAGES, _IN_THREAD, READ))
    return [*map(PLOTS.key, plots), *(r.key for each in prefixes for r in state.records(each))]
