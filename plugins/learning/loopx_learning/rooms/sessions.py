"""Agents' sessions, kept open between replies so that a Lab's variables last."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from loopx_agent_os import Agent, AgentSession, AgentSettings, Conversations, Endpoint

from loopx_core import Actor, Kernel, LoopXError, Role

from ..roster import roster
from ..spaces import LEARNER, holder
from . import briefing, confinement
from .places import Kind, Place

IDLE_SECONDS = 900
_KERNELS_PER_SPACE = 6
_MAX_WITHOUT_KERNEL = 50
_PREFIX = "learn-"


def stored(kernel: Kernel, place: str = "") -> list[str]:
    """The ids of a space's sessions, or of those in one of its places."""
    ours = (id for id in Conversations(kernel).ids() if id.startswith(_PREFIX))
    return [id for id in ours if place in ("", agent_of(id).partition("-")[2])]


def agent_of(session: str) -> str:
    """`TUTOR-PLACE`, which also names the session's folder."""
    return session.removeprefix(_PREFIX)


class _Key(NamedTuple):
    space: str
    session: str


class _Idle(NamedTuple):
    made_of: tuple[tuple[str, ...], AgentSettings]
    session: AgentSession
    since: float
    lab: bool
    has_kernel: bool


class Sessions:
    """Each agent has a conversation and a folder for each place, so nothing passes between them."""

    def __init__(self, kernel: Kernel, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._idle: dict[_Key, _Idle] = {}
        self._sandboxes = confinement.Sandboxes(kernel)
        self.obstacles = self._sandboxes.obstacles

    @contextmanager
    def use(self, kernel: Kernel, place: Place, name: str) -> Iterator[AgentSession]:
        """Only whoever has claimed the place's reply may call this. An edited file holds here."""
        tutors = roster(kernel.root)
        if name not in place.members or name not in tutors:
            raise LoopXError(f"{name.title()} is no longer in {place.title}.")
        if (tutor := tutors[name]).fault:
            raise LoopXError(tutor.fault)
        key = _Key(holder(kernel), f"{_PREFIX}{name}-{place.id}")
        settings = kernel.state().settings().table("agent-os", AgentSettings)
        made_of = tutor.profile.actions, settings
        if (idle := self._idle.pop(key, None)) and idle.made_of == made_of:
            session = idle.session
        else:
            if idle:
                idle.session.close()
            session = self._open(kernel.acting_as(Actor(Role.AGENT, name)), key, *made_of)
        session.instructions = briefing.instructions(tutor, place, tutors)
        try:
            yield session
        finally:
            lab = place.kind is Kind.LAB
            self._idle[key] = _Idle(made_of, session, time.monotonic(), lab, session.has_kernel)

    def _open(
        self, kernel: Kernel, key: _Key, actions: tuple[str, ...], settings: AgentSettings
    ) -> AgentSession:
        if key.space == LEARNER:
            if self.obstacles.owner:
                raise LoopXError(self.obstacles.owner)
            sandbox = self._sandboxes.owner
        else:
            if self.obstacles.invited:
                raise LoopXError(
                    "This worker has no sandbox, and a class's agents do not run without one. "
                    f"Tell the class's owner. {self.obstacles.invited}"
                )
            sandbox, settings = self._sandboxes.invited, confinement.limited(settings)
        agent = Agent(agent_of(key.session), actions=actions)
        return AgentSession(
            kernel, agent, key.session, sandbox=sandbox, settings=settings, endpoint=self._endpoint
        )

    def has_kernel(self, space: str, place: str) -> bool:
        """Whether variables are kept here for that place."""
        return any(
            idle.has_kernel
            and key.space == space
            and agent_of(key.session).partition("-")[2] == place
            for key, idle in self._idle.copy().items()
        )

    def trim(self, max_kernels: int) -> list[AgentSession]:
        """Give up the sessions that there is no room for. Labs stay longest, then the latest."""
        now, surplus = time.monotonic(), []
        kernels, without = Counter[str](), 0
        ranked = sorted(self._idle.copy().items(), key=lambda e: (not e[1].lab, -e[1].since))
        for key, idle in ranked:
            if idle.has_kernel:
                fits = kernels[key.space] < _KERNELS_PER_SPACE and kernels.total() < max_kernels
            else:
                fits = without < _MAX_WITHOUT_KERNEL
            if not fits or now > idle.since + IDLE_SECONDS:
                surplus.append(key)
            elif idle.has_kernel:
                kernels[key.space] += 1
            else:
                without += 1
        return self._take(surplus)

    def give_up(self, space: str, ids: Iterable[str]) -> list[AgentSession]:
        return self._take(_Key(space, id) for id in ids)

    def give_up_all(self) -> list[AgentSession]:
        return self._take(list(self._idle))

    def _take(self, keys: Iterable[_Key]) -> list[AgentSession]:
        return [idle.session for key in keys if (idle := self._idle.pop(key, None))]
