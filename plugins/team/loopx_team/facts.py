"""The questions that evidence answers with no model.

A pattern must match the whole question. Anything that asks for more goes to the manager's
provider, because a stock answer to another question would mislead.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from math import inf

from loopx_core import (
    Duration,
    Goal,
    GoalState,
    Spend,
    State,
    Todo,
    TodoStatus,
    Turn,
    Verdict,
    local_time,
    should_run,
    todo_spend,
)
from loopx_team.history import (
    FINISHES,
    between,
    cite,
    current_goals,
    event_line,
    flat,
    gate_line,
    goal_line,
    is_review,
    lookup,
    member_line,
    standing,
    totals_line,
    turn_line,
)
from loopx_team.members import out_of_budget, roster
from loopx_team.peers import request_for

_ROWS = 30
_NO_GOAL = 'This project has no goal. Add one: loopx goal add "OBJECTIVE"'
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

_WHAT = r"what(?:'s|s| is| has| was| got| did| have)?"
_SUBJECT = r"(?:it|this|that|things|everything|the team|the work|(?:goal |todo )?(?P<id>[\w.-]+))"
_OF = rf"(?: (?:of|on|for) {_SUBJECT})?"
_STATUS = (
    rf"(?:{_WHAT} )?(?:the )?(?:status|progress)(?: update| report)?{_OF}",
    rf"how(?:'s|s| is| are) {_SUBJECT} (?:going|doing)",
    rf"how are (?:we|you) doing|where are we|any news|{_WHAT} (?:going on|happening)",
)
_FINISHED = (
    rf"{_WHAT}(?: we| you| the team| been)?(?: get| got)? "
    r"(?:finish(?:ed)?|done|completed?|landed)(?: (?P<period>.+))?",
)
_SPEND = (
    rf"(?:{_WHAT} )?(?:the |our )?(?:total )?(?:spend|spending|costs?)(?: so far)?{_OF}",
    rf"(?:how much|what) (?:have|has|did|does) (?:we|you|{_SUBJECT}) (?:spent|spend|cost)"
    r"(?: so far)?",
)
_STUCK = (
    rf"why(?:'s| is| are) (?:we|{_SUBJECT}) (?:stuck|blocked|waiting|stalled|not running)",
    rf"{_WHAT} (?:stuck|blocked|blocking us)",
)


def answer_from_evidence(state: State, question: str) -> str | None:
    """None for a question that needs the manager's provider."""
    text = " ".join(question.replace("’", "'").split()).rstrip("?!.？ ")
    if match := _match(_FINISHED, text):
        period = (match["period"] or "since yesterday").lower()
        start = _start_of(period, state.now)
        end = _start_of("today", state.now) if period == "yesterday" else None
        return None if start is None else _finished(state, start, end)
    for patterns, answer in ((_STATUS, _status), (_SPEND, _spend), (_STUCK, _stuck)):
        if match := _match(patterns, text):
            name = match.groupdict().get("id")
            subject = lookup(state, name) if name else None
            return None if name and not subject else answer(state, subject)
    return None


def _match(patterns: Iterable[str], text: str) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(p, text, re.IGNORECASE) for p in patterns)), None)


