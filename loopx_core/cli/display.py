"""The live display of a run, and Ctrl-C."""

import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from loopx_core.cli.output import emit, printable, wants_json
from loopx_core.kernel.decision import Decision, ExitCode
from loopx_core.kernel.handle import Kernel
from loopx_core.loop.events import RunEvent, RunEventKind
from loopx_core.loop.schedule.controller import run
from loopx_core.state.values import Gate, GateState, Turn, Verdict
from loopx_core.views.status import goal_status

# Where no line can be redrawn, an agent's activity is shown at most this often.
_ACTIVITY_EVERY = 5.0


class Display:
    """A listener that prints a line for each event. On a terminal, activity redraws one line."""

    def __init__(self, *, name_goals: bool = False) -> None:
        self._name_goals, self._err = name_goals, wants_json()
        self._live = (sys.stderr if self._err else sys.stdout).isatty()
        self._lock = threading.Lock()
        self._drawn, self._activity_at = False, time.monotonic()

    def __call__(self, event: RunEvent) -> None:
        passing = event.kind in (RunEventKind.ACTIVITY, RunEventKind.CHECKING)
        with self._lock:
            if event.kind is RunEventKind.ACTIVITY:
                if time.monotonic() - self._activity_at < (0.1 if self._live else _ACTIVITY_EVERY):
                    return
                self._activity_at = time.monotonic()
            line, colour = self._line(event)
            if passing and self._live:
                line = " ".join(line.splitlines())[: shutil.get_terminal_size().columns * 3 // 4]
            self.clear()
            self._drawn = passing and self._live
            try:
                click.secho(line, fg=colour, dim=passing or None, nl=not self._drawn, err=self._err)
            except OSError:
                return  # The terminal has gone. The turn must still be settled.

    def say(self, text: str, *, bold: bool = True) -> None:
        with self._lock:
            self.clear()
            click.secho(printable(text), bold=bold, err=self._err)

    def clear(self) -> None:
        if self._drawn:
            self._drawn = False
            click.echo("\r\x1b[2K", nl=False, err=self._err)

    def _line(self, event: RunEvent) -> tuple[str, str | None]:
        turn, text, colour = event.turn, event.text, None
        if turn and event.kind is RunEventKind.STARTED:
            text = _start(turn, text)
        elif turn and event.kind is RunEventKind.SETTLED:
            text = _outcome(turn)
            if turn.proof:
                colour = "green"
            elif turn.result is Verdict.FAILURE:
                colour = "red"
        elif event.kind is RunEventKind.NOTICE:
            text, colour = f"Note: {text}", "yellow"
        labels = [
            time.strftime("%H:%M:%S"),
            event.goal if self._name_goals else "",
            turn.id if turn else "",
            text,
        ]
        return printable("  ".join(filter(None, labels))), colour


def _start(turn: Turn, title: str) -> str:
    if not turn.provider:
        return f"The earlier work on {turn.todo} is judged again. No agent runs."
    agent = "The agent" if turn.agent == "command" else turn.agent
    return f"{agent} starts todo {turn.todo}: {title}"


def _outcome(turn: Turn) -> str:
    changes = f" (+{turn.added} -{turn.removed})" if turn.files_changed else ""
    verdict = f"is done, {turn.proof}" if turn.proof else "is not done"
    return f"{turn.todo} {verdict}{changes}. {turn.reason}"


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """The first signal ends the turns and keeps their work. A second ends LoopX at once."""
    stop = threading.Event()
    numbers = [
        n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) is not signal.SIG_IGN
    ]

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, *numbers)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run_with_progress(
    kernel: Kernel,
    goal: str | None = None,
    *,
    once: bool = False,
    jobs: int = 1,
    watch: bool = False,
    in_place: bool = False,
    sandbox: bool = False,
    summary: bool = True,
) -> ExitCode:
    """`run` for a command: it shows progress and obeys Ctrl-C. `summary` says how it ended."""
    display = Display(name_goals=watch and not goal)
    with stop_on_signals() as stop:
        try:
            decision = run(
                kernel,
                goal,
                once=once,
                jobs=jobs,
                watch=watch,
                in_place=in_place,
                sandbox=sandbox,
                listener=display,
                stop=stop,
            )
        finally:
            display.clear()
    if not summary:
        return decision["decision"].exit_code
    if not decision["goal"]:
        emit(decision, decision["reason"])
        return ExitCode.DONE
    state = kernel.state()
    status = goal_status(state, decision["goal"])
    lines = [f"{status.id}: {status.reason}", f"Spent: {status.spent}"]
    if status.decision is Decision.ASK or (
        status.decision is Decision.DONE and state.count(Gate, status.id, GateState.OPEN)
    ):
        lines.append("See what is asked: loopx gate show")
    elif status.decision is Decision.DONE and status.unmerged:
        lines.append(
            f"The work is on {status.branch}. How it went: loopx report\n"
            f"Read it: loopx goal diff {status.id}    Merge it: loopx goal merge {status.id}"
        )
    elif stop.is_set() and status.decision is not Decision.DONE:
        lines.append(f"Interrupted, and the work is kept. Go on: loopx run {status.id}")
    emit(status, "\n".join(lines))
    return status.decision.exit_code
