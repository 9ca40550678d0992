"""A conversation as a fold over stored entries, so that any worker can go on from it. No I/O."""

from collections.abc import Mapping
from enum import StrEnum
from itertools import takewhile

import attrs

from loopx_core import JSON

from .messages import Message, Role, ToolCall

_REMEMBERED_RUNS = 32


class ActStatus(StrEnum):
    DONE = "done"
    REFUSED = "refused"
    WAITING = "waiting"


@attrs.frozen
class Act:
    """One call on the `loop` SDK, and what came of it."""

    key: str
    """Names the session, the run, the cell and the call within the cell."""
    action: str
    arguments: Mapping[str, JSON]
    status: ActStatus
    result: JSON = None
    """What the action returned, or why it was refused."""
    gate: str = ""
    ends_run: bool = False


class Ending(StrEnum):
    """Why a run ended."""

    ANSWERED = "answered"
    """The model replied without calling its tool."""
    REPORTED = "reported"
    """The model performed an action that ends the run."""
    APPROVAL = "approval"
    """An action waits for the owner at a gate."""
    STOPPED = "stopped"
    OUT_OF_STEPS = "out_of_steps"
    OUT_OF_BUDGET = "out_of_budget"
    FAILED = "failed"


@attrs.frozen
class Finished:
    """A run that is complete. Asking for it again gives this, with no model call."""

    run: str
    ending: Ending
    text: str
    acts: tuple[Act, ...]


@attrs.frozen
class Entry:
    """One durable step of a conversation."""

    run: str
    messages: tuple[Message, ...] = ()
    acts: tuple[Act, ...] = ()
    measured: int | None = None
    """The conversation's size in tokens, these messages included, as the server counted it."""
    interpreter: str | None = None
    """Which IPython kernel now holds the model's variables; empty once it knows they are gone."""
    ending: Ending | None = None
    text: str = ""
    """What the run ended with."""
    compacted: "History | None" = None
    """Replaces all that came before."""


@attrs.frozen
class History:
    """What the next request needs. Compaction stores a whole one; entries extend it."""

    messages: tuple[Message, ...] = ()
    tokens: int = 0
    """The server's last count, plus a guess for the messages since."""
    cells: int = 0
    interpreter: str = ""
    waiting: tuple[Act, ...] = ()
    finished: tuple[Finished, ...] = ()
    run: str = ""
    opening: int = 0
    """Where the latest run's messages start."""
    acts: tuple[Act, ...] = ()
    """The latest run's."""

    def after(self, entry: Entry) -> "History":
        if entry.compacted:
            return entry.compacted
        same_run = entry.run == self.run
        keys = {act.key for act in entry.acts}
        acts = (*(act for act in self.acts if same_run and act.key not in keys), *entry.acts)
        waiting = (*(act for act in self.waiting if act.key not in keys), *entry.acts)
        finished = self.finished
        if entry.ending in (Ending.ANSWERED, Ending.REPORTED):
            finished = (*finished, Finished(entry.run, entry.ending, entry.text, acts))
        return attrs.evolve(
            self,
            messages=self.messages + entry.messages,
            tokens=entry.measured or self.tokens + sum(each.tokens for each in entry.messages),
            cells=self.cells + sum(each.role is Role.TOOL for each in entry.messages),
            interpreter=self.interpreter if entry.interpreter is None else entry.interpreter,
            waiting=tuple(act for act in waiting if act.status is ActStatus.WAITING),
            finished=finished[-_REMEMBERED_RUNS:],
            run=entry.run,
            opening=self.opening if same_run else len(self.messages),
            acts=acts,
        )

    @property
    def unanswered(self) -> tuple[ToolCall, ...]:
        """The calls of the last reply that have no result yet. Results are stored in order."""
        results = sum(1 for _ in takewhile(lambda m: m.role is Role.TOOL, reversed(self.messages)))
        return self.messages[-results - 1].calls[results:] if self.messages else ()

    @property
    def acts_of_cell(self) -> tuple[Act, ...]:
        """The calls of the cell that has no result yet."""
        return tuple(act for act in self.acts if act.key.split("/")[-2] == str(self.cells + 1))

    @property
    def reported(self) -> bool:
        return any(act.ends_run for act in self.acts)
