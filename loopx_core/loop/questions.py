"""The gates that the loop opens. Each says what approving and rejecting will do."""

from loopx_core.kernel.asking import question_key
from loopx_core.kernel.view import State
from loopx_core.loop.proof import TEST_EDITS, Weakening
from loopx_core.state.operations import OpenGate
from loopx_core.state.redaction import clipped
from loopx_core.state.values import (
    SETUP,
    STALL,
    Attachment,
    Blocks,
    GateState,
    Goal,
    Todo,
    TodoProposal,
    Turn,
    headline,
)


def from_agent(todo: Todo, question: str) -> OpenGate:
    key = question_key(todo.id, question)
    return OpenGate(clipped(question, 20_000), todo=todo.id, key=key)


def stalled(todo: Todo, turn: Turn, why: str) -> OpenGate:
    notes = [Attachment("Last turn", f"{turn.reason}\n{turn.summary}".strip())]
    notes += [
        Attachment(f"The check on {run.on}", run.tail) for run in turn.checks if not run.passed
    ][:1]
    return OpenGate(
        f"Todo {todo.id} ({headline(todo.title, 50)}) is parked: {why}. Try again?",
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


def about_tests(goal: Goal, todo: Todo, edits: Weakening, *, deferred: bool) -> OpenGate:
    paths = ", ".join(edits.paths[:5])
    repair = TodoProposal(
        title=f"Restore {paths}, and make the check pass with them",
        detail=f"The owner refused the edits. Commit {edits.since} has the right versions.",
        priority=0,
    )
    return OpenGate(
        f"The check passes only with the agent's edits to {paths}. Accept them?",
        kind=TEST_EDITS,
        todo=todo.id,
        blocks=Blocks.FINISH if deferred else Blocks.TODO,
        attachments=(
            Attachment("The edits", edits.diff, "diff"),
            Attachment("The check without them", edits.run.tail),
        ),
        key=edits.key(todo.id),
        digest=edits.digest,
        on_approve="These exact edits are accepted, and the work stands.",
        on_reject="The agent must make the old tests pass.",
        add_if_rejected=(repair,) * deferred,
        data={"trusted": goal.trusted, "files": edits.files},
    )
