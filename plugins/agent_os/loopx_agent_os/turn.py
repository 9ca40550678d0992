"""A goal's turn as one run of the agent. The todo's id names its session."""

import json
import re
import time
from collections import Counter

from loopx_core import (
    FailureKind,
    Goal,
    LoopXError,
    Outcome,
    Receipt,
    StoreFault,
    TurnRequest,
    Usage,
    headline,
)

from .events import CellStarted, Compacted, Event, Retry, Text
from .history import Ending
from .output import Cell
from .run import Result
from .session import Agent, AgentSession, has_goal
from .settings import NAME, AgentSettings

_INSTRUCTIONS = """\
You are a coding agent. Each request is a brief for one todo, and your working directory holds the \
project. Read before you edit, change no more than the todo needs, and run its check. Never weaken \
a test. End each turn with loop.report, which takes the place of the result file that the brief \
describes, and say only what you saw."""

_CONSULTED = """\
You are asked one question. Your answer is the summary of your result. If the result needs other \
fields, give them all with loop.report, which takes the place of the result file."""

_ACTIONS = ("todos.*", "evidence.*", "ask", "report")
_RATE_LIMIT_SECONDS = 60  # DeepSeek names no end to one.
_UNFINISHED = {
    Ending.APPROVAL: "Waits for the owner at gate {gate}.",
    Ending.STOPPED: "Stopped.",
    Ending.OUT_OF_STEPS: "Used all of the turn's steps (agent-os.max_steps).",
}


def take_turn(request: TurnRequest) -> Receipt:
    watcher = _Watcher(request)
    try:
        with AgentSession(
            request.kernel, _agent(request), request.todo.id, turn=request
        ) as session:
            result = session.run(
                request.brief,
                run=request.turn,
                listen=watcher.listen,
                stop=lambda: request.over,
                steer=watcher.steering,
            )
    except StoreFault:
        raise
    except LoopXError as problem:
        return Receipt(failure=FailureKind.SETUP, detail=str(problem), usage=watcher.usage)
    _write_report(request, result)
    return _receipt(result)


def _agent(request: TurnRequest) -> Agent:
    """Each assignee is an agent of its own, with its own Agent Home."""
    if not has_goal(request):
        return Agent(NAME, _CONSULTED, ("report",))
    settings = request.settings.table(NAME, AgentSettings)
    name = "-".join([NAME, *re.findall(r"\w+", request.todo.assignee)])[:64]
    return Agent(name, _INSTRUCTIONS, (*_ACTIONS, *settings.actions), settings.approve)


class _Watcher:
    """Carries a run's events to the loop, and the owner's steering to the run."""

    def __init__(self, request: TurnRequest) -> None:
        self._request = request
        self._heard = request.goal.steering
        self.usage = Usage(0)

    def steering(self) -> tuple[str, ...]:
        goal = self._request.kernel.state().find(Goal, self._request.goal.id)
        heard, self._heard = self._heard, goal.steering if goal else ()
        # Not by position: the owner may have withdrawn one and added another.
        return tuple((Counter(self._heard) - Counter(heard)).elements())

    def listen(self, event: Event) -> None:
        request = self._request
        match event:
            case Text(text):
                request.log(text.encode())
            case CellStarted(code):
                request.activity(headline(code))
                request.log("".join(f"\n>>> {line}" for line in code.split("\n")).encode())
            case Cell(output=output):
                request.log(f"\n{output}\n\n".encode())
            case Retry(reason):
                self._remark(f"Asking again. {reason}")
            case Compacted(messages):
                self._remark(f"Replaced {messages} older messages with a summary.")
            case Usage():
                self.usage = event
                request.checkpoint(Receipt(usage=event))

    def _remark(self, text: str) -> None:
        self._request.activity(text)
        self._request.log(f"\n[{text}]\n".encode())


def _write_report(request: TurnRequest, result: Result) -> None:
    reports = [act for act in result._acts if act.action == "report" and act.ends_run]
    if reports and result.ending is Ending.REPORTED:
        fields = {name: value for name, value in reports[-1].arguments.items() if value is not None}
        # The agent can write to this folder, so do not follow a link that it left there.
        request.result_file.unlink(missing_ok=True)
        with request.result_file.open("x", encoding="utf-8") as file:
            json.dump(fields, file)


def _receipt(result: Result) -> Receipt:
    if failure := result.failure:
        pause = result.retry_after or _RATE_LIMIT_SECONDS
        reset_at = time.time() + pause if failure is FailureKind.USAGE_LIMIT else None
        return Receipt(failure=failure, detail=result.text, reset_at=reset_at, usage=result.usage)
    if why := _UNFINISHED.get(result.ending):
        summary = f"{why.format(gate=result.gate)} {result.text}".strip()
        return Receipt(outcome=Outcome.PROGRESS, summary=summary, usage=result.usage)
    return Receipt(summary=result.text, usage=result.usage)
