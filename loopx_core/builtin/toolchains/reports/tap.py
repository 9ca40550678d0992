"""The Test Anything Protocol, versions 12 to 14."""

import re
from pathlib import Path

from attrs import define, field

from loopx_core import Results, TestOutcome, TestResult
from loopx_core.builtin.toolchains.reports.files import report_bytes

_POINT = re.compile(r"( *)(not )?ok(?: +(\d+))?(?: +-)?(?: +(.*))?")
_PLAN = re.compile(r"1\.\.(\d+)\s*(#.*)?")
_DIRECTIVE = re.compile(r"(?i)(?:^|\s)#\s*(skip|todo)")
_GROUP = re.compile(r"# (?!Subtest|(?:tests|pass|fail|skip|todo)\s+\d+$|ok$)(.+)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TIME = re.compile(r" # time=\S+| in \d+ms$")


@define
class _Point:
    name: str
    outcome: TestOutcome
    depth: int
    group: str
    notes: list[str] = field(factory=list)

    def result(self, name: str) -> TestResult:
        output = "\n".join(self.notes)
        said = re.findall(r"(?m)^\s*((?:message|error|expected|actual):.*)", output)
        message = "; ".join([self.name, *said[:3]]) if self.outcome is TestOutcome.FAILED else ""
        return TestResult(name, self.outcome, message=message, output=output)


def read_tap_file(path: Path) -> Results:
    """Raises `LoopXError` as `report_bytes` does."""
    data = report_bytes(path)
    if b"o\0k\0" in data:
        return Results(flaw=f"The report {path.name} is UTF-16 text. Have it written as UTF-8.")
    return read_tap(data.decode(errors="replace"))


def read_tap(text: str) -> Results:
    """Text with neither a version line nor a plan is not TAP, and gives no results."""
    lines = [line.rstrip() for line in _COLOUR.sub("", text.removeprefix("\ufeff")).split("\n")]
    text = "\n".join(lines)
    if not (re.search(r"(?m)^(TAP version \d+|1\.\.\d+)", text) and "ok" in text):
        return Results()
    points: list[_Point] = []
    planned: list[int] = []
    group, flaw, in_notes = "", "", False
    for line in lines:
        if in_notes and line.startswith(" "):
            in_notes = line.strip() != "..."
            points[-1].notes.append(line)
            continue
        in_notes = bool(points) and line.startswith(" ") and line.strip() == "---"
        if point := _POINT.fullmatch(line):
            points.append(_point(point, group))
        elif plan := _PLAN.fullmatch(line):
            planned.append(int(plan[1][:18]))
        elif line.startswith("Bail out!"):
            flaw = f"The runner gave up: {line[:200]}"
        elif comment := _GROUP.fullmatch(line):
            group = comment[1]
            if points and points[-1].outcome is TestOutcome.FAILED:
                points[-1].notes.append(line)
    count = sum(not point.depth for point in points)
    if not flaw and (not planned or sum(planned) != count):
        plan_said = f"{sum(planned):,} were planned" if planned else "there is no plan"
        flaw = f"The TAP report is cut short or added to: it has {count:,} tests, and {plan_said}."
    # tape and its kin number each assertion, under a comment that names the test.
    by_comment = bool(re.search(r"(?m)^# tests +\d+\n# pass +\d+", text)) or (
        not planned and "# Subtest" not in text and bool(points) and bool(points[0].group)
    )
    if by_comment:
        return Results([point.result(point.group or point.name) for point in points], flaw)
    return Results(_nested(points), flaw)


def _point(found: re.Match[str], group: str) -> _Point:
    indent, failed, number, rest = found.groups("")
    directive = _DIRECTIVE.search(rest)
    if not directive:
        outcome = TestOutcome.FAILED if failed else TestOutcome.PASSED
    elif directive[1].lower() == "skip":
        outcome = TestOutcome.SKIPPED
    else:
        outcome = TestOutcome.EXPECTED_FAILURE
    name = _TIME.sub("", rest[: directive.start()] if directive else rest).strip()
    return _Point(name or f"test {number}", outcome, len(indent), group)


def _nested(points: list[_Point]) -> list[TestResult]:
    """A subtest comes before its parent, and is indented."""
    tests: list[TestResult] = []
    parents: list[_Point] = []
    for point in reversed(points):
        parents = [*(parent for parent in parents if parent.depth < point.depth), point]
        tests.append(point.result(" > ".join(parent.name for parent in parents)))
    return tests[::-1]
