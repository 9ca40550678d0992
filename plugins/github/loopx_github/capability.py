"""The hooks, a sink and a task. Git and the network are imported only when needed."""

from collections.abc import Iterator, Sequence

from loopx_core import (
    Evidence,
    GateResolved,
    HealthPacket,
    Kernel,
    Manifest,
    Observation,
    Operation,
    Section,
    State,
    Surface,
    hookimpl,
)

from . import records, views
from .settings import NAME, TOKEN_VARIABLES, GitHubSettings
from .values import FEEDBACK, feedback_section

_MANIFEST = Manifest(
    api_version=1,
    summary="A pull request for any goal, and its checks and reviews back as todos.",
    settings=GitHubSettings,
    records=(records.REQUESTS, FEEDBACK),
    secrets=TOKEN_VARIABLES,
)


class PullRequests:
    manifest = _MANIFEST

    @hookimpl
    def transition(self, observation: Observation, state: State) -> Iterator[Operation]:
        if isinstance(observation, GateResolved) and observation.gate.capability == NAME:
            yield from records.answered(state, observation.gate)

    @hookimpl
    def health(self, state: State) -> HealthPacket:
        return views.health(state)

    @hookimpl
    def project(self, surface: Surface, state: State) -> Section | None:
        if surface is Surface.BRIEF:
            return feedback_section(state)
        return views.report(state) if surface is Surface.REPORT else None


class OnApproval:
    """Offers a finished goal's new work, and sends what is approved. `loopx run` waits for it."""

    manifest = _MANIFEST
    grace = 120.0

    def deliver(self, kernel: Kernel, events: Sequence[Evidence]) -> None:
        goals = {event.goal for event in events if event.kind in ("goal.done", "gate.approved")}
        if due := [
            found for goal in goals if (found := records.find_request(kernel.state(), goal))
        ]:
            from .goals import advance_all

            advance_all(kernel, due)


class Follower:
    """Reads each open pull request's checks and reviews. Failures show in `health`."""

    manifest = _MANIFEST
    interval = 60.0

    def run(self, kernel: Kernel) -> None:
        if live := records.live_requests(kernel.state()):
            from .goals import advance_all

            advance_all(kernel, live)
