"""`loopx memory`. Parses and prints."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import attrs
import click

from loopx_core import (
    ROWS,
    Duration,
    Group,
    Kernel,
    NotFound,
    Refused,
    Scope,
    State,
    all_option,
    did_you_mean,
    emit,
    headline,
    json_option,
    open_kernel,
    structure,
    table,
    warn,
)

from . import api
from .capability import NAME
from .documents import Reading
from .explaining import explain, explanation_text
from .forgetting import forget_memories
from .indexing import embed_new, first_documents
from .ingestion import validated
from .memory import (
    NOTE_KINDS,
    Corpus,
    Kind,
    Memory,
    corpora,
    documents,
    masked,
    named,
    notes,
    places,
)
from .outcomes import reward_of

F = TypeVar("F", bound=Callable[..., Any])


def _choice(values: Sequence[str]) -> click.Choice[str]:
    return click.Choice([str(value) for value in values], case_sensitive=False)


def _scope_options(command: F) -> F:
    scope = click.option("--scope", type=_choice(list(Scope)), help="Default: project.")
    return scope(
        click.option("--goal", metavar="GOAL", help="Keep it for this goal alone.")(command)
    )


_corpus_option = click.option("--corpus", help="The corpus, if several have a document of this id.")


@click.group(cls=Group)
def memory() -> None:
    """Lessons, policies and documents that reach later briefs.

    \b
    Example:
      loopx memory add "Never edit generated files" --kind policy
    """


@memory.command()
@click.argument("text")
@click.option("--kind", type=_choice(NOTE_KINDS), default="lesson", show_default=True)
@_scope_options
@click.option("--expires", metavar="8h", help="Default: a day for context, never for the others.")
@json_option
def add(text: str, kind: str, scope: str | None, goal: str | None, expires: str | None) -> None:
    """Remember something.

    A policy is in every brief, a preference or working context when there is room, and a lesson
    when it is related to the todo.

    \b
    Example:
      loopx memory add "Staging is down" --kind context --expires 4h
    """
    kernel = _kernel()
    seconds = None if expires is None else structure(expires, Duration, origin="--expires")
    goal = _goal(kernel, scope, goal)
    id = api.remember(kernel, text, kind=kind, scope=scope, goal=goal, expires=seconds)
    state = kernel.state()
    added = api.one(state, id, None)
    if added.text != text.strip():
        warn("A credential in it is masked wherever it is shown.")
    emit(_row(state, added), f"Remembered {kind} {id} ({added.place}).")


@memory.command()
@click.argument("sources", nargs=-1, required=True)
@click.option("--corpus", help="Default: the one that the JSON names, or `default`.")
@_scope_options
@json_option
def ingest(sources: Sequence[str], corpus: str | None, scope: str | None, goal: str | None) -> None:
    """Read documents into a corpus.

    A source is JSON, JSON Lines, Markdown, a folder or a viking:// address. Ingesting again
    changes only what changed, and removes what a Markdown file or a folder no longer holds.

    \b
    Example:
      loopx memory ingest docs --corpus manual
    """
    kernel, reading = _kernel(), Reading(corpus)
    for source in sources:
        _read(kernel, source, reading)
    if skipped := reading.skipped:
        others = f" and {len(skipped) - 1:,} more" * (len(skipped) > 1)
        warn(f"Left out {skipped[0]}{others}: JSON in a folder is read only if you name it.")
    result = validated(reading, kernel, scope, _goal(kernel, scope, goal))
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


@memory.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--corpus", help="Search this corpus alone.")
@click.option("--kind", type=_choice(list(Kind)))
@click.option(
    "--goal", metavar="GOAL", envvar="LOOPX_GOAL", help="Also search this goal's own memories."
)
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, show_default=True)
@json_option
def recall(
    query: Sequence[str], corpus: str | None, kind: str | None, goal: str | None, limit: int
) -> None:
    """Find the memories that best match some words.

    \b
    Example:
      loopx memory recall "why did the deploy fail"
    """
    kernel = _kernel()
    _corpora(kernel.state(), corpus)
    hits = api.recall(kernel, " ".join(query), corpus_id=corpus, kind=kind, goal=goal, limit=limit)
    rows = [(f"{hit.score:.2f}", hit.id, hit.kind, _glance(hit.text)) for hit in hits]
    emit(hits, table([("SCORE", "ID", "KIND", "TEXT"), *rows]) if rows else "Nothing matches.")


@memory.command("list")
@click.option("--corpus", help="List this corpus alone.")
@click.option("--kind", type=_choice(list(Kind)))
@click.option("--scope", type=_choice(list(Scope)))
@click.option("--goal", metavar="GOAL", help="List what this goal sees.")
@all_option
@json_option
def list_(
    corpus: str | None, kind: str | None, scope: str | None, goal: str | None, all: bool
) -> None:
    """List memories: policies first and documents last. Expired ones show with --all.

    \b
    Example:
      loopx memory list --kind lesson
    """
    state = _kernel().state()
    visible = goal and places(state.goal(goal).id)

    def wanted(each: Memory | Corpus) -> bool:
        return scope in (None, each.scope) and (not visible or each.place in visible)

    found = [] if corpus else notes(state, *(k for k in NOTE_KINDS if kind in (None, k)))
    found.reverse()
    found.sort(key=lambda m: m.kind is not Kind.POLICY)
    found, unread = [m for m in found if wanted(m) and (all or not m.expired(state.now))], 0
    for each in filter(wanted, _corpora(state, corpus) if kind in (None, Kind.DOCUMENT) else ()):
        first, rest = first_documents(state, each, sys.maxsize if all else ROWS)
        found += first
        unread += rest
    rows = [_row(state, m) for m in (found if all else found[:ROWS])]
    cells = [
        (r["id"], r["kind"], m.place, f"+{r['credits']} -{r['debits']}", _glance(r["text"], 60))
        for r, m in zip(rows, found, strict=False)
    ]
    text = table([("ID", "KIND", "SCOPE", "REWARD", "TEXT"), *cells])
    narrowed = corpus or kind or scope or goal
    empty = "Nothing matches." if narrowed else 'No memories. Add one: loopx memory add "TEXT"'
    emit(rows, text if rows else empty, more=len(found) + unread - len(rows))


@memory.command()
@click.argument("id")
@click.option("--query", help="Explain its rank for these words. Default: its own text.")
@_corpus_option
@json_option
def show(id: str, query: str | None, corpus: str | None) -> None:
    """Show a memory, its outcomes, and why it ranks where it does.

    \b
    Example:
      loopx memory show docs/deploy.md --query "roll back"
    """
    state = _kernel().state()
    found = masked(api.one(state, _id(state, id, corpus), corpus))
    explanation = explain(state, found, query)
    data = _row(state, found) | attrs.asdict(explanation, recurse=False)
    emit(data, explanation_text(state, found, explanation))


@memory.command()
@click.argument("id")
@click.option("--credit/--debit", default=True, help="It helped (the default), or it misled.")
@_corpus_option
@json_option
def reward(id: str, credit: bool, corpus: str | None) -> None:
    """Credit or debit a memory, as a turn's checked outcome does.

    \b
    Example:
      loopx memory reward docs/deploy.md --debit
    """
    kernel = _kernel()
    id = _id(kernel.state(), id, corpus)
    api.reward(kernel, id, helped=credit, corpus_id=corpus)
    state = kernel.state()
    row = _row(state, api.one(state, id, corpus))
    done = "Credited" if credit else "Debited"
    emit(row, f"{done} {id}: +{row['credits']} -{row['debits']}, weight {row['weight']:.2f}.")


@memory.command()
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
    kernel = _kernel()
    state = kernel.state()
    emptied = _corpora(state, corpus) if id is None else []
    gone = [d for each in emptied for d in documents(state, each)]
    gone += [] if id is None else api.whole(state, _id(state, id, corpus), corpus)
    logs = [str(folder) for folder in forget_memories(kernel, gone, emptied)]
    lines = [f"Forgot {len(gone):,} {'memory' if len(gone) == 1 else 'memories'}."]
    lines += [
        f"What it was learned from, {m.source}, is still in the log." for m in gone if m.learned
    ]
    if logs:
        lines.append("Agents read it in these turns, so their logs may repeat it:")
        lines += [f"  {folder}" for folder in logs[:ROWS]]
        lines += [f"… and {len(logs) - ROWS:,} more."] * (len(logs) > ROWS)
    emit({"forgotten": [m.id for m in gone], "logs": logs}, "\n".join(lines))


def _kernel() -> Kernel:
    return open_kernel().for_capability(NAME)


def _goal(kernel: Kernel, scope: str | None, goal: str | None) -> str | None:
    return kernel.state().goal(goal).id if goal or scope == Scope.GOAL else None


def _id(state: State, typed: str, corpus: str | None) -> str:
    """A file may be named by any path that `ingest` would take for it."""
    path = Path(typed)
    absolute = str(path.parent.resolve() / path.name)
    spellings = (typed, absolute.removeprefix(f"{state.root}/"), absolute)
    return next((id for id in spellings if named(state, id, corpus)), typed)


def _corpora(state: State, id: str | None) -> list[Corpus]:
    if (found := corpora(state, id)) or id is None:
        return found
    near = did_you_mean(id, (corpus.id for corpus in corpora(state)))
    raise NotFound(f"There is no corpus {id!r:.120}.{near}")


def _read(kernel: Kernel, source: str, reading: Reading) -> None:
    if not source.startswith("viking://"):
        reading.path(Path(source))
        return
    from .openviking import client_for, read_resources

    read_resources(client_for(kernel), source, reading)


def _row(state: State, stored: Memory) -> dict[str, Any]:
    earned = reward_of(state, stored.key)
    fields = attrs.asdict(
        masked(stored), filter=attrs.filters.exclude("after", "from_file", "learned")
    )
    return fields | attrs.asdict(earned) | {"weight": earned.weight}


def _glance(text: str, width: int = 80) -> str:
    return headline(" ".join(text[:1000].split()), width)
