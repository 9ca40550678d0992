"""One run: model steps and cells, until an answer, a gate, a cap or a stop."""

from collections.abc import Callable, Iterable, Sequence

import attrs

from loopx_core import JSON, FailureKind, LoopXError, Usage

from . import compaction, prompt, tool
from .bridge import Bridge
from .cells import Cells
from .events import CellStarted, Compacted, Event, Listener, Retry, Text
from .failures import ContextFull, ModelError, UnreadableCall
from .history import Act, ActStatus, Ending, Entry, History
from .journal import Journal
from .messages import Message, Role, ToolCall, note
from .meter import Meter
from .model import Model, Stopped, Watch
from .output import Cell, CellStatus, storable
from .settings import AgentSettings
from .stream import Reply

MAX_CELLS = 16
"""In one reply, so that the cap on steps also caps cells."""


@attrs.frozen
class Result:
    """How a run ended. `text` is the answer, or the cause of a `failure`.

    `cells` and `usage` are those since the run started or last resumed.
    """

    ending: Ending
    text: str
    _acts: tuple[Act, ...]
    cells: tuple[Cell, ...] = ()
    usage: Usage = Usage(0)
    gate: str = ""
    failure: FailureKind | None = None
    retry_after: float | None = None

    def returned(self, action: str) -> list[JSON]:
        """What each call of the action of that name returned, in the whole run."""
        done = (act for act in self._acts if act.status is ActStatus.DONE)
        return [act.result for act in done if act.action == action]


@attrs.frozen
class Controls:
    """The caller's hold on a run."""

    listen: Listener
    stop: Callable[[], bool]
    steer: Callable[[], Iterable[str]]
    affords: Callable[[Usage], bool]


