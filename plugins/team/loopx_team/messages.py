"""The owner's messages to the manager, and their replies. Each project has one conversation."""

from collections.abc import Iterator

from attrs import frozen

from loopx_core import Kernel, LoopXError, NotFound, Operation, Role, State, Visibility
from loopx_team.records import Shelf, ordinal
from loopx_team.settings import NAME

MAX_TEXT = 20_000


@frozen
class Citation:
    """Evidence that a reply names. If it does not `exist`, the reply is not to be trusted."""

    id: str
    exists: bool
    summary: str = ""


@frozen(kw_only=True)
class Reply:
    """`text` is whole and redacted: the answer, then what was done, then any warning.

    `source` is `evidence` when no model was asked, else the manager's name. A reply that
    `failed` says why there is no answer.
    """

    text: str
    created_at: float
    source: str
    citations: tuple[Citation, ...] = ()
    failed: bool = False


@frozen(kw_only=True)
class Message:
    """What the owner said. `origin` is the sender's own note of where to deliver the reply."""

    id: str
    text: str
    created_at: float
    origin: str = ""
    reply: Reply | None = None


MESSAGES = Shelf("message/", Message, visibility=Visibility.PRIVATE)


def post(kernel: Kernel, text: str, *, key: str = "", origin: str = "") -> Message:
    """Put the owner's words in the manager's inbox. It calls no model, and returns at once.

    A second call with the same `key` adds nothing, and returns the first message as it is now.
    """
    if not text.strip() or len(text) > MAX_TEXT:
        raise LoopXError(f"A message to the manager has 1 to {MAX_TEXT:,} characters.")

    def change(state: State) -> Iterator[Operation]:
        number = next((int(last.id[1:]) for last in MESSAGES.last(state, 1)), 0) + 1
        yield keep(Message(id=f"m{number}", text=text.strip(), created_at=state.now, origin=origin))

    applied = kernel.for_capability(NAME).apply_transition(change, key=key and f"message/{key}")
    stored = next(id for id in applied.ids("record.put") if id.startswith(MESSAGES.prefix))
    return find(kernel.for_capability(NAME).state(), f"m{int(stored.rpartition('/')[2])}")


def keep(message: Message) -> Operation:
    what = "has its reply" if message.reply else "is in the manager's inbox"
    return MESSAGES.put(
        ordinal(int(message.id[1:])), message, summary=f"Message {message.id} {what}"
    )


def find(state: State, id: str) -> Message:
    if id[:1] == "m" and (message := MESSAGES.get(state, id[1:].zfill(len(ordinal(0))))):
        return message
    raise NotFound(f"There is no message {id!r:.60}. See: loopx ask --history")


def conversation(kernel: Kernel, *, limit: int | None = 50) -> list[Message]:
    """The last `limit` messages, oldest first. An agent sees none."""
    state = kernel.for_capability(NAME).state(public=kernel.actor.role is Role.AGENT)
    return MESSAGES.last(state, limit)[::-1]
