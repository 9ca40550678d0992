"""The scores of one run of a suite, and their file."""

import json
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from typing import Self

import attrs

from loopx_core import (
    JSON,
    LoopXError,
    NotFound,
    did_you_mean,
    parse_json,
    read_text,
    redact,
    structure,
    unstructure,
    write_atomically,
)

from .stages import Check, Stage
from .suite import ScoredCase
from .trace import Trace

FORMAT = 1
_FOUND_CHARS = 400
_TRACE_CHARS = 8000


@attrs.frozen
class StageResult:
    stage: Stage
    checks: tuple[Check, ...] = attrs.field(validator=attrs.validators.min_len(1))

    @property
    def score(self) -> float:
        return fmean(check.passed for check in self.checks)


@attrs.frozen
class CaseResult:
    """A scored case. All its text is redacted. A saved file holds nothing that the agent said."""

    id: str
    digest: str
    stages: tuple[StageResult, ...]
    error: str = ""
    prompt: str = ""
    trace: Trace | None = None

    @property
    def failures(self) -> list[tuple[Stage, Check]]:
        return [(s.stage, check) for s in self.stages for check in s.checks if not check.passed]

    @property
    def cause(self) -> str:
        """For a case that failed, why its goal was not done, if it was not."""
        return self.trace.unfinished if self.trace and self.failures else ""


def score(case: ScoredCase, trace: Trace) -> CaseResult:
    """Check a trace as it was, then redact what is kept of it. The same input, the same result."""
    stages = tuple(
        StageResult(stage, tuple(map(_kept_check, checks)))
        for stage, checks in case.expect.checks(trace, case.files).items()
    )
    kept = structure(_kept(unstructure(trace)), Trace)
    return CaseResult(case.id, case.digest, stages, kept.error, _kept(case.prompt), kept)


def _kept_check(check: Check) -> Check:
    # A name comes from the suite. It must not vary with the secrets in this environment.
    return Check(redact(check.name, ()), check.passed, _kept(check.found, _FOUND_CHARS))


def _kept(data: JSON, limit: int = _TRACE_CHARS) -> JSON:
    """Redact before shortening: half of a key no longer looks like one."""
    if isinstance(data, dict):
        return {key: _kept(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_kept(value) for value in data]
    if not isinstance(data, str):
        return data
    text, half = redact(data).encode(errors="replace").decode(), limit // 2
    return text if len(text) <= limit else f"{text[:half]} [...] {text[-half:]}"


@attrs.frozen(kw_only=True)
class Results:
    """One run of a suite. `measures` says what its scores do and do not tell.

    A `partial` run has only some of the suite's cases.
    """

    format: int = FORMAT
    suite: str
    version: int
    about: str = ""
    subject: str
    measures: str
    partial: bool = False
    cases: tuple[CaseResult, ...] = attrs.field(validator=attrs.validators.min_len(1))

    @property
    def scores(self) -> dict[Stage, float]:
        return stage_scores(each for case in self.cases for each in case.stages)

    @property
    def overall(self) -> float:
        """The mean of the covered stages."""
        return fmean(self.scores.values())

    @property
    def failed(self) -> list[CaseResult]:
        return [case for case in self.cases if case.failures]

    def case(self, id: str) -> CaseResult:
        cases = {case.id: case for case in self.cases}
        if id not in cases:
            raise NotFound(f"That run has no case {id!r:.80}.{did_you_mean(id, cases)}")
        return cases[id]

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read what `save` wrote."""
        data = parse_json(read_text(path), str(path), unique_keys=True)
        if not isinstance(data, dict) or not {"format", "cases"} <= data.keys():
            raise LoopXError(
                f"{path} holds no scores. Write some with: loopx eval run SUITE --save FILE"
            )
        if data["format"] != FORMAT:
            found = data["format"]
            raise LoopXError(f"{path} has format {found!r}, and this LoopX reads format {FORMAT}.")
        return structure(data, cls, origin=str(path))

    def save(self, path: str | Path) -> None:
        """Write a baseline. It holds no time and no word of the agent's, so it can be committed,
        and changes only when a result does."""
        data = unstructure(self)
        del data["partial"]  # A baseline is always whole.
        for case in data["cases"]:
            del case["trace"], case["prompt"], case["error"]
            for stage in case["stages"]:
                for check in stage["checks"]:
                    del check["found"]
        try:
            write_atomically(path, json.dumps(data, indent=1, ensure_ascii=False) + "\n")
        except OSError as problem:
            raise LoopXError(f"Cannot write {path}: {problem.strerror}.") from None


def stage_scores(results: Iterable[StageResult]) -> dict[Stage, float]:
    """Each stage's mean over the cases that cover it. One that no case covers is left out."""
    scores: dict[Stage, list[float]] = {stage: [] for stage in Stage}
    for result in results:
        scores[result.stage].append(result.score)
    return {stage: fmean(each) for stage, each in scores.items() if each}
