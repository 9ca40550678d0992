"""One reply, from its claim to its message."""

import time
from collections.abc import Callable, Iterator

import attrs
from loopx_agent_os import Ending, Result

from loopx_core import Kernel, LoopXError, StoreFault, fault_point, redact, structure

from ..actions import Asked, cite, hand_off, set_exercise
from ..roster import roster
from ..settings import settings_of
from ..study.sources import Citation
from . import briefing, claims, messages, places, quota
from .drafts import Scribe
from .messages import Handoff, Message
from .queue import Reply
from .sessions import Sessions

_MAX_CRASHES = 3
_LOOK_EVERY = 0.1
_FAULTS = {
    Ending.STOPPED: "Stopped.",
    Ending.OUT_OF_STEPS: "It used all its steps (the setting agent-os.max_steps).",
    Ending.OUT_OF_BUDGET: "The budget ran out before it finished.",
    Ending.APPROVAL: "It waits for you at a gate. Answer that, then try again.",
}


class Replying:
    """`carry_on` is asked often. It renews the lease, and turns false when the worker leaves."""

    def __init__(
        self, kernel: Kernel, place: str, sessions: Sessions, carry_on: Callable[[], bool]
    ) -> None:
        self._kernel, self._place, self._sessions = kernel, place, sessions
        self._carry_on, self._looked_at = carry_on, 0.0
        self._reply = claims.claim(kernel, place)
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
            claims.settle(self._kernel, self._reply, said, draft.used, draft.read, draft.heard)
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
        state = kernel.state()
        place = places.find(state, self._place)
        request, last = briefing.request(state, place.id, reply)
        draft.read = draft.read or last  # A run that resumes keeps its first request.
        with self._sessions.use(kernel, place, reply.agent) as session:
            return session.run(
                request,
                run=reply.id,
                listen=self._scribe.listen,
                stop=self._should_stop,
                steer=self._steering,
                affords=lambda _: not quota.short(kernel.state(), draft.used),
                context=Asked(place, reply.handoffs < settings_of(state).max_handoffs),
            )

    def _current(self) -> Reply:
        return claims.held(self._kernel.state(), self._place, self._reply)[1]

    def _should_stop(self) -> bool:
        if time.monotonic() > self._looked_at + _LOOK_EVERY:
            self._reply, self._looked_at = self._current(), time.monotonic()
            self._scribe.save_soon()
        return self._reply.stopped or not self._carry_on()

    def _steering(self) -> Iterator[str]:
        state, draft = self._kernel.state(), self._scribe.draft
        for number in self._current().steering[draft.heard :]:
            draft.heard += 1
            yield f"The learner adds:\n{briefing.line(messages.get(state, self._place, number))}"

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
