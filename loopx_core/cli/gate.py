"""`loopx gate`."""

import click

from loopx_core.cli.output import ROWS, Group, all_option, emit, json_option, open_kernel, table
from loopx_core.kernel.decision import should_run
from loopx_core.kernel.questions import ask_owner
from loopx_core.kernel.workers import is_served
from loopx_core.state.errors import NotFound
from loopx_core.state.operations import ResolveGate
from loopx_core.state.values import Gate, GateState, headline


@click.group(cls=Group)
def gate() -> None:
    """Answer the questions that wait for you.

    A gate is such a question. The todo or the goal that it is about waits for your answer.

    \b
    Example:
      loopx gate approve g1 -m "Yes, and keep the old name too"
    """


@gate.command()
@click.argument("question")
@click.option("--todo", metavar="ID", help="Hold only this todo.")
@click.option("--goal", metavar="GOAL", help="The goal to hold, if the project has several.")
@json_option
def add(question: str, todo: str | None, goal: str | None) -> None:
    """Ask the owner. The todo, or else the whole goal, waits for the answer.

    \b
    Example:
      loopx gate add "May we drop Python 3.9?" --todo t2
    """
    kernel = open_kernel()
    todo = todo and kernel.state().todo(todo).id
    found, is_new = ask_owner(kernel, question, goal=goal, todo=todo)
    known = f"Gate {found.id} asks that, and is {found.state}."
    emit(found, f"Opened gate {found.id}." if is_new else known)


@gate.command("list")
@click.option("--goal", metavar="GOAL", help="Only this goal's.")
@all_option
@json_option
def list_(goal: str | None, all: bool) -> None:
    """List the open gates. Answered ones, and archived goals', show with --all.

    \b
    Example:
      loopx gate list
    """
    state = open_kernel().state()
    goal = goal and state.goal(goal).id
    gates, total = (state.gates(goal), 0) if all else state.waiting_gates(goal, limit=ROWS)
    rows = [
        (
            g.id,
            "withdrawn" if g.withdrawn else g.state,
            g.todo or g.goal or "",
            headline(g.question, 100),
        )
        for g in gates
    ]
    emit(gates, table(rows) or "No open gates.", more=total - len(gates))


@gate.command()
@click.argument("id", required=False)
@json_option
def show(id: str | None) -> None:
    """Show a gate with all that you need to answer it.

    With no ID, it is the oldest open one.

    \b
    Example:
      loopx gate show g1
    """
    state = open_kernel().state()
    if not (found := [state.gate(id)] if id else state.waiting_gates(limit=1)[0]):
        raise NotFound("No gate is open. See: loopx gate list --all")
    emit(found[0], described(found[0]))


def described(found: Gate) -> str:
    parts = [f"{found.id}: {found.question}"]
    parts += [
        f"--- {each.name} ---\n{each.text.rstrip()}" for each in found.attachments if each.text
    ]
    if found.state is GateState.OPEN:
        choices = (("approve", found.on_approve), ("reject", found.on_reject))
        parts.append(table((f"loopx gate {verb} {found.id}", text) for verb, text in choices))
    else:
        fate = "withdrawn" if found.withdrawn else f"{found.state} by {found.resolved_by}"
        parts.append(f"It was {fate}. {found.answer}".strip())
    return "\n\n".join(parts)


def _answer_command(name: str, text: str) -> None:
    @gate.command(name, help=f'{text}\n\n\b\nExample:\n  loopx gate {name} g1 -m "Because …"')
    @click.argument("id")
    @click.option("-m", "--message", default="", help="Your answer. It reaches the next brief.")
    @json_option
    def command(id: str, message: str) -> None:
        kernel = open_kernel()
        kernel.apply_transition(ResolveGate(id, approve=name == "approve", answer=message))
        state = kernel.state()
        found = state.gate(id)
        effect = found.on_approve if name == "approve" else found.on_reject
        text = f"Gate {id} is {found.state}. {effect}"
        if found.goal and should_run(state, found.goal)["allowed"] and not is_served(kernel):
            text += f"\nGo on: loopx run {found.goal}"
        emit(found, text)


_answer_command("approve", "Say yes to a gate.")
_answer_command("reject", "Say no to a gate.")
