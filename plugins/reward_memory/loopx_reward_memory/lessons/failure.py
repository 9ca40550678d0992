"""Why a turn's work was sent back. Pure."""

import re

import attrs

from loopx_core import Tried, Turn, Verdict, Weight, redact

from ..cues import MOST_FILES, Cue

_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# What names a failure's cause in a check's output, most telling first.
_CAUSES = (
    r"^E {2,}(\S.*)",
    r"^(\W{0,8}[\w.]{0,80}(?:Error|Exception)\b[^:\n]{0,40}: .*)",
    r"(?i)^(.*\b(?:error|panic(?:ked)?|fatal)\b.*:.*)",
    r"(?i)^(.*\b(?:assert\w*|expected|want|must|missing)\b.*)",
    r"^(\S+:\d+:.*)",
    r"^(.*\bFAIL.*)",
)
_PLACES_AND_NUMBERS = re.compile(r"\S*[/\\]\S*|\S+:\d+(:\d+)?:?|0x\w+|\b\d[\d.]*")
_VALUES = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[.*\]|\{.*\}|\(.*\)|\w+[_.]\w[\w.]*""")


@attrs.frozen
class Failure:
    """`tests` failed in `command`, or the work passed and was sent back for `findings`.

    One that is not `new` was there before the work, which is then not to blame for it.
    """

    cause: str
    command: str = ""
    tests: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()
    new: bool = True

    @property
    def signature(self) -> str:
        """The cause, without what differs each time that the same mistake is made."""
        cause = _VALUES.sub(" ", self.cause) if self.tests or self.findings else self.cause
        return " ".join(re.findall(r"\w+", _PLACES_AND_NUMBERS.sub(" ", cause)))[:120]

    @property
    def cues(self) -> list[str]:
        tests = self.tests[:MOST_FILES]
        return [
            *map(Cue.FINDING.of, self.findings),
            *map(Cue.TEST.of, tests),
            *([Cue.ERROR.of(self.signature)] if self.signature and not self.findings else []),
        ]


def failure_of(turn: Turn) -> Failure | None:
    """None for an outage, an unchecked claim, or a check that failed only by chance."""
    if turn.result is not Verdict.FAILURE or turn.failure:
        return None
    if objections := [f for f in turn.findings if f.weight is Weight.OBJECTION]:
        first = objections[0]
        cause = " ".join(filter(None, [first.message, first.advice]))
        return Failure(cause, findings=tuple(dict.fromkeys(f.kind for f in objections)))
    red = next((c for c in reversed(turn.checks) if c.on == Tried.WORK and not c.passed), None)
    if red and turn.tests and (failing := turn.tests.broken or turn.tests.still_failing):
        cause = " ".join(failing[0].message.split("\n")[:1]) or cause_in(failing[0].output)
        names = tuple(dict.fromkeys(test.name.partition("[")[0] for test in failing))
        return Failure(cause or turn.reason, red.command, names, new=bool(turn.tests.broken))
    if not turn.checks or any(c.flaky for c in turn.checks) or (turn.tests and turn.tests.flaky):
        return None
    if red is None:
        return Failure(turn.reason)
    cause = cause_in(red.tail)
    before = (c for c in turn.checks if c.on == Tried.OLD_CODE and c.command == red.command)
    known = any(not run.passed and cause_in(run.tail) == cause for run in before)
    return Failure(cause or turn.reason, red.command, new=not known)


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
