"""Lines about the project, each with the evidence behind it. Every read is bounded."""

import heapq
import re
from collections.abc import Iterator

from loopx_core import (
    Evidence,
    Gate,
    Goal,
    GoalState,
    State,
    Todo,
    Turn,
    headline,
    local_time,
    should_run,
    totals,
)
from loopx_team.duties import duty_of
from loopx_team.members import Member, charges, last_charge
from loopx_team.records import ordinal
from loopx_team.review import REVIEWS
from loopx_team.settings import NAME

_GATES, _PAGE = 200, 40
FINISHES = ("todo.done", "goal.done")
CITATION = re.compile(r"\[(e[0-9]+)\]")


def cite(state: State, *subjects: str) -> str:
    """The latest evidence on each subject, as ` [e12]`."""
    found = (e for s in subjects for e in state.evidence(subject=s, newest=True, limit=1))
    return "".join(f" [{evidence.id}]" for evidence in found)


def flat(text: str, width: int = 200) -> str:
    """Somebody's words on one line, where they cannot pass for another entry or a citation."""
    return CITATION.sub(r"(\1)", headline(" ".join(text[: 4 * width].split()), width))


def current_goals(state: State) -> list[Goal]:
    """All that are not archived: those that need the owner, then those under way, newest first."""
    whole, order = totals(state), list(GoalState)
    needy = {goal.id for goal in whole.chores}
    needy |= {gate.goal or "" for gate in state.waiting_gates(limit=_GATES)[0]}
    goals = (goal for goal in whole.goals if goal.state is not GoalState.ARCHIVED)
    return sorted(goals, key=lambda goal: (goal.id not in needy, order.index(goal.state)))


def totals_line(state: State) -> str:
    whole = totals(state)
    return f"All {len(whole.goals):,} goals together: {whole.todos}. Spent: {whole.spent}."


def goal_line(state: State, goal: Goal) -> str:
    return (
        f"{goal.id} ({flat(goal.title)}): {state.tally(goal.id)}. "
        f"{flat(should_run(state, goal.id)['reason'], 300)}{cite(state, f'goal/{goal.id}')}"
    )


def standing(todo: Todo) -> str:
    return f"done ({todo.label})" if todo.proof else todo.label


def member_line(state: State, member: Member) -> str:
    role = f" ({member.role})" if member.role else ""
    last = last_charge(state, member.name)
    if last is None:
        return f"{member.name}{role} has had no turn."
    subject = f"record:{NAME}/{charges(member.name).prefix}{ordinal(last.number)}"
    return f"{member.name}{role} has spent {last.total}.{cite(state, subject)}"


def gate_line(state: State, gate: Gate) -> str:
    return f"Gate {gate.id} waits for you: {flat(gate.question)}{cite(state, f'gate/{gate.id}')}"


def turn_line(state: State, turn: Turn) -> str:
    ending = f"{turn.result}. {flat(turn.reason)}" if turn.ended_at else "still running."
    said = f" The agent said: {flat(turn.summary)}" if turn.summary else ""
    return (
        f"{turn.id} on {turn.todo} ({turn.agent}): {ending}{said}{cite(state, f'turn/{turn.id}')}"
    )


def event_line(state: State, evidence: Evidence) -> str:
    what = flat(evidence.summary)
    if evidence.kind == "goal.done":
        what = f"Goal {evidence.goal} is done: {what}"
    elif evidence.kind == "todo.done":
        authors = duty_of(state, evidence.todo or "").authors
        what = f"{evidence.todo} is done{f', by {authors[-1]}' if authors else ''}: {what}"
    return f"{local_time(evidence.at)}: {what} [{evidence.id}]"


def recent(state: State, kinds: tuple[str, ...], limit: int) -> list[Evidence]:
    """The latest evidence of these kinds, newest first. Each kind is read from its own index."""
    found = [e for kind in kinds for e in state.evidence(kind=kind, newest=True, limit=limit)]
    return sorted(found, key=lambda evidence: -evidence.seq)[:limit]


def between(state: State, kinds: tuple[str, ...], start: float, end: float) -> Iterator[Evidence]:
    """The evidence of these kinds from `start` until just before `end`, newest first."""

    def of_kind(kind: str) -> Iterator[Evidence]:
        before = None
        while page := state.evidence(kind=kind, before=before, newest=True, limit=_PAGE):
            yield from (evidence for evidence in page if start <= evidence.at < end)
            if page[-1].at < start:
                return
            before = page[-1].seq

    return heapq.merge(*map(of_kind, kinds), key=lambda evidence: -evidence.seq)


def is_review(state: State, evidence: Evidence) -> bool:
    return bool(evidence.todo and REVIEWS.get(state, evidence.todo))


def lookup(state: State, word: str) -> Goal | Todo | None:
    """The goal or the todo of that id, as typed or in lower case."""
    found = (state.find(Goal, id) or state.find(Todo, id) for id in (word, word.lower()))
    return next(filter(None, found), None)
