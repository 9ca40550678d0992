"""Whether memory works: for one ingestion, and for `loopx health`."""

from datetime import UTC, datetime
from typing import TypedDict

from loopx_core import Health, HealthPacket, LoopXError, State

from .brief import Briefing
from .capability import NAME, has_memories
from .indexing import model_for, with_index
from .ingestion import IngestResult, state_of
from .memory import corpora
from .overview import counted, counts
from .task import Task

__all__ = ["HealthReport", "PipelineHealth", "health_report"]


class PipelineHealth(TypedDict):
    """`last_ingestion_at` is when an ingestion last changed anything, in ISO 8601."""

    corpus_present: bool
    index_present: bool
    document_count: int
    last_ingestion_at: str | None


class HealthReport(TypedDict):
    pipeline: PipelineHealth


def health_report(result: IngestResult) -> HealthReport:
    """What the store and the index hold, now, of the corpora that `result` names."""
    return {"pipeline": _pipeline(state_of(result), result.corpus_ids)}


def examine(state: State) -> HealthPacket:
    try:
        model_for(state)
    except LoopXError as error:
        advice = f"Briefs go by words alone, and recall fails, until [{NAME}] is mended."
        return HealthPacket(Health.FAILING, str(error), advice)
    if not has_memories(state):
        return HealthPacket(Health.OK, "No memories yet.")
    try:
        figures = counts(state, with_user=True)
    except (LoopXError, OSError) as error:
        advice = f"Briefs get only the policies until {state.data_dir} can be written."
        return HealthPacket(Health.FAILING, str(error), advice)
    by_name = {kind.value: count for kind, count in figures.items()}
    data = by_name | {"pipeline": _pipeline(state, None)}
    if left_out := Briefing(state, Task()).policies_left_out:
        summary = f"Policies that may not fit in a brief: {left_out:,}."
        advice = f"Narrow or retire some (loopx memory policies), or raise {NAME}.policy_bytes."
        return HealthPacket(Health.WARNING, summary, advice, data)
    return HealthPacket(Health.OK, f"{counted(figures)}.", figures=data)


def _pipeline(state: State, ids: tuple[str, ...] | None) -> PipelineHealth:
    stored = [corpus for corpus in corpora(state) if ids is None or corpus.id in ids]
    records = filter(None, (state.record(corpus.key, scope=corpus.scope) for corpus in stored))
    latest = max((record.at for record in records), default=None)
    count = with_index(
        state, lambda index: sum(index.select([c.place], corpus=c.id).size for c in stored)
    )
    return {
        "corpus_present": bool(stored),
        "index_present": count > 0,
        "document_count": count,
        "last_ingestion_at": datetime.fromtimestamp(latest, UTC).isoformat() if latest else None,
    }
