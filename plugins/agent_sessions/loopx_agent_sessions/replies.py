"""What an agent is told, by the MCP server and by the hooks."""

import time
from collections.abc import Iterator
from contextlib import suppress
from shlex import quote

from loopx_core import (
    Decision,
    GateState,
    Kernel,
    State,
    Todo,
    TodoStatus,
    Turn,
    brief_for,
    digest_of,
    headline,
    is_unmerged,
    should_run,
    write_atomically,
)

LIMIT = 8000
"""Characters. Claude Code shows a hook's text in full up to 10,000."""

_RULES = (
    "Work in this checkout. LoopX runs the check itself. "
    "Do not weaken the tests or their configuration. New tests are welcome."
)
_WITH_TOOLS = (
    "Call LoopX's tool `done` when the todo is finished. "
    "If you cannot finish it, or are told to stop, call `ask_owner` or `handoff`."
)
_ROWS = 5
_KEPT_SECONDS = 86400


def bounded(kernel: Kernel, text: str) -> str:
    """`text`, or if it is too long, its two ends and the name of a file that has all of it."""
    if len(text) <= LIMIT:
        return text
    path = kernel.state().data_dir / "replies" / f"{digest_of(text)[:16]}.md"
    write_atomically(path, text, durable=False)
    for other in path.parent.glob("*.md"):
        with suppress(FileNotFoundError):  # Another session may be tidying too.
            if other.stat().st_mtime < time.time() - _KEPT_SECONDS:
                other.unlink()
    gap = f"\n\n[Cut here. Read the whole text in {path}]\n\n"
    half = (LIMIT - len(gap)) // 2
    return text[:half] + gap + text[-half:]


def brief(kernel: Kernel, todo: Todo, how_to_report: str = _WITH_TOOLS) -> str:
    """The loop's own brief, with what an agent in the owner's checkout must know besides."""
    lines = [_RULES, *_not_in_checkout(kernel, todo), how_to_report]
    return brief_for(kernel, todo.id, how_to_report="\n".join(lines)).rstrip()


def _not_in_checkout(kernel: Kernel, todo: Todo) -> Iterator[str]:
    """`loopx run` works in a folder of its own."""
    state = kernel.state()
    goal = state.goal(todo.goal)
    if is_unmerged(state, goal):
        yield (
            f"Finished work on the branch {goal.branch} may be missing here. "
            f"If you need it, ask the owner to run: loopx goal merge {goal.id}"
        )
    turns = state.turns(todo=todo.id, limit=50) if todo.progress.work else []
    made = [turn for turn in turns if turn.commit == todo.progress.work]
    if made and made[-1].provider:
        patch = kernel.turn_folder(made[-1].id) / "diff.patch"
        if patch.exists():
            yield f"Earlier work on this todo is not here. Get it: git apply {quote(str(patch))}"


def assignment(kernel: Kernel, todo: Todo) -> str:
    """The brief of a todo that the agent holds."""
    return f"You hold {todo.id}.\n\n{brief(kernel, todo)}"


def outlook(kernel: Kernel, goal: str | None) -> str:
    """For an agent that holds nothing: the brief of the next todo, or why there is none."""
    decision = should_run(kernel.state(), goal)
    if (todo := decision["task_id"]) is None:
        return what_next(kernel.state(), goal)
    text = brief(kernel, kernel.state().todo(todo))
    return f"LoopX has {todo} next. Call its tool `claim` before you work on it.\n\n{text}"


def what_next(state: State, goal: str | None) -> str:
    decision = should_run(state, goal)
    if decision["decision"] is Decision.RUN:
        return f"{decision['reason']}\nCall `claim` to take it."
    if decision["decision"] is Decision.FINISH:
        found = state.goal(goal)
        if not state.count(Todo, found.id):
            return f"LoopX has the goal {found.id}: {found.title}\nCall `claim` to work on it."
        return f"No todo is open. For the goal's final check: loopx run {decision['goal']}"
    return f"Nothing to claim in goal {decision['goal']}. {decision['reason']}"


def verdict(state: State, turn: Turn) -> str:
    """What came of handing in work, and what the agent should do now."""
    if turn.proof:
        return f"{turn.todo} is done ({turn.proof}). {turn.reason}\n{what_next(state, turn.goal)}"
    lines = [f"{turn.todo} is not done. {turn.reason}"]
    failed = [check for check in turn.checks if not check.passed]
    lines += [f"$ {check.command}\n{check.tail[-2000:]}".rstrip() for check in failed[-1:]]
    claim = state.todo(turn.todo).claim
    if claim and claim.token == turn.token:
        lines.append("You still hold it. Mend this, then call `done` again.")
    else:
        lines.append(f"You no longer hold it. {what_next(state, turn.goal)}")
    return "\n".join(lines)


def standing(state: State, goal_id: str) -> str:
    """A goal in a few lines, however many todos it has."""
    goal, tally = state.goal(goal_id), state.tally(goal_id)
    counts = ", ".join(f"{tally.status[s]:,} {s}" for s in TodoStatus if tally.status[s])
    lines = [
        f"Goal {goal.id} ({goal.state}): {goal.title}",
        f"Todos: {counts or 'none'}. Turns: {goal.round_spent.turns} "
        f"of {state.settings(goal.id).max_turns}.",
    ]
    for status in (TodoStatus.CLAIMED, TodoStatus.READY):
        for todo in state.todos(goal.id, status=status, limit=_ROWS):
            label = f"held by {todo.claim.holder}" if todo.claim else status
            lines.append(f"- {todo.id} ({label}): {headline(todo.title)}")
    for gate in state.gates(goal.id, state=GateState.OPEN, limit=_ROWS):
        lines.append(f"- Gate {gate.id} waits for the owner: {headline(gate.question)}")
    return "\n".join(lines)
