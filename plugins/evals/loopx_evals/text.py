"""Scores, comparisons and traces for a terminal."""

import textwrap
from collections.abc import Sequence

from loopx_core import ROWS, headline, local_time, table

from .comparison import Change, Comparison, Movement
from .results import CaseResult, Results
from .runs import Run
from .stages import Check
from .trace import facts, said

_CAUSE_LINES = 8


def percent(score: float | None) -> str:
    """Only a whole score shows as 100%."""
    if score is None:
        return "-"
    return f"{min(score, 0.99) if score < 1 else 1:.0%}"


def progress(case: CaseResult) -> str:
    return f"{'FAIL' if case.failures else 'pass'}  {case.id}"


def scores(results: Results) -> str:
    total = len(results.cases)
    title = f"{results.suite} v{results.version} on {results.subject}"
    lines = [f"{title}: {total - len(results.failed)} of {total} cases pass.", ""]
    if results.partial:
        lines.insert(1, "Partial: the suite's other cases were not run.")
    rows = [*results.scores.items(), ("overall", results.overall)]
    lines.append(textwrap.indent(table((name, percent(score)) for name, score in rows), "  "))
    for case in results.failed[:ROWS]:
        lines += ["", case.id, *_failures(case)]
    if len(results.failed) > ROWS:
        lines += ["", f"… and {len(results.failed) - ROWS:,} more. Show them with --json."]
    return "\n".join([*lines, "", *filter(None, [results.about.strip(), results.measures])])


def _failures(case: CaseResult) -> list[str]:
    if case.error:
        return [f"  did not run: {headline(' '.join(case.error.split()), 400)}"]
    lines = [f"  {stage}: {_check(check)}" for stage, check in case.failures]
    cause = case.cause.splitlines()
    return lines + [f"    {line}" for line in cause[:1] + cause[1:][-_CAUSE_LINES:]]


def _check(check: Check) -> str:
    return f"{check.name} (found: {headline(check.found, 160)})" if check.found else check.name


def comparison(compared: Comparison) -> str:
    rows = [(s.stage, percent(s.before), "→", percent(s.after)) for s in compared.stages]
    changes = [_change(change) for change in compared.changes[:ROWS]]
    if len(compared.changes) > ROWS:
        changes.append(f"… and {len(compared.changes) - ROWS:,} more. Show them with --json.")
    verdict = "Fell below the baseline." if compared.fell else "No fall below the baseline."
    parts = [
        textwrap.indent(table(rows), "  "),
        "\n".join(changes),
        "\n".join([*compared.notes, verdict]),
    ]
    return "\n\n".join(filter(None, parts))


def _change(change: Change) -> str:
    state = " (fails)" if change.movement is Movement.NEW and not change.check.passed else ""
    return f"{change.movement:<4}  {change.case}, {change.stage}: {change.check.name}{state}"


def runs(found: Sequence[Run]) -> str:
    return table(
        (
            run.id,
            local_time(run.created_at),
            f"{run.suite} v{run.version}",
            run.subject,
            percent(run.overall),
            f"{run.failed} of {run.passed + run.failed} fail",
            run.verdict,
        )
        for run in found
    )


def case(result: CaseResult) -> str:
    checks = [
        f"{'pass' if check.passed else 'FAIL'}  {each.stage}: {_check(check)}"
        for each in result.stages
        for check in each.checks
    ]
    parts = [("prompt", result.prompt), ("checks", "\n".join(checks)), ("error", result.error)]
    parts.append(("why it is not done", result.cause))
    if trace := result.trace:
        parts += [
            (use.name if use.ok else f"{use.name} (failed)", f"{use.input}\n→ {use.output}")
            for use in trace.tools or ()
        ]
        parts += [(f"{m.speaker} {m.place}".strip(), m.text) for m in said(trace)]
        parts += facts(trace)
    return "\n".join(f"{name}\n{textwrap.indent(text, '  ')}" for name, text in parts if text)
