"""Fixes as the owner sees them: in the terminal, the report, the board, metrics and health."""

from collections import Counter

from loopx_github.markup import code, quoted

from loopx_core import (
    Card,
    Column,
    Health,
    HealthPacket,
    Metric,
    Section,
    State,
    local_time,
    should_run,
)

from .account import impact_text, proof_text
from .batches import Batch, members, spent
from .fixes import FOR_THE_OWNER, Fix, FixState, all_fixes, find_fix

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
            onward = f" {resume}" if fix.repository else ""
            return f"Commit {fix.tip[:10]} is on the branch {fix.branch}.{onward}"
        case FixState.NOT_REPRODUCED:
            return _unreproduced(fix)
        case FixState.REJECTED:
            return f"It was turned down at gate {fix.gate}."
        case FixState.ROLLED_BACK if fix.tip:
            return f"Commit {fix.tip[:10]} on {fix.branch} reverts it. {url}".strip()
        case FixState.ROLLED_BACK:
            return f"The branch {fix.branch} was deleted."
    return url


def _unreproduced(fix: Fix) -> str:
    again = f"To try again, change the report or the check, or: loopx goal resume {fix.id}"
    if not fix.reply:
        return f"No test shows the bug. {again}"
    why = "It seems to be fixed already." if fix.reply.fixed_already else "No test shows the bug."
    if fix.reply.url:
        return f"{why} The reply is at {fix.reply.url}"
    return f"{why} A reply is drafted: loopx fix reply {fix.id}. {again}"


def line(state: State, fix: Fix) -> str:
    return f"{fix.id}: {fix.state.label}. {standing(state, fix)}"


def last_error(state: State, fix: Fix) -> str:
    """Why the last try to move the fix on failed, if it is still in that state."""
    error = state.bookmark(f"error/{fix.id}")
    return str(error["message"]) if error and error["state"] == fix.state else ""


def details(fix: Fix) -> list[str]:
    """Paragraphs of Markdown: what was tried, or the proof and the impact."""
    if fix.state is FixState.NOT_REPRODUCED:
        tried = "\n".join(["What was tried:", *(f"- {code(line)}" for line in fix.tried)])
        reply = [f"The reply:\n\n{quoted(fix.reply.text)}"] if fix.reply else []
        return [tried, *reply] if fix.tried else reply
    return [proof_text(fix.candidate), impact_text(fix.candidate.impact)] if fix.candidate else []


def summary(state: State, batch: Batch) -> str:
    """What became of a batch, with what needs the owner first."""
    fixes = members(state, batch)
    fixes.sort(key=lambda fix: (fix.state is not FixState.REVIEW, fix.state not in FOR_THE_OWNER))
    counts = Counter(fix.state for fix in fixes)
    budgets = ", ".join(f"{name} = {value}" for name, value in batch.budgets.items())
    since = local_time(batch.started_at)
    lines = [
        f"{batch.name}: {', '.join(f'{n} {each.label}' for each, n in counts.items())}.",
        f"Spent since {since}: {spent(state, batch)} ({budgets or 'no budget'}).",
    ]
    for fix in fixes:
        seen = fix.candidate
        quality = f" ({seen.proof}, {seen.impact.risk} risk)" if seen else ""
        lines += ["", f"- {fix.id}, {code(fix.title)}: {fix.state.label}{quality}."]
        lines.append(f"  {standing(state, fix)}")
    return "\n".join(lines)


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
                Card(f.id, f.title, standing(state, f), f.gate if asks else "")
                for f in here[:_SHOWN]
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
    for fix in fixes:
        if fix.followed and (kinds := state.bookmark(f"unread/{fix.id}")):
            blind = f"{fix.id}: the token may not read its {kinds}, so they make no todos."
            advice = "Let the token read Actions, commit statuses and pull requests."
            return HealthPacket(Health.WARNING, blind, advice, figures)
    summary = ", ".join(f"{n} {FixState(name).label}" for name, n in figures.items())
    return HealthPacket(Health.OK, f"Fixes: {summary or 'none yet'}.", figures=figures)


def _keys(fixes: list[Fix]) -> tuple[str, ...]:
    return tuple(f"fix/{fix.id}" for fix in fixes)
