"""`loopx log`."""

import json
import time
from contextlib import suppress

import click

from loopx_core.cli.output import (
    ROWS,
    all_option,
    emit,
    json_option,
    open_kernel,
    printable,
    table,
    wants_json,
)
from loopx_core.kernel.handle import Kernel
from loopx_core.state.convert import unstructure
from loopx_core.state.errors import NotFound
from loopx_core.state.redaction import redact
from loopx_core.state.values import Evidence, Role, Visibility, headline

# The books that the loop keeps between the events that a person looks for.
_ROUTINE = {
    "todo.linked",
    "todo.renewed",
    "todo.progressed",
    "turn.updated",
    "quota.reserved",
    "quota.charged",
}
_FILES = ("brief.md", "output.log", "check.log", "diff.patch")


@click.command()
@click.argument("goal", required=False)
@click.option("--turn", metavar="ID", help="Show one turn's brief, output, check and diff.")
@click.option("-f", "--follow", is_flag=True, help="Go on showing events, and what agents do.")
@all_option
@json_option
def log(goal: str | None, turn: str | None, follow: bool, all: bool) -> None:
    """Show what has happened, or what the agent is doing now.

    Each line is a piece of evidence, an entry in the project's history. The oldest comes first.

    \b
    Example:
      loopx log --follow
    """
    kernel = open_kernel()
    if turn:
        _show_turn(kernel, turn)
        return
    state = kernel.state()
    goal = goal and state.goal(goal).id
    head = state.head()[0]
    found = state.evidence(goal=goal, before=head + 1, newest=True, limit=None if all else ROWS * 4)
    shown = found if all else [each for each in found if _is_news(each)][:ROWS]
    if follow:
        with suppress(KeyboardInterrupt):
            _follow(kernel, goal, shown[9::-1], head)
        return
    earlier = "" if all or len(shown) < ROWS else "Earlier evidence shows with --all.\n"
    emit(shown[::-1], earlier + table(map(_row, reversed(shown))) or "No evidence yet.")


def _is_news(evidence: Evidence) -> bool:
    private_record = evidence.kind == "record.put" and evidence.visibility is Visibility.PRIVATE
    return evidence.kind not in _ROUTINE and not private_record


def _row(evidence: Evidence) -> tuple[str, ...]:
    at = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(evidence.at))
    summary = "(erased)" if evidence.erased else redact(headline(evidence.summary, 110))
    return (
        evidence.id,
        at,
        evidence.kind,
        evidence.subject.partition("/")[2] or evidence.todo or "",
        summary,
    )


def _show_turn(kernel: Kernel, id: str) -> None:
    state = kernel.state()
    turn = state.turn(f"turn-{id}" if id.isdecimal() else id)
    paths = [kernel.turn_folder(turn.id) / name for name in _FILES]
    if kernel.actor.role is Role.AGENT:
        raise NotFound("A turn's files are private to the owner.")
    parts = [
        f"--- {p.name} ---\n{p.read_text('utf-8', 'replace').rstrip()}" for p in paths if p.exists()
    ]
    heading = f"{turn.id} on {turn.todo}, by {turn.agent}: {turn.reason or 'running'}"
    emit(
        turn,
        "\n\n".join([heading, *(parts or ["Its files have expired, or are on another machine."])]),
    )


def _follow(kernel: Kernel, goal: str | None, events: list[Evidence], seen: int) -> None:
    read: dict[str, int] = {}
    version = None
    while True:
        for evidence in (each for each in events if _is_news(each)):
            _print(unstructure(evidence), "  ".join(_row(evidence)))
        version = kernel.wait_for_change(version, 0.3)
        state = kernel.state()
        running = [turn.id for turn in state.turns(goal, running=True)]
        for turn in dict.fromkeys([*read, *running]):
            with (
                suppress(FileNotFoundError),
                (kernel.turn_folder(turn) / "activity.log").open("rb") as file,
            ):
                file.seek(read.get(turn, 0))
                for line in redact(file.read().decode(errors="replace")).splitlines():
                    _print({"turn": turn, "activity": line}, f"{turn}  {line}")
                read[turn] = file.tell()
        read = {turn: offset for turn, offset in read.items() if turn in running}
        events = state.evidence(goal=goal, since=seen)
        seen = events[-1].seq if events else seen


def _print(data: object, text: str) -> None:
    click.echo(json.dumps(data) if wants_json() else printable(text))
