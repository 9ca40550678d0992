"""Ingesting documents: all of them or none, and only what changed."""

import os
from collections.abc import Iterator
from pathlib import Path

import attrs

from loopx_core import JSON, Kernel, Operation, Problem, PutRecord, Scope, Source, State, Transition

from .capability import NAME, MemoryChange
from .changes import not_for_agents, scope_of, scope_problems
from .documents import Document, Reading
from .memory import Corpus, Kind, Memory, documents, erase, keep

__all__ = ["IngestResult", "ingest_memory"]


@attrs.frozen(kw_only=True)
class IngestResult:
    """What was read. Nothing is stored until `transition` is given to `kernel.apply_transition`."""

    transition: Transition
    validation_errors: tuple[Problem, ...]
    corpus_ids: tuple[str, ...]
    _kernel: Kernel = attrs.field(repr=False)

    @property
    def is_valid(self) -> bool:
        return not self.validation_errors


def ingest_memory(
    data: JSON,
    *,
    kernel: Kernel | None = None,
    corpus_id: str | None = None,
    scope: Scope | str | None = None,
    goal: str | None = None,
) -> IngestResult:
    """Read and validate `{"corpus_id", "documents"}`, a list of documents, or a `Path`.

    `kernel` defaults to that of the current folder, and `scope` to the project's unless there is
    a `goal`. Bad input raises nothing: every fault is in `validation_errors`.
    """
    return validated(_read(data, "input", corpus_id), kernel, scope, goal)


def validated(
    reading: Reading, kernel: Kernel | None, scope: Scope | str | None, goal: str | None
) -> IngestResult:
    change = Ingestion(reading=reading, scope=scope_of(scope, goal), goal=goal)
    kernel = (kernel or Kernel.open()).for_capability(NAME)
    return IngestResult(
        transition=Transition(change, NAME, change.scope),
        validation_errors=kernel.validate(change),
        corpus_ids=tuple(reading.corpora),
        kernel=kernel,
    )


def state_of(result: IngestResult) -> State:
    return result._kernel.state()


def observe(source: Source) -> "Ingestion":
    reading = _read(source.data, source.origin, None)
    return Ingestion(reading=reading, scope=scope_of(None, source.goal), goal=source.goal)


def _read(data: JSON, origin: str, corpus_id: str | None) -> Reading:
    reading = Reading(corpus_id)
    if isinstance(data, os.PathLike):
        reading.path(Path(data))
    else:
        reading.value(data, origin)
    return reading


@attrs.frozen(kw_only=True)
class Ingestion(MemoryChange):
    reading: Reading = attrs.field(repr=False)

    def problems(self, state: State) -> Iterator[Problem | str]:
        yield from not_for_agents(state, "ingest documents")
        yield from scope_problems(self, state)
        yield from self.reading.problems
        if not self.reading.documents and not self.reading.problems:
            yield "There are no documents in this input."

    def operations(self, state: State) -> Iterator[Operation]:
        by_corpus: dict[str, list[Document]] = {id: [] for id in self.reading.corpora}
        for document in self.reading.documents:
            by_corpus[document.corpus_id].append(document)
        for id, given in by_corpus.items():
            corpus = Corpus(id, self.scope, self.goal)
            if stored := state.record(corpus.key, scope=self.scope):
                corpus = Corpus(**stored.value)
            yield from self._update(state, corpus, given)

    def _update(self, state: State, corpus: Corpus, given: list[Document]) -> Iterator[Operation]:
        """A new document follows the one before it. One that is already stored keeps its place."""
        changes: list[Operation] = []
        keys, last, previous, file = set(), corpus.last, corpus.last, ""
        for document in given:
            if document.file != file:
                previous, file = None, document.file
            memory = self._memory(state, document, previous)
            previous = memory.key
            keys.add(previous)
            if old := state.record(previous, scope=self.scope):
                memory = attrs.evolve(memory, after=old.value["after"])
            elif not file:
                last = previous
            changes += keep(state, memory)
        for key in self._vanished(state, corpus, keys):
            changes += erase(state, key, self.scope)
        if changes:
            yield from changes
            summary = f"corpus {corpus.id}"
            yield PutRecord(
                corpus.key, attrs.evolve(corpus, last=last), goal=self.goal, summary=summary
            )

    def _memory(self, state: State, document: Document, after: str | None) -> Memory:
        id, source = document.id, str(state.actor)
        if document.file:
            source = self._shown(state, document.file)
            id = f"{source}#{id}" if id else source
        return Memory(
            id=id,
            kind=Kind.DOCUMENT,
            text=document.content,
            source=source,
            scope=self.scope,
            goal=self.goal,
            corpus_id=document.corpus_id,
            metadata=document.metadata,
            from_file=bool(document.file),
            after=after,
        )

    def _vanished(self, state: State, corpus: Corpus, present: set[str]) -> Iterator[str]:
        """The passages that this input's files and folders held before, and hold no longer."""
        for old in documents(state, corpus) if self.reading.mirrored else ():
            if old.from_file and old.key not in present:
                remote = "://" in old.source
                file = old.source if remote else str(Path(state.root or "", old.source))
                if self.reading.covers(file):
                    yield old.key

    def _shown(self, state: State, file: str) -> str:
        """A project's own files go by their path in it, which survives a move or a clone."""
        inside = state.root and self.scope is not Scope.USER
        return file.removeprefix(f"{state.root}/") if inside else file
