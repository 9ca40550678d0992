"""A goal's work in words, for the body of its pull request."""

from loopx_core import GoalReport, Proof, TodoReport, TodoState, headline

from .markup import code, prose, some
from .template import Body
from .values import finding_line

_TODOS = 100
_MEANINGS = {
    Proof.PROVEN: "failed without this work, and passes with it",
    Proof.CHECKED: "passes with this work, and does not prove it",
    Proof.CLAIMED: "does not cover all of this work",
}


def body_of(goal: GoalReport, summary: str) -> Body:
    """`summary` is the owner's own Markdown. What an agent wrote stays text."""
    done = [todo for todo in goal.todos if todo.state is TodoState.DONE and todo.files_changed]
    lines = [_line(todo) for todo in done[:_TODOS]]
    if len(done) > _TODOS:
        lines.append(f"- … and {len(done) - _TODOS} more")
    return Body(
        summary="\n\n".join(filter(None, [summary.strip(), "\n".join(lines)])),
        proof=_proof(goal),
        more=_findings(done),
    )


def _line(todo: TodoReport) -> str:
    line = f"- {prose(headline(todo.title, 200))} ({todo.label})"
    if todo.summary:
        line += f"\n  The agent says: {prose(headline(todo.summary, 300))}"
    return line


def _proof(goal: GoalReport) -> str:
    if not (proof := goal.status.proof):
        return "The goal is not finished, so this work has passed no final check."
    if not goal.check:
        return "**Claimed.** The goal has no check."
    return f"**{proof.capitalize()}.** LoopX ran {code(goal.check)}, which {_MEANINGS[proof]}."


def _findings(done: list[TodoReport]) -> str:
    lines = [finding_line(finding) for todo in done for finding in todo.findings]
    lines += [f"- Protected files changed: {some(t.protected)}" for t in done if t.protected]
    if len(lines) > _TODOS:
        lines[_TODOS:] = [f"- … and {len(lines) - _TODOS} more"]
    return "## Findings\n\n" + "\n".join(lines) if lines else ""
