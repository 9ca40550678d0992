"""A verdict for a terminal, a comment, GitHub's annotations and code scanning.

The change chooses its file names and what its tests print, so all of that must stay text.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from urllib.parse import quote

from loopx_core.kernel.decision import ExitCode
from loopx_core.loop.prove.outcome import ChangeVerdict, JudgedChange, Outcome, id_of
from loopx_core.state.convert import JSON
from loopx_core.state.findings import Finding, Weight
from loopx_core.state.results import RollCall, TestResult
from loopx_core.state.values import Tried

_ROWS = 20
_LONGEST_COMMENT = 60_000  # GitHub takes 65,536 characters.
_HEADLINES = {
    ChangeVerdict.FAILED: "The check fails",
    ChangeVerdict.OBJECTION: "An objection needs a person",
    ChangeVerdict.CLAIMED: "Claimed",
    ChangeVerdict.CHECKED: "Checked, not proven",
    ChangeVerdict.PROVEN: "Proven",
}
_LEVELS = {Weight.OBJECTION: "error", Weight.DOUBT: "warning", Weight.NOTE: "note"}


def _lists(change: JudgedChange) -> Iterator[tuple[str, list[str]]]:
    """A heading for each list of tests that is not empty, and its rows."""
    roll = change.judgement.tests or RollCall()
    for title, tests in {
        "Red to green": roll.fixed,
        "Broken": roll.broken,
        "Failing, as on the base": roll.still_failing,
        "Vanished": roll.vanished,
        "Flaky": roll.flaky,
    }.items():
        rows = [test.name + (_cause(test) if title == "Broken" else "") for test in tests[:_ROWS]]
        if len(tests) > _ROWS:
            rows.append(f"… and {len(tests) - _ROWS:,} more")
        if rows:
            yield f"{title} ({len(tests):,})", rows


def _cause(test: TestResult) -> str:
    return f": {_line(test.message)[:200]}" if test.message else ""


def _line(text: str) -> str:
    """Text on one line, so that no part of it can pose as a line of the report."""
    return " ".join(text.split())


def _reason(change: JudgedChange) -> str:
    """With findings, the judge's reason repeats them."""
    if change.verdict is ChangeVerdict.OBJECTION:
        return "The check passes, but see the findings."
    return _line(change.judgement.reason)


def _output(change: JudgedChange) -> str:
    """The end of what a failing check printed, where no test tells the cause."""
    roll = change.judgement.tests
    if change.verdict is not ChangeVerdict.FAILED or (roll and (roll.broken or roll.still_failing)):
        return ""
    failed = (run for run in change.judgement.checks if run.on == Tried.WORK and not run.passed)
    return "\n".join(next((run.tail for run in failed), "").strip().splitlines()[-_ROWS:])


def _next_step(outcome: Outcome) -> str:
    if outcome.exit_code is ExitCode.NEEDS_OWNER:
        objections = (f for change in outcome.changes for f in change.judgement.objections)
        ids = ",".join(dict.fromkeys(map(id_of, objections)))
        return f"If the change is right as it is, a maintainer can accept it: --accept {ids}"
    rolls = [
        change.judgement.tests
        for change in outcome.changes
        if change.verdict is ChangeVerdict.FAILED
    ]
    if rolls and all(roll and roll.still_failing and not roll.broken for roll in rolls):
        return "Those tests fail on the base too. To let them: --allow-failing"
    if outcome.exit_code is ExitCode.ERROR and outcome.verdict is not ChangeVerdict.FAILED:
        return "A proof is required: add a test that fails without the change."
    return ""


def _span(change: JudgedChange) -> str:
    return f"{change.base[:10]}..{change.head[:10] or 'your files'}"


def text(outcome: Outcome) -> str:
    parts = []
    for change in outcome.changes:
        lines = [f"{_HEADLINES[change.verdict]}: {_line(change.title)} ({_span(change)})"]
        lines.append(f"  {_reason(change)}")
        for heading, rows in _lists(change):
            lines += ["", f"  {heading}", *(f"    {_line(row)}" for row in rows)]
        if findings := change.judgement.findings[: _ROWS * 5]:
            lines += ["", f"  Findings ({len(change.judgement.findings):,})"]
            lines += [f"    {each.weight}: {_line(_placed(each))}" for each in findings]
        if output := _output(change):
            lines += ["", "  The check's output", *(f"    | {row}" for row in output.split("\n"))]
        parts.append("\n".join(lines))
    # A CI system would take these for commands of its own, in the middle of a line too.
    return "\n\n".join(filter(None, [*parts, _next_step(outcome)])).replace("##[", "## [")


def _placed(finding: Finding) -> str:
    is_named = not finding.path and finding.test in finding.message
    return finding.message if is_named else str(finding)


