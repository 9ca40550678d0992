"""A session as it is stored, and how it stands just now."""

from enum import StrEnum

import attrs

from loopx_core import LoopXError, NotFound, PutRecord, RecordKind, State, Todo, TodoStatus

NAME = "agent_sessions"
_RECENT = 1000


class Presence(StrEnum):
    ALIVE = "alive"
    SILENT = "silent"
    ENDED = "ended"


@attrs.frozen(kw_only=True)
class AgentSession:
    """An agent that LoopX did not start. Its claims are those that name it as their holder."""

    id: str
    agent: str
    goal: str
    lease: float
    """For how many seconds it may give no sign of life."""
    started_at: float
    ended_at: float | None = None
    handed_off: bool = False
    """It has handed off and claimed nothing since, so nothing urges it on."""

    @property
    def holder(self) -> str:
        return f"{self.agent}/{self.id}"

    @property
    def heartbeat(self) -> str:
        """The name of the bookmark that holds its last sign of life."""
        return f"seen/{self.id}"

    def seen_at(self, state: State) -> float:
        return self.ended_at or state.bookmark(self.heartbeat) or self.started_at

    def presence(self, state: State) -> Presence:
        if self.ended_at is not None:
            return Presence.ENDED
        return Presence.ALIVE if state.now < self.seen_at(state) + self.lease else Presence.SILENT

    def claims(self, state: State) -> list[Todo]:
        """The todos that it holds. A claim that lapsed is among them until somebody takes it."""
        claimed = state.todos(status=TodoStatus.CLAIMED)
        return [todo for todo in claimed if todo.claim and todo.claim.holder == self.holder]

    def put(self, summary: str) -> PutRecord:
        return SESSIONS.put(
            _name(self.id), self, goal=self.goal, summary=f"{self.holder} {summary}"
        )


# A session acts as an agent, and records its own start and end.
SESSIONS = RecordKind("session/", AgentSession, agents_may_write=True)


def next_id(state: State) -> str:
    return f"s{state.count_records() + 1}"


def recent(state: State, limit: int | None = _RECENT) -> list[AgentSession]:
    """Sessions, newest first."""
    records = state.records(reverse=True, limit=limit)
    return [SESSIONS.value(record) for record in records]


def find(state: State, id: str | None) -> AgentSession:
    """A session. The id may be left out when only one can be meant."""
    if id is not None:
        if session := SESSIONS.get(state, _name(id.rpartition("/")[2].lower())):
            return session
        raise NotFound(f"There is no session {id!r:.60}. See: loopx session list")
    going = [session for session in recent(state) if session.ended_at is None]
    choice = [session for session in going if session.presence(state) is Presence.ALIVE] or going
    if not choice:
        raise NotFound("No session is bound. Bind one: loopx session bind --as AGENT")
    if choice[1:]:
        raise LoopXError(f"Name the session: {', '.join(session.id for session in choice[:10])}.")
    return choice[0]


def _name(id: str) -> str:
    """Padded, so that the order of the keys is the order of the sessions."""
    return f"{id.removeprefix('s'):0>8}"
