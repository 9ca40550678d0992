"""What the loop teaches: lessons from failed turns and from rejections, and rewards. Pure."""

import re
from collections.abc import Iterator

from loopx_core import (
    Gate,
    GateState,
    Operation,
    Proof,
    State,
    Turn,
    Verdict,
    headline,
    redact,
)

from .capability import NAME
from .memory import LONGEST_NOTE, Kind, Memory, keep, load, note_id
from .outcomes import settle

#: How far back a passing turn looks for the failures that it put right.
_EARLIER_TURNS = 16
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# What names a failure's cause in a check's output, most telling first.
_CAUSES = (
    r"^E {2,}(\S.*)",
    r"^(\W{0,8}[\w.]{0,80}(?:Error|Exception)\b[^:\n]{0,40}: .*)",
    r"(?i)^(.*\b(?:error|panic(?:ked)?|fatal)\b.*:.*)",
    r"(?i)^(.*\b(?:assert\w*|expected|want|must|missing)\b.*)",
    r"^(.*\bFAIL.*)",
)


def after_turn(turn: Turn, state: State) -> Iterator[Operation]:
    """Only a checked outcome teaches: an outage or an unchecked claim says nothing of a memory."""
    passed = turn.proof in (Proof.PROVEN, Proof.CHECKED)
    if not passed and not _failed(turn):
        return
    for key in turn.used.get(NAME, ()):
        if not key.startswith(f"{Kind.POLICY}/") and load(state, key):
            yield settle(state, key, helped=passed, by=f"{turn.id} of goal {turn.goal}")
    if not passed:
        yield from _learn(state, _lesson(state, turn), turn.goal, f"turn/{turn.id}")
        return
    earlier = filter(_failed, reversed(state.turns(todo=turn.todo, limit=_EARLIER_TURNS)))
    mended = (_lesson(state, failed, mended_by=turn) for failed in earlier)
    for key, lesson in {lesson.key: lesson for lesson in mended}.items():
        if state.record(key):  # What the owner has forgotten stays forgotten.
            yield from _learn(state, lesson, turn.goal, f"turn/{turn.id}")


def after_answer(gate: Gate, state: State) -> Iterator[Operation]:
    """The reason for a rejection. It comes first, so that it is the last thing to be cut."""
    if gate.state is not GateState.REJECTED or gate.withdrawn or not gate.answer.strip():
        return
    about = state.goal(gate.goal).title if gate.goal else ""
    about = state.todo(gate.todo).title if gate.todo else about
    answer = _line(gate.answer, LONGEST_NOTE - 400)
    text = f"{_sentence(answer)} (The owner rejected: {_line(gate.question, 160)}"
    lesson = Memory(
        id=note_id("gate", gate.id),
        kind=Kind.LESSON,
        text=f'{text} On "{_line(about, 100)}".)' if about else f"{text})",
        source=f"the owner's answer to gate {gate.id}",
        learned=True,
        todo=gate.todo,
    )
    yield from _learn(state, lesson, gate.goal, f"gate/{gate.id}")


def _failed(turn: Turn) -> bool:
    judged = turn.checks and not any(check.flaky for check in turn.checks)
    return bool(turn.result is Verdict.FAILURE and turn.failure is None and judged)


def _lesson(state: State, turn: Turn, mended_by: Turn | None = None) -> Memory:
    """One lesson for each way in which a todo fails, however often it does."""
    last = turn.checks[-1]
    # Any other last check means that the work passed, and was sent back for `reason`.
    red = last.on == "the work" and not last.passed
    cause = _line(cause_in(last.tail) if red else "", 160) or _line(turn.reason, 160)
    title, objective = state.todo(turn.todo).title, state.goal(turn.goal).objective
    # What passed comes first, because a brief may cut the end off.
    remedy = f"Passed: {_account(mended_by)} " if mended_by else ""
    return Memory(
        id=note_id("todo", turn.todo, re.sub(r"0x\w+|\d+", "", cause)),
        kind=Kind.LESSON,
        text=f'On "{_line(title, 80)}". {remedy}Failed: {_account(turn)} Cause: {_sentence(cause)}',
        metadata={} if title == objective else {"objective": _line(objective, 120)},
        source=f"{turn.id} of goal {turn.goal}",
        learned=True,
        todo=turn.todo,
    )


def _learn(state: State, lesson: Memory, goal: str | None, subject: str) -> Iterator[Operation]:
    origin = state.evidence(subject=subject, newest=True, limit=1)
    return keep(state, lesson, goal=goal, lineage=tuple(evidence.id for evidence in origin))


def cause_in(output: str) -> str:
    """The line of a failed check's output that says most about why."""
    lines = [line[:400].strip() for line in _ESCAPE.sub("", redact(output)).splitlines()]
    text = "\n".join(filter(None, lines))
    found = (re.search(pattern, text, re.MULTILINE) for pattern in _CAUSES)
    if not (match := next(filter(None, found), None)):
        return text.rpartition("\n")[2]
    if match[1].endswith(":"):  # A label, such as doctest's "Expected:", for the lines below it.
        return " ".join(text[match.start(1) :].split("\n")[:4])
    return match[1]


def _account(turn: Turn) -> str:
    files = ", ".join(file.path for file in turn.files[:3])
    return _sentence(_line(turn.summary or (f"editing {files}" if files else "no change"), 140))


def _line(text: str, width: int) -> str:
    """Masked before it is cut: half a credential would no longer look like one."""
    return headline(" ".join(redact(text).split()), width).encode(errors="replace").decode()


def _sentence(text: str) -> str:
    return text if text.endswith((*".!?…。！？",)) else f"{text}."