def _listed(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _start_of(period: str, now: float) -> float | None:
    """When a period such as "since yesterday" or "in the last 3 hours" began, in local time."""
    today = datetime.fromtimestamp(now).astimezone().date()
    days_ago = {
        "today": 0,
        "yesterday": 1,
        "since yesterday": 1,
        "this week": today.weekday(),
        **{f"since {day}": (today.weekday() - n) % 7 for n, day in enumerate(_DAYS)},
    }
    try:
        if period in days_ago:
            return datetime.combine(today - timedelta(days_ago[period]), time()).timestamp()
        if period in ("overnight", "last night", "since last night"):
            return datetime.combine(today - timedelta(1), time(18)).timestamp()
        if span := re.fullmatch(r"(?:in|over) the (?:last|past) (.+)", period):
            length = Duration.parse(span[1] if span[1][0].isdigit() else f"1{span[1]}")
            return now - length if length < now else None
        if day := re.fullmatch(r"since (\d{4}-\d\d-\d\d)", period):
            return datetime.combine(date.fromisoformat(day[1]), time()).timestamp()
    except ValueError:
        return None
    return None


def _finished(state: State, start: float, end: float | None) -> str:
    period = f"since {local_time(start)}"
    if end is not None:
        period = f"between {local_time(start)} and {local_time(end)}"
    work = (e for e in between(state, FINISHES, start, end or inf) if not is_review(state, e))
    if not (found := list(islice(work, _ROWS + 1))):
        return f"Nothing has finished {period}."
    text = f"Finished {period}, newest first:\n\n"
    text += _listed(event_line(state, evidence) for evidence in found[:_ROWS])
    return f"{text}\n\nThere is more before these. See: loopx log" if found[_ROWS:] else text


def _and_more(goals: list[Goal]) -> list[str]:
    left_out = len(goals) - _ROWS
    return [f"And {left_out:,} more goals. See: loopx goal list"] if left_out > 0 else []


def _status(state: State, subject: Goal | Todo | None) -> str:
    if isinstance(subject, Todo):
        return _listed(_why(state, subject))
    goals, only = ([subject], subject.id) if subject else (current_goals(state), None)
    lines = [totals_line(state)] if len(goals) > 1 else []
    lines += [goal_line(state, goal) for goal in goals[:_ROWS]] + _and_more(goals)
    lines += [turn_line(state, turn) for turn in state.turns(only, running=True, limit=_ROWS)]
    lines += [gate_line(state, g) for g in state.waiting_gates(only, limit=_ROWS)[0]]
    return _listed(lines) or _NO_GOAL


def _spend(state: State, subject: Goal | Todo | None) -> str:
    if isinstance(subject, Todo):
        turns = (f"turn/{turn.id}" for turn in state.turns(todo=subject.id, limit=5))
        return f"{subject.id}: {todo_spend(state, subject.id)}.{cite(state, *turns)}"
    goals = [subject] if subject else state.goals(newest=True)
    goals.sort(key=lambda goal: (goal.spent.cost_usd or 0, goal.spent.turns), reverse=True)
    lines = [f"Goal {g.id}: {g.spent}.{cite(state, f'goal/{g.id}')}" for g in goals[:_ROWS]]
    if subject or not goals:
        return _listed(lines) or _NO_GOAL
    lines += _and_more(goals)
    for member in roster(state):
        short = out_of_budget(state, member)
        lines.append(member_line(state, member) + (f" {short.reason}" if short else ""))
    return f"All goals together: {Spend.of(goal.spent for goal in goals)}.\n\n{_listed(lines)}"


def _stuck(state: State, subject: Goal | Todo | None) -> str:
    if isinstance(subject, Todo):
        goal = state.goal(subject.goal)
        return _listed([*_why(state, subject), goal_line(state, goal)])
    every = [subject] if subject else current_goals(state)
    goals = [goal for goal in every if subject or goal.state is not GoalState.DONE]
    lines = list[str]()
    for goal in goals[:_ROWS]:
        lines.append(goal_line(state, goal))
        if should_run(state, goal.id)["allowed"] and not state.count(Turn, goal.id, "running"):
            lines.append(f"Nothing holds it, but no turn is running. Start: loopx run {goal.id}")
        held = (TodoStatus.CLAIMED, TodoStatus.BLOCKED, TodoStatus.WAITING, TodoStatus.READY)
        for todo in state.todos(goal.id, status=held, limit=5):
            lines += _why(state, todo)
    lines += _and_more(goals)
    return _listed(lines) or ("Nothing is stuck: every goal is done." if every else _NO_GOAL)


def _why(state: State, todo: Todo) -> Iterator[str]:
    """Where a todo stands, what holds it, and how it last failed."""
    line = f"{todo.id} ({flat(todo.title, 72)}) is {standing(todo)}"
    if todo.claim:
        line += f", with {todo.claim.holder}"
    elif todo.blocked_by:
        line += f": it waits for {', '.join(_awaited(state, id) for id in todo.blocked_by[:5])}"
    elif todo.wait:
        line += f" until {local_time(todo.wait.until)}: {flat(todo.wait.reason).rstrip('.')}"
    yield f"{line}.{cite(state, f'todo/{todo.id}')}"
    yield from (gate_line(state, state.gate(gate)) for gate in todo.gates)
    for turn in () if todo.finished else state.turns(todo=todo.id, limit=1):
        if turn.result is Verdict.FAILURE:
            yield turn_line(state, turn)


def _awaited(state: State, id: str) -> str:
    if request := request_for(state, id):
        return f"{id} (asked of {request.to}, {request.state.words})"
    return f"{id} ({flat(state.todo(id).title, 40)})"
