"""The five hooks."""

from collections.abc import Iterable
from pathlib import Path

from loopx_core import (
    ChangeRequested,
    GateResolved,
    HealthPacket,
    Observation,
    Operation,
    Problem,
    Role,
    Section,
    Source,
    State,
    Surface,
    TurnFinished,
    WorkOffered,
    hookimpl,
)

from . import review, transitions, turns, views
from .observations import AboutItem, Drafted
from .settings import MANIFEST, NAME


class ContentOps:
    manifest = MANIFEST

    @hookimpl
    def ingest(self, source: Source, state: State) -> Observation | None:
        """A `Path` to a page or a folder, Markdown text, or a `ContentItem`."""
        from .drafting import drafted
        from .schemas import ContentItem

        data = source.data
        if isinstance(data, str):
            data = ContentItem.from_markdown(data, origin=source.origin)
        return drafted(state, data, source.goal) if isinstance(data, Path | ContentItem) else None

    @hookimpl
    def validate(self, observation: Observation, state: State) -> Iterable[Problem | str]:
        match observation:
            case Drafted():
                return transitions.against_drafts(observation)
            case AboutItem():
                return transitions.against(observation, state)
            # The gate binds the text, but the records say where it goes and when.
            case ChangeRequested() if (
                observation.capability == NAME and state.actor.role is Role.AGENT
            ):
                return ["An agent can only add and submit pages. Ask the owner."]
            case WorkOffered():
                return turns.against(observation, state)
        return ()

    @hookimpl
    def transition(self, observation: Observation, state: State) -> Iterable[Operation]:
        match observation:
            case Drafted():
                return review.record(state, observation.pages, observation.origin, observation.goal)
            case AboutItem():
                return transitions.following(observation, state)
            case GateResolved():
                return review.answered(state, observation.gate)
            case TurnFinished() if observation.turn.landed:
                return turns.landed(observation.turn, state)
        return ()

    @hookimpl
    def health(self, state: State) -> HealthPacket:
        from .health import health

        return health(state)

    @hookimpl
    def project(self, surface: Surface, state: State) -> Section | None:
        return views.SURFACES[surface](state)
