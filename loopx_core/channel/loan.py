"""Lending a store over a socket, one JSON line for each call. Only LoopX's own code gets one."""

import json
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from loopx_core.state.chain import Entry
from loopx_core.state.convert import JSON
from loopx_core.state.errors import LoopXError
from loopx_core.store.protocol import (
    EntryQuery,
    Row,
    RowQuery,
    Store,
    StoreFault,
    StoreUnavailable,
)
from loopx_core.system.faults import fault_point

_ERRORS = {kind.__name__: kind for kind in (StoreUnavailable, StoreFault, LoopXError)}


class _Abandoned(Exception):
    """Rolls back a block that the borrower has given up."""


def lend(store: Store, connection: socket.socket, greeting: JSON) -> None:
    """Answer a `BorrowedStore` until it hangs up. A transaction that it leaves open is undone."""
    lender = _Lender(store)
    with suppress(OSError), connection.makefile("rwb") as stream:
        try:
            _send(stream, {"location": store.location, "greeting": greeting})
            for line in stream:
                _send(stream, lender.answer(*json.loads(line)))
        finally:
            while lender.blocks:
                lender.answer("leave", False)


def _send(stream: Any, message: JSON) -> None:
    stream.write(json.dumps(message).encode() + b"\n")
    stream.flush()


class _Lender:
    def __init__(self, store: Store) -> None:
        self._store, self._has_appended = store, False
        self.blocks: list[tuple[ExitStack, Any]] = []
        """The open blocks, outermost first, each with its reader or writer."""

    def answer(self, method: str, *arguments: Any) -> JSON:
        try:
            return {"result": self._call(method, arguments)}
        except LoopXError as error:
            kind = next(name for name, cls in _ERRORS.items() if isinstance(error, cls))
            return {"error": kind, "message": str(error)}

    def _call(self, method: str, arguments: Sequence[Any]) -> JSON:
        current: Any = self.blocks[-1][1] if self.blocks else self._store.reader()
        match method, arguments:
            case "snapshot" | "write" | "savepoint", _:
                opener = current if method == "savepoint" else self._store
                block = ExitStack()
                inner = block.enter_context(getattr(opener, method)(*arguments))
                self.blocks.append((block, inner or current))
                return None
            case "leave", [keep]:
                with suppress(_Abandoned), self.blocks.pop()[0]:
                    if not keep:
                        raise _Abandoned
                if self._has_appended and not self.blocks:
                    self._has_appended = False
                    fault_point("channel.written")
                return None
            case "wait", _:
                return self._store.wait(*arguments)
            case "rows", [chain, query]:
                return current.rows(chain, RowQuery(*query))
            case "entries", [chain, query]:
                return current.entries(chain, EntryQuery(*query))
            case "put", [chain, rows]:
                return current.put(chain, [Row(*row) for row in rows])
            case "append", [chain, entries]:
                current.append(chain, [Entry(*entry) for entry in entries])
                self._has_appended = True
                fault_point("channel.writing")
                return None
        return getattr(current, method)(*arguments)


class BorrowedStore:
    """A `Store` that is its own reader and writer. A thread in a block keeps the others waiting."""

    def __init__(self, connection: socket.socket) -> None:
        self._stream, self._lock = connection.makefile("rwb"), threading.RLock()
        hello = self._receive()
        self.location: str = hello["location"]
        self.greeting: JSON = hello["greeting"]

    def _receive(self) -> JSON:
        if not (line := self._stream.readline()):
            raise StoreFault("The turn is over, and the store is out of its reach.")
        return json.loads(line)

    def _ask(self, *message: object) -> Any:
        with self._lock:
            _send(self._stream, message)
            reply = self._receive()
        if "error" in reply:
            raise _ERRORS[reply["error"]](reply["message"])
        return reply["result"]

    @contextmanager
    def _block(self, *message: object) -> Iterator["BorrowedStore"]:
        with self._lock:
            self._ask(*message)
            try:
                yield self
            except BaseException:
                self._ask("leave", False)
                raise
            self._ask("leave", True)

    def reader(self) -> "BorrowedStore":
        return self

    def snapshot(self) -> AbstractContextManager["BorrowedStore"]:
        return self._block("snapshot")

    def write(self, chain: str) -> AbstractContextManager["BorrowedStore"]:
        return self._block("write", chain)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        with self._block("savepoint"):
            yield

    def wait(self, version: int | None, timeout: float) -> int:
        return int(self._ask("wait", version, timeout))

    def close(self) -> None:
        """The loan ends with the process."""

    def now(self) -> float:
        return float(self._ask("now"))

    def chains(self) -> list[str]:
        return list(self._ask("chains"))

    def head(self, chain: str) -> tuple[int, str]:
        seq, signature = self._ask("head", chain)
        return seq, signature

    def row(self, chain: str, type: str, id: str) -> Row | None:
        found = self._ask("row", chain, type, id)
        return Row(*found) if found else None

    def rows(self, chain: str, query: RowQuery) -> list[Row]:
        return [Row(*row) for row in self._ask("rows", chain, query)]

    def counts(self, chain: str, type: str, goal: str | None = None) -> list[tuple[str, str, int]]:
        return [tuple(count) for count in self._ask("counts", chain, type, goal)]

    def types(self, chain: str) -> list[str]:
        return list(self._ask("types", chain))

    def entries(self, chain: str, query: EntryQuery) -> list[Entry]:
        return [Entry(*entry) for entry in self._ask("entries", chain, query)]

    def put(self, chain: str, rows: Sequence[Row]) -> None:
        self._ask("put", chain, rows)

    def delete(self, chain: str, type: str, id: str) -> None:
        self._ask("delete", chain, type, id)

    def append(self, chain: str, entries: Sequence[Entry]) -> None:
        self._ask("append", chain, entries)

    def erase(self, chain: str, seqs: Sequence[int]) -> None:
        self._ask("erase", chain, seqs)
