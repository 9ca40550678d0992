"""The gates that the loop opens. Each says what approving and rejecting will do."""

from collections.abc import Mapping, Sequence
from typing import Self

from attrs import evolve, frozen

from loopx_core.kernel.questions import question_key
from loopx_core.kernel.transaction import Transaction
from loopx_core.kernel.view import State
from loopx_core.loop.judge.findings import summary
from loopx_core.state.chain import digest_of
from loopx_core.state.errors import Refused
from loopx_core.state.findings import Finding
from loopx_core.state.operations import OpenGate
from loopx_core.state.redaction import clipped
from loopx_core.state.rules.todos import proposed
from loopx_core.state.values import (
    FAILING_TESTS,
    OBJECTIONS,
    PLAN,
    SETUP,
    STALL,
    TEST_EDITS,
    Attachment,
    Blocks,
    GateState,
    Goal,
    Todo,
    TodoProposal,
    Turn,
    headline,
)
from loopx_core.state.wording import some_of
from loopx_core.system.repository import Blob, Change, Repository

DIFF_LIMIT = 256 * 1024
# Gates are public, and go to sinks.
_NOT_FOR_A_DIFF = ("credential", "large_file")


@frozen
class Objections:
    """The objections to some work, with the diff of the files that they name.

    `files` are the work's versions of the protected files among those. `declared` is the reason
    that the agent gave up front for editing tests.
    """

    findings: tuple[Finding, ...]
    diff: str
    files: Mapping[str, Blob | None]
    declared: str = ""

    @property
    def need_no_second_try(self) -> bool:
        """Whether the agent has had its say already, so that only the owner can go on."""
        kinds = {finding.kind for finding in self.findings}
        return kinds == {FAILING_TESTS} or (kinds == {TEST_EDITS} and bool(self.declared))

    @classmethod
    def to(
        cls, repository: Repository, since: str, work: str, findings: tuple[Finding, ...]
    ) -> Self:
        paths = list(dict.fromkeys(finding.path for finding in findings if finding.path))
        changes: dict[str, Change] = {c.path: c for c in repository.changes(since, work)}
        edited = (finding.path for finding in findings if finding.kind == TEST_EDITS)
        files = {path: changes[path].new for path in edited if path in changes}
        unfit = {finding.path for finding in findings if finding.kind in _NOT_FOR_A_DIFF}
        shown = [path for path in paths if path not in unfit]
        has_diff = shown or not any(finding.kind in _NOT_FOR_A_DIFF for finding in findings)
        diff = repository.patch(since, work, DIFF_LIMIT, shown) if has_diff else ""
        return cls(findings, diff, files)


def from_agent(todo: Todo, question: str) -> OpenGate:
    key = question_key(todo.id, question)
    return OpenGate(clipped(question, 20_000), todo=todo.id, key=key)


def stalled(todo: Todo, turn: Turn, why: str) -> OpenGate:
    notes = [Attachment("Last turn", f"{turn.reason}\n{turn.summary}".strip())]
    notes += [
        Attachment(f"The check on {run.on}", run.tail) for run in turn.checks if not run.passed
    ][:1]
    return OpenGate(
        f"Todo {todo.id} ({headline(todo.title, 50)}) is stuck: {why}. Try again?",
        kind=STALL,
        todo=todo.id,
        attachments=tuple(notes),
        key=f"stall/{todo.id}",
        digest=turn.id,
        on_approve="It gets more turns, with your answer in the next brief.",
        on_reject="The todo is cancelled. Its work so far is kept, and does not land.",
    )


def cannot_run(state: State, goal: str, cause: str) -> list[OpenGate]:
    """Nothing, if the owner has yet to answer the last such gate."""
    last = state.gate_for(key := f"setup/{goal}")
    gate = OpenGate(
        f"No turn can run: {cause}",
        kind=SETUP,
        goal=goal,
        key=key,
        digest=last.id if last else "",
        on_approve="LoopX tries again, in case the cause is mended.",
        on_reject="The goal stops.",
    )
    return [] if last and last.state is GateState.OPEN else [gate]


