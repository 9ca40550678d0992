"""The capability: this plugin's settings, and its sessions in `loopx health`."""

import attrs

from loopx_core import Health, HealthPacket, Manifest, State, hookimpl

from .sessions import SESSIONS, Presence, recent


@attrs.frozen
class SessionSettings:
    start_unasked: bool = True
    """Whether the Stop hook also sets an agent to work that has claimed nothing yet."""


class AgentSessions:
    manifest = Manifest(
        api_version=1,
        summary="Let the agent in your terminal work on a goal: loopx session --help",
        settings=SessionSettings,
        records=(SESSIONS,),
    )

    @hookimpl
    def health(self, state: State) -> HealthPacket:
        sessions = [(session, session.presence(state)) for session in recent(state)]
        alive = sum(presence is Presence.ALIVE for _, presence in sessions)
        for session, presence in sessions:
            if presence is Presence.SILENT and (claims := session.claims(state)):
                return HealthPacket(
                    Health.WARNING,
                    f"{session.holder} went silent while it held {claims[0].id}.",
                    f"Keep its work for whoever goes on: loopx session end {session.id}",
                    {"alive": alive},
                )
        return HealthPacket(Health.OK, f"Sessions alive: {alive}.", figures={"alive": alive})
