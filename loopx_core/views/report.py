"""The report that the owner reads in the morning. All of it is public, and so redacted."""

from collections import defaultdict
from collections.abc import Iterator

from attrs import frozen

from loopx_core.kernel.handle import Kernel
from loopx_core.kernel.packets import Section, Surface
from loopx_core.kernel.view import State
from loopx_core.state.findings import Finding
from loopx_core.state.quota import Spend
from loopx_core.state.values import (
    FileChange,
    Gate,
    GateState,
    Goal,
    GoalState,
    Proof,
    Todo,
    TodoState,
    TodoStatus,
    Turn,
    headline,
)
from loopx_core.views.status import GoalStatus, goal_status

_GOALS = 50
_TODOS = 500
_FINDINGS = 10
_MEANINGS = {
    Proof.PROVEN: "the check failed without the work and passes with it",
    Proof.CHECKED: "the check passes, but does not prove the work",
    Proof.CLAIMED: "no passing check covers it",
}


@frozen(kw_only=True)
class TodoReport:
    """`files`, `protected` and `findings` are the latest turn's: for a done todo, what landed.

    `attempted` are protected files that an earlier turn had changed.
    """

    id: str
    title: str
    state: TodoState
    status: TodoStatus
    label: str
    proof: Proof | None
    summary: str
    reason: str
    spent: Spend
    commit: str
    files: tuple[FileChange, ...]
    files_changed: int
    added: int
    removed: int
    protected: tuple[str, ...]
    attempted: tuple[str, ...]
    findings: tuple[Finding, ...] = ()


@frozen(kw_only=True)
class GoalReport:
    """`more_todos` counts those past the first 500. `gates` are the open ones."""

    status: GoalStatus
    check: str
    todos: tuple[TodoReport, ...]
    more_todos: int
    gates: tuple[Gate, ...]
    sections: tuple[Section, ...]


@frozen
class Report:
    """The goals of the project that is named `project`, as they stood `at` one time.

    `more_goals` counts those that were left out. `spent` covers them too, and archived ones.
    """

    project: str
    at: float
    goals: tuple[GoalReport, ...]
    more_goals: int
    spent: Spend


def report(kernel: Kernel, goal: str | None = None) -> Report:
    """One goal's report, or that of the latest 50 that are not archived."""
    state = kernel.state(public=True)
    every = [state.goal(goal)] if goal else state.goals(newest=True)
    wanted = [each for each in every if goal or each.state is not GoalState.ARCHIVED]
    shown = tuple(_goal(kernel, state, each) for each in wanted[:_GOALS])
    spent = Spend.of(each.spent for each in every)
    return Report(state.project.name, state.now, shown, len(wanted) - len(shown), spent)


def _goal(kernel: Kernel, state: State, goal: Goal) -> GoalReport:
    turns = defaultdict(list)
    for turn in state.turns(goal.id, running=False):
        turns[turn.todo].append(turn)
    # In a long list, the todos that were worked on matter most.
    todos = {id: state.todo(id) for id in list(turns)[:_TODOS]}
    for todo in state.todos(goal.id, limit=_TODOS):
        if len(todos) < _TODOS:
            todos.setdefault(todo.id, todo)
    ordered = sorted(todos.values(), key=lambda todo: todo.position)
    return GoalReport(
        status=goal_status(state, goal.id),
        check=state.settings(goal.id).check,
        todos=tuple(_todo(todo, turns[todo.id]) for todo in ordered),
        more_todos=state.count(Todo, goal.id) - len(todos),
        gates=tuple(state.gates(goal.id, state=GateState.OPEN, limit=_TODOS)),
        sections=tuple(kernel.project(Surface.REPORT, goal.id, public=True)),
    )


