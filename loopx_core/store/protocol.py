"""What a store must do. It keeps rows and journal entries, and knows none of the rules.

Everything belongs to a chain: a project's id, or "user". All text is free of NUL and of lone
surrogates, and sorts by code point.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from loopx_core.state.chain import Entry
from loopx_core.state.errors import LoopXError


class StoreFault(LoopXError):
    """The store could not read or write. The message says how to recover."""


class StoreUnavailable(StoreFault):
    """The store cannot be reached just now. The kernel tries again for a while.

    It is safe to raise this when a commit's fate is unknown: a retry has one effect.
    """


class Row(NamedTuple):
    """The present value of one thing, unique by `type` and `id`. `body` is JSON.

    `goal`, `state` and `rank` place it in a sorted group, and `seq` is its last journal entry.
    `links` are further names to find it by. They are written only when not None, and never read.
    """

    type: str
    id: str
    goal: str
    state: str
    rank: float
    seq: int
    body: str
    links: tuple[str, ...] | None = None


class RowQuery(NamedTuple):
    """Rows of one type that meet every condition given. Ties in the order go by `id`.

    These must not slow as rows are added: `goal` and `state` by rank; `link`; `prefix` by id;
    and `since` by seq.
    """

    type: str
    order: Literal["rank", "id", "seq"] = "rank"
    reverse: bool = False
    goal: str | None = None
    state: str | None = None
    not_state: str | None = None
    link: str | None = None
    prefix: str = ""
    after_id: str | None = None
    before_id: str | None = None
    since: int = 0
    above_rank: float | None = None
    limit: int | None = None


class EntryQuery(NamedTuple):
    """Entries with `since < seq < before` that meet every condition given, by seq.

    With `public_or`, only public entries and those of that capability.
    """

    since: int = 0
    before: int | None = None
    kind: str | None = None
    goal: str | None = None
    todo: str | None = None
    subject: str | None = None
    key: str | None = None
    public_or: str | None = None
    reverse: bool = False
    limit: int | None = None


class Reader(Protocol):
    """The reads of a store. None of them changes anything."""

    def now(self) -> float:
        """The store's clock, which every lease goes by."""

    def chains(self) -> list[str]:
        """Every chain that has an entry."""

    def head(self, chain: str) -> tuple[int, str]:
        """The last entry's seq and signature; (0, "") for an empty chain."""

    def row(self, chain: str, type: str, id: str) -> Row | None: ...

    def rows(self, chain: str, query: RowQuery) -> list[Row]: ...

    def counts(self, chain: str, type: str, goal: str | None = None) -> list[tuple[str, str, int]]:
        """Goal, state and size of each group that is not empty, without counting rows."""

    def types(self, chain: str) -> list[str]:
        """Every type that has a row."""

    def entries(self, chain: str, query: EntryQuery) -> list[Entry]: ...


class Writer(Reader, Protocol):
    """A transaction. Its reads see its own writes."""

    def put(self, chain: str, rows: Sequence[Row]) -> None:
        """Insert or replace rows, which are distinct."""

    def delete(self, chain: str, type: str, id: str) -> None: ...

    def append(self, chain: str, entries: Sequence[Entry]) -> None: ...

    def erase(self, chain: str, seqs: Sequence[int]) -> None:
        """Destroy both payloads of these entries."""

    def savepoint(self) -> AbstractContextManager[None]:
        """If the block raises, undo its writes and let the transaction go on."""


class Store(Protocol):
    """Made as `cls(url)` from an entry point of `loopx.stores`. Threads share one instance.

    It may have `secrets`, the names or globs of variables that no agent may see, and
    `secret_files`, paths that the sandbox hides. The kernel tries a write again after
    `StoreUnavailable`; a store tries its other reads again itself.
    """

    location: str
    """Which store this is, fit to show and to keep in the project's files: never a password."""

    def reader(self) -> Reader:
        """For this thread. Each call on it sees what is committed by then."""

    def snapshot(self) -> AbstractContextManager[Reader]:
        """A reader that sees one moment."""

    def write(self, chain: str) -> AbstractContextManager[Writer]:
        """Be the chain's only writer. Commits durably when the block ends, unless it raises."""

    def wait(self, version: int | None, timeout: float) -> int:
        """Return a number that differs once any chain has grown.

        Blocks while that number is `version`, for at most `timeout` seconds.
        """

    def close(self) -> None: ...
