"""Destroys a memory's text: in the store, the project's files, the indexes and kept briefs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from loopx_core import (
    ChangeRequested,
    Erase,
    Kernel,
    NotFound,
    Operation,
    Scope,
    State,
    read_text,
    write_atomically,
)

from .brief import without
from .capability import NAME
from .changes import Forget
from .indexing import scrub_everywhere, with_index
from .memory import NOTE_KINDS, Corpus, Memory, corpora, documents, erase, notes


def passages_of(state: State, first: Memory) -> list[Memory]:
    """Every document that came from the same file as this one."""
    every = (d for corpus in corpora(state, first.corpus_id) for d in documents(state, corpus))
    return [
        document for document in every if document.from_file and document.source == first.source
    ]


def after_erasure(request: ChangeRequested, state: State) -> Iterator[Operation]:
    """What was learned from a steer, an answer or a turn is erased with it."""
    subjects = set()
    for operation in request.operations:
        if isinstance(operation, Erase):
            with suppress(NotFound):  # It is another plugin's, and private.
                subjects.add(state.evidence_by_id(operation.evidence).subject)
    for memory in notes(state, *NOTE_KINDS):
        if memory.learned and any(origin.subject in subjects for origin in memory.origins):
            yield from erase(state, memory.key, memory.scope)


def forget_memories(
    kernel: Kernel, memories: Sequence[Memory], emptied: Sequence[Corpus] = ()
) -> list[Path]:
    """`kernel` is the capability's handle. The records of `emptied` corpora go too.

    Returns the folders of the turns that were told any of it: their agents' logs may repeat it,
    in any spelling, and are the owner's to keep or delete.
    """
    every: list[Memory | Corpus] = [*memories, *emptied]
    users = tuple(each.key for each in every if each.scope is Scope.USER)
    projects = tuple(each.key for each in every if each.scope is not Scope.USER)
    if users:
        kernel.apply_transition(Forget(keys=users, scope=Scope.USER))
        scrub_everywhere(kernel.state().data_dir, users)
    if projects:
        kernel.apply_transition(Forget(keys=projects))
        with_index(kernel.state(), lambda index: None)
    by_key = {key: memory for memory in memories for key in memory.keys}
    handles = [kernel.for_project(p.id) for p in kernel.projects()] if users else [kernel]
    return [folder for handle in handles for folder in _blank_briefs(handle, by_key)]


def _blank_briefs(kernel: Kernel, forgotten: dict[str, Memory]) -> Iterator[Path]:
    for turn in kernel.state().turns():
        quoted = [forgotten[key] for key in turn.used.get(NAME, ()) if key in forgotten]
        if quoted and (folder := kernel.turn_folder(turn.id)).is_dir():
            for path in folder.rglob("*.md"):
                write_atomically(path, without(read_text(path), quoted))
            yield folder
