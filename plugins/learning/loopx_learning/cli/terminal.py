"""A place, in a terminal."""

import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

import click

from loopx_core import (
    ExitCode,
    Kernel,
    LoopXError,
    NotFound,
    did_you_mean,
    emit,
    printable,
    wants_json,
    warn,
)

from ..people import learners
from ..rooms import messages, places, queue, quota
from ..rooms.drafts import draft_of
from ..rooms.messages import MESSAGES, Message, RanCell
from ..rooms.places import Place
from ..spaces import LEARNER
from ..study import exercises
from ..study.exercises import Exercise

_TICK = 0.1
_PRACTICE = ("/answer", "/hint", "/solution")


class Chat:
    """It reads replies from the store, so it does not matter which worker writes them."""

    def __init__(self, kernel: Kernel, place: Place) -> None:
        self._kernel, self._place = kernel, place
        self._room = places.space_of(kernel, place)
        self._printed = ""
        """The part of the reply being written that is on the screen."""

    def converse(self) -> ExitCode:
        prompt = "you> " if sys.stdin.isatty() else ""
        if prompt:
            with suppress(ImportError):
                import readline  # noqa: F401  It gives input() a history and line editing.
            warn(f"{self._place.title}. Ctrl-C stops a reply, and Ctrl-D leaves.")
        code = ExitCode.DONE
        with suppress(EOFError, KeyboardInterrupt):
            while True:
                if line := input(prompt).strip():
                    try:
                        code = self.take(line)
                    except LoopXError as error:
                        warn(str(error))
                        code = ExitCode.ERROR
        return ExitCode.DONE if prompt else code

    def take(self, line: str) -> ExitCode:
        """Act on one line of the learner's."""
        word, _, rest = line.strip().partition(" ")
        if word.lower() in _PRACTICE:
            self._practise(word.lower(), rest)
            return ExitCode.DONE
        # A slip would otherwise cost a turn, and leave the answer unmarked.
        if re.fullmatch("/[a-zA-Z]+", word) and (near := did_you_mean(word.lower(), _PRACTICE)):
            raise NotFound(f"There is no {word}, and nothing was sent.{near}")
        return self._follow(queue.post(self._kernel, self._place, line).number)

    def _practise(self, word: str, given: str) -> None:
        kernel = self._kernel
        here = (each.number for each in exercises.set_in(self._room.state(), self._place.id))
        if not (shown := next((n for n in here if not self._exercise(n).closed), 0)):
            raise NotFound("No exercise is open here. Ask for one.")
        number = exercises.own_number(kernel, self._room.state(), shown)
        if word == "/hint":
            said = exercises.hint(kernel, number)
        elif word == "/solution":
            said = exercises.reveal(kernel, number)
        elif (exercise := exercises.answer(kernel, number, given)).solved:
            said = f"Right. {exercise.explanation}".strip()
        else:
            said = "Not yet. A flashcard is due. Try again, or take a /hint."
        self._emit([], [shown], f"Exercise {shown}: {said}")

    def _exercise(self, number: int) -> Exercise:
        if found := exercises.as_seen(self._kernel.state(), self._room.state(), number):
            return found
        raise NotFound(f"There is no exercise {number}.")

    def _emit(self, replies: list[Message], numbers: list[int], text: str = "") -> None:
        """`--json` has one shape, whatever the line was."""
        so_far = [self._exercise(number).so_far() for number in numbers]
        emit({"messages": replies, "exercises": so_far, "text": text}, text)

    def _follow(self, seen: int) -> ExitCode:
        """Print replies until none is owed."""
        kernel, place, got = self._room, self._place, list[Message]()
        while True:
            try:
                state = kernel.state()
                owed = queue.queue_of(state, place.id).replies
                while message := MESSAGES.find(state, place.id, seen + 1):
                    seen, got = message.number, [*got, message]
                    self._finish(message)
                short = None if not owed or owed[0].started_at else quota.short(self._kernel)
                if short or not owed:
                    break
                draft = draft_of(state, place.id, owed[0])
                if queue.queue_of(state, place.id).replies[:1] == owed[:1]:
                    self._stream(owed[0].agent, _body(draft.text, draft.cells, draft.running))
                time.sleep(_TICK)
            except KeyboardInterrupt:
                if not self._stop():
                    raise
        kernel.apply_transition(lambda state: messages.mark_read(state, place.id, LEARNER, seen))
        self._emit(got, [number for message in got for number in message.exercises])
        if short:
            warn(f"{short.reason} The reply stays queued. Change loopx.toml, or wait.")
            return ExitCode.BUDGET_SPENT
        return ExitCode.ERROR if any(message.fault for message in got) else ExitCode.DONE

    def _stop(self) -> bool:
        """Stop what is owed here. False if that had been asked already."""
        owed = queue.queue_of(self._room.state(), self._place.id).replies
        running = [reply for reply in owed if reply.asker == LEARNER and not reply.stopped]
        for reply in reversed(running):
            queue.stop(self._kernel, self._place, reply.id)
        return bool(running)

    def _stream(self, author: str, text: str, *, whole: bool = False) -> None:
        shown = printable(f"{learners.name_of(self._kernel, author)}: {text}")
        if wants_json() or not (whole or (text and sys.stdout.isatty())):
            return
        if not shown.startswith(self._printed):  # The model began again.
            click.echo()
            self._printed = ""
        click.echo(shown.removeprefix(self._printed), nl=whole)
        self._printed = "" if whole else shown

    def _finish(self, message: Message) -> None:
        self._stream(message.author, _body(message.text, message.cells), whole=True)
        lines = []
        for number, cited in enumerate(message.citations, 1):
            quote = " ".join(cited.quote.split())
            lines.append(f'[{number}] {cited.source}, {cited.where}: "{quote}"')
        for number in message.exercises:
            lines += _exercise(self._exercise(number))
        if message.handoff:
            lines.append(f"Over to {message.handoff.agent.title()}. {message.handoff.note}")
        if not wants_json():
            emit(None, "\n".join(f"  {line}" for line in filter(None, [*lines, message.fault])))


def _body(text: str, cells: Iterable[RanCell], running: str = "") -> str:
    """A reply's words and cells. It only grows as the reply does, so it can be streamed."""
    body = ""
    for part in [*messages.in_order(text, cells), RanCell(running)]:
        if isinstance(part, str):
            body += f"\n{part}" if body else part
            continue
        lines = [f">>> {line}" for line in part.code.splitlines()] + part.output.splitlines()
        if part.plots:
            lines.append("(To see the plot: loopx learn)")
        body += "".join(f"\n  {line}" for line in lines)
    return body


def _exercise(exercise: Exercise) -> list[str]:
    return [
        f"Exercise {exercise.number}: {exercise.question}",
        *(f"- {choice}" for choice in exercise.choices),
        "Type /answer TEXT, or /hint.",
    ]
