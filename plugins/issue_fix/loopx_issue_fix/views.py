"""Fixes as the owner sees them: in the terminal, the report, the board, metrics and health."""

from collections import Counter

from loopx_github.markup import code

from loopx_core import Card, Column, Health, HealthPacket, Metric, Section, State, should_run

from .account import impact_text, proof_text
from .fixes import Fix, FixState, all_fixes, find_fix

_TITLE = "Issue fixes"
_SHOWN = 50


def standing(state: State, fix: Fix) -> str:
    """Where the fix stands, and what moves it on."""
    url, resume = fix.pull.url if fix.pull else "", f"Go on with: loopx fix resume {fix.id}"
    if error := last_error(state, fix):
        return f"{error} {resume}"
    match fix.state:
        case FixState.REPRODUCING | FixState.FIXING:
            decision = should_run(state, fix.goal)
            return f"{decision['reason']} {resume}" if decision["allowed"] else decision["reason"]
        case FixState.REVIEW:
            return f"It needs you: loopx gate approve {fix.gate}, then loopx fix resume {fix.id}"
        case FixState.APPROVED:
            return f"It is approved. {resume}"
        case FixState.COMMITTED:
            onward = f" {resume}" * bool(fix.repository)
            return f"Commit {fix.tip[:10]} is on the branch {fix.branch}.{onward}"
        case FixState.NOT_REPRODUCED:
            return (
                "No test shows the bug. Add to the report or change the check, and start it again."
            )
        case FixState.REJECTED:
            return f"It was turned down at gate {fix.gate}."
        case FixState.ROLLED_BACK if fix.tip:
            return f"Commit {fix.tip[:10]} on {fix.branch} reverts it. {url}".strip()
        case FixState.ROLLED_BACK:
            return f"The branch {fix.branch} was deleted."
    return url


def line(state: State, fix: Fix) -> str:
    return f"{fix.id}: {fix.state.label}. {standing(state, fix)}"


def last_error(state: State, fix: Fix) -> str:
    """Why the last try to move the fix on failed, if it is still in that state."""
    error = state.bookmark(f"error/{fix.id}")
    return str(error["message"]) if error and error["state"] == fix.state else ""


def details(fix: Fix) -> list[str]:
    """Paragraphs of Markdown: what was tried, or the proof and the impact."""
    if fix.state is FixState.NOT_REPRODUCED:
        return ["\n".join(["What was tried:", *(f"- {code(line)}" for line in fix.tried)])]
    return [proof_text(fix.candidate), impact_text(fix.candidate.impact)] if fix.candidate else []


def report(state: State) -> Section | None:
    own = find_fix(state, state.goal_id)
    fixes = [own] if own else [] if state.goal_id else all_fixes(state)[:_SHOWN]
    rows = [f"- {f.id}, {code(f.title)}: {f.state.label}. {standing(state, f)}" for f in fixes]
    text = "\n\n".join(["\n".join(rows), *(details(own) if own else ())])
    return Section(_TITLE, text, used=_keys(fixes)) if fixes else None


def board(state: State) -> Section:
    fixes = [fix for fix in all_fixes(state) if state.goal_id in (None, fix.goal)]
    columns, shown = [], []
    for column in FixState:
        if here := [fix for fix in fixes if fix.state is column]:
            asks = column is FixState.REVIEW
            cards = tuple(
                Card(f.id, f.title, standing(state, f), f.gate * asks) for f in here[:_SHOWN]
            )
            columns.append(Column(column.label.capitalize(), cards, len(here) - len(cards)))
            shown += here[:_SHOWN]
    return Section(_TITLE, used=_keys(shown), columns=tuple(columns))


def metrics(state: State) -> Section:
    counts = Counter(fix.state for fix in all_fixes(state))
    figures = (Metric("fixes", counts[s], "Fixes by state.", {"state": s}) for s in FixState)
    return Section(_TITLE, metrics=tuple(figures))


def health(state: State) -> HealthPacket:
    fixes = all_fixes(state)
    counts = Counter(fix.state for fix in fixes)
    figures = {each.value: counts[each] for each in FixState if counts[each]}
    for fix in fixes:
        if error := last_error(state, fix):
            advice = f"Mend that, then: loopx fix resume {fix.id}"
            return HealthPacket(Health.FAILING, f"{fix.id}: {error}", advice, figures)
    summary = ", ".join(f"{n} {FixState(name).label}" for name, n in figures.items())
    return HealthPacket(Health.OK, f"Fixes: {summary or 'none yet'}.", figures=figures)


def _keys(fixes: list[Fix]) -> tuple[str, ...]:
    return tuple(f"fix/{fix.id}" for fix in fixes)
