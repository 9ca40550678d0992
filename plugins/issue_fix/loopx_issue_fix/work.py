"""The agent's part of a fix, as a goal: a test that fails, then a fix that leaves it alone."""

import glob
from collections.abc import Iterator
from itertools import count

from attrs import evolve
from loopx_github.markup import inert

from loopx_core import (
    JSON,
    AddGoal,
    AddTodo,
    EditGoal,
    EditTodo,
    Goal,
    GoalState,
    Operation,
    Outcome,
    SetGoalState,
    State,
    Todo,
    Turn,
    WorkOffered,
    headline,
    some_of,
    unstructure,
)

from . import replies
from .approval import withdraw_gate
from .events import IssueReported
from .fixes import Fix, FixState, Reply, find_fix, save, step
from .reports import REPORTS, Report
from .reproducing import RED_BEFORE, NoReproduction, reproduction_by
from .settings import NAME, fix_settings
from .suite import Suite

FROZEN = "frozen_test"
"""The kind of finding about a reproducing test that was bent to make it pass."""

_OLD_TESTS = "If an existing test expects the buggy behaviour, correct it; the owner will see that."
_REPRODUCE = f"""\
Add a test that fails in the way that the report describes, and that will pass once the bug is \
fixed. Change test files only, and do not fix the bug yet. {_OLD_TESTS}
Otherwise, say in your result's "data": {{"{NAME}": {{…}}}} one of:
- "tests": the names of tests that fail for this bug already, with the outcome "done"
- "already_fixed": true
- "cannot_reproduce": true, with "questions" for the reporter, and your attempts under "tried\""""
_FIX = f"""\
Fix the cause of the bug, so that its test passes as it is: that test is frozen. \
Keep the other tests passing; those that failed before may go on failing. {_OLD_TESTS} \
Your summary goes into the pull request."""
_CHANGELOG = "Fixes in this repository come with an entry in"


def id_for(state: State, report: Report) -> str:
    """The id of the report's fix: the one it has, or else a free one."""

    def fits(id: str) -> bool:
        if not (fix := find_fix(state, id)):
            return not state.find(Goal, id)
        return fix.issue == report.issue and (bool(fix.issue) or fix.title == report.title)

    return next(filter(fits, (report.name if n == 1 else f"{report.name}-{n}" for n in count(1))))


def report_problems(state: State, event: IssueReported) -> Iterator[str]:
    report = event.report
    fix = find_fix(state, id_for(state, report))
    if report.closed and not fix:
        yield f"Issue {report.issue} is closed. Reopen it first."
    if not (event.settings.get("check") or state.settings(fix.goal if fix else None).check):
        yield 'A fix needs the command that runs the tests. Give it, as in --check "pytest -q".'


def reported(state: State, event: IssueReported) -> Iterator[Operation]:
    report, id = event.report, id_for(state, event.report)
    if not (fix := find_fix(state, id)):
        yield from _start(state, event, id)
    if news := report != REPORTS.get(state, id):
        yield REPORTS.put(id, report, goal=id)
    if fix and not event.settings.items() <= state.goal(id).settings.items():
        news = True
        yield EditGoal(id, settings=event.settings)
    if fix and news and fix.state is FixState.NOT_REPRODUCED and not event.reply:
        yield SetGoalState(id, GoalState.ACTIVE, "The report or the settings have changed.")
        yield _try_again(fix)


def _start(state: State, event: IssueReported, id: str) -> Iterator[Operation]:
    report, test = event.report, state.new_id(Todo)
    what = f"issue {report.issue}" if report.issue else "the bug report"
    objective = f"Fix {what}: “{headline(inert(report.title), 120)}”"
    own = {f"plugins.{NAME}": True, "in_place": False}
    yield AddGoal(objective, id=id, settings={"allow_failing": True, **event.settings, **own})
    expecting = {"check": event.settings.get("check") or state.settings().check, "expect": "fail"}
    yield AddTodo(id, "Reproduce the bug in a test", id=test, detail=_REPRODUCE, settings=expecting)
    yield AddTodo(id, "Fix the bug", detail=_FIX, after=(test,))
    fix = Fix(
        id=id,
        title=report.title,
        state=FixState.REPRODUCING,
        goal=id,
        issue=report.issue,
        reproducing=test,
        changelog=event.changelog,
    )
    yield from step(state, fix, "reported", report.title)
    if event.reply:
        yield from _end_with(state, fix, event.reply)


def _try_again(fix: Fix) -> Operation:
    return save(evolve(fix, state=FixState.REPRODUCING, failed_attempts=0, reply=None))


def turn_starting(state: State, fix: Fix, todo: Todo) -> Iterator[Operation]:
    """Edits to existing tests get no gate of their own: the fix's gate shows them."""
    wanted: dict[str, JSON] = {"test_edits": "accept"}
    if todo.id == fix.reproducing:
        wanted["check"] = state.settings(fix.goal).check
        if fix.state is FixState.NOT_REPRODUCED:
            yield _try_again(fix)
    elif seen := fix.reproduction:
        wanted["protect"] = [glob.escape(path) for path in seen.files]
        wanted["must_pass"] = list(seen.tests)
    if changes := {k: v for k, v in wanted.items() if unstructure(todo.settings.get(k)) != v}:
        yield EditTodo(todo.id, settings=changes)


