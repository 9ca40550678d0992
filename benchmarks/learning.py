"""Learning rooms: opening a room of 100,000 messages against one of 100.

Each is in a store of its own, behind a real server. The messages are written through the kernel,
a thousand to a transaction. Every second one is a reply, so the index of threads grows too.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from loopx_learning.rooms import messages
from loopx_workspace.testing import Workspace

from benchmarks.harness import figure, medians, scratch_project
from loopx_core import Operation

ROOM = "study-room"


def exchange(number: int) -> Iterator[Operation]:
    question = f"Why is $n_{{{number}}}$ never below 1?"
    answer = f"Because **light slows down**: $n = c / v$, and $v_{{{number}}} < c$."
    asked = messages.Message(
        place=ROOM, number=number, thread=number, author="learner", text=question
    )
    yield from messages.append(asked)
    yield from messages.append(
        messages.Message(
            place=ROOM,
            number=number + 1,
            thread=number,
            author="sage",
            text=answer,
            reply_to=number,
        )
    )


@contextmanager
def room_of(size: int) -> Iterator[Callable[[str], None]]:
    with scratch_project() as project, project.kernel() as kernel:
        for first in range(1, size, 1000):
            numbers = range(first, min(first + 1000, size), 2)
            kernel.for_capability("learning").apply_transition(
                [operation for number in numbers for operation in exchange(number)]
            )
        with Workspace(kernel) as workspace:
            client = workspace.client()

            def open_room(query: str) -> None:
                page = client.get(workspace.url(f"/rooms/{ROOM}{query}", plugin="learning"))
                assert "light slows down" in page.text

            yield open_room


def main() -> None:
    with room_of(100) as small, room_of(100_000) as large:
        for name, query in (("a room", ""), ("an old thread", "?thread=51")):
            few, many = medians(lambda q=query: small(q), lambda q=query: large(q), rounds=41)
            note = f"{many * 1000:.0f} ms against {few * 1000:.0f} ms"
            figure(f"Open {name}, 100,000 messages against 100", many / few, at_most=2, note=note)


if __name__ == "__main__":
    main()
