"""Decides, from the judge's results, whether an agent's work reproduces the reported bug."""

import re
from collections.abc import Sequence

from loopx_core import (
    CheckRun,
    State,
    TestOutcome,
    TestResult,
    Tried,
    Turn,
    WorkOffered,
    headline,
)

from .fixes import Fix, Reproduction
from .replies import said_in
from .reports import REPORTS
from .symptoms import Comparison, Fit, compare, symptom

RED_BEFORE = (
    "The check fails on the base commit already, and not because of a test that it reports. "
    "It takes a check that can pass once the bug is fixed."
)
EXECUTED = "executed"
"""The kind of the note whose data lists the files that the failing tests ran."""

_NOT_THE_BUG = "That may not be the reported bug:"
_NO_TEST = (
    "No test of yours fails, and those that failed before do not show the reported bug. "
    'If one does, name it under "tests" in your result\'s data.'
)


class NoReproduction(Exception):
    """The message is for the agent."""


def reproduction_by(state: State, fix: Fix, work: WorkOffered) -> Reproduction:
    """What the work shows of the bug. Raises `NoReproduction` if that is nothing.

    A failure unlike the report's is sent back once. If the agent insists, it stands with a doubt.
    """
    turn, report = work.turn, REPORTS.get(state, fix.id)
    assert report
    run, files = _run_on(turn, Tried.WORK), [file.path for file in work.files]
    assert run
    added = "\n".join(re.findall(r"(?m)^\+(?!\+\+ )(.*)", work.diff))

    def compared(test: TestResult, code: str) -> Comparison:
        said = f"{test.output}\n{test.message}"
        loaded = test.outcome is not TestOutcome.ERROR
        return compare(report, said, f"{test.name}\n{code}", files, loaded=loaded)

    roll, earlier = turn.tests, fix.reproduction.tests if fix.reproduction else ()
    if roll and (roll.broken or roll.still_failing):
        if _cannot_pass(turn):
            raise NoReproduction(RED_BEFORE)
        own = [*roll.broken, *(test for test in roll.still_failing if test.name in earlier)]
        found = {test: compared(test, added) for test in own}
        if not found:
            old = {test: compared(test, "") for test in roll.still_failing}
            found = _among_old(old, said_in(turn).tests)
    else:  # The check can only be taken as a whole.
        whole = TestResult("", TestOutcome.FAILED, output=run.tail)
        found = {whole: compared(whole, added)}
        if _was_red(turn) and not (fix.reproduction or compared(whole, "").strong):
            raise NoReproduction(RED_BEFORE)
    test, doubt = _best(found, state, turn)
    names = tuple(each.name for each in found if each.name)
    holders = [each.file for each in found if each.file]
    turned_red = bool(roll.broken) if roll and names else not _was_red(turn)
    return Reproduction(
        tuple(sorted({*files, *holders, *(fix.reproduction.files if fix.reproduction else ())})),
        run.command,
        test.output or test.message or run.tail,
        tests=names,
        reported=symptom(report.title, report.text),
        doubt=doubt,
        red_already=not (fix.reproduction or turned_red),
        executed=next((tuple(f.data) for f in turn.findings if f.kind == EXECUTED), ()),
    )


def _cannot_pass(turn: Turn) -> bool:
    """Whether the check was red before the work although each of its tests passed."""
    old = _run_on(turn, Tried.OLD_CODE)
    return bool(old and not old.passed and old.tests and not old.failed)


def _among_old(
    red: dict[TestResult, Comparison], named: Sequence[str]
) -> dict[TestResult, Comparison]:
    """A test that was red already counts if the agent names it, or it is plainly this bug's."""
    chosen = {test: fit for test, fit in red.items() if test.name.endswith(tuple(named))}
    if not (chosen := chosen or {test: fit for test, fit in red.items() if fit.strong}):
        raise NoReproduction(_NO_TEST)
    return chosen


def _best(found: dict[TestResult, Comparison], state: State, turn: Turn) -> tuple[TestResult, str]:
    """The test that shows the bug best, and the doubt about it if there is one."""

    def named(test: TestResult) -> str:
        return headline(test.name, 200) or "The test"

    for test, comparison in found.items():
        if comparison.fit is Fit.UNSOUND:
            raise NoReproduction(f"{named(test)} reproduces nothing: {comparison.why}")
    test = max(found, key=lambda each: (found[each].fit is Fit.SAME, found[each].strong))
    if found[test].fit is Fit.SAME:
        return test, ""
    last = state.todo(turn.todo).progress.last_turn
    if last and _NOT_THE_BUG in state.turn(last).reason:
        return test, found[test].why
    raise NoReproduction(
        f"{named(test)} fails. {_NOT_THE_BUG} {found[test].why}. Make it fail as the report says, "
        'or if this is that bug, report "done" again and the owner will judge.'
    )


def _run_on(turn: Turn, on: Tried) -> CheckRun | None:
    return next((run for run in turn.checks if run.on == on), None)


def _was_red(turn: Turn) -> bool:
    old = _run_on(turn, Tried.OLD_CODE)
    return old is not None and not old.passed
