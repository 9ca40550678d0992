"""Stored runs. A run's scores are public. Its checks and traces are redacted, and private too."""

import time
from collections.abc import Iterator, Mapping

import attrs

from loopx_core import (
    Forbidden,
    Kernel,
    NotFound,
    Operation,
    RecordKind,
    Role,
    State,
    Visibility,
    redact,
    structure,
)

from .results import CaseResult, Results
from .stages import Stage

NAME = "evals"


@attrs.frozen(kw_only=True)
class Run:
    """`fell` is None if the run had no baseline. `id` is empty if it could not be stored.

    `baseline` names the file or the run that it was held to, and `tolerance` how strictly.
    """

    id: str = ""
    created_at: float
    actor: str = ""
    suite: str
    version: int
    about: str
    subject: str
    measures: str
    overall: float
    scores: Mapping[Stage, float]
    passed: int
    failed: int
    fell: bool | None
    partial: bool = False
    baseline: str = ""
    tolerance: float = 0

    @property
    def verdict(self) -> str:
        """What every list and page says of it. Empty if it had no baseline and was whole."""
        words = [] if self.fell is None else ["fell" if self.fell else "held"]
        return ", ".join([*words, "partial"] if self.partial else words)


RUNS = RecordKind("run/", Run)
CASES = RecordKind("case/", CaseResult, visibility=Visibility.PRIVATE)


def _name(id: str) -> str:
    """Padded, so that records sort as the runs were made."""
    return f"{id.removeprefix('r'):0>9}"


def summarise(results: Results, fell: bool | None, baseline: str = "", tolerance: float = 0) -> Run:
    return Run(
        created_at=time.time(),
        suite=results.suite,
        version=results.version,
        about=redact(results.about),
        subject=results.subject,
        measures=results.measures,
        overall=results.overall,
        scores=results.scores,
        passed=len(results.cases) - len(results.failed),
        failed=len(results.failed),
        fell=fell,
        partial=results.partial,
        baseline=redact(baseline),
        tolerance=tolerance,
    )


def store(kernel: Kernel, results: Results, summary: Run) -> Run:
    def write(state: State) -> Iterator[Operation]:
        latest = recent(state, 1)
        id = f"r{int(latest[0].id[1:]) + 1 if latest else 1}"
        run = attrs.evolve(summary, id=id, actor=str(state.actor))
        line = f"{run.suite} scored {run.overall:.0%} on {run.subject}"
        yield RUNS.put(_name(run.id), run, summary=line)
        for number, case in enumerate(results.cases):
            yield CASES.put(f"{_name(run.id)}/{number:09}", case)

    written = kernel.for_capability(NAME).apply_transition(write).evidence[0]
    return structure(written.data["value"], Run)


def recent(state: State, limit: int | None, before: str = "") -> list[Run]:
    """Newest first."""
    after = RUNS.prefix + _name(before) if before else None
    records = state.records(RUNS.prefix, after=after, reverse=True, limit=limit)
    return [RUNS.value(record) for record in records]


def earlier_run(state: State, run: Run) -> Run | None:
    """The run to compare this one with: its baseline, or else its suite's previous one."""
    if run.baseline and (baseline := RUNS.get(state, _name(run.baseline))):
        return baseline
    last = run.id
    while page := recent(state, 100, last):
        if earlier := next((each for each in page if each.suite == run.suite), None):
            return earlier
        last = page[-1].id
    return None


def find(state: State, id: str) -> Run:
    if run := RUNS.get(state, _name(id)):
        return run
    raise NotFound(f"There is no run {id!r:.80}. See: loopx eval list")


def results_of(state: State, run: Run) -> Results:
    """The one way to a run's cases, which hold what an agent said and what it should have."""
    if state.actor.role is Role.AGENT:
        raise Forbidden(
            "A stored run's cases are private, and an agent cannot read them. Use a saved file."
        )
    records = state.records(f"{CASES.prefix}{_name(run.id)}/")
    if len(records) != run.passed + run.failed:
        raise NotFound(f"Cases of the run {run.id} were erased.")
    return Results(
        suite=run.suite,
        version=run.version,
        about=run.about,
        subject=run.subject,
        measures=run.measures,
        partial=run.partial,
        cases=tuple(CASES.value(record) for record in records),
    )