def about_objections(
    goal: Goal, todo: str | None, objections: Objections, *, deferred: bool
) -> OpenGate:
    """One gate for all of them. A `deferred` one is about work that has landed."""
    findings = objections.findings
    only_tests = all(finding.kind == TEST_EDITS for finding in findings)
    digests = sorted({finding.digest for finding in findings})
    subject = digest_of(repr(digests))
    attachments = [Attachment("The edits", objections.diff, "diff")] if objections.diff else []
    if objections.declared:
        attachments.append(Attachment("The agent's reason", clipped(objections.declared, 2000)))
    if not only_tests or any(finding.test for finding in findings):
        attachments.append(Attachment("The objections", "\n".join(map(_listed, findings[:200]))))
    details = [finding for finding in findings if finding.detail][:5]
    attachments += [Attachment(_detail_name(finding), finding.detail) for finding in details]
    paths = ", ".join(list(objections.files)[:5])
    repair = TodoProposal(
        title=f"Restore {paths}, and make the check pass with them"
        if only_tests
        else "Put right what the owner refused",
        detail=f"The owner refused this: {summary(findings)} {advice(findings)}".strip(),
        priority=0,
    )
    gate = OpenGate(
        _about_edits(findings, paths)
        if only_tests
        else f"{summary(findings, 3)} Accept the work all the same?",
        kind=TEST_EDITS if only_tests else OBJECTIONS,
        goal=goal.id,
        todo=todo,
        blocks=Blocks.FINISH if deferred else Blocks.TODO,
        attachments=tuple(attachments),
        key=f"tests/{todo or goal.id}/{subject[:16]}",
        digest=subject,
        on_approve="These exact edits are accepted, and the work stands.",
        on_reject="The agent must make the old tests pass."
        if only_tests
        else "The agent must do without them.",
        add_if_rejected=(repair,) if deferred else (),
        data={"trusted": goal.trusted, "files": objections.files, "findings": digests},
    )
    if any(finding.kind != FAILING_TESTS for finding in findings):
        return gate
    names = some_of((finding.test for finding in findings), 5)
    return evolve(
        gate,
        question=f"All that fails has failed since the goal began: {names}. May it go on so?",
        kind=FAILING_TESTS,
        on_approve="These tests may go on failing. All others must pass.",
        on_reject="The agent must make them pass.",
    )


def _about_edits(findings: Sequence[Finding], paths: str) -> str:
    if all(finding.test for finding in findings):
        return f"{summary(findings, 3)} Accept the agent's edits to {paths}?"
    return f"The check passes only with the agent's edits to {paths}. Accept them?"


def _listed(finding: Finding) -> str:
    return f"- {finding} ({finding.verifier})"


def _detail_name(finding: Finding) -> str:
    if finding.kind == TEST_EDITS:
        return "The check without them"
    return finding.place or finding.kind


def advice(findings: Sequence[Finding]) -> str:
    """What the verifiers tell the agent to do instead."""
    return " ".join(list(dict.fromkeys(each.advice for each in findings if each.advice))[:5])


def plan_key(goal: str) -> str:
    return f"plan/{goal}"


class _Rehearsed(Exception):
    """Undoes a trial."""


def plan_gate(transaction: Transaction, goal: str, proposals: tuple[TodoProposal, ...]) -> OpenGate:
    """The gate for some proposals. Refuses them now if approving could not add them."""
    if not proposals:
        raise Refused('A plan needs at least one item in "todos".')
    try:
        with transaction.attempt():
            transaction.apply(proposed(transaction.state, goal, proposals))
            raise _Rehearsed
    except _Rehearsed:
        pass
    return OpenGate(
        f"Add these {len(proposals)} todos, and run their checks?",
        kind=PLAN,
        goal=goal,
        blocks=Blocks.GOAL,
        attachments=(Attachment("Plan", "\n".join(map(_shown, proposals))),),
        key=plan_key(goal),
        digest=digest_of(repr(proposals)),
        on_approve="The todos are added. Their checks run as shown, besides the goal's own.",
        on_reject="Nothing is added, and your answer reaches the next brief.",
        add_if_approved=proposals,
    )


def _shown(todo: TodoProposal) -> str:
    fields = {"": todo.detail, "after: ": ", ".join(todo.after), "check: ": todo.check}
    lines = [f"{todo.id}: {todo.title}" if todo.id else todo.title]
    lines += [f"{label}{text}" for label, text in fields.items() if text]
    return "- " + "\n".join(lines).replace("\n", "\n    ")
