"""A reply while it is written. Pages show it, and after a crash the next worker goes on from it."""

import re
import time

import attrs
from loopx_agent_os import Cell, CellStarted, Event, Retry, Text

from loopx_core import Kernel, Spend, State, Usage

from ..shelf import stored
from .messages import RanCell, keep_plot
from .queue import Reply

_PAUSE = 0.25
_PLOT_MARK = re.compile(r"^\[plot \d+ captured\]$\n?", re.MULTILINE)  # It is meant for the model.
_MAX_PLOT_BYTES = 4 * 1024 * 1024


@attrs.define
class Draft:
    """`said` holds the text of finished steps, and `saying` that of the latest.

    `running` is the code of the cell that is at work, if it is to be shown.
    The agent has been given the place's messages up to `read`, and has `heard` that much steering.
    """

    reply: str
    said: list[str] = attrs.Factory(list)
    saying: str = ""
    cells: list[RanCell] = attrs.Factory(list)
    working: bool = False
    running: str = ""
    read: int = 0
    heard: int = 0
    used: Spend = Spend()

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, map(str.strip, [*self.said, self.saying])))


def draft_of(state: State, place: str, reply: Reply) -> Draft:
    kept = state.bookmark(f"draft/{place}")
    return stored.structure(kept, Draft) if kept and kept["reply"] == reply.id else Draft(reply.id)


def discard(kernel: Kernel, place: str) -> None:
    kernel.bookmarks().set(f"draft/{place}", None)


def discard_all(kernel: Kernel) -> None:
    marks = kernel.bookmarks()
    marks.update(dict.fromkeys(marks.items("draft/")))


class Scribe:
    """Turns a run's events into its draft. A draft is a bookmark, so it adds no evidence."""

    def __init__(self, kernel: Kernel, place: str, reply: Reply, shows_code: bool) -> None:
        self._kernel, self._name, self._shows_code = kernel, f"draft/{place}", shows_code
        self.draft = draft_of(kernel.state(), place, reply)
        self.draft.saying, self.draft.working, self.draft.running = "", False, ""
        if reply.crashes:  # What the dead worker's last request used is not known.
            self.draft.used = self.draft.used.plus(Usage(), turns=0, seconds=0)
        self._earlier, self._started_at = self.draft.used, time.monotonic()
        self._step_ended = False
        self._saved, self._saved_at = stored.unstructure(Draft(reply.id)), 0.0

    def listen(self, event: Event) -> None:
        draft = self.draft
        match event:
            case Text(text):
                if self._step_ended:
                    self._next_step()
                draft.saying += text
            case Retry():
                draft.saying = ""
            case Usage():
                seconds, self._step_ended = time.monotonic() - self._started_at, True
                draft.used = self._earlier.plus(event, turns=0, seconds=seconds)
                self.save()
            case CellStarted(code):
                self._next_step()
                draft.working, draft.running = True, code if self._shows_code else ""
                self.save()
            case Cell():
                draft.cells += self._shown(event)
                draft.working, draft.running = False, ""
                self.save()

    def save_soon(self) -> None:
        if time.monotonic() > self._saved_at + _PAUSE:
            self.save()

    def save(self) -> None:
        if (value := stored.unstructure(self.draft)) != self._saved:
            self._kernel.bookmarks().set(self._name, value)
            self._saved, self._saved_at = value, time.monotonic()

    def discard(self) -> None:
        """Unless another worker has begun the place's next reply."""
        self._kernel.bookmarks().replace(self._name, self._saved, None)

    def _next_step(self) -> None:
        self.draft.said.append(self.draft.saying)
        self.draft.saying, self._step_ended = "", False

    def _shown(self, cell: Cell) -> list[RanCell]:
        """A tutor's code holds the answers to its exercises, so only its plots are shown."""
        small = [png for png in cell.plots if len(png) <= _MAX_PLOT_BYTES]
        plots = tuple(keep_plot(self._kernel, png) for png in small)
        dropped = "" if len(small) == len(cell.plots) else "\n[A plot over 4 MiB was not kept.]"
        shown = RanCell(output=dropped.strip(), plots=plots, after=len(self.draft.text))
        if not self._shows_code:
            return [shown] if cell.plots else []
        output = _PLOT_MARK.sub("", cell.output).rstrip() + dropped
        return [attrs.evolve(shown, code=cell.code, output=output, status=cell.status.value)]
