"""`loopx gate`."""

import click

from loopx_core.cli.output import ROWS, Group, all_option, emit, json_option, open_kernel, table
from loopx_core.kernel.decision import should_run
from loopx_core.kernel.view import State
from loopx_core.kernel.workers import is_served
from loopx_core.state.chain import digest_of
from loopx_core.state.errors import NotFound
from loopx_core.state.operations import OpenGate, Operation, ResolveGate
from loopx_core.state.values import Gate, GateState, Goal, Role, headline


@click.group(cls=Group)
def gate() -> None:
    """Answer the questions that wait for you.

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
    state = kernel.state()
    if kernel.actor.role is Role.AGENT and not (todo or goal):
        todo = state.turn(kernel.actor.name).todo
    goal = state.goal(goal).id if not todo and (goal or state.count(Goal)) else None
    key = f"question/{todo or goal or ''}/{digest_of(' '.join(question.casefold().split()))[:16]}"

    def ask(now: State) -> list[Operation]:
        """The owner may ask again what has been answered. An agent may not."""
        last = now.gate_for(key)
        again = last and last.state is not GateState.OPEN and now.actor.role is not Role.AGENT
        digest = last.id if last and again else last.digest if last else ""
        return (
            []
            if last and not again
            else [OpenGate(question, goal=goal, todo=todo, key=key, digest=digest)]
        )

    ids = kernel.apply_transition(ask).ids("gate.opened")
    found = state.gate_for(key)
    assert found is not None
    emit(
        found,
        f"Opened gate {found.id}." if ids else f"Gate {found.id} asks that, and is {found.state}.",
    )


@gate.command("list")
@click.option("--goal", metavar="GOAL", help="Only this goal's.")
@all_option
@json_option
def list_(goal: str | None, all: bool) -> None:
    """List the open gates. Answered ones show with --all.

    \b
    Example:
      loopx gate list
    """
    state, wanted = open_kernel().state(), None if all else GateState.OPEN
    goal = goal and state.goal(goal).id
    gates = state.gates(goal, state=wanted, limit=None if all else ROWS)
    rows = [
        (
            g.id,
            "withdrawn" if g.withdrawn else g.state,
            g.todo or g.goal or "",
            headline(g.question, 100),
        )
        for g in gates
    ]
    emit(gates, table(rows) or "No open gates.", more=state.count(Gate, goal, wanted) - len(gates))


@gate.command()
@click.argument("id", required=False)
@json_option
def show(id: str | None) -> None:
    """Show a gate, or the oldest open one, with all that is needed to answer it.

    \b
    Example:
      loopx gate show g1
    """
    state = open_kernel().state()
    if not (found := [state.gate(id)] if id else state.gates(state=GateState.OPEN, limit=1)):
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
