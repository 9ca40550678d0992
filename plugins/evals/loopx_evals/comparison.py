"""Whether one run fell below another. No I/O."""

from enum import StrEnum

import attrs

from loopx_core import LoopXError

from .results import Results, StageResult, stage_scores
from .stages import Check, Stage


class Movement(StrEnum):
    FELL = "fell"
    GONE = "gone"
    """It passed before, and the suite no longer has it."""
    ROSE = "rose"
    NEW = "new"


@attrs.frozen
class Change:
    case: str
    stage: Stage
    check: Check
    """As it is now, or as it was if it is gone."""
    movement: Movement


@attrs.frozen
class StageChange:
    stage: Stage
    before: float | None
    after: float | None


@attrs.frozen
class Comparison:
    """If either run is `partial`, this covers only the cases that it has."""

    fell: bool
    partial: bool
    stages: tuple[StageChange, ...]
    changes: tuple[Change, ...]
    notes: tuple[str, ...]


def compare(before: Results, after: Results, tolerance: float = 0) -> Comparison:
    """With no tolerance, every check that passed before must pass now: a gain elsewhere buys
    nothing. With one, for a model's noise, each stage's score may fall by that much. A check that
    is gone is a fall either way."""
    require_same_suite(before.suite, after.suite)
    partial = before.partial or after.partial
    before, after = _within(before, after), _within(after, before)
    changes = _changes(before, after)
    old, new = before.scores, after.scores
    stages = tuple(StageChange(s, old.get(s), new.get(s)) for s in Stage if s in old or s in new)
    movements = {change.movement for change in changes}
    fell = Movement.FELL in movements
    if tolerance:
        now = _rescored(before, after)
        fell = any(old[stage] - now[stage] > tolerance + 1e-9 for stage in old)
    fell |= Movement.GONE in movements
    return Comparison(fell, partial, stages, changes, _notes(before, after, partial))


def _within(results: Results, other: Results) -> Results:
    """A case that the other run skipped is neither gone nor new."""
    if not other.partial:
        return results
    ran = {case.id for case in other.cases}
    if not (cases := tuple(case for case in results.cases if case.id in ran)):
        raise LoopXError("These runs have no case in common, so they cannot be compared.")
    return attrs.evolve(results, cases=cases)


def require_same_suite(before: str, after: str) -> None:
    if before != after:
        raise LoopXError(f"The suites {before} and {after} cannot be compared. Use runs of one.")


def _checks(results: Results) -> dict[tuple[str, Stage, str], Check]:
    return {
        (case.id, each.stage, check.name): check
        for case in results.cases
        for each in case.stages
        for check in each.checks
    }


def _rescored(before: Results, after: Results) -> dict[Stage, float]:
    """Today's scores on the old checks alone, so that new and easy ones cannot hide a fall."""
    new = _checks(after)
    return stage_scores(
        StageResult(s.stage, tuple(new.get((case.id, s.stage, c.name), c) for c in s.checks))
        for case in before.cases
        for s in case.stages
    )


def _changes(before: Results, after: Results) -> tuple[Change, ...]:
    old, new = _checks(before), _checks(after)
    changes = []
    for key, check in (old | new).items():
        if key not in new:
            movement = Movement.GONE if check.passed else None
        elif key not in old:
            movement = Movement.NEW
        elif check.passed != old[key].passed:
            movement = Movement.ROSE if check.passed else Movement.FELL
        else:
            movement = None
        if movement:
            changes.append(Change(key[0], key[1], check, movement))
    return tuple(sorted(changes, key=lambda change: list(Movement).index(change.movement)))


def _notes(before: Results, after: Results, partial: bool) -> tuple[str, ...]:
    notes = []
    if partial:
        notes.append(f"Partial: it covers {len(after.cases):,} of the suite's cases, not all.")
    if before.version != after.version:
        notes.append(f"The suite went from version {before.version} to {after.version}.")
    elif edited := sorted(_edited(before, after)):
        notes.append(f"Edited with no new suite version: {', '.join(edited)}.")
    if before.subject != after.subject:
        notes.append(f"The subject went from {before.subject} to {after.subject}.")
    return tuple(notes)


def _edited(before: Results, after: Results) -> set[str]:
    digests = {case.id: case.digest for case in before.cases}
    return {case.id for case in after.cases if digests.get(case.id, case.digest) != case.digest}
