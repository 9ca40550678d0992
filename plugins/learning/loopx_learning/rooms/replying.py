"""One reply, from its claim to its message."""

import time
from collections.abc import Callable, Iterator, Sequence

from loopx_agent_os import Act, ActStatus, Ending, Result

from loopx_core import JSON, Kernel, LoopXError, StoreFault, fault_point, redact, structure

from ..actions import Asked, cite, hand_off, set_exercise
from ..roster import roster
from ..study.sources import Citation
from . import briefing, claims, places, quota
from .drafts import Scribe
from .messages import MESSAGES, Handoff, Message
from .queue import Reply
from .sessions import Sessions

_MAX_CRASHES = 3
_LOOK_EVERY = 0.1
_TROUBLE = {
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
        self._carry_on, self._looked_at, self._read = carry_on, 0.0, 0
        self._reply = claims.claim(kernel, place)
        tutor = roster(kernel.root).get(self._reply.agent)
        self._scribe = Scribe(kernel, place, self._reply, bool(tutor and tutor.profile.shows_code))

    def go(self) -> None:
        fault_point("learning.claimed")
        result, draft = self._run(), self._scribe.draft
        fault_point("learning.answered")
        if result.ending is Ending.STOPPED and not self._current().stopped:
            self._scribe.save()
            claims.release(self._kernel, self._place, self._reply)
            return
        if result.ending is Ending.ANSWERED:
            draft.saying = result.text
        read = 0 if result.ending is Ending.FAILED else self._read
        claims.settle(
            self._kernel, self._reply, self._message(result), draft.used, read, draft.heard
        )
        fault_point("learning.settled")
        self._scribe.discard()

    def _run(self) -> Result:
        kernel, reply = self._kernel, self._reply
        if reply.stopped:
            return Result(Ending.STOPPED)
        if reply.crashes >= _MAX_CRASHES:
            return Result(Ending.FAILED, f"Its worker ended {reply.crashes} times while on it.")
        try:
            place = places.find(kernel.state(), self._place)
            request, self._read = briefing.request(kernel.state(), place.id, reply)
            with self._sessions.use(kernel, place, reply.agent) as session:
                return session.run(
                    request,
                    run=reply.id,
                    listen=self._scribe.listen,
                    stop=self._should_stop,
                    steer=self._steering,
                    affords=lambda _: not quota.short(kernel.state(), self._scribe.draft.used),
                    context=Asked(place, reply),
                )
        except (StoreFault, claims.ClaimLost):
            raise
        except LoopXError as error:
            return Result(Ending.FAILED, str(error))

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
            yield f"The learner adds:\n{briefing.line(MESSAGES.get(state, self._place, number))}"

    def _message(self, result: Result) -> Message:
        acts, draft = result.acts, self._scribe.draft
        failed = result.ending is Ending.FAILED
        trouble = redact(result.text) if failed else _TROUBLE.get(result.ending, "")
        handoffs = [structure(each, Handoff) for each in _results(acts, hand_off.name)]
        citations = (structure(each, Citation) for each in _results(acts, cite.name))
        return Message(
            place=self._place,
            author=self._reply.agent,
            reply_to=self._reply.to,
            text=draft.text,
            handoff=handoffs[-1] if handoffs and not trouble else None,
            citations=tuple(dict.fromkeys(citations)),
            exercises=tuple(_results(acts, set_exercise.name)),
            cells=tuple(draft.cells),
            trouble=trouble,
        )


def _results(acts: Sequence[Act], action: str) -> list[JSON]:
    return [act.result for act in acts if act.action == action and act.status is ActStatus.DONE]
