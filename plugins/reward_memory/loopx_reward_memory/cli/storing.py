"""The commands that put something into memory, reward it or destroy it."""

from collections.abc import Sequence
from pathlib import Path

import click

from loopx_core import (
    ROWS,
    Duration,
    Kernel,
    Refused,
    emit,
    headline,
    json_option,
    redact,
    structure,
    warn,
)

from .. import api
from ..documents import Reading
from ..forgetting import forget_memories
from ..indexing import embed_new
from ..ingestion import validated
from ..memory import (
    NOTE_KINDS,
    Kind,
    documents,
    notes,
)
from .common import (
    choice,
    corpora_named,
    corpus_option,
    glance,
    goal_of,
    id_of,
    own_kernel,
    row_of,
    scope_options,
)


@click.command()
@click.argument("text")
@click.option("--kind", type=choice(NOTE_KINDS), default="lesson", help="By default, lesson.")
@scope_options
@click.option("--expires", metavar="8h", help="By default, a day for context, else never.")
@json_option
def add(text: str, kind: str, scope: str | None, goal: str | None, expires: str | None) -> None:
    """Remember something.

    A policy is in every brief, a preference or working context when there is room, and a lesson
    or a correction when it is related to the todo.

    \b
    Example:
      loopx memory add "Staging is down" --kind context --expires 4h
    """
    kernel = own_kernel()
    seconds = None if expires is None else structure(expires, Duration, origin="--expires")
    goal = goal_of(kernel, scope, goal)
    before = {rule.id for rule in notes(kernel.state(), Kind.POLICY) if rule.retired}
    id = api.remember(kernel, text, kind=kind, scope=scope, goal=goal, expires=seconds)
    state = kernel.state()
    added = api.one(state, id, None)
    if redact(text) != text:
        warn("A credential in it is masked wherever it is shown.")
    lines = [f"Remembered {added.kind} {id} ({added.place})."]
    if added.times > 1:
        lines.append(f"It was known, and has now been said {added.times} times.")
    for rule in notes(state, Kind.POLICY):
        if rule.retired and rule.id not in before:
            lines.append(f"It replaces {rule.id}: {glance(rule.text)}")
    emit(row_of(state, added), "\n".join(lines))


@click.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--corpus", help="By default, the one that the JSON names, or `default`.")
@scope_options
@json_option
def ingest(sources: Sequence[str], corpus: str | None, scope: str | None, goal: str | None) -> None:
    """Read documents into a corpus.

    A source is JSON, JSON Lines, Markdown, MDX, .rst, a folder or a viking:// address. Ingesting
    again changes only what changed, and removes what a note or a folder no longer holds.

    \b
    Example:
      loopx memory ingest docs --corpus manual
    """
    kernel, reading = own_kernel(), Reading(corpus)
    for source in sources:
        _read(kernel, source, reading)
    if skipped := reading.skipped:
        others = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
        warn(f"Left out {skipped[0]}{others}: JSON in a folder is read only if you name it.")
    result = validated(reading, kernel, scope, goal_of(kernel, scope, goal))
    if not result.is_valid:
        kernel.record_evidence(result.validation_errors)
        raise Refused(*result.validation_errors, "Nothing was ingested.")
    applied = kernel.apply_transition(result.transition)
    written, removed, hidden = (
        sum(key.startswith(prefix) for key in applied.ids(kind))
        for kind, prefix in [
            ("record.put", "document/"),
            ("record.deleted", "document/"),
            ("record.put", "original/"),
        ]
    )
    embed_new(kernel.state(), goal)
    if hidden:
        warn(f"Documents with a credential, which is masked wherever it is shown: {hidden:,}.")
    unchanged = len(reading.documents) - written
    emit(
        {
            "corpus_ids": result.corpus_ids,
            "written": written,
            "unchanged": unchanged,
            "removed": removed,
        },
        f"Corpus {headline(', '.join(result.corpus_ids))}: {written:,} written,"
        f" {unchanged:,} unchanged, {removed:,} removed.",
    )


@click.command()
@click.argument("id")
@click.option("--credit/--debit", default=True, help="It helped (the default), or it misled.")
@corpus_option
@json_option
def reward(id: str, credit: bool, corpus: str | None) -> None:
    """Credit or debit a memory, as a checked turn does.

    \b
    Example:
      loopx memory reward docs/deploy.md --debit
    """
    kernel = own_kernel()
    id = id_of(kernel.state(), id, corpus)
    api.reward(kernel, id, helped=credit, corpus_id=corpus)
    state = kernel.state()
    row = row_of(state, api.one(state, id, corpus))
    done = "Credited" if credit else "Debited"
    emit(row, f"{done} {id}: +{row['credits']} -{row['debits']}, weight {row['weight']:.2f}.")


@click.command()
@click.argument("id", required=False)
@click.option("--corpus", help="The document's corpus. With no ID, forget the whole corpus.")
@json_option
def forget(id: str | None, corpus: str | None) -> None:
    """Destroy a memory's text for good. A file's name stands for all its passages.

    It leaves a brief that an agent still works from, and what agents printed: it names the logs
    that may repeat the text.

    \b
    Example:
      loopx memory forget docs/deploy.md
    """
    if id is None and corpus is None:
        raise click.UsageError("Name a memory, or a whole corpus with --corpus.")
    kernel = own_kernel()
    state = kernel.state()
    emptied = corpora_named(state, corpus) if id is None else []
    gone = [d for each in emptied for d in documents(state, each)]
    gone += [] if id is None else api.whole(state, id_of(state, id, corpus), corpus)
    logs = [str(folder) for folder in forget_memories(kernel, gone, emptied)]
    lines = [f"Forgot {len(gone):,} {'memory' if len(gone) == 1 else 'memories'}."]
    lines += [
        f"What it was learned from, {m.source}, is still in the log." for m in gone if m.learned
    ]
    if logs:
        lines.append("Agents read it in these turns, so their logs may repeat it:")
        lines += [f"  {folder}" for folder in logs[:ROWS]]
        if len(logs) > ROWS:
            lines.append(f"… and {len(logs) - ROWS:,} more.")
    emit({"forgotten": [m.id for m in gone], "logs": logs}, "\n".join(lines))


def _read(kernel: Kernel, source: str, reading: Reading) -> None:
    if not source.startswith("viking://"):
        reading.path(Path(source))
        return
    from ..openviking import client_for, read_resources

    read_resources(client_for(kernel), source, reading)
