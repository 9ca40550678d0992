"""The hooks. Every write in the project imports this, so the rest loads when it is needed."""

from collections.abc import Iterable
from pathlib import Path

from loopx_core import (
    JSON,
    Health,
    HealthPacket,
    Manifest,
    Observation,
    Operation,
    RecordKind,
    Refused,
    Source,
    State,
    Visibility,
    hookimpl,
    read_bytes,
)

from .settings import LearningSettings, settings_of

_AGENTS_WRITE = ("card", "exercise", "mistake", "note", "private-plan", "topic")
"""The shelves that actions write to. An agent can forge no message, source or charge."""


class Learning:
    manifest = Manifest(
        api_version=1,
        summary="Learning rooms: six agents who work with a learner, or a class",
        settings=LearningSettings,
        records=tuple(
            RecordKind(
                f"{shelf}/", dict[str, JSON], visibility=Visibility.PRIVATE, agents_may_write=True
            )
            for shelf in _AGENTS_WRITE
        ),
    )

    @hookimpl
    def ingest(self, source: Source) -> Observation:
        from .study.reading import read

        if not isinstance(source.data, Path):
            raise Refused("A source is a file of Markdown, text or PDF.")
        return read(source.data.name, read_bytes(source.data))

    @hookimpl
    def transition(self, observation: Observation, state: State) -> Iterable[Operation]:
        if not type(observation).__module__.startswith(f"{__package__}."):
            return ()
        from .study import plans, reading, sources

        if isinstance(observation, reading.SourceRead):
            return list(sources.operations(observation, state))
        assert isinstance(observation, plans.StepsPlanned)
        return list(plans.operations(observation, state))

    @hookimpl
    def health(self, state: State) -> HealthPacket:
        from .rooms import presence, queue, quota
        from .roster import roster

        waiting = sum(len(each.replies) for each in queue.QUEUES.all(state))
        figures = {"replies_waiting": waiting}
        if faults := [tutor.fault for tutor in roster(state.root).values() if tutor.fault]:
            return HealthPacket(Health.FAILING, faults[0], "Mend the file, or delete it.", figures)
        if waiting and (short := quota.short_of(state, settings_of(state))):
            return HealthPacket(Health.WARNING, short.reason, "Change loopx.toml.", figures)
        if waiting and not presence.any_worker(state):
            advice = presence.no_model() or "Start one: loopx learn"
            return HealthPacket(Health.WARNING, "Replies wait for a worker.", advice, figures)
        summary = f"Your replies have spent {quota.spent(state)}."
        return HealthPacket(Health.OK, summary, "", figures)
