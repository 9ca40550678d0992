"""The commands that look at memory."""

import sys
from collections.abc import Sequence

import attrs
import click

from loopx_core import (
    ROWS,
    Scope,
    State,
    all_option,
    emit,
    json_option,
    table,
)

from .. import api
from ..capability import NAME
from ..explaining import explain, explanation_text
from ..history import Reached, ending, verdicts_for
from ..indexing import first_documents
from ..memory import (
    NOTE_KINDS,
    Basis,
    Corpus,
    Kind,
    Memory,
    masked,
    notes,
    places,
)
from ..recalling import has_faded
from .common import (
    choice,
    corpora_named,
    corpus_option,
    glance,
    id_of,
    own_kernel,
    row_of,
)


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--corpus", help="Search this corpus alone.")
@click.option("--kind", type=choice(list(Kind)), help="Only this kind.")
@click.option(
    "--goal", metavar="GOAL", envvar="LOOPX_GOAL", help="Also search this goal's own memories."
)
@click.option(
    "--limit",
    type=click.IntRange(1, 10_000),
    default=10,
    metavar="N",
    help="How many. By default, 10.",
)
@json_option
def recall(
    query: Sequence[str], corpus: str | None, kind: str | None, goal: str | None, limit: int
) -> None:
    """Find the memories that best match some words.

    \b
    Example:
      loopx memory recall "why did the deploy fail"
    """
    kernel = own_kernel()
    corpora_named(kernel.state(), corpus)
    hits = api.recall(kernel, " ".join(query), corpus_id=corpus, kind=kind, goal=goal, limit=limit)
    rows = [
        (f"{hit.score:.2f}", hit.id, "claim" if hit.claimed else hit.kind, glance(hit.text))
        for hit in hits
    ]
    emit(hits, table([("SCORE", "ID", "KIND", "TEXT"), *rows]) if rows else "Nothing matches.")


@click.command("list")
@click.option("--corpus", help="List this corpus alone.")
@click.option("--kind", type=choice(list(Kind)), help="Only this kind.")
@click.option("--scope", type=choice(list(Scope)), help="Only this scope.")
@click.option("--goal", metavar="GOAL", help="List what this goal sees.")
@all_option
@json_option
def list_(
    corpus: str | None, kind: str | None, scope: str | None, goal: str | None, all: bool
) -> None:
    """List memories, policies first and documents last.

    --all adds the expired and the retired.

    \b
    Example:
      loopx memory list --kind lesson
    """
    state = own_kernel().state()
    visible = goal and places(state.goal(goal).id)

    def wanted(each: Memory | Corpus) -> bool:
        return scope in (None, each.scope) and (not visible or each.place in visible)

    found = [] if corpus else notes(state, *(k for k in NOTE_KINDS if kind in (None, k)))
    found.reverse()
    found.sort(key=lambda m: m.kind is not Kind.POLICY)
    found = [m for m in found if wanted(m) and (all or not (m.retired or m.expired(state.now)))]
    unread = 0
    corpora = corpora_named(state, corpus) if kind in (None, Kind.DOCUMENT) else []
    for each in filter(wanted, corpora):
        first, rest = first_documents(state, each, sys.maxsize if all else ROWS)
        found += first
        unread += rest
    rows = [row_of(state, m) for m in (found if all else found[:ROWS])]
    cells = [
        (m.id, m.kind, m.place, f"+{r['credits']} -{r['debits']}", _summary(state, m))
        for r, m in zip(rows, found, strict=False)
    ]
    text = table([("ID", "KIND", "SCOPE", "REWARD", "TEXT"), *cells])
    narrowed = corpus or kind or scope or goal
    empty = "Nothing matches." if narrowed else 'No memories. Add one: loopx memory add "TEXT"'
    emit(rows, text if rows else empty, more=len(found) + unread - len(rows))


@click.command()
@click.argument("id")
@click.option("--query", help="Explain its rank for these words. By default, its own text.")
@corpus_option
@json_option
def show(id: str, query: str | None, corpus: str | None) -> None:
    """Show a memory, its outcomes, and why it ranks where it does.

    \b
    Example:
      loopx memory show docs/deploy.md --query "roll back"
    """
    state = own_kernel().state()
    found = masked(api.one(state, id_of(state, id, corpus), corpus))
    explanation = explain(state, found, query)
    data = row_of(state, found) | attrs.asdict(explanation, recurse=False)
    emit(data, explanation_text(state, found, explanation))


@click.command()
@click.option("--goal", metavar="GOAL", envvar="LOOPX_GOAL", help="Also this goal's own policies.")
@json_option
def policies(goal: str | None) -> None:
    """Print every policy that is in force, whole and oldest first.

    \b
    Example:
      loopx memory policies
    """
    state = own_kernel().state()
    visible = places(goal and state.goal(goal).id)
    found = [
        masked(rule)
        for rule in notes(state, Kind.POLICY)
        if rule.place in visible and not (rule.retired or rule.expired(state.now))
    ]
    lines = [f"{rule.id}  {' '.join(rule.with_paths(rule.text).split())}" for rule in found]
    empty = 'No policies. Add one: loopx memory add "TEXT" --kind policy'
    emit([row_of(state, rule) for rule in found], "\n".join(lines) or empty)


@click.command()
@click.argument("todo")
@click.argument("id", required=False)
@corpus_option
@json_option
def why(todo: str, id: str | None, corpus: str | None) -> None:
    """Say why a memory is or is not in a todo's next brief.

    It also names the past briefs that had it. With no ID, it says this of every memory that
    comes close.

    \b
    Example:
      loopx memory why t1
    """
    state = own_kernel().state()
    memory = api.one(state, id_of(state, id, corpus), corpus) if id else None
    verdicts, reached = verdicts_for(state, todo, memory), Reached(state, todo)
    rows, lines = [], []
    for verdict in verdicts:
        found, turns = verdict.memory, reached.by(verdict.memory)
        past = [turn.id for turn in turns]
        rows.append(
            {"id": found.id, "recalled": verdict.wanted, "why": verdict.reason, "turns": past}
        )
        head = "In " if verdict.wanted else "Out"
        lines += [
            f"{head}  {found.kind} {found.id}: {glance(masked(found).text, 70)}",
            f"     {verdict.reason}",
        ]
        if turns:
            lines.append(f"     It was in {', '.join(f'{t.id} ({ending(t)})' for t in turns[:5])}.")
    on = state.is_enabled(NAME, state.todo(todo).goal)
    emit(
        rows,
        "\n".join(lines) or ("No memory comes close." if on else "Memory is off for its goal."),
    )


def _summary(state: State, memory: Memory) -> str:
    marks = {
        "retired": memory.retired,
        "faded": has_faded(state, memory),
        "an agent's claim": memory.basis is Basis.CLAIM,
        f"{memory.times} times": memory.times > 1,
    }
    noted = ", ".join(mark for mark, holds in marks.items() if holds)
    about = memory.about if memory.kind is Kind.CORRECTION else ""
    text = glance(f"{memory.with_paths(masked(memory).text)} {about}", 70)
    return f"({noted}) {text}" if noted else text