def work_problems(state: State, fix: Fix, work: WorkOffered) -> Iterator[str]:
    if not state.settings(work.goal, work.todo).lands:
        return
    if work.todo == fix.reproducing:
        yield from _reproduction_problems(state, fix, work)
    elif bent := _bent(fix, work):
        yield f"The test that reproduces the bug is frozen. Restore {some_of(bent, 5)}."
    elif not (fix.reproduction or state.todo(fix.reproducing).finished):
        yield f"Nothing lands until todo {fix.reproducing} has reproduced the bug."
    elif fix.changelog and _forgets_changelog(state, fix, work):
        yield f"{_CHANGELOG} {fix.changelog.place}. Add one, or finish again if this needs none."


def _reproduction_problems(state: State, fix: Fix, work: WorkOffered) -> Iterator[str]:
    suite = Suite(state, fix.goal)
    if others := [file.path for file in work.files if not suite.is_test(file.path)]:
        yield f"A reproduction changes only tests. Undo your changes to {some_of(others, 5)}."
        return
    try:
        reproduction_by(state, fix, work)
    except NoReproduction as fault:
        yield str(fault)


def _bent(fix: Fix, work: WorkOffered) -> list[str]:
    """The frozen tests that the work got round or, where tests have no names, their files.

    Once the fix is on its branch, a reviewer may ask for changes to them.
    """
    if not (seen := fix.reproduction) or fix.tip:
        return []
    if seen.tests:
        return [finding.test for finding in work.turn.findings if finding.kind == FROZEN]
    return [file.path for file in work.files if file.path in seen.files]


def work_offered(state: State, fix: Fix, work: WorkOffered) -> Iterator[Operation]:
    if work.todo == fix.reproducing and state.settings(work.goal, work.todo).lands:
        yield save(evolve(fix, reproduction=reproduction_by(state, fix, work)))


def _forgets_changelog(state: State, fix: Fix, work: WorkOffered) -> bool:
    """The agent is reminded once. Whether a fix needs an entry is then for the owner to say."""
    assert fix.changelog
    turns = state.turns(work.goal, limit=50)
    files = [*work.files, *(file for turn in turns if turn.landed for file in turn.files)]
    reminded = any(_CHANGELOG in turn.reason for turn in turns)
    return not (fix.candidate or reminded or fix.changelog.is_kept_by(f.path for f in files))


def turn_finished(state: State, fix: Fix, turn: Turn) -> Iterator[Operation]:
    if turn.todo == fix.reproducing and turn.proof and (seen := fix.reproduction):
        failing = some_of(seen.tests or seen.files, 5) or "the check"
        yield from withdraw_gate(state, fix, "The test has changed.")
        fixing = evolve(fix, state=FixState.FIXING)
        yield from step(state, fixing, "reproduced", f"it shows in {failing}")
    elif turn.todo == fix.reproducing:
        yield from _count_attempt(state, fix, turn)
    elif turn.landed and fix.state not in (FixState.FIXING, FixState.MERGED, FixState.CLOSED):
        yield from withdraw_gate(state, fix, "More work has landed.")
        yield save(evolve(fix, state=FixState.FIXING))


def _count_attempt(state: State, fix: Fix, turn: Turn) -> Iterator[Operation]:
    """A provider's fault or a turn that is still under way says nothing about the bug."""
    said = replies.said_in(turn)
    gave_up = said.cannot_reproduce or said.already_fixed
    blocked = RED_BEFORE in turn.reason
    todo = state.todo(turn.todo)
    missed = turn.outcome in (Outcome.DONE, None) and not (turn.failure or todo.progress.held_by)
    if not (gave_up or missed) or state.goal(turn.goal).state is not GoalState.ACTIVE:
        return
    account = [*todo.progress.handoff.tried, turn.summary, "" if gave_up else turn.reason]
    tried = dict.fromkeys([*fix.tried, *(headline(line, 300) for line in account if line.strip())])
    fix = evolve(fix, failed_attempts=fix.failed_attempts + 1, tried=tuple(tried)[-20:])
    if not (gave_up or blocked) and fix.failed_attempts < fix_settings(state, fix.goal).attempts:
        yield save(fix)
        return
    # A check that cannot pass is the owner's to mend, and no news for the reporter.
    reply = None
    if not blocked:
        reply = replies.after_trying(state.goal(turn.goal).base, said, todo.progress.handoff.tried)
    yield from _end_with(state, fix, reply)


def _end_with(state: State, fix: Fix, reply: Reply | None) -> Iterator[Operation]:
    """Stop spending, and leave the owner a draft."""
    fix = evolve(fix, state=FixState.NOT_REPRODUCED, reply=reply)
    why = "no test shows the bug"
    if reply and reply.fixed_already:
        why = "it seems to be fixed already"
    yield from step(state, fix, "not_reproduced", why)
    reason = f"{why.capitalize()}. See: loopx fix show {fix.id}"
    yield SetGoalState(fix.id, GoalState.STOPPED, reason)
