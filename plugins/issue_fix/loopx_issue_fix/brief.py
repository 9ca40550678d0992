"""What the agent is told about a report."""

from collections.abc import Iterator

from loopx_github import UNTRUSTED, feedback_section
from loopx_github.markup import code, fenced, quoted, some

from loopx_core import Section, State, commit_at, digest_of

from .fixes import Fix
from .memory import lesson, past_fixes
from .place.context import Context, gather_context
from .reports import REPORTS, Report
from .tidying import tidy


def sections(state: State, fix: Fix) -> Iterator[Section]:
    if feedback := feedback_section(state):
        yield feedback
    if not (report := REPORTS.get(state, fix.id)):
        return
    if fix.reproduction and fix.reproduction.tests and state.todo_id != fix.reproducing:
        yield Section("The frozen tests", some(fix.reproduction.tests))
    text = tidy(report.text)
    context = _context(state, fix, report, text)
    # What does not fit in the brief goes to a file, so the short parts come before the report.
    if context and context.leads:
        lines = [f"- {lead.line}" for lead in context.leads[:5]]
        if context.tests:
            lines.append(f"The nearest tests: {some(context.tests)}")
        yield Section("Files that the report points to", "\n".join(lines))
    if report.corrections:
        latest = "\n\n".join(map(quoted, reversed(report.corrections)))
        yield Section(
            "Later comments that correct the report, the latest first", UNTRUSTED + latest
        )
    if fix.changelog and state.todo_id != fix.reproducing:
        habit = f"Fixes here add an entry to {code(fix.changelog.place)}. One of the latest:"
        yield Section("The changelog", f"{habit}\n{fenced(fix.changelog.example)}")
    if past := past_fixes(state, fix):
        lessons = quoted("\n".join(f"{each.id}: {lesson(each)}" for each in past))
        yield Section("Past fixes like this one", lessons, tuple(f"fix/{p.id}" for p in past))
    yield Section("The bug report", UNTRUSTED + quoted(text), (f"report/{fix.id}",))
    if context:
        yield Section("Repository context", context.render())


def _context(state: State, fix: Fix, report: Report, text: str) -> Context | None:
    repo = state.root
    if not repo or not (commit := commit_at(repo, state.goal(fix.goal).base or "HEAD")):
        return None
    folder = state.data_dir / state.project.id / f"index-{digest_of(str(repo))[:8]}"
    lead = "\n".join(said[:500] for said in report.corrections)
    if "`" not in lead:  # A correction that names code takes the title's place.
        lead = f"{report.title}\n{lead}"
    if seen := fix.reproduction:
        return gather_context(repo, commit, folder, lead, f"{seen.tail}\n{text}", seen.executed)
    return gather_context(repo, commit, folder, lead, text)
