"""One reply, from its claim to its message."""

import threading
import time
from collections.abc import Iterator

import attrs
from loopx_agent_os import CellStarted, Ending, Event, Result, Text

from loopx_core import Kernel, LoopXError, StoreFault, fault_point, redact, structure

from ..actions import Asked, cite, hand_off, set_exercise
from ..roster import roster
from ..settings import settings_of
from ..spaces import holder, space
from ..study.sources import Citation
from . import briefing, claims, places, quota
from .drafts import Scribe
from .forgetting import forget_erased
from .messages import Handoff, Message
from .queue import Reply
from .sessions import IDLE_SECONDS, Sessions

_MAX_CRASHES = 3
_LOOK_EVERY = 0.1
_FAULTS = {
    Ending.STOPPED: "Stopped.",
    Ending.OUT_OF_STEPS: "It used all its steps (the setting agent-os.max_steps).",
    Ending.OUT_OF_BUDGET: "The budget ran out before it finished.",
    Ending.APPROVAL: "It waits for you at a gate. Answer that, then try again.",
}


class Replying:
    """`kernel` is that of the place's space. Once `leaving` is set, the reply is given back."""

    def __init__(
        self, kernel: Kernel, place: str, worker: str, sessions: Sessions, leaving: threading.Event
    ) -> None:
        self._kernel, self._place, self._sessions = kernel, place, sessions
        self._leaving, self._looked_at, self._announced = leaving, time.monotonic(), False
        self._reply = claims.claim(kernel, place, worker)
        tutor = roster(kernel.root).get(self._reply.agent)
        self._scribe = Scribe(kernel, place, self._reply, bool(tutor and tutor.profile.shows_code))

    def go(self) -> None:
        fault_point("learning.claimed")
        draft = self._scribe.draft
        try:
            said = self._answer()
        except (StoreFault, claims.ClaimLost):
            raise
        except LoopXError as error:
            said, draft.read = self._message(redact(str(error))), 0
        fault_point("learning.answered")
        if said:
            warm = self._sessions.has_kernel(holder(self._kernel), self._place)
            claims.settle(self._kernel, self._reply, said, draft, IDLE_SECONDS if warm else 0)
            fault_point("learning.settled")
            self._scribe.discard()
        else:
            self._scribe.save()
            claims.release(self._kernel, self._place, self._reply)

    def _answer(self) -> Message | None:
        """None if the worker leaves first."""
        if self._reply.stopped:
            return self._message(_FAULTS[Ending.STOPPED])
        if self._reply.crashes >= _MAX_CRASHES:
            raise LoopXError(f"Its worker ended {self._reply.crashes} times while on it.")
        result = self._run()
        if result.ending is Ending.STOPPED and not self._current().stopped:
            return None
        if result.ending is Ending.ANSWERED:
            self._scribe.draft.saying = result.text
        fault = redact(result.text) if result.failure else _FAULTS.get(result.ending, "")
        handoffs = [structure(each, Handoff) for each in result.returned(hand_off.name)]
        citations = (structure(each, Citation) for each in result.returned(cite.name))
        return attrs.evolve(
            self._message(fault),
            handoff=handoffs[-1] if handoffs and not fault else None,
            citations=tuple(dict.fromkeys(citations)),
            exercises=tuple(result.returned(set_exercise.name)),
        )

    def _run(self) -> Result:
        kernel, reply, draft = self._kernel, self._reply, self._scribe.draft
        place, payer = places.find(kernel, self._place), space(kernel, reply.asker)
        forget_erased(kernel, place.id)
        request, last = briefing.request(kernel, place, reply)
        may_hand_off = reply.handoffs < settings_of(kernel.state()).max_handoffs
        draft.read = draft.read or last  # A run that resumes keeps its first request.
        with self._sessions.use(kernel, place, reply.agent) as session:
            return session.run(
                request,
                run=reply.id,
                listen=self._listen,
                stop=self._should_stop,
                steer=lambda: self._steering(place),
                affords=lambda _: not quota.short(payer, draft.used),
                context=Asked(place, may_hand_off),
            )

    def _listen(self, event: Event) -> None:
        self._scribe.listen(event)
        if isinstance(event, Text | CellStarted) and not self._announced:
            self._announced = True
            self._scribe.save()
            claims.announce_words(self._kernel, self._place, self._reply)

    def _current(self) -> Reply:
        return claims.held(self._kernel.state(), self._place, self._reply)[1]

    def _should_stop(self) -> bool:
        if time.monotonic() > self._looked_at + _LOOK_EVERY:
            self._reply, self._looked_at = self._current(), time.monotonic()
            self._scribe.save_soon()
        return self._reply.stopped or self._leaving.is_set()

    def _steering(self, place: places.Place) -> Iterator[str]:
        draft = self._scribe.draft
        for number in self._current().steering[draft.heard :]:
            draft.heard += 1
            yield briefing.steering(self._kernel, place, number)

    def _message(self, fault: str) -> Message:
        draft = self._scribe.draft
        return Message(
            place=self._place,
            author=self._reply.agent,
            reply_to=self._reply.to,
            text=draft.text,
            cells=tuple(draft.cells),
            fault=fault,
        )
