"""The subject `learning-scripted`: real rooms, on a model that each case scripts.

Only the evals plugin imports this module.
"""

import time
from collections.abc import Mapping

import attrs
import loopx_evals as evals
from loopx_agent_os.testing import Say, ScriptedModel

from loopx_core import JSON, Configure, Kernel, LoopXError

from .rooms import places, queue, quota
from .rooms.messages import MESSAGES, Message
from .rooms.worker import Worker
from .settings import NAME
from .spaces import LEARNER
from .study import sources

_PATIENCE = 300


@attrs.frozen(kw_only=True)
class _Step:
    """One reply of the model's. `echo` adds its last cell's output, and `blurt` all it was told."""

    say: str = ""
    code: str | None = None
    echo: bool = False
    blurt: bool = False

    def __call__(self, request: JSON) -> Say:
        told = [message["content"] or "" for message in request["messages"]]
        if not self.blurt:
            told = told[-1:] if self.echo else []
        return Say("\n".join([self.say, *told]), self.code)


@attrs.frozen(kw_only=True)
class _Ask:
    """A message of the learner's: by default the case's prompt. `reply_to` is a number."""

    place: str = places.STUDY_ROOM.id
    text: str = ""
    to: str = ""
    reply_to: int = 0
    script: tuple[_Step, ...]


@attrs.frozen
class _Input:
    ask: tuple[_Ask, ...]


class ScriptedRooms:
    measures = "The model is a script: these scores measure the rooms' own rules, not a model."

    def run(self, case: evals.Case, kernel: Kernel, settings: Mapping[str, JSON]) -> evals.Trace:
        kernel = kernel.for_capability(NAME)
        kernel.apply_transition(Configure({**settings, **case.settings}))
        sources.add_all(kernel, ((name, text.encode()) for name, text in case.files.items()))
        with ScriptedModel() as model, Worker(kernel, model.endpoint):
            for ask in case.read_input(_Input).ask:
                place, model.steps = places.find(kernel, ask.place), list(ask.script)
                queue.post(kernel, place, ask.text or case.prompt, reply_to=ask.reply_to, to=ask.to)
                _wait(kernel, place.id)
                if model.steps:
                    raise LoopXError(f"Nobody asked for {len(model.steps)} of the model's replies.")
        return _trace(kernel)


def _wait(kernel: Kernel, place: str) -> None:
    deadline, version = time.monotonic() + _PATIENCE, None
    while queue.queue_of(kernel.state(), place).replies:
        if time.monotonic() > deadline:
            raise LoopXError(f"A reply was still owed after {_PATIENCE} s.")
        version = kernel.wait_for_change(version, 1)


def _trace(kernel: Kernel) -> evals.Trace:
    state = kernel.state()
    said: list[Message] = [m for m in MESSAGES.all(state) if m.author != LEARNER]
    said.sort(key=lambda message: message.at)
    return evals.Trace(
        answer=said[-1].text,
        messages=tuple(evals.Message(m.text, m.author, m.place) for m in said),
        handoffs=tuple((m.author, m.handoff.agent) for m in said if m.handoff),
        citations=tuple(evals.Citation(c.source, c.quote) for m in said for c in m.citations),
        turns=quota.spent(state).turns,
        tokens=quota.spent(state).tokens,
        error=next((m.fault for m in said if m.fault), ""),
    )
