"""The delivery history that the manager's provider reads, at a bounded size and cost."""

import re
from collections.abc import Iterable, Iterator

from loopx_core import Goal, State, Todo
from loopx_team.history import (
    FINISHES,
    cite,
    current_goals,
    event_line,
    flat,
    gate_line,
    goal_line,
    is_review,
    lookup,
    member_line,
    recent,
    standing,
    totals_line,
    turn_line,
)
from loopx_team.members import roster

_PART_BYTES = 2000
_PEER_WORK = ("asked", "deferred", "rejected", "returned", "reported", "sent_back", "accepted")
_TEAMWORK = tuple(f"team.{kind}" for kind in (*_PEER_WORK, "refused", "reviewed"))


def digest(state: State, question: str = "") -> str:
    """Seven parts of at most 2 KB. The goals and todos that the question names come first."""
    gates, _ = state.waiting_gates(limit=8)
    finished = (e for e in recent(state, FINISHES, 16) if not is_review(state, e))
    teamwork = recent(state, _TEAMWORK, 12)
    parts = {
        "Named in the question": _named(state, question),
        "Goals": _goals(state),
        "Open gates": (gate_line(state, gate) for gate in gates),
        "Members": (member_line(state, member) for member in roster(state)),
        "Finished, newest first": (event_line(state, evidence) for evidence in finished),
        "Requests and reviews, newest first": (event_line(state, e) for e in teamwork),
        "Turns, newest first": (turn_line(state, turn) for turn in state.turns(limit=6)),
    }
    fitted = {title: _fit(lines) for title, lines in parts.items()}
    return "\n".join(f"### {title}\n{text}" for title, text in fitted.items() if text)


def _goals(state: State) -> Iterator[str]:
    yield totals_line(state)
    yield from (goal_line(state, goal) for goal in current_goals(state))


def _fit(lines: Iterable[str]) -> str:
    text = ""
    for line in lines:
        if len(f"{text}- {line}\n- …\n".encode(errors="replace")) > _PART_BYTES:
            return text + "- …\n"
        text += f"- {line}\n"
    return text


def _named(state: State, question: str) -> Iterator[str]:
    words = list(dict.fromkeys(re.findall(r"\w(?:[\w.-]*\w)?", question[:2000])))[:60]
    for subject in filter(None, (lookup(state, word) for word in words)):
        turns = []
        if isinstance(subject, Goal):
            yield goal_line(state, subject)
            turns = state.turns(subject.id, limit=4)
        elif isinstance(subject, Todo):
            cited = cite(state, f"todo/{subject.id}")
            yield f"{subject.id} ({flat(subject.title)}) is {standing(subject)}.{cited}"
            turns = state.turns(todo=subject.id, limit=3)
        yield from (turn_line(state, turn) for turn in turns)
