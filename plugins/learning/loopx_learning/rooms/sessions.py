"""Agents' sessions, kept open between replies so that a Lab's variables last."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from loopx_agent_os import Agent, AgentSession, AgentSettings, Endpoint

from loopx_core import Actor, Kernel, LoopXError, Role, Sandbox

from ..roster import roster
from . import briefing
from .places import Place

_IDLE_SECONDS = 900
_MAX_IDLE = 6


class _Idle(NamedTuple):
    made_of: tuple[Agent, AgentSettings]
    session: AgentSession
    since: float


class Sessions:
    """Each agent has a conversation and a folder for each place, so nothing passes between places.

    `unconfined` says why cells run outside the sandbox, if they do.
    """

    def __init__(self, kernel: Kernel, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._idle: dict[str, _Idle] = {}
        self._sandbox, self.unconfined = None, ""
        try:
            self._sandbox = Sandbox.around(kernel)
        except LoopXError as error:
            self.unconfined = str(error).partition("\n")[0]

    @contextmanager
    def use(self, kernel: Kernel, place: Place, name: str) -> Iterator[AgentSession]:
        """Only the holder of the place's lease may call this. An edited file takes effect here."""
        tutors = roster(kernel.root)
        if name not in place.members or name not in tutors:
            raise LoopXError(f"{name.title()} is no longer in {place.title}.")
        if (tutor := tutors[name]).fault:
            raise LoopXError(tutor.fault)
        id = f"{name}-{place.id}"
        agent = Agent(id, briefing.instructions(tutor, place, tutors), tutor.profile.actions)
        made_of = agent, kernel.state().settings().table("agent-os", AgentSettings)
        if (idle := self._idle.pop(id, None)) and idle.made_of == made_of:
            session = idle.session
        else:
            if idle:
                idle.session.close()
            acting = kernel.acting_as(Actor(Role.AGENT, name))
            session = AgentSession(
                acting, agent, f"learn-{id}", sandbox=self._sandbox, endpoint=self._endpoint
            )
        try:
            yield session
        finally:
            self._idle[id] = _Idle(made_of, session, time.monotonic())

    def close(self, *, keep_recent: bool = False) -> None:
        """End the kernels that are not in use."""
        for rank, (id, idle) in enumerate(reversed(self._idle.copy().items())):
            recent = rank < _MAX_IDLE and time.monotonic() < idle.since + _IDLE_SECONDS
            if not (keep_recent and recent) and (taken := self._idle.pop(id, None)):
                taken.session.close()
