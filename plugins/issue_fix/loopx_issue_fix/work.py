"""The agent's part of a fix, as a goal: a test that fails, then a fix that leaves it alone."""

import glob
from collections.abc import Iterator
from itertools import count

from attrs import evolve
from loopx_github.markup import inert

from loopx_core import (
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
)

from . import replies
from .approval import withdraw_gate
from .events import IssueReported
from .fixes import Fix, FixState, Reply, Reproduction, find_fix, save, step
from .reports import REPORTS, Report
from .settings import NAME, fix_settings

_REPRODUCE = f"""\
Add a test that fails because of the reported bug, and that will pass once it is fixed. Change \
test files only, and do not fix the bug yet. If you cannot reproduce it, list what you tried \
under "tried" in your result, with "data": {{"{NAME}": {{"cannot_reproduce": true}}}}. Beside \
that, give "questions" for the reporter, or "already_fixed": true."""
_FIX = """\
Make the new test pass by fixing the cause of the bug, and keep the other tests passing. \
The new test is frozen. Your summary goes into the pull request."""
_CHANGELOG = "Fixes in this repository come with an entry in"
RED_BEFORE = (
    "The check fails on the base commit already, so a new test can show nothing. "
    "It takes a check that passes there."
)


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
    yield AddGoal(objective, id=id, settings={**event.settings, **own})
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
    if todo.id == fix.reproducing:
        if todo.check != (check := state.settings(fix.goal).check):
            yield EditTodo(todo.id, settings={"check": check})
        if fix.state is FixState.NOT_REPRODUCED:
            yield _try_again(fix)
    elif fix.reproduction and "protect" not in todo.settings:
        frozen = [glob.escape(path) for path in fix.reproduction.files]
        yield EditTodo(todo.id, settings={"protect": frozen})


def work_problems(state: State, fix: Fix, work: WorkOffered) -> Iterator[str]:
    from .repository import is_test

    if not state.settings(work.goal, work.todo).lands:
        return
    paths = [file.path for file in work.files]
    if work.todo == fix.reproducing:
        globs = fix_settings(state, fix.goal).tests
        if was_red_before(work.turn) and not fix.reproduction:
            yield RED_BEFORE
        if others := [path for path in paths if not is_test(path, globs)]:
            yield f"A reproduction changes only tests. Undo your changes to {_some(others)}."
        return
    # Once the fix is on its branch a reviewer may ask for changes to the test, which the
    # kernel's own protection of tests then covers.
    frozen = fix.reproduction.files if fix.reproduction and not fix.tip else ()
    if touched := [path for path in paths if path in frozen]:
        yield f"The test that reproduces the bug is frozen. Restore {_some(touched)}."
    elif not (fix.reproduction or state.todo(fix.reproducing).finished):
        yield f"Nothing lands until todo {fix.reproducing} has reproduced the bug."
    elif fix.changelog and _forgets_changelog(state, fix, work):
        yield f"{_CHANGELOG} {fix.changelog.place}. Add one, or finish again if this needs none."


def _forgets_changelog(state: State, fix: Fix, work: WorkOffered) -> bool:
    """The agent is reminded once. Whether a fix needs an entry is then for the owner to say."""
    assert fix.changelog
    turns = state.turns(work.goal, limit=50)
    files = [*work.files, *(file for turn in turns if turn.landed for file in turn.files)]
    reminded = any(_CHANGELOG in turn.reason for turn in turns)
    return not (fix.candidate or reminded or fix.changelog.is_kept_by(f.path for f in files))


def was_red_before(turn: Turn) -> bool:
    return any(run.on == "the old code" and not run.passed for run in turn.checks)


def reproduction_in(turn: Turn) -> Reproduction:
    red = next(run for run in turn.checks if run.on == "the work")
    return Reproduction(tuple(file.path for file in turn.files), red.command, red.tail)


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:5]) + f" and {len(paths) - 5} more" * (len(paths) > 5)


def turn_finished(state: State, fix: Fix, turn: Turn) -> Iterator[Operation]:
    if turn.todo == fix.reproducing and turn.landed:
        yield from _freeze(state, fix, turn)
    elif turn.todo == fix.reproducing:
        yield from _count_attempt(state, fix, turn)
    elif turn.landed and fix.state not in (FixState.FIXING, FixState.MERGED, FixState.CLOSED):
        yield from withdraw_gate(state, fix, "More work has landed.")
        yield save(evolve(fix, state=FixState.FIXING))


def _freeze(state: State, fix: Fix, turn: Turn) -> Iterator[Operation]:
    """A reproduction that the owner has reopened adds to the files of the first."""
    seen = reproduction_in(turn)
    files = sorted({*seen.files, *(fix.reproduction.files if fix.reproduction else ())})
    fix = evolve(fix, state=FixState.FIXING, reproduction=evolve(seen, files=tuple(files)))
    yield from step(state, fix, "reproduced", f"the check fails with {_some(files)}")


def _count_attempt(state: State, fix: Fix, turn: Turn) -> Iterator[Operation]:
    """A provider's fault or a turn that is still under way says nothing about the bug."""
    said = replies.said_in(turn)
    gave_up = said.cannot_reproduce or said.already_fixed
    hopeless = gave_up or (was_red_before(turn) and not fix.reproduction)
    todo = state.todo(turn.todo)
    missed = turn.outcome in (Outcome.DONE, None) and not (turn.failure or todo.progress.held_by)
    if not (gave_up or missed) or state.goal(turn.goal).state is not GoalState.ACTIVE:
        return
    account = [*todo.progress.handoff.tried, turn.summary, "" if gave_up else turn.reason]
    tried = dict.fromkeys([*fix.tried, *(headline(line, 300) for line in account if line.strip())])
    fix = evolve(fix, failed_attempts=fix.failed_attempts + 1, tried=tuple(tried)[-20:])
    if not hopeless and fix.failed_attempts < fix_settings(state, fix.goal).attempts:
        yield save(fix)
        return
    yield from _end_with(state, fix, replies.after_trying(fix, state.goal(turn.goal).base, said))


def _end_with(state: State, fix: Fix, reply: Reply) -> Iterator[Operation]:
    """Stop spending, and leave the owner a draft."""
    fix = evolve(fix, state=FixState.NOT_REPRODUCED, reply=reply)
    why = "it seems to be fixed already" if reply.fixed_already else "no test shows the bug"
    yield from step(state, fix, "not_reproduced", why)
    reason = f"{why.capitalize()}. A reply is drafted: loopx fix reply {fix.id}"
    yield SetGoalState(fix.id, GoalState.STOPPED, reason)