def markdown(outcome: Outcome) -> str:
    parts = [f"## LoopX: {_HEADLINES[outcome.verdict]}"]
    for change in outcome.changes:
        if len(outcome.changes) > 1:
            parts.append(f"### {_HEADLINES[change.verdict]}: {_code(change.title)}")
        parts.append(f"{_code(change.check)} on {_code(_span(change))}")
        parts.append(_fenced([_reason(change)]))
        findings = change.judgement.findings[: _ROWS * 2]
        parts.append("\n".join(f"- **{each.weight}** {_code(_placed(each))}" for each in findings))
        for heading, rows in _lists(change):
            parts += [f"**{heading}**", _fenced([_line(row) for row in rows])]
        if output := _output(change):
            parts += ["**The check's output**", _fenced(output.split("\n"))]
    step, kept, size = _next_step(outcome), [], 0
    for part in filter(None, parts):
        size += len(part) + 2
        if size + len(step) > _LONGEST_COMMENT:
            kept.append("The rest is left out.")
            break
        kept.append(part)
    return "\n\n".join(filter(None, [*kept, re.sub(r"--\S+( \S+)?$", r"`\g<0>`", step)]))


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str) -> str:
    """Only inside code does a forge leave links, mentions and issue numbers alone."""
    ticks = _ticks(text, 1)
    return f"{ticks} {_line(text)} {ticks}"


def _fenced(lines: Sequence[str]) -> str:
    ticks = _ticks("\n".join(lines), 3)
    return "\n".join([f"{ticks}text", *lines, ticks])


def _remarks(change: JudgedChange) -> list[Finding]:
    """The findings, with one more for each test that broke, or else for a check that fails."""
    judgement = change.judgement
    broken = [
        Finding("broken", f"{test.name} fails{_cause(test)}", path=test.file, digest=test.name)
        for test in (judgement.tests.broken if judgement.tests else ())
        if change.verdict is ChangeVerdict.FAILED
    ]
    failed = [Finding("check", judgement.reason)] if change.verdict is ChangeVerdict.FAILED else []
    return [*(broken or failed), *judgement.findings]


def github(outcome: Outcome) -> str:
    """Workflow commands, which GitHub Actions shows beside the lines of the change."""

    def command(level: str, message: str, **properties: object) -> str:
        given = (f"{name}={_escaped(str(v), ':,')}" for name, v in properties.items() if v)
        return f"::{level} {','.join(given)}::{_escaped(message)}"

    lines = [
        command(
            _LEVELS[each.weight].replace("note", "notice"),
            each.message if each.path else _placed(each),
            title=f"LoopX: {each.kind}",
            file=each.path,
            line=each.line,
        )
        for change in outcome.changes
        for each in _remarks(change)[: _ROWS * 5]
    ]
    summary = " ".join(filter(None, [_reason(outcome.changes[-1]), _next_step(outcome)]))
    level = "error" if outcome.exit_code else "notice"
    return "\n".join(
        [*lines, command(level, summary, title=f"LoopX: {_HEADLINES[outcome.verdict]}")]
    )


def _escaped(text: str, more: str = "") -> str:
    return re.sub(f"[%\r\n{more}]", lambda found: f"%{ord(found[0]):02X}", text)


def sarif(outcome: Outcome) -> str:
    """SARIF 2.1.0. Code scanning wants a file for each result, and else shows none of them."""
    remarks = [each for change in outcome.changes for each in _remarks(change)][:5000]
    kinds = sorted({each.kind for each in remarks})
    rules = [{"id": kind, "shortDescription": {"text": kind.replace("_", " ")}} for kind in kinds]
    run = {
        "tool": {"driver": {"name": "LoopX", "version": version("loopx-core"), "rules": rules}},
        "results": [_result(each) for each in remarks],
        "properties": {"verdict": outcome.verdict},
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _result(finding: Finding) -> JSON:
    message = finding.message if finding.path else _placed(finding)
    # In a message, square brackets make a link and braces a placeholder.
    message = re.sub(r"[{}]", r"\g<0>\g<0>", re.sub(r"[\\\[\]]", r"\\\g<0>", message))
    place: JSON = {
        "artifactLocation": {"uri": quote(finding.path or ".", errors="surrogateescape")}
    }
    place["region"] = {"startLine": finding.line or 1}
    return {
        "ruleId": finding.kind,
        "level": _LEVELS[finding.weight],
        "message": {"text": message},
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"loopx/v1": finding.digest or finding.kind},
    }


FORMATS: dict[str, Callable[[Outcome], str]] = {
    "text": text,
    "markdown": markdown,
    "github": github,
    "sarif": sarif,
}