def _todo(todo: Todo, turns: list[Turn]) -> TodoReport:
    blank = Turn(id="", goal=todo.goal, todo=todo.id, agent="", token="", started_at=0)
    last = next((turn for turn in turns if turn.commit), blank)
    touched = dict.fromkeys(path for turn in turns for path in turn.protected)
    reason = turns[0].reason if turns else ""
    if turns and turns[0].proof and not todo.proof:
        reason = "It was done, and was then taken back. A merge does not bring that work."
    # A commit is made anew when the work before it is taken out, or the goal moves.
    commit = todo.progress.work if todo.proof else ""
    return TodoReport(
        id=todo.id,
        title=todo.title,
        state=todo.state,
        status=todo.status,
        label=todo.label,
        proof=todo.proof,
        summary=todo.progress.handoff.summary,
        reason=reason,
        spent=Spend.of(turn.spend for turn in turns),
        commit=(commit or last.commit) if last.files_changed else "",
        files=last.files,
        files_changed=last.files_changed,
        added=last.added,
        removed=last.removed,
        protected=last.protected,
        findings=last.findings,
        attempted=tuple(path for path in touched if path not in last.protected),
    )


def report_text(report: Report) -> str:
    """The report as Markdown that reads well in a terminal."""
    if not report.goals:
        return "There is no goal to report on."
    proofs = {p for g in report.goals for p in (g.status.proof, *(todo.label for todo in g.todos))}
    legend = "\n".join(f"{proof}: {text}" for proof, text in _MEANINGS.items() if proof in proofs)
    parts = ["\n".join(_goal_lines(goal)) for goal in report.goals]
    if report.more_goals:
        parts.append(f"… and {report.more_goals:,} older goals. See: loopx goal list --all")
    if len(report.goals) > 1:
        parts.append(f"Spent in all: {report.spent}")
    return "\n\n".join(filter(None, [*parts, legend]))


def _goal_lines(goal: GoalReport) -> Iterator[str]:
    status = goal.status
    yield from (f"# {status.id}: {status.title}", "", status.reason)
    yield f"Check: {goal.check or 'none'}"
    yield f"Spent: {status.spent}"
    if status.unmerged and not goal.gates:
        yield f"The work is on {status.branch}."
        yield f"Read it: loopx goal diff {status.id}    Merge it: loopx goal merge {status.id}"
    if goal.gates:
        yield "\n## Open questions\n"
        yield from (f"- {gate.id}: {headline(gate.question, 200)}" for gate in goal.gates)
    if goal.todos:
        yield f"\n## {status.progress}\n"
        yield from (line for todo in goal.todos for line in _todo_lines(todo))
        if goal.more_todos:
            yield f"- … and {goal.more_todos:,} more"
    if protected := _protected_lines(goal.todos):
        yield from ("\n## Changes to tests and other protected files\n", *protected)
    for section in goal.sections:
        if section.text:
            yield from (f"\n## {section.title}\n", section.text)


def _protected_lines(todos: tuple[TodoReport, ...]) -> list[str]:
    changers = defaultdict[tuple[str, str], list[str]](list)
    for todo in todos:
        for path in todo.protected:
            changers[path, "landed" if todo.proof else "has not landed"].append(todo.id)
        for path in todo.attempted:
            changers[path, "changed and put back"].append(todo.id)
    return [f"- {path} ({', '.join(ids)}, {fate})" for (path, fate), ids in changers.items()]


def _todo_lines(todo: TodoReport) -> Iterator[str]:
    yield f"- {todo.id} [{todo.label}] {headline(todo.title)}"
    files = "1 file" if todo.files_changed == 1 else f"{todo.files_changed} files"
    names = ", ".join(file.path for file in todo.files[:4]) + (", …" if todo.files[4:] else "")
    findings = todo.findings[:_FINDINGS]
    is_explained = todo.proof is Proof.PROVEN or any(f.message in todo.reason for f in findings)
    details = [
        f"{files}, +{todo.added} -{todo.removed}: {names}" if todo.files_changed else "",
        str(todo.spent) if todo.spent.turns else "",
        f"The agent says: {headline(todo.summary, 200)}" if todo.summary else "",
        "" if is_explained else headline(todo.reason, 200),
    ]
    details += [f"{each.weight.capitalize()}: {each}" for each in findings]
    if len(todo.findings) > _FINDINGS:
        details.append(f"… and {len(todo.findings) - _FINDINGS} more findings")
    yield from (f"  {line}" for line in details if line)
