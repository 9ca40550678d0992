"""Stored runs. A run's scores are public. Its checks and traces are redacted, and private too."""

from collections.abc import Iterator, Mapping

import attrs

from loopx_core import (
    Kernel,
    NotFound,
    Operation,
    PutRecord,
    Record,
    State,
    Visibility,
    redact,
    structure,
    unstructure,
)

from .results import CaseResult, Results
from .stages import Stage

NAME = "evals"


@attrs.frozen(kw_only=True)
class Run:
    """`fell` is None if the run had no baseline."""

    id: str
    at: float
    by: str
    suite: str
    version: int
    about: str
    subject: str
    measures: str
    overall: float
    scores: Mapping[Stage, float]
    cases: int
    failed: int
    fell: bool | None


def _key(kind: str, id: str) -> str:
    """Padded, so that keys sort as the runs were made."""
    return f"{kind}/{id.removeprefix('r'):0>9}"


def store(kernel: Kernel, results: Results, fell: bool | None) -> str:
    """Keep a run, and return its id."""

    def write(state: State) -> Iterator[Operation]:
        latest = recent(state, 1)
        run = Run(
            id=f"r{int(latest[0].id[1:]) + 1 if latest else 1}",
            at=state.now,
            by=str(state.actor),
            suite=results.suite,
            version=results.version,
            about=redact(results.about),
            subject=results.subject,
            measures=results.measures,
            overall=results.overall,
            scores=results.scores,
            cases=len(results.cases),
            failed=len(results.failed),
            fell=fell,
        )
        summary = f"{run.suite} scored {run.overall:.0%} on {run.subject}"
        yield PutRecord(_key("run", run.id), unstructure(run), summary=summary)
        for number, case in enumerate(results.cases):
            key = f"{_key('case', run.id)}/{number:09}"
            yield PutRecord(key, unstructure(case), visibility=Visibility.PRIVATE)

    written = kernel.for_capability(NAME).apply_transition(write).evidence[0]
    return str(written.data["value"]["id"])


def recent(state: State, limit: int | None, before: str = "") -> list[Run]:
    """Newest first."""
    after = _key("run", before) if before else None
    return [_run(r) for r in state.records("run/", after=after, reverse=True, limit=limit)]


def find(state: State, id: str) -> Run:
    if record := state.record(_key("run", id)):
        return _run(record)
    raise NotFound(f"There is no run {id!r:.80}. See: loopx eval list")


def results_of(state: State, run: Run) -> Results:
    records = state.records(f"{_key('case', run.id)}/")
    if len(records) != run.cases:
        raise NotFound(f"Cases of the run {run.id} were erased.")
    return Results(
        suite=run.suite,
        version=run.version,
        about=run.about,
        subject=run.subject,
        measures=run.measures,
        cases=tuple(structure(record.value, CaseResult) for record in records),
    )


def _run(record: Record) -> Run:
    return structure(record.value, Run)