@attrs.define
class Run:
    """Keeps nothing that the next worker needs: each step is in the journal before the next."""

    id: str
    system: Message
    settings: AgentSettings
    journal: Journal
    model: Model
    cells: Cells
    bridge: Bridge
    controls: Controls
    _meter: Meter = attrs.field(init=False)
    _ran: list[Cell] = attrs.field(init=False, factory=list)
    _said: str = attrs.field(init=False, default="")
    _saying: list[str] = attrs.field(init=False, factory=list)
    _context_tokens: int = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._meter = Meter(self.settings)
        self._context_tokens = self.settings.context_tokens

    def go(self, message: str) -> Result:
        try:
            ending = self._open(message) or self._steps()
        except Stopped:
            ending = Ending.STOPPED
        except ModelError as error:
            failed = self._result(Ending.FAILED, str(error))
            return attrs.evolve(failed, failure=error.kind, retry_after=error.retry_after)
        if ending is Ending.STOPPED:
            self.journal.append(Entry(self.id, (note(prompt.stopped("".join(self._saying))),)))
        if ending is Ending.REPORTED:
            self.journal.append(Entry(self.id, ending=ending, text=self._said))
        return self._result(ending, self._said)

    def _result(self, ending: Ending, text: str) -> Result:
        history = self.journal.history
        acts = history.acts if history.run == self.id else ()
        return Result(ending, text, acts, tuple(self._ran), self._meter.usage, self.bridge.gate)

    def _open(self, message: str) -> Ending | None:
        """Mend what a dead worker left, take the message, and act on the owner's answers."""
        history = self.journal.history
        for call in history.unanswered:
            text = prompt.cut_short(self.journal.history.acts_of_cell)
            result = Message(Role.TOOL, text, answers=call.id, failed=True)
            self.journal.append(Entry(history.run, (result,), interpreter=""))
        if history.run != self.id:
            said = (Message(Role.USER, storable(message)),) if message.strip() else ()
            self.journal.append(Entry(self.id, said))
        self.bridge.settle()
        return self._ended()

    def _steps(self) -> Ending:
        for _ in range(self.settings.max_steps):
            if steering := self._steering():
                self.journal.append(Entry(self.id, steering))
            if self.controls.stop():
                return Ending.STOPPED
            if not self.controls.affords(self._meter.usage):
                return Ending.OUT_OF_BUDGET
            self._compact(self.journal.history)
            try:
                if ending := self._step():
                    return ending
            except ContextFull as full:
                self._make_room(full)
            except UnreadableCall:
                self._ask_again(
                    Message(Role.ASSISTANT, ""), prompt.UNREADABLE, "an unreadable call"
                )
        return Ending.OUT_OF_STEPS

    def _step(self) -> Ending | None:
        if self.cells.lost(self.journal.history.interpreter):
            self.journal.append(Entry(self.id, (note(prompt.RESTARTED),), interpreter=""))
        messages = (self.system, *self.journal.history.messages)
        reply = self._ask(messages, tool.TOOLS, self._listen)
        said = reply.message
        self._saying.clear()
        if flaw := _flaw(reply):
            self._ask_again(said, *flaw)
            return None
        self._said = said.text
        measured = reply.usage.prompt + reply.usage.completion if reply.usage else None
        if not said.calls:
            steering = self._steering()
            ending = None if steering else Ending.ANSWERED
            entry = Entry(self.id, (said, *steering), measured=measured)
            self.journal.append(attrs.evolve(entry, ending=ending, text=said.text))
            return ending
        kept = attrs.evolve(said, calls=tuple(map(tool.repaired, said.calls)))
        self.journal.append(Entry(self.id, (kept,), measured=measured))
        for position, call in enumerate(said.calls):
            self._answer(call, position)
        return self._ended()

    def _ended(self) -> Ending | None:
        if self.bridge.gate:
            return Ending.APPROVAL
        if self.journal.history.reported:
            return Ending.REPORTED
        return Ending.STOPPED if self.controls.stop() else None

    def _ask(self, messages: Sequence[Message], tools: Sequence[object], listen: Listener) -> Reply:
        watch = Watch(self.controls.stop, listen, self._meter.charge)
        try:
            reply = self.model.complete(messages, tools, watch)
        finally:
            self.controls.listen(self._meter.usage)
        if reply.finish == "content_filter":
            raise ModelError(
                FailureKind.ERROR, "The model's server withheld the reply (its filter)."
            )
        return reply

    def _ask_again(self, said: Message, advice: str, flaw: str) -> None:
        kept = attrs.evolve(said, text=said.text.strip() or "…", calls=())
        self.journal.append(Entry(self.id, (kept, note(advice))))
        self._listen(Retry(f"The model's reply was {flaw}."))

    def _listen(self, event: Event) -> None:
        match event:
            case Text(text):
                self._saying.append(text)
            case Retry():
                self._saying.clear()
        self.controls.listen(event)

    def _answer(self, call: ToolCall, position: int) -> None:
        """Give a call its result, whatever becomes of it."""
        failed, interpreter = True, None
        if self._ended():
            text = "Not run: the run had ended."
        elif position >= MAX_CELLS:
            text = f"Not run: a reply may hold at most {MAX_CELLS} calls."
        else:
            try:
                code = tool.code_of(call)
            except LoopXError as cause:
                text = prompt.bad_call(cause, call.arguments)
            else:
                cell = self._execute(code)
                text, interpreter = cell.output, self.cells.id
                failed = cell.status is not CellStatus.OK
        result = Message(Role.TOOL, text, answers=call.id, failed=failed)
        self.journal.append(Entry(self.id, (result,), interpreter=interpreter))

    def _execute(self, code: str) -> Cell:
        self.controls.listen(CellStarted(code))
        lost = self.cells.lost(self.journal.history.interpreter)
        cell = self.cells.run(code, self.controls.stop, self.bridge.answer)
        if lost:
            cell = attrs.evolve(cell, output=f"{prompt.RESTARTED_BEFORE}\n{cell.output}")
        if self.bridge.gate and cell.status is CellStatus.ERROR:
            cell = attrs.evolve(cell, status=CellStatus.OK)
        self._ran.append(cell)
        self.controls.listen(cell)
        return cell

    def _make_room(self, full: ContextFull) -> None:
        """The server knows its context better than the setting does."""
        history = self.journal.history
        refused = self.system.tokens + history.tokens
        self._context_tokens = min(self._context_tokens, full.tokens or refused * 3 // 4)
        self._listen(Retry("The model's context is full."))
        if not self._compact(attrs.evolve(history, tokens=max(refused, self._context_tokens))):
            raise ModelError(
                FailureKind.SETUP,
                f"{full} The instructions and this request alone do not fit. "
                "Ask in fewer words, or give the model a larger context.",
            )

    def _compact(self, history: History) -> bool:
        if not (plan := compaction.plan(history, self._context_tokens)):
            return False
        summary = self._ask(plan.request(), (), self._listen_but_for_text).message.text
        if not summary.strip():
            raise ModelError(
                FailureKind.TRANSIENT, "The model gave no summary of its older messages."
            )
        self.journal.append(Entry(self.id, compacted=plan.apply(history, summary)))
        self.controls.listen(Compacted(len(plan.old)))
        return True

    def _listen_but_for_text(self, event: object) -> None:
        if isinstance(event, Retry):
            self.controls.listen(event)

    def _steering(self) -> tuple[Message, ...]:
        texts = filter(str.strip, self.controls.steer())
        return tuple(Message(Role.USER, storable(text)) for text in texts)


def _flaw(reply: Reply) -> tuple[str, str] | None:
    """What to tell the model of a reply that cannot be acted on, and what to call it."""
    said = reply.message
    if reply.finish == "length":
        return prompt.CUT_OFF, "cut off"
    if said.calls:
        return None
    if tool.written_as_text(said.text):
        return prompt.UNREADABLE, "an unreadable call"
    return None if said.text.strip() else (prompt.EMPTY, "empty")
